"""A backbone and a benchmark small enough to learn a stream in a fraction of a second."""

import json
import zlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from random import Random
from typing import Any, ClassVar

import torch
from attrs import frozen
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from dst_cl.data.dialogues import DONTCARE, SPLITS, Dialogue, Turn
from dst_cl.data.files import read_json
from dst_cl.data.streams import Scope, Stream, Task
from dst_cl.hooks.backbone import Backbone, Exchange, Tracked
from dst_cl.hooks.signals import Loss, Output, Tap
from dst_cl.hooks.sources import Benchmark, Source
from dst_cl.hooks.step import Example

_BUCKETS, _WIDTH = 211, 24
_DOMAINS = {
    "taxi": {"day": ("Monday", "Friday", "Sunday"), "goal": ("King's Cross", "Zoë", "the zoo")},
    "hotel": {"day": ("Monday", "Friday", "Sunday"), "area": ("north", "south", DONTCARE)},
    "bus": {"time": ("10:30", "7 pm", "noon"), "seats": ("1", "2", "3")},
}


class ToyBenchmark(Benchmark):
    """Three tiny synthetic tasks, for tests."""

    name = "toy"

    def load(self, source: Source) -> Stream:
        return Stream(tuple(map(_task, _DOMAINS)), synthetic=True)


def _task(domain: str) -> Task:
    rng, slots = Random(domain), _DOMAINS[domain]

    def dialogue(identifier: str) -> Dialogue:
        turns, state = [], {}
        for name in rng.sample(sorted(slots), rng.randint(1, len(slots))):
            value = state[f"{domain}-{name}"] = rng.choice(slots[name])
            turns.append(Turn(system=f"Which {name} ?", user=f"A {domain} , {value}", state=state))
        if rng.random() < 0.3:
            turns.append(Turn(system="Done .", user="Thanks", state=state))
        return Dialogue(identifier, turns, task=domain)

    sizes = dict(zip(SPLITS, (16, 6, 8), strict=True))
    splits = ([dialogue(f"{domain}/{name}/{n}") for n in range(sizes[name])] for name in SPLITS)
    return Task(domain, tuple(f"{domain}-{name}" for name in slots), *splits)


@frozen
class _Row:
    """One turn of a dialogue, which is this backbone's example."""

    bag: Tensor
    slots: tuple[str, ...]
    state: Mapping[str, str]


