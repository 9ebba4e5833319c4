"""Small operations on padded texts, whose states are [..., rows, length, width]."""

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

_ROWS_AT_ONCE = 64


class TextDropout(nn.Dropout):
    """One mask for all of a text's words. A mask for each would cost as much as the LSTM."""

    def forward(self, input: Tensor) -> Tensor:
        if not (self.training and self.p):
            return input
        return input * super().forward(torch.ones_like(input[..., :1, :]))


def rounded_up(rows: Tensor) -> Tensor:
    """With rows of zeros added. In bf16 a CPU compiles a kernel for each new shape of a product."""
    return pad(rows, (0, 0, 0, -len(rows) % _ROWS_AT_ONCE))


def attention(scores: Tensor, mask: Tensor) -> Tensor:
    """A softmax over the last axis, where `mask` is true."""
    return scores.float().masked_fill(~mask, -torch.inf).softmax(dim=-1)


def pooled(states: Tensor, scores: Tensor, mask: Tensor) -> Tensor:
    """Scores [..., rows, queries, length] to weighted states [..., rows, queries, width]."""
    return attention(scores, mask[:, None]).to(states.dtype) @ states


def mean_state(states: Tensor, mask: Tensor) -> Tensor:
    return pooled(states, torch.zeros_like(mask[:, None]), mask).squeeze(-2)
