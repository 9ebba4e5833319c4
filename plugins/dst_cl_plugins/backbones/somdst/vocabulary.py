"""The decoder's own numbering of tokens, in which those that it can generate come first."""

from collections.abc import Iterable

import torch
from torch import Tensor, nn


class Vocabulary(nn.Module):
    """A token that was never added can only be copied. An added token keeps its place."""

    tokens: Tensor
    """The token at each place."""

    def __init__(self, size: int, generated: Iterable[int]) -> None:
        super().__init__()
        self.blocks: list[list[int]] = []
        """The generated tokens, as they were added."""
        self.register_buffer("tokens", torch.arange(size), persistent=False)
        self.add(generated)

    @property
    def generated(self) -> list[int]:
        return [token for block in self.blocks for token in block]

    def add(self, tokens: Iterable[int]) -> list[int]:
        """Return those of the tokens that are new."""
        new = [*dict.fromkeys([*self.generated, *tokens])][len(self.generated) :]
        self.blocks += [new] if new else []
        order = torch.tensor([*dict.fromkeys([*self.generated, *range(len(self.tokens))])])
        self.tokens = order.to(self.tokens.device)
        self.places = order.argsort()
        """The place of each token. It stays on the CPU, where batches are made."""
        return new
