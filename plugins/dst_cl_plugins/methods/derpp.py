"""Dark experience replay (Buzzega et al., 2020): replay, held to logits that were stored once."""

from collections.abc import Mapping
from typing import Any

import torch
from attrs import field, frozen
from attrs.validators import ge
from torch import Tensor

from dst_cl import Distiller, Loss, Method, Origin, Step, Tap, to_device

_TOKENS = "token_log_probs"
_RULED_OUT = -100.0
"""A lower logit is a mask, and says nothing of the model."""


def _row_names(tap: Tap) -> list[str]:
    """By the slot's name, since its place differs from batch to batch."""
    slots = (*tap.slot_names, "")
    places = zip(tap.slot.tolist(), tap.position.tolist(), strict=True)
    return [f"{slots[slot]} {position}" for slot, position in places]


def record(tap: Tap, top: int | None = None) -> dict[str, Any]:
    """One example's logits: all of each row, or its `top` highest."""
    width = tap.values.shape[1]
    values, columns = tap.values.float().topk(min(top or width, width), dim=1)
    return {"rows": _row_names(tap), "columns": columns, "values": values}


def squared_errors(tap: Tap, records: Mapping[int, Any]) -> Tensor:
    """One for each logit that `tap` shares with the record of the example at that place."""
    if not records:
        return tap.values[:0].flatten()
    places = {
        key: n for n, key in enumerate(zip(tap.example.tolist(), _row_names(tap), strict=True))
    }
    cells = []
    for example, stored in records.items():
        columns, values = stored["columns"].cpu(), stored["values"].cpu()
        rows = torch.tensor([places.get((example, name), -1) for name in stored["rows"]]).long()
        rows = rows[:, None].expand_as(columns)
        shared = (rows >= 0) & (columns < tap.values.shape[1]) & (values > _RULED_OUT)
        cells.append((rows[shared], columns[shared], values[shared]))
    row, column, target = to_device([*map(torch.cat, zip(*cells, strict=True))], tap.values.device)
    return (tap.values[row, column].float() - target).square()


class DarkExperience(Distiller):
    """Hold each replayed example to the logits that it had when it entered the memory."""

    name = "der"
    requires = frozenset({"gate_logits"})
    optional = frozenset({_TOKENS})
    needs_teacher = False

    @frozen
    class Options:
        weight: float = field(default=0.1, validator=ge(0))
        top_tokens: int = field(default=5, validator=ge(1))
        """How many of the likeliest tokens are stored for each step of the decoder."""

    options: Options

    def losses(
        self, student: Mapping[str, Tap], teacher: Mapping[str, Tap], origin: Origin
    ) -> Mapping[str, Loss]:
        stored: list[dict[str, Any]] = [
            self.state.get(name, {}) if replayed else {}
            for name, replayed in zip(origin.ids, origin.replayed, strict=True)
        ]
        terms = {}
        for tap in sorted((self.requires | self.optional) & student.keys()):
            records = {place: each[tap] for place, each in enumerate(stored) if tap in each}
            terms[tap] = Loss.of(squared_errors(student[tap], records), self.options.weight)
        return terms

    def after_step(self, step: Step) -> None:
        """Drop what has left the memory. A task that was learned again gets new logits."""
        kept: dict[str, Any] = {}
        for task, dialogues in step.memory.items():
            examples = step.examples(dialogues)
            named = dict(zip(step.ids(examples), examples, strict=True))
            if task != step.task.name:
                kept |= {name: self.state[name] for name in named if name in self.state}
            fresh = {name: each for name, each in named.items() if name not in kept}
            read = step.taps([*fresh.values()], (self.requires | self.optional) & step.provides)
            for name, taps in zip(fresh, read, strict=True):
                kept[name] = {
                    tap: record(rows, self.options.top_tokens if tap == _TOKENS else None)
                    for tap, rows in sorted(taps.items())
                }
        self.state = kept


class DerPlusPlus(Method):
    """DER++ (Buzzega et al., 2020): replay a random memory with its labels and its old logits."""

    name = "derpp"
    memory = "random"
    replay = True
    distill = ("der",)
    uses_memory = True
