"""GLAD, whose encoders mix a shared LSTM with one of each slot's own."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from dst_cl_contrib.baselines.layers import TextDropout, mean_state, pooled
from dst_cl_contrib.baselines.lexicon import Texts
from dst_cl_contrib.baselines.recurrence import BiLstm, run_together
from dst_cl_contrib.baselines.scorer import SlotEncoder, TurnScorer


class _Local(nn.Module):
    def __init__(self, word_width: int, width: int) -> None:
        super().__init__()
        self.lstm = BiLstm(word_width, width)
        self.pooler = nn.Linear(2 * width, 1, bias=False)
        self.share = nn.Parameter(torch.empty(()).uniform_(-0.01, 0.01))


class GlobalLocalEncoder(SlotEncoder):
    def __init__(self, word_width: int, width: int, dropout: float) -> None:
        super().__init__()
        self.word_width, self.width = word_width, width
        self.dropout = TextDropout(dropout)
        self.shared_lstm = BiLstm(word_width, width)
        self.shared_pooler = nn.Linear(2 * width, 1, bias=False)
        self.site = nn.Identity()
        self.slots = nn.ModuleList()

    def new_slot(self) -> nn.Module:
        return _Local(self.word_width, self.width)

    def forward(
        self, words: Tensor, texts: Texts, places: Sequence[int], names: Tensor
    ) -> tuple[Tensor, Tensor]:
        local: list[Any] = [self.slots[at] for at in places]
        lstms = [self.shared_lstm, *(each.lstm for each in local)]
        shared, own = self.dropout(run_together(lstms, words, texts)).split([1, len(local)])
        share = torch.stack([each.share for each in local]).sigmoid().view(-1, 1, 1, 1)
        states = self.site(shared.lerp(own, share.to(own.dtype)))

        poolers = torch.stack(
            [torch.cat([self.shared_pooler.weight, e.pooler.weight]) for e in local]
        )
        scores = (poolers @ states.flatten(1, 2).mT).unflatten(2, texts.ids.shape).transpose(1, 2)
        both = self.dropout(pooled(states, scores, texts.mask).unsqueeze(3)).squeeze(3)
        return states, both[:, :, 0].lerp(both[:, :, 1], share[:, 0].to(both.dtype))

    def summarize(self, words: Tensor, texts: Texts) -> Tensor:
        return mean_state(self.site(run_together([self.shared_lstm], words, texts)[0]), texts.mask)


class Glad(TurnScorer):
    """GLAD (Zhong et al., 2018): shared and per-slot BiLSTMs score each candidate value."""

    name = "glad"

    def new_encoder(self) -> SlotEncoder:
        return GlobalLocalEncoder(self.options.word_width, self.options.width, self.options.dropout)
