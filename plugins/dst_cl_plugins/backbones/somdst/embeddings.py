"""The word embeddings that SOM-DST's encoder and decoder share."""

from collections.abc import Sequence

import torch
from attrs import frozen
from torch import Tensor, nn
from torch.nn.functional import embedding, linear, rms_norm

_DECODER_WORD_SCALE = 0.3
"""A narrow encoder's own embeddings are too short for any word to win the softmax clearly."""


class TaskWords(nn.Module):
    """Copies of the rows of the encoder's table that training uses, which train in its place.

    The gradient and the update of the whole table would take an eighth of a small encoder's step.
    """

    rows: Tensor
    """Each token's row among the extra tokens and the blocks, or -1."""

    def __init__(self, words: int, extra_tokens: int) -> None:
        super().__init__()
        self.blocks = nn.ParameterList()
        rows = torch.arange(-words, extra_tokens).clamp_min(-1)
        self.register_buffer("rows", rows, persistent=False)

    def add(self, tokens: Sequence[int], table: Tensor) -> None:
        """A new block is frozen if the earlier ones are."""
        if tokens:
            first = int(self.rows.max()) + 1
            self.rows[tokens] = torch.arange(first, first + len(tokens), device=self.rows.device)
            trains = all(block.requires_grad for block in self.blocks)
            self.blocks.append(nn.Parameter(table.detach()[tokens], trains))


@frozen(eq=False)
class Embeddings:
    """The embeddings as one pass reads them."""

    table: Tensor
    own: Tensor
    """The extra tokens, and then any task words."""
    rows: Tensor
    """As in `TaskWords`."""
    tokens: Tensor
    """The token at each of the decoder's places."""
    generates_own: bool
    """Whether the decoder generates `own` alone, and not all tokens."""

    def embed(self, ids: Tensor) -> Tensor:
        table, rows = self.table, self.rows[ids]
        # On a CPU, a dense gradient for each look-up costs more than a small encoder does.
        words = embedding(ids.clamp_max(len(table) - 1), table, sparse=table.is_cpu)
        # With weights of 0 and 1 this is `where`, which a CPU does not vectorise.
        return words.lerp(embedding(rows.clamp_min(0), self.own), (rows >= 0)[..., None].to(words))

    def embed_for_decoder(self, places: Tensor) -> Tensor:
        words = self.embed(self.tokens[places])
        return _of_equal_length(words) if self.generates_own else words

    def unembed(self, states: Tensor) -> Tensor:
        if self.generates_own:
            return linear(states, _of_equal_length(self.own))
        return torch.cat([linear(states, self.table), linear(states, self.own)], dim=1)


def _of_equal_length(words: Tensor) -> Tensor:
    return _DECODER_WORD_SCALE * rms_norm(words, words.shape[-1:])