class ToyBackbone(Backbone):
    """A bag of words that picks each value from a learned list. It has no token decoder."""

    name = "toy"
    provides = frozenset({"summary", "slot_features", "gate_logits"})
    defaults: ClassVar[Mapping[str, Any]] = {"epochs": 8, "batch_size": 4, "lr": 0.05}

    def initialize(self) -> None:
        self.values: dict[str, list[str]] = {}
        self.encoder = nn.Sequential(nn.Linear(_BUCKETS, _WIDTH), nn.Tanh(), nn.Dropout(0.1))
        self.gate = nn.Linear(_WIDTH, 2)
        self.readers = nn.ModuleList()
        self.choosers = nn.ModuleList()

    def grow(self, task: Task) -> None:
        states = [turn.values for dialogue in task.train for turn in dialogue.turns]
        for slot in task.slots:
            if slot not in self.values:
                self._add(
                    slot, sorted({DONTCARE, *(each[slot] for each in states if slot in each)})
                )

    def _add(self, slot: str, values: list[str]) -> None:
        self.values[slot] = values
        self.readers.append(nn.Linear(_WIDTH, _WIDTH))
        self.choosers.append(nn.Linear(_WIDTH, len(values)))

    def save(self, folder: Path) -> None:
        (folder / "values.json").write_text(json.dumps(self.values), encoding="utf-8")

    def load(self, folder: Path) -> None:
        self.initialize()
        for slot, values in read_json(folder / "values.json").items():
            self._add(slot, values)

    def adapter_sites(self) -> Mapping[str, int]:
        return {"encoder": _WIDTH}

    def examples(self, dialogue: Dialogue, scope: Scope) -> list[Example]:
        rows, bag = [], torch.zeros(_BUCKETS)
        for turn in dialogue.turns:
            bag = _with_words(bag, turn.user)
            rows.append(_Row(bag, scope.slots, turn.values))
        return [Example(rows, turns=len(rows))]

    def collate(self, examples: Sequence[Example]) -> list[tuple[int, int, _Row]]:
        return [
            (place, turn, row)
            for place, example in enumerate(examples)
            for turn, row in enumerate(example.content)
        ]

    def count_rows(self, examples: Sequence[Example]) -> Mapping[str, int]:
        rows = [row for example in examples for row in example.content]
        asked = [(row, slot) for row in rows for slot in row.slots if slot in self.values]
        return {
            "summary": len(rows),
            "values": sum(row.state.get(slot) in self.values[slot] for row, slot in asked),
            **dict.fromkeys(("gates", "slot_features", "gate_logits"), len(asked)),
        }

    def forward(
        self, batch: list[tuple[int, int, _Row]], taps: frozenset[str] = frozenset()
    ) -> Output:
        rows = [row for _, _, row in batch]
        summary, features = self._read([row.bag for row in rows])

        def tensor(values: Sequence[Any]) -> Tensor:
            return torch.tensor(values, dtype=torch.long, device=summary.device)

        example, position = tensor([each[:2] for each in batch]).T
        asked = tensor([[slot in row.slots for slot in self.values] for row in rows])
        filled = tensor([[slot in row.state for slot in self.values] for row in rows])
        turn, slot = asked.nonzero(as_tuple=True)
        logits = self.gate(features[turn, slot])
        errors = []
        for place, (name, values) in enumerate(self.values.items()):
            known = [
                i
                for i, row in enumerate(rows)
                if name in row.slots and row.state.get(name) in values
            ]
            labels = tensor([values.index(rows[i].state[name]) for i in known])
            choices = self.choosers[place](features[tensor(known), place])
            errors.append(cross_entropy(choices.float(), labels, reduction="none"))
        losses = {
            "gates": Loss.of(cross_entropy(logits.float(), filled[turn, slot], reduction="none")),
            "values": Loss.of(torch.cat(errors)),
        }
        places = (example[turn], slot, position[turn], tuple(self.values))
        given = {
            "summary": Tap(summary, example, position=position),
            "slot_features": Tap(features[turn, slot], *places),
            "gate_logits": Tap(logits, *places),
        }
        return Output(losses, given)

    def start(self, scope: Scope) -> _Row:
        return _Row(torch.zeros(_BUCKETS), scope.slots, {})

    def track(self, carried: Sequence[_Row], exchanges: Sequence[Exchange]) -> list[Tracked]:
        bags = [_with_words(a.bag, b.user) for a, b in zip(carried, exchanges, strict=True)]
        answers = []
        for before, bag, features in zip(carried, bags, self._read(bags)[1], strict=True):
            state, confidence = {}, {}
            for place, (slot, values) in enumerate(self.values.items()):
                filled = float(self.gate(features[place]).softmax(dim=0)[1])
                if slot in before.slots and filled > 0.5:
                    state[slot] = values[int(self.choosers[place](features[place]).argmax())]
                    confidence[slot] = filled
            answers.append(Tracked(_Row(bag, before.slots, state), state, confidence))
        return answers

    def _read(self, bags: Sequence[Tensor]) -> tuple[Tensor, Tensor]:
        """[turns, width] and [turns, slots, width]."""
        summary = self.encoder(torch.stack([*bags]).to(self.gate.weight))
        features = [reader(summary).tanh()[:, None] for reader in self.readers]
        return summary, torch.cat([summary[:, None][:, :0], *features], dim=1)


def _with_words(bag: Tensor, text: str) -> Tensor:
    buckets = [zlib.crc32(word.encode()) % _BUCKETS for word in text.split()]
    return bag.index_fill(0, torch.tensor(buckets, dtype=torch.long), 1.0)
