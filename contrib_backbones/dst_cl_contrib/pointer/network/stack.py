"""A transformer that turns windows of tokens into states, in 8 bits or in fp32."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import accumulate, islice
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import embedding_bag
from torch.nn.utils.rnn import pad_sequence

from dst_cl_contrib.pointer.network import int8
from dst_cl_contrib.pointer.windows import Window
from dst_cl_contrib.pointer.words import MARKS

FIRST_MARKS = np.array([0, *accumulate(MARKS)])[:-1]
"""Where each kind of mark begins in the table of their embeddings."""

_TOKENS_AT_ONCE = {"cpu": 1024}
"""Few enough to stay in a CPU's cache. An accelerator takes many more."""
_TOKENS_ON_ACCELERATOR = 16384


class Stack:
    def __init__(
        self,
        model: Any,
        layers: Sequence[int],
        max_length: int,
        quantize: bool,
        quick: bool,
        marks: Tensor | None = None,
    ) -> None:
        """`marks` is a tuned encoder's table of embeddings for the tokens' marks."""
        self.model, self.layers, self.marks = model, layers, marks
        self._max_length = max_length
        self._quantize = quantize and int8.is_supported(model)
        self._quick = quick

    def __call__(self, windows: Sequence[Window], device: torch.device) -> list[Tensor]:
        """Return [ranges, width] for each window, however long, in fp16 on the CPU."""
        split = [[*window.split(self._max_length)] for window in windows]
        parts = [part for each in split for part in each]
        if self._quantize and device.type == "cpu":
            states = iter([self._int8(part, self._added(part)) for part in parts])
        else:
            states = iter([*map(dict(self._in_batches(parts, device)).__getitem__, parts)])
        with torch.autocast("cpu", enabled=False):  # It refuses to join tensors in fp16.
            return [torch.cat([*islice(states, len(each))]) for each in split]

    @cached_property
    def _int8(self) -> int8.Int8Bert:
        return int8.Int8Bert(self.model.cpu(), self.layers, self._quick)

    def _added(self, window: Window) -> NDArray[np.float32] | None:
        if self.marks is None or window.marks is None:
            return None
        return self.marks.numpy()[window.marks + FIRST_MARKS].sum(axis=1)  # type: ignore[no-any-return]

    def _in_batches(
        self, windows: Sequence[Window], device: torch.device
    ) -> Iterator[tuple[Window, Tensor]]:
        at_once = _TOKENS_AT_ONCE.get(device.type, _TOKENS_ON_ACCELERATOR)
        ordered, start = sorted(windows, key=lambda window: -len(window.ids)), 0
        while start < len(ordered):
            batch = ordered[start : start + max(at_once // len(ordered[start].ids), 1)]
            start += len(batch)
            with torch.no_grad(), torch.autocast(device.type, enabled=False):
                firsts = accumulate((len(each.ids) for each in batch[:-1]), initial=0)
                means = range_means(batch, [*firsts], self._in_fp32(batch, device)).half()
            yield from zip(batch, means.split([*map(len, batch)]), strict=True)

    def _in_fp32(self, windows: Sequence[Window], device: torch.device) -> Tensor:
        if self.model.device != device:
            self.model.to(device)
        ids = pad_sequence([torch.tensor(each.ids) for each in windows], True, -1).to(device)
        inputs = {"input_ids": ids.clamp_min(0), "attention_mask": ids >= 0}
        if self.marks is not None:
            added = pad_sequence([torch.tensor(self._added(each)) for each in windows], True)
            embedded = self.model.get_input_embeddings()(inputs.pop("input_ids"))
            inputs["inputs_embeds"] = embedded + added.to(device)
        if getattr(self.model.config, "type_vocab_size", 0) > 1:
            second = torch.tensor([[each.first_segment] for each in windows])
            inputs["token_type_ids"] = (torch.arange(ids.shape[1]) >= second).long().to(device)
        hidden = self.model(**inputs, output_hidden_states=True).hidden_states
        return torch.cat([hidden[layer] for layer in self.layers], dim=2)[ids >= 0].cpu()


def range_means(windows: Sequence[Window], firsts: Sequence[int], tokens: Tensor) -> Tensor:
    """Return the mean state of each range. `firsts` says where each window begins in `tokens`."""
    members: list[int] = []
    starts = []
    for window, shift in zip(windows, firsts, strict=True):
        for first, after in zip(window.ranges[::2], window.ranges[1::2], strict=True):
            starts.append(len(members))
            members += range(shift + first, shift + after)
    # NumPy is several times as fast as torch.tensor here.
    indices, offsets = (torch.from_numpy(np.array(each, np.int64)) for each in (members, starts))
    return embedding_bag(indices.to(tokens.device), tokens, offsets.to(tokens.device), mode="mean")
