"""The frozen encoder, which reads each turn once and gives a state for each word."""

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import embedding_bag
from torch.nn.utils.rnn import pad_sequence

from dst_cl import InputError
from dst_cl_contrib.pointer.network import int8
from dst_cl_contrib.pointer.network.cache import Cache
from dst_cl_contrib.pointer.words import Words, WordSplitter
from dst_cl_plugins.toolkit import Pretrained, loading_pretrained

_TOKENS_AT_ONCE = {"cpu": 1024}
"""Few enough to stay in a CPU's cache. An accelerator takes many more."""
_TOKENS_ON_ACCELERATOR = 16384
_DIGESTED_ROWS = 2000


class FrozenEncoder:
    """Not a module, so that no checkpoint holds it and no teacher copies it."""

    def __init__(
        self,
        source: str | Path,
        layers: Sequence[int],
        max_length: int,
        cache_bytes: float,
        quantize: bool = True,
    ) -> None:
        """`source` is a Hugging Face name, or a folder that `save` wrote if it is a `Path`."""
        pretrained = Pretrained.encoder(source, "pointer")
        pretrained.check_length(max_length)
        tokenizer, config = pretrained.tokenizer, pretrained.config
        self.layers = chosen_layers(layers, config.num_hidden_layers)
        model = pretrained.first_layers(max(*self.layers, 1)).load_model()
        self.name = str(source)
        self.model: Any = model.eval().requires_grad_(False)
        self.words = WordSplitter(tokenizer, max_length)
        self.layer_width: int = config.hidden_size
        self._quantize = quantize and int8.is_supported(model)
        # Apart, because in fp32 a state's last bits depend on its batch. Training on states that
        # some evaluation had cached would make a resumed run differ from an unbroken one.
        self.for_training, self.for_tracking = Cache(cache_bytes / 2), Cache(0)
        self._texts: dict[str, Tensor] = {}

    @property
    def digest(self) -> str:
        """Tells this encoder from others, wherever it lies and in whichever precision."""
        rows = self.model.get_input_embeddings().weight[:_DIGESTED_ROWS].half().cpu()
        return hashlib.sha256(rows.numpy().tobytes()).hexdigest()[:16]

    def begin_task(self) -> None:
        """Only a tracker that learns is asked about the same turns again, after every task."""
        self.for_training.held.clear()
        if not self.for_tracking.held.maxsize:
            self.for_tracking = Cache(self.for_training.held.maxsize)

    def __deepcopy__(self, _: object) -> Self:
        return self

    def save(self, folder: Path) -> None:
        with loading_pretrained(folder):
            self.words.tokenizer.save_pretrained(folder)
            self.model.save_pretrained(folder)

    def states(self, turns: Sequence[Words], cache: Cache, device: torch.device) -> list[Tensor]:
        """[places, width] for each turn, in fp16 on the CPU."""
        return cache.states(turns, partial(self._read, device=device))

    def read_text(self, text: str, device: torch.device) -> Tensor:
        """[words, width] for a slot's name, description or value. It has a row at least."""
        if text not in self._texts:
            (states,) = self.states([self.words("", text)], Cache(0), device)
            self._texts[text] = states[min(2, len(states) - 1) :].float()
        return self._texts[text]

    def unknown_share(self, turns: Iterable[Words]) -> float:
        """The share of these turns' words in which the encoder has a token for nothing."""
        unknown = self.words.tokenizer.unk_token_id
        known = [turn.ids[first] != unknown for turn in turns for first in turn.tokens[::2]]
        return 1 - sum(known) / len(known) if known else 0.0

    def _read(self, turns: Iterable[Words], device: torch.device) -> Iterator[tuple[Words, Tensor]]:
        if self._quantize and device.type == "cpu":
            yield from ((turn, self._int8(turn)) for turn in turns)
            return
        at_once = _TOKENS_AT_ONCE.get(device.type, _TOKENS_ON_ACCELERATOR)
        ordered, start = sorted(turns, key=lambda turn: -len(turn.ids)), 0
        while start < len(ordered):
            batch = ordered[start : start + max(at_once // len(ordered[start].ids), 1)]
            start += len(batch)
            with torch.no_grad(), torch.autocast(device.type, enabled=False):
                tokens = self._in_fp32(batch, device)
                words = _word_means(batch, tokens).half().split([len(t.features) for t in batch])
            yield from zip(batch, (each.clone() for each in words), strict=True)

    @cached_property
    def _int8(self) -> int8.Int8Bert:
        return int8.Int8Bert(self.model.cpu(), self.layers)

    def _in_fp32(self, turns: Sequence[Words], device: torch.device) -> Tensor:
        if self.model.device != device:
            self.model.to(device)
        ids = pad_sequence([torch.tensor(turn.ids) for turn in turns], True, -1).to(device)
        inputs = {"input_ids": ids.clamp_min(0), "attention_mask": ids >= 0}
        if getattr(self.model.config, "type_vocab_size", 0) > 1:
            second = torch.tensor([[turn.system_tokens] for turn in turns])
            inputs["token_type_ids"] = (torch.arange(ids.shape[1]) >= second).long().to(device)
        hidden = self.model(**inputs, output_hidden_states=True).hidden_states
        return torch.cat([hidden[layer] for layer in self.layers], dim=2)[ids >= 0].cpu()


def _word_means(turns: Sequence[Words], tokens: Tensor) -> Tensor:
    members: list[int] = []
    starts, shift = [], 0
    for turn in turns:
        for first, after in zip(turn.tokens[::2], turn.tokens[1::2], strict=True):
            starts.append(len(members))
            members += range(shift + first, shift + after)
        shift += len(turn.ids)
    return embedding_bag(_indices(members), tokens, _indices(starts), mode="mean")


def _indices(numbers: list[int]) -> Tensor:
    return torch.from_numpy(np.array(numbers, np.int64))  # Several times as fast as torch.tensor.


def chosen_layers(layers: Sequence[int], depth: int) -> tuple[int, ...]:
    if not all(0 <= layer <= depth for layer in layers):
        raise InputError(f"The encoder has layers 0 to {depth}. Change backbone.layers.")
    return tuple(layers) or (round(depth / 3), round(depth * 5 / 6))
