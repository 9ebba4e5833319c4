"""The encoder while a starter trains it."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from dst_cl_contrib.pointer.network.encoder import FrozenEncoder, tuned_copy
from dst_cl_contrib.pointer.network.layers import rounded, small_product
from dst_cl_contrib.pointer.network.reader import NEVER
from dst_cl_contrib.pointer.network.stack import FIRST_MARKS, range_means
from dst_cl_contrib.pointer.windows import Window
from dst_cl_contrib.pointer.words import MARKS, Words, WordSplitter

_ROW = 64
_LONGEST = 192
_TOKEN_DROPOUT, _DROPOUT = 0.04, 0.1


def _dropout(states: Tensor) -> Tensor:
    """On a CPU, a random number for each token and feature is slow, so one row slides."""
    width = states.shape[-1]
    kept = torch.rand(states.numel() // width + width - 1, device=states.device) > _DROPOUT
    return states * (kept / (1 - _DROPOUT)).to(states).unfold(0, width, 1).view_as(states)


def _through(layer: Any, states: Tensor, apart: Tensor) -> Tensor:
    """BERT's layer. On a CPU, its own attention takes as long to train as all the rest."""
    attention, merge = layer.attention.self, layer.attention.output
    queries, keys, values = (
        each(states).unflatten(2, (attention.num_attention_heads, -1)).transpose(1, 2)
        for each in (attention.query, attention.key, attention.value)
    )
    scores = small_product(queries * keys.shape[3] ** -0.5, keys.mT) + apart
    attended = small_product(scores.softmax(dim=3), values).transpose(1, 2).flatten(2)
    states = merge.LayerNorm(states + _dropout(merge.dense(attended)))
    widened = layer.output.dense(layer.intermediate(states))
    return layer.output.LayerNorm(states + _dropout(widened))  # type: ignore[no-any-return]


class TrainedEncoder(nn.Module):
    def __init__(self, frozen: FrozenEncoder) -> None:
        super().__init__()
        tuning, self.layers = frozen.tuning or {}, frozen.layers
        self.words = WordSplitter(frozen.words.tokenizer, marked=True)
        self.model = tuned_copy(frozen.model, max(self.layers), tuning)
        self.model.encoder.requires_grad_()
        self.marks = nn.Parameter(
            tuning.get("marks", torch.zeros(sum(MARKS), frozen.layer_width)).float()
        )

    def tuning(self) -> dict[str, Tensor]:
        """Return what has been trained, as `FrozenEncoder` takes it."""
        trained = {**self.model.encoder.state_dict(prefix="encoder."), "marks": self.marks}
        return {name: each.detach().half().cpu() for name, each in trained.items()}

    def forward(self, turns: Sequence[Words]) -> list[Tensor]:
        """Return each turn's states. Short texts share a row, so that little of it is padding."""
        windows = [part for turn in turns for part in turn.window.split(_LONGEST)]
        length = -(-max(len(each.ids) for each in windows) // _ROW) * _ROW
        firsts, rows = _packed(windows, length)
        table = np.zeros((4 + len(MARKS), rounded(rows) * length), np.int64)
        for number, (window, first) in enumerate(zip(windows, firsts, strict=True), 1):
            assert window.marks is not None
            steps = np.arange(len(window.ids))
            own = [window.ids, steps, steps >= window.first_segment, np.full_like(steps, number)]
            table[:, first + steps] = np.array([*own, *window.marks.T])
        table[4:] += FIRST_MARKS[:, None]
        ids, places, segments, texts, *marks = (
            torch.from_numpy(table).to(self.marks.device).view(len(table), -1, length)
        )
        # So that no value is known by its spelling alone.
        hidden = (torch.rand_like(ids, dtype=torch.float) < _TOKEN_DROPOUT) & (marks[2] > 0)
        embedded = self.model.get_input_embeddings()(ids) * ~hidden[..., None]
        embedded = embedded + nn.functional.embedding(torch.stack(marks), self.marks).sum(dim=0)
        states = [
            self.model.embeddings(
                inputs_embeds=embedded, position_ids=places, token_type_ids=segments
            )
        ]
        apart = NEVER * (texts[:, None, :, None] != texts[:, None, None])
        for layer in self.model.encoder.layer:
            states.append(_through(layer, states[-1], apart))
        tokens = torch.cat([states[layer] for layer in self.layers], dim=2).flatten(0, 1)
        return [*range_means(windows, firsts, tokens.float()).split([len(t.window) for t in turns])]


def _packed(windows: Sequence[Window], length: int) -> tuple[list[int], int]:
    """Return where each window begins among rows of `length` tokens, and the number of rows."""
    firsts, filled = [0] * len(windows), list[int]()
    for number, window in sorted(enumerate(windows), key=lambda each: -len(each[1].ids)):
        size = len(window.ids)
        row = next((n for n, used in enumerate(filled) if used + size <= length), len(filled))
        if row == len(filled):
            filled.append(0)
        firsts[number] = row * length + filled[row]
        filled[row] += size
    return firsts, len(filled)
