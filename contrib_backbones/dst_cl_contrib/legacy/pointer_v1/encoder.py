"""The frozen encoder, which reads each turn once."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, Self

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from dst_cl_contrib.legacy.pointer_v1.tokens import KINDS, Tokenizer, Tokens
from dst_cl_contrib.pointer.network.cache import Cache
from dst_cl_contrib.pointer.network.encoder import chosen_layers
from dst_cl_plugins.toolkit import Pretrained, loading_pretrained

_TOKENS_AT_ONCE = 1024


class FrozenEncoder:
    """Not a module, so that no checkpoint holds it and no teacher copies it."""

    def __init__(
        self, source: str | Path, layers: Sequence[int], max_length: int, cache_bytes: float
    ) -> None:
        """`source` is a Hugging Face name, or a folder that `save` wrote if it is a `Path`."""
        pretrained = Pretrained.encoder(source, "pointer")
        pretrained.check_length(max_length)
        config = pretrained.config
        self.layers = chosen_layers(layers, config.num_hidden_layers)
        model = pretrained.first_layers(max(*self.layers, 1)).load_model()
        self.model: Any = model.eval().requires_grad_(False)
        self.tokens = Tokenizer(pretrained.tokenizer, max_length)
        self.layer_width: int = config.hidden_size
        # Apart, because a state's last bits depend on its batch. Training on states that some
        # evaluation had cached would make a resumed run differ from an unbroken one.
        self.for_training, self.for_tracking = Cache(cache_bytes / 2), Cache(0)

    def begin_task(self) -> None:
        """Only a tracker that learns is asked about the same turns again, after every task."""
        self.for_training.held.clear()
        if not self.for_tracking.held.maxsize:
            self.for_tracking = Cache(self.for_training.held.maxsize)

    def __deepcopy__(self, _: object) -> Self:
        return self

    def save(self, folder: Path) -> None:
        with loading_pretrained(folder):
            self.tokens.pretrained.save_pretrained(folder)
            self.model.save_pretrained(folder)

    def states(self, turns: Sequence[Tokens], cache: Cache, device: torch.device) -> list[Tensor]:
        """[tokens, width] for each turn, in fp16 on the CPU."""
        return cache.states(turns, lambda missing: self._read(missing, device))

    def meanings(self, texts: Sequence[str], device: torch.device) -> Tensor:
        """[texts, width]: the mean state of each short text, such as a slot's name."""
        turns = [self.tokens("", text) for text in texts]
        states = self.states(turns, Cache(0), device)
        means = [each[2 : max(len(each) - 1, 3)].float().mean(dim=0) for each in states]
        return torch.stack(means) if means else torch.zeros(0, self.layer_width * len(self.layers))

    def _read(
        self, turns: Sequence[Tokens], device: torch.device
    ) -> Iterator[tuple[Tokens, Tensor]]:
        waiting = sorted(turns, key=lambda turn: -len(turn.table))
        while waiting:
            count = max(_TOKENS_AT_ONCE // len(waiting[0].table), 1)
            batch, waiting = waiting[:count], waiting[count:]
            for turn, states in zip(batch, self._read_batch(batch, device), strict=True):
                yield turn, states[: len(turn.table)].clone()

    @torch.no_grad()
    def _read_batch(self, turns: Sequence[Tokens], device: torch.device) -> Tensor:
        if self.model.device != device:
            self.model.to(device)
        table = pad_sequence([turn.table for turn in turns], True, -1).to(device)
        ids, kinds = table[..., 0], table[..., 2]
        inputs = {"input_ids": ids.clamp_min(0), "attention_mask": ids >= 0}
        if getattr(self.model.config, "type_vocab_size", 0) > 1:
            inputs["token_type_ids"] = (kinds >= KINDS // 2).long()
        with torch.autocast(device.type, enabled=False):
            hidden = self.model(**inputs, output_hidden_states=True).hidden_states
        return torch.cat([hidden[layer] for layer in self.layers], dim=2).half().cpu()
