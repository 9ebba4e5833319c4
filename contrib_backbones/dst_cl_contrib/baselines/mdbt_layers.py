"""MDBT's encoders, its similarities, and its update across turns."""

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from dst_cl_contrib.baselines.layers import rounded_up
from dst_cl_contrib.baselines.lexicon import Texts
from dst_cl_contrib.baselines.recurrence import BiLstm, last_states, run_together

Said = tuple[Tensor, Texts]
"""The words' vectors, and their texts."""
Memory = Tensor
"""[dialogues, 2, ...]: the last turn's probabilities, and the cell's own memory."""

_NGRAM_SIZES = (1, 2, 3)


class ConvolutionalEncoders(nn.Module):
    """Several encoders of the same words: [rows, length, word width] to [count, rows, width]."""

    def __init__(self, count: int, word_width: int, width: int) -> None:
        super().__init__()
        self.count = count
        self.filters = nn.ModuleList(nn.Linear(n * word_width, count * width) for n in _NGRAM_SIZES)
        self.site = nn.Identity()

    def forward(self, words: Tensor, texts: Texts) -> Tensor:
        length, width = words.shape[1:]
        ahead = pad(words, (0, 0, 0, max(_NGRAM_SIZES) - 1))
        ngrams = torch.cat([ahead[:, n : n + length] for n in range(max(_NGRAM_SIZES))], dim=2)
        real, peaks = ngrams[texts.mask], []
        for size, layer in zip(_NGRAM_SIZES, self.filters, strict=True):
            found = layer(rounded_up(real[:, : size * width]))[: len(real)].relu()
            spread = found.new_zeros(*texts.mask.shape, found.shape[1])
            peaks.append(spread.index_put((texts.mask,), found).max(dim=1).values)
        encodings = torch.stack(peaks).sum(dim=0).unflatten(1, (self.count, -1)).transpose(0, 1)
        adapted: Tensor = self.site(encodings)
        return adapted


class RecurrentEncoders(nn.Module):
    """The same, by the two last states of a BiLSTM."""

    def __init__(self, count: int, word_width: int, width: int) -> None:
        super().__init__()
        self.lstms = nn.ModuleList(BiLstm(word_width, width // 2) for _ in range(count))
        self.site = nn.Identity()

    def forward(self, words: Tensor, texts: Texts) -> Tensor:
        ends = last_states(run_together([*self.lstms], words, texts), texts)
        adapted: Tensor = self.site(torch.cat(ends, dim=2))
        return adapted


class Similarities(nn.Module):
    """Each speaker has an encoder for domains, one for slots and one for values.

    Inform, request and confirm are linear in the similarities and are summed, so each similarity
    needs just one vector of weights, and a slot's part can be taken apart from a value's.
    """

    def __init__(self, network: str, word_width: int, width: int, dropout: float) -> None:
        super().__init__()
        encoders = {"cnn": ConvolutionalEncoders, "lstm": RecurrentEncoders}[network]
        self.width = width = width // 2 * 2
        self.feature_width, affirm_width = 2 * width, width // 10 * 2
        self.user, self.system = (encoders(3, word_width, width) for _ in range(2))
        self.affirm = encoders(1, word_width, affirm_width)
        self.terms = nn.ModuleList(nn.Linear(word_width, width) for _ in range(3))
        self.dropout = nn.Dropout(dropout)
        self.weights = nn.Parameter(torch.randn(2, 3, 1, width) * width**-0.5)
        self.affirm_score = nn.Linear(affirm_width, 1)
        self.domain_bias = nn.Parameter(torch.zeros(()))

    def forward(
        self, user: Said, system: Said, *bags: Tensor
    ) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """Scores [turns, terms] for the bags of domains, slots and values, and slots' features."""
        encodings = self.dropout(torch.stack([self.user(*user), self.system(*system)]))
        terms = [
            self.dropout(layer(bag).tanh()) for layer, bag in zip(self.terms, bags, strict=True)
        ]
        weighted = (encodings * self.weights).sum(dim=0)
        domains, slots, values = ((a @ b.T).float() for a, b in zip(weighted, terms, strict=True))
        affirmed = self.affirm_score(self.dropout(self.affirm(*user)[0]))
        features = torch.cat([*(encodings[:, 1, :, None] * terms[1])], dim=2)
        return domains + self.domain_bias, slots + affirmed, values, features

    def summarize(self, words: Tensor, texts: Texts) -> Tensor:
        encodings: Tensor = self.user(words, texts)
        return encodings[0]


class Belief(nn.Module):
    """The update across turns. Each of its five matrices is one number on the diagonal.

    If the last axis holds `exclusive` choices, the first of which is `none`, then the memory's two
    have another off it. The softmax would cancel that of the other three.
    """

    def __init__(self, exclusive: bool) -> None:
        super().__init__()
        self.exclusive = exclusive
        # It starts by keeping what it believes, unless a turn says otherwise.
        self.diagonals = nn.Parameter(torch.tensor([1.0, 6.0, 0.0, 0.1, 0.5]))
        self.off_diagonals = nn.Parameter(torch.zeros(2)) if exclusive else None

    def start(self, evidence: Tensor) -> Tensor:
        """One dialogue's memory before its first turn."""
        memory = evidence.new_zeros(2, *evidence.shape)
        memory[0, ..., 0] = float(self.exclusive)
        return memory

    def forward(
        self, evidence: Tensor, memory: Memory, mask: Tensor | None
    ) -> tuple[Tensor, Memory]:
        """The logits after a turn, and the memory for the next."""
        (chances, cell), (u, w, m, cell_u, cell_w) = memory.unbind(1), self.diagonals
        logits, kept = u * evidence + w * chances + m * cell, cell_u * evidence + cell_w * cell
        if mask is None or self.off_diagonals is None:
            return logits, torch.stack([logits.sigmoid(), kept.tanh()], dim=1)
        others = (self.off_diagonals[0] * evidence + self.off_diagonals[1] * cell) * mask
        kept = kept + (others.sum(dim=-1, keepdim=True) - others) / mask.sum(dim=-1, keepdim=True)
        logits = logits.masked_fill(~mask, -torch.inf)
        return logits, torch.stack([logits.softmax(dim=-1), kept.tanh()], dim=1)
