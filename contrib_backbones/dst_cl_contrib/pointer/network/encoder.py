"""The frozen encoder, which reads each turn once and gives a state for each word."""

import copy
import hashlib
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, Self

import torch
from safetensors.torch import save_file
from torch import Tensor
from torch.nn.functional import normalize

from dst_cl import InputError
from dst_cl_contrib.pointer.network.cache import Cache
from dst_cl_contrib.pointer.network.stack import Stack
from dst_cl_contrib.pointer.words import Words, WordSplitter
from dst_cl_plugins.toolkit import Pretrained, loading_pretrained

TUNING = "tuning.safetensors"
_DIGESTED_ROWS = 2000
_LONGEST_SENTENCE = 128
"""In tokens. A sentence encoder has seen no longer text, so each clause of one is read apart."""


class FrozenEncoder:
    """Not a module, so that no checkpoint holds it and no teacher copies it."""

    def __init__(
        self,
        source: str | Path,
        layers: Sequence[int],
        max_length: int,
        cache_bytes: float,
        quantize: bool = True,
        tuning: Mapping[str, Tensor] | None = None,
    ) -> None:
        """`source` is a Hugging Face name, or a folder that `save` wrote if it is a `Path`.

        `tuning` has a starter's weights for the layers that read words, and for the tokens'
        `marks`. The pretrained layers are then kept too, for the meaning of whole sentences.
        """
        pretrained = Pretrained.encoder(source, "pointer")
        pretrained.check_length(max_length)
        depth = pretrained.config.num_hidden_layers
        self.layers = chosen_layers(layers, depth)
        needed = max(*self.layers, 1)
        model = pretrained.first_layers(depth if tuning else needed).load_model()
        self.name, self.tuning = str(source), tuning
        self.model: Any = model.eval().requires_grad_(False)
        self.words = WordSplitter(pretrained.tokenizer, marked=bool(tuning))
        self.layer_width: int = pretrained.config.hidden_size
        marks = tuning["marks"].float() if tuning else None
        reading = tuned_copy(model, needed, tuning) if tuning else model
        self._reading = Stack(reading, self.layers, max_length, quantize, bool(tuning), marks)
        self._sentences = Stack(model, (depth,), _LONGEST_SENTENCE, quantize, True)
        # Apart, because in fp32 a state's last bits depend on its batch. Training on states that
        # some evaluation had cached would make a resumed run differ from an unbroken one.
        self.for_training, self.for_tracking = Cache(cache_bytes / 2), Cache(0)
        self._texts: dict[str, Tensor] = {}
        self._meanings: dict[str, Tensor] = {}

    def fresh(self, cache_bytes: float) -> Self:
        """Return an encoder with the same weights, which holds nothing that this one has read."""
        twin = copy.copy(self)
        twin.for_training, twin.for_tracking = Cache(cache_bytes / 2), Cache(0)
        twin._texts, twin._meanings = {}, {}
        return twin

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
        if self.tuning:
            save_file(dict(self.tuning), folder / TUNING)

    def states(self, turns: Sequence[Words], cache: Cache, device: torch.device) -> list[Tensor]:
        """Return [places, width] for each turn, in fp16 on the CPU."""

        def read(missing: Sequence[Words]) -> Iterable[tuple[Words, Tensor]]:
            windows = [turn.window for turn in missing]
            return zip(missing, self._reading(windows, device), strict=True)

        return cache.states(turns, read)

    def read_text(self, text: str, device: torch.device) -> Tensor:
        """Return [words, width] for a slot's name, description or value. It has a row at least."""
        if text not in self._texts:
            (states,) = self.states([self.words("", text)], Cache(0), device)
            self._texts[text] = text_rows(states).float()
        return self._texts[text]

    def meanings(self, text: str, device: torch.device) -> Tensor:
        """Return [1 + clauses, layer width]: unit vectors for a text and for its clauses."""
        window = self.words.sentence(text)
        if len(window.ids) <= _LONGEST_SENTENCE:
            return normalize(self._sentences([window], device)[0].float()).to(device)
        clauses = normalize(torch.cat(self._sentences([*window.apart()][1:], device)).float())
        return torch.cat([normalize(clauses.mean(dim=0, keepdim=True)), clauses]).to(device)

    def text_meaning(self, text: str, device: torch.device) -> Tensor:
        """Return the unit vector of a function's name or description."""
        if text not in self._meanings:
            self._meanings[text] = self.meanings(text, device)[0]
        return self._meanings[text]

    def unknown_share(self, turns: Iterable[Words]) -> float:
        """Return the share of these turns' words for which the encoder has no token."""
        unknown, windows = self.words.tokenizer.unk_token_id, [turn.window for turn in turns]
        known = [each.ids[first] != unknown for each in windows for first in each.ranges[::2]]
        return 1 - sum(known) / len(known) if known else 0.0


def text_rows(states: Tensor) -> Tensor:
    """Return the states of a text that was read as a user's turn, without those of the markers."""
    return states[min(2, len(states) - 1) :]


def tuned_copy(model: Any, layers: int, tuning: Mapping[str, Tensor]) -> Any:
    """Return BERT's first layers with the weights of `tuning`. It shares the word embeddings."""
    table = model.get_input_embeddings()
    tuned = copy.deepcopy(model, {id(table): table})
    del tuned.encoder.layer[layers:]
    tuned.load_state_dict(tuning, strict=False)
    return tuned


def chosen_layers(layers: Sequence[int], depth: int) -> tuple[int, ...]:
    if not all(0 <= layer <= depth for layer in layers):
        raise InputError(f"The encoder has layers 0 to {depth}. Change backbone.layers.")
    return tuple(layers) or (round(depth / 3), round(depth * 5 / 6))
