"""TRADE's utterance encoder."""

import torch
from torch import Tensor, nn

from dst_cl_plugins.backbones.decoder import run_gru
from dst_cl_plugins.toolkit import GRU


class Encoder(nn.Module):
    """A bidirectional GRU whose directions are summed.

    It is two GRUs over padded rows, because on a CPU the backward pass through a packed sequence
    takes time quadratic in its length.
    """

    def __init__(self, width: int) -> None:
        super().__init__()
        self.input_site = nn.Identity()
        self.forwards = GRU(width, width, batch_first=True)
        self.backwards = GRU(width, width, batch_first=True)
        self.output_site = nn.Identity()

    def forward(self, words: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        """[turns, length, width] to states of that shape and a summary [turns, width]."""
        words = self.input_site(words)
        places = torch.arange(words.shape[1], device=words.device)
        mirror = (lengths[:, None] - 1 - places).clamp_min(0)[..., None].expand_as(words)
        ahead, _ = run_gru(self.forwards, words)
        behind, _ = run_gru(self.backwards, words.gather(1, mirror))
        last = (torch.arange(len(words), device=words.device), lengths - 1)
        states = ahead + behind.gather(1, mirror)
        return self.output_site(states), self.output_site(ahead[last] + behind[last])
