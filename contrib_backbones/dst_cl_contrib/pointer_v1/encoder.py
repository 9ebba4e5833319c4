"""The frozen encoder, which reads each turn once."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, Self

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from dst_cl import InputError
from dst_cl_contrib.pointer.encoder import Cache
from dst_cl_contrib.pointer_v1.tokens import KINDS, Tokenizer, Tokens
from dst_cl_plugins.toolkit import loading_pretrained

_TOKENS_AT_ONCE = 1024


class FrozenEncoder:
    """Not a module, so that no checkpoint holds it and no teacher copies it."""

    def __init__(
        self, source: str | Path, layers: Sequence[int], max_length: int, cache_bytes: float
    ) -> None:
        """`source` is a Hugging Face name, or a folder that `save` wrote if it is a `Path`."""
        from transformers import AutoConfig, AutoModel, AutoTokenizer

        saved = isinstance(source, Path)
        with loading_pretrained(source):
            tokenizer = AutoTokenizer.from_pretrained(source, local_files_only=saved)
            config = AutoConfig.from_pretrained(source, local_files_only=saved)
            if config.is_encoder_decoder or None in (tokenizer.cls_token, tokenizer.sep_token):
                raise ValueError("pointer needs an encoder of the BERT family.")
            if not config.vocab_size / 2 < len(tokenizer) <= config.vocab_size:
                raise ValueError("its tokenizer does not fit its embeddings.")
            self.layers = _chosen(layers, config.num_hidden_layers)
            config.num_hidden_layers = max(*self.layers, 1)  # Later layers would be wasted work.
            model, report = AutoModel.from_pretrained(
                source,
                config=config,
                dtype=torch.float32,
                local_files_only=saved,
                output_loading_info=True,
            )
            if saved and report["missing_keys"]:
                raise ValueError(f"it lacks the weight {min(report['missing_keys'])}.")
        limit = min(tokenizer.model_max_length, config.max_position_embeddings)
        if max_length > limit:
            raise InputError(f"'{source}' reads {limit} tokens at most. Lower backbone.max_length.")
        self.model: Any = model.eval().requires_grad_(False)
        self.tokens = Tokenizer(tokenizer, max_length)
        self.layer_width: int = config.hidden_size
        # Apart, because a state's last bits depend on its batch. Training on states that some
        # evaluation had cached would make a resumed run differ from an unbroken one.
        self.for_training, self.for_tracking = Cache(cache_bytes / 2), Cache(0)

    def begin_task(self) -> None:
        """Only a tracker that learns is asked about the same turns again, after every task."""
        self.for_training.clear()
        self.for_tracking.limit = self.for_training.limit

    def __deepcopy__(self, _: object) -> Self:
        return self

    def save(self, folder: Path) -> None:
        with loading_pretrained(folder):
            self.tokens.pretrained.save_pretrained(folder)
            self.model.save_pretrained(folder)

    def states(self, turns: Sequence[Tokens], cache: Cache, device: torch.device) -> list[Tensor]:
        """[tokens, width] for each turn, in fp16 on the CPU."""
        found = {turn.key: held for turn in turns if (held := cache.get(turn.key)) is not None}
        missing = {turn.key: turn for turn in turns if turn.key not in found}
        for key, states in self._read([*missing.values()], device):
            found[key] = states
            cache.put(key, states)
        return [found[turn.key] for turn in turns]

    def meanings(self, texts: Sequence[str], device: torch.device) -> Tensor:
        """[texts, width]: the mean state of each short text, such as a slot's name."""
        turns = [self.tokens("", text) for text in texts]
        states = self.states(turns, Cache(0), device)
        means = [each[2 : max(len(each) - 1, 3)].float().mean(dim=0) for each in states]
        return torch.stack(means) if means else torch.zeros(0, self.layer_width * len(self.layers))

    def _read(
        self, turns: Sequence[Tokens], device: torch.device
    ) -> Iterator[tuple[tuple[str, str], Tensor]]:
        waiting = sorted(turns, key=lambda turn: -len(turn.table))
        while waiting:
            count = max(_TOKENS_AT_ONCE // len(waiting[0].table), 1)
            batch, waiting = waiting[:count], waiting[count:]
            for turn, states in zip(batch, self._read_batch(batch, device), strict=True):
                yield turn.key, states[: len(turn.table)].clone()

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


def _chosen(layers: Sequence[int], depth: int) -> tuple[int, ...]:
    if not all(0 <= layer <= depth for layer in layers):
        raise ValueError(f"it has layers 0 to {depth}. Change backbone.layers.")
    return tuple(layers) or (round(depth / 3), round(depth * 5 / 6))
