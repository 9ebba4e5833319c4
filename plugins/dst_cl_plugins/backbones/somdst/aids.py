"""Two additions to SOM-DST, with which a shallow encoder learns in far fewer updates."""

import torch
from torch import Tensor, nn

from dst_cl_plugins.backbones.decoder import Decoder
from dst_cl_plugins.backbones.pointer_generator import IMPOSSIBLE
from dst_cl_plugins.backbones.somdst.batches import Layout
from dst_cl_plugins.backbones.somdst.inputs import Operation, Role

_FIRST_PEAK_WEIGHT = 0.5


class RoleMarks(nn.Module):
    """Says of each token who said it and when, and whether the state already holds it."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.roles = nn.Parameter(torch.zeros(len(Role), width))
        self.held = nn.Parameter(torch.zeros(width))

    def forward(self, layout: Layout) -> Tensor:
        """Return [inputs, length, width], to be added to the embeddings."""
        is_value = layout.roles == Role.VALUE
        values = layout.ids.masked_fill(~is_value, -1)
        held = (layout.ids[:, :, None] == values[:, None]).any(dim=2) & ~is_value
        return nn.functional.embedding(layout.roles, self.roles) + held[..., None] * self.held


class CopyEvidence(nn.Module):
    """Lets a slot's operation depend on what the decoder would copy for it, as TRADE's gate does.

    The value loss teaches that attention directly, where the encoder's own must be found by chance.
    """

    def __init__(self, width: int) -> None:
        super().__init__()
        self.judge = nn.Sequential(
            nn.Linear(3 * width, width), nn.GELU(), nn.Linear(width, len(Operation))
        )
        is_update = torch.arange(len(Operation)) == Operation.UPDATE
        self.peak = nn.Parameter(_FIRST_PEAK_WEIGHT * is_update)

    def forward(
        self, decoder: Decoder, first_inputs: Tensor, pooled: Tensor, states: Tensor, layout: Layout
    ) -> Tensor:
        """Return [slots, operations], to be added to the logits."""
        cells = (layout.slot_input, layout.slot_rank)
        with torch.autocast(states.device.type, enabled=False):
            first_inputs, states = first_inputs.float(), states.float()
            queries = decoder.first_states(first_inputs, pooled.index_select(0, layout.slot_input))
            table = queries.new_zeros(len(states), layout.most_slots, queries.shape[1])
            scores = table.index_put(cells, queries) @ states.mT
            scores = scores.masked_fill(layout.padding[:, None], IMPOSSIBLE)
            contexts = (scores.softmax(dim=2) @ states)[cells]
            # [CLS] stands for "nothing to copy".
            peaks = (scores.logsumexp(dim=2) - scores[:, :, 0])[cells]
            read = torch.cat([first_inputs, contexts, contexts * queries], dim=1)
            logits: Tensor = self.judge(read) + peaks[:, None] * self.peak
        return logits
