"""Small additions to PyTorch."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn


def padded(rows: Sequence[Sequence[int]], filler: int) -> Tensor:
    """Return the rows as a tensor of shape [rows, longest row], which has at least one column."""
    width = max([1, *map(len, rows)])
    table = [[*row, *[filler] * (width - len(row))] for row in rows]
    return torch.tensor(table, dtype=torch.long).view(len(rows), width)


class GRU(nn.GRU):
    """A GRU whose copies, such as a teacher's, keep their weights in the one block cuDNN needs."""

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)  # type: ignore[no-untyped-call]
        self.flatten_parameters()
