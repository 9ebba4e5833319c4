"""Example turns that are for no function, which teach what to decline.

They have nothing in common, so their sum would say nothing, and each keeps its own sentence vector.
"""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

_MOST = 1000
_ALIKE, _SAME = 0.55, 0.9
"""The cosines from which two turns bear on each other, and from which they say the same."""
_SHARPNESS = 20.0
"""The log-odds of a cosine of 1."""


class Refusals(nn.Module):
    rows: Tensor
    """Each turn's vector, and then how many heads there were, since a later one may serve it."""

    def __init__(self, count: int, width: int) -> None:
        super().__init__()
        self.register_buffer("rows", torch.zeros(count, width + 1))

    def learn(self, refused: Sequence[Tensor], served: Sequence[Tensor], functions: Tensor) -> None:
        """Take in the vectors of turns for no function, and forget those that are now `served`.

        Of too many, those stay that are most like one of the `functions`.
        """
        new = [pad(each[None], (0, 1), value=len(functions)) for each in refused]
        rows = torch.cat([self.rows, *new]).unique(dim=0)
        if served:
            rows = rows[(rows[:, :-1] @ torch.stack([*served]).T).amax(dim=1) < _SAME]
        nearness = (rows[:, :-1] @ functions.T).amax(dim=1)
        self.rows = rows[nearness.argsort(descending=True, stable=True)[:_MOST]]

    def against(self, number: int, meaning: Tensor, likeness: float) -> float:
        """Return the log-odds against a head, for a turn with this `likeness` to its function."""
        cosines = (self.rows[:, :-1] @ meaning) * (self.rows[:, -1] > number)
        nearest = float(cosines.max()) if len(cosines) else 0.0
        return _SHARPNESS * max(nearest - max(likeness, _ALIKE), 0.0)
