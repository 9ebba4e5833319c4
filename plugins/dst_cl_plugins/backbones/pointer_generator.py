"""The soft-gated mixture of generating a token and copying one, which both papers' decoders use."""

from functools import cached_property
from math import log
from typing import Any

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
        generated = self._log_generated.gather(1, tokens.clamp_max(size - 1)[:, None]).squeeze(1)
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
        """[rows, vocabulary + copy_only_words], all finite."""
        gate = self.gate.float()[:, None]
        copied = (-gate).sigmoid() * self.log_attention.exp()
        mixed: Tensor = _LogMixture.apply(  # type: ignore[no-untyped-call]
            self._log_generated, logsigmoid(gate), copied, self.source, self.copy_only_words
        )
        return mixed

    @cached_property
    def _log_generated(self) -> Tensor:
        return self.vocabulary_logits.float().log_softmax(dim=1)


class _LogMixture(torch.autograd.Function):
    """`Mixture.probs().log()`, which leaves log space only for the source's few tokens.

    Autograd would count the gradient of a token once for each time that the source holds it.
    """

    @staticmethod
    def forward(
        ctx: Any, log_generated: Tensor, log_gate: Tensor, copied: Tensor, source: Tensor, more: int
    ) -> Tensor:
        mixed = log_generated + log_gate
        if more:
            mixed = pad(mixed, (0, more), value=log(_LEAST_PROBABILITY))
        generated = mixed.gather(1, source).exp()
        by_token = torch.zeros_like(mixed).scatter_add_(1, source, copied)
        probs = generated + by_token.gather(1, source) + _LEAST_PROBABILITY
        ctx.save_for_backward(generated, probs, source)
        ctx.size = log_generated.shape[1]
        return mixed.scatter_(1, source, probs.log())

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor, Tensor, None, None]:
        generated, probs, source = ctx.saved_tensors
        of_probs = gradient.gather(1, source) / probs
        of_generated = gradient.scatter(1, source, of_probs * generated)[:, : ctx.size]
        return of_generated, of_generated.sum(dim=1, keepdim=True), of_probs, None, None
