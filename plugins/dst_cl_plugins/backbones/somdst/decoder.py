"""The GRU that spells out the value of each updated slot."""

import torch
from attrs import frozen
from torch import Tensor, nn

from dst_cl_plugins.backbones.pointer_generator import IMPOSSIBLE, Mixture


@frozen(eq=False)
class Sources:
    """For each value to be spelled, the input that its slot stands in."""

    states: Tensor
    """[values, length, width]"""
    ids: Tensor
    """[values, length]"""
    padding: Tensor
    """[values, length], true at padding."""


class Decoder(nn.Module):
    """Its output layer is the encoder's embedding table, which each call is handed."""

    def __init__(self, width: int, embedding_width: int) -> None:
        super().__init__()
        self.gru = nn.GRU(width, width, batch_first=True)
        self.gate = nn.Linear(3 * width, 1)
        # ALBERT and ELECTRA have embeddings narrower than their states.
        same = width == embedding_width
        self.widen = nn.Identity() if same else nn.Linear(embedding_width, width, bias=False)
        self.narrow = nn.Identity() if same else nn.Linear(width, embedding_width, bias=False)

    def forward(
        self, inputs: Tensor, hidden: Tensor, sources: Sources, table: Tensor, kept: Tensor
    ) -> tuple[Tensor, Mixture]:
        """Run over `inputs` [values, steps, width] from `hidden` [values, width].

        Returns the states and distributions of the steps that `kept` [values, steps] marks, so
        that no vocabulary-wide row is built for padding.
        """
        if len(inputs):
            states = self.gru(inputs, hidden[None].to(inputs.dtype).contiguous())[0]
        else:
            states = inputs  # cuDNN refuses an empty batch.
        scores = (states @ sources.states.transpose(1, 2)).float()
        log_attention = scores.masked_fill(sources.padding[:, None], IMPOSSIBLE).log_softmax(dim=2)
        context = log_attention.exp() @ sources.states
        gate = self.gate(torch.cat([inputs, states, context], dim=2)[kept]).squeeze(1)
        source = sources.ids[:, None].expand_as(log_attention)[kept]
        logits = self.narrow(states[kept]) @ table.T
        return states[kept], Mixture(logits, log_attention[kept], source, gate)
