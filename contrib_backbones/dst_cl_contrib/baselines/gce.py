"""GCE, whose encoders have one LSTM that is told the slot at every word."""

from collections.abc import Sequence

from torch import Tensor, nn
from torch.nn.functional import pad

from dst_cl_contrib.baselines.layers import TextDropout, mean_state, pooled
from dst_cl_contrib.baselines.lexicon import Texts
from dst_cl_contrib.baselines.recurrence import BiLstm, run_together
from dst_cl_contrib.baselines.scorer import SlotEncoder, TurnScorer

_REACH = 2


class ConditionedEncoder(SlotEncoder):
    def __init__(self, word_width: int, width: int, dropout: float) -> None:
        super().__init__()
        self.dropout = TextDropout(dropout)
        self.lstm = BiLstm(word_width, width)
        # Joining the slot's vector to every word adds the same to the gates at every word.
        self.slot_gates = nn.Linear(word_width, 8 * width, bias=False)
        self.site = nn.Identity()
        self.convolution = nn.Linear(2 * width, 2 * _REACH + 1, bias=False)

    def forward(
        self, words: Tensor, texts: Texts, places: Sequence[int], names: Tensor
    ) -> tuple[Tensor, Tensor]:
        states = run_together([self.lstm], words, texts, self.slot_gates(names))
        states = self.site(self.dropout(states))
        parts = pad(self.convolution(states) * texts.mask[..., None], (0, 0, _REACH, _REACH))
        scores = parts.unfold(2, 2 * _REACH + 1, 1).diagonal(dim1=3, dim2=4).sum(dim=3)
        return states, self.dropout(pooled(states, scores[:, :, None], texts.mask))[:, :, 0]

    def summarize(self, words: Tensor, texts: Texts) -> Tensor:
        return mean_state(self.site(run_together([self.lstm], words, texts)[0]), texts.mask)


class Gce(TurnScorer):
    """GCE (Nouri and Hosseini-Asl, 2018): GLAD with one BiLSTM that is told the slot."""

    name = "gce"

    def new_encoder(self) -> SlotEncoder:
        return ConditionedEncoder(self.options.word_width, self.options.width, self.options.dropout)
