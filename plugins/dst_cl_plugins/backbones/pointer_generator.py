"""The soft-gated mixture of generating a token and copying one, which both papers' decoders use."""

import torch
from attrs import frozen
from torch import Tensor
from torch.nn.functional import logsigmoid, pad

# Finite, because -inf would turn an empty sum's gradient into NaN.
IMPOSSIBLE = -1e9
_LEAST_PROBABILITY = 1e-20


Cells = tuple[Tensor, ...]
"""The row and the column of some cells of a table. Unlike a mask, it needs no wait for a GPU."""


@frozen(eq=False)
class Mixture:
    """One distribution a row. A source id past the vocabulary is a word that can only be copied."""

    vocabulary_logits: Tensor
    """[rows, vocabulary]"""
    log_attention: Tensor
    """[rows, source], with `IMPOSSIBLE` at padding."""
    source: Tensor
    """[rows, source] token ids."""
    gate: Tensor
    """[rows]: the logit of generating."""
    copy_only_words: int = 0

    def log_probs_of(self, tokens: Tensor) -> Tensor:
        """[rows] to [rows]. In log space, so a saturated gate still has a gradient."""
        size = self.vocabulary_logits.shape[1]
        generated = self.vocabulary_logits.float().log_softmax(dim=1)
        generated = generated.gather(1, tokens.clamp_max(size - 1)[:, None]).squeeze(1)
        copied = self.log_attention.masked_fill(self.source != tokens[:, None], IMPOSSIBLE)
        return torch.logaddexp(
            logsigmoid(self.gate.float()) + generated.masked_fill(tokens >= size, IMPOSSIBLE),
            logsigmoid(-self.gate.float()) + copied.logsumexp(dim=1),
        )

    def probs(self) -> Tensor:
        """[rows, vocabulary + copy_only_words]"""
        gate = self.gate.float()[:, None]
        generated = gate.sigmoid() * self.vocabulary_logits.float().softmax(dim=1)
        if self.copy_only_words:
            generated = pad(generated, (0, self.copy_only_words))
        return generated.scatter_add(1, self.source, (-gate).sigmoid() * self.log_attention.exp())

    def log_probs(self) -> Tensor:
        return (self.probs() + _LEAST_PROBABILITY).log()
