"""What the four baselines share: words, growth, saving, taps, and batches of one scope each."""

import json
from abc import abstractmethod
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar

import torch
from attrs import frozen
from torch import Tensor

from dst_cl import (
    Backbone,
    Example,
    Exchange,
    Loss,
    Output,
    Scope,
    Tap,
    Task,
    Tracked,
    read_json,
    to_device,
)
from dst_cl_contrib.baselines.lexicon import MARKS, Lexicon
from dst_cl_plugins.toolkit import words_of

Slots = tuple[str, ...]

GATES = NONE, OPEN, VALUE = range(3)
"""The columns of `gate_logits`: no value, `dontcare`, and any other value."""


@frozen
class Sample:
    """An example's content: a model's own record of one turn, or of each turn of a dialogue."""

    slots: Slots
    turns: Sequence[Any]


@frozen(eq=False)
class Group:
    """The examples of a batch that have the same slots, so that no slot is padding."""

    slots: Slots
    example: Tensor
    """[turns], as is `position`."""
    position: Tensor
    inputs: Any


@frozen(eq=False)
class Judged:
    """A pass over a group."""

    errors: Mapping[str, Tensor]
    features: Tensor
    """[turns, slots, width]"""
    gates: Tensor
    """[turns, slots, 3]"""


@frozen(eq=False)
class Carried:
    slots: Slots
    memory: Any = None
    """A model's own record of the turns so far, and None before the first."""


def _by_slots(holders: Iterable[Sample | Carried]) -> Mapping[Slots, list[int]]:
    places = defaultdict(list)
    for place, each in enumerate(holders):
        places[each.slots].append(place)
    return places


class Baseline(Backbone):
    """A subclass deals with one set of slots at a time, which is never empty."""

    provides = frozenset({"summary", "slot_features", "gate_logits"})
    defaults: ClassVar[Mapping[str, Any]] = {"weight_decay": 0.0, "clip": 5.0}
    recommended: ClassVar[Mapping[str, Any]] = {"method": "emr"}

    lexicon: Lexicon
    feature_width: int

    @abstractmethod
    def build(self) -> None:
        """Make `lexicon` and the modules that belong to no slot, and set `feature_width`."""

    def add_slot(self) -> None:
        """Make the modules of one more slot."""

    @abstractmethod
    def word_vectors(self, words: Sequence[str]) -> Tensor:
        """Where new words' vectors start."""

    @abstractmethod
    def learn_values(self, task: Task) -> Iterable[str]:
        """Update `values` for each of the task's slots, and return any text that needs vectors."""

    @abstractmethod
    def inputs(self, slots: Slots, samples: Sequence[Sample]) -> Any:
        """A group's tensors, on the CPU. Here alone, `slots` may be empty."""

    @abstractmethod
    def judge(self, slots: Slots, inputs: Any) -> Judged: ...

    @abstractmethod
    def summarize(self, inputs: Any) -> Tensor:
        """[turns, width], which no slot affects."""

    @abstractmethod
    def follow(
        self, slots: Slots, memories: Sequence[Any], exchanges: Sequence[Exchange]
    ) -> list[Tracked]:
        """Like `track`, but it takes and gives `Carried.memory`."""

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    def places_of(self, slots: Slots) -> list[int]:
        """Each slot's place among the modules of `add_slot`."""
        return [*map([*self.values].index, slots)]

    def initialize(self) -> None:
        self.values: dict[str, Any] = {}
        """For each slot, in order of growth, what is known of its values, as JSON data."""
        self.build()

    def grow(self, task: Task) -> None:
        known = len(self.values)
        texts = [*self.learn_values(task)]
        for _ in range(known, len(self.values)):
            self.add_slot()
        turns = (turn for dialogue in task.train for turn in dialogue.turns)
        texts += [text for turn in turns for text in (turn.system, turn.user)]
        words = (word for text in texts for word in words_of(text))
        self.lexicon.add([*MARKS, *words], self.word_vectors)

    def save(self, folder: Path) -> None:
        document = {"words": self.lexicon.block_words, "values": self.values}
        (folder / "vocabulary.json").write_text(json.dumps(document), encoding="utf-8")

    def load(self, folder: Path) -> None:
        document = read_json(folder / "vocabulary.json")
        self.values = document["values"]
        self.build()
        for _ in self.values:
            self.add_slot()
        for words in document["words"]:
            self.lexicon.add(words, lambda new: torch.empty(len(new), self.lexicon.width))

    def collate(self, examples: Sequence[Example]) -> list[Group]:
        samples, groups = [example.content for example in examples], []
        for slots, places in _by_slots(samples).items():
            turns = [(at, turn) for at in places for turn in range(len(samples[at].turns))]
            example, position = torch.tensor(turns).T
            inputs = self.inputs(slots, [samples[at] for at in places])
            groups.append(Group(slots, example, position, inputs))
        return to_device(groups, self.device)

    def forward(self, batch: list[Group], taps: frozenset[str] = frozenset()) -> Output:
        passes = [self._judged(group) for group in batch]
        errors = defaultdict(list)
        for each in passes:
            for name, rows in each.errors.items():
                errors[name].append(rows.flatten())
        losses = {name: Loss.of(torch.cat(rows)) for name, rows in errors.items()}
        given = {}
        if "summary" in taps:
            given["summary"] = Tap(
                torch.cat([self.summarize(group.inputs) for group in batch]),
                torch.cat([group.example for group in batch]),
                position=torch.cat([group.position for group in batch]),
            )
        if "slot_features" in taps:
            given["slot_features"] = self._slot_tap(batch, [each.features for each in passes])
        if "gate_logits" in taps:
            given["gate_logits"] = self._slot_tap(batch, [each.gates for each in passes])
        return Output(losses, given)

    def start(self, scope: Scope) -> Carried:
        return Carried(scope.slots)

    def track(self, carried: Sequence[Carried], exchanges: Sequence[Exchange]) -> list[Tracked]:
        answers = [Tracked(each, {}, {}) for each in carried]
        for slots, places in _by_slots(carried).items():
            if not slots:
                continue
            memories, said = [carried[at].memory for at in places], [exchanges[at] for at in places]
            for at, each in zip(places, self.follow(slots, memories, said), strict=True):
                after = Carried(slots, each.carried)
                answers[at] = Tracked(after, each.state, each.confidence, each.truncated)
        return answers

    def _judged(self, group: Group) -> Judged:
        if group.slots:
            return self.judge(group.slots, group.inputs)
        none = torch.zeros(len(group.example), 0, self.feature_width, device=self.device)
        return Judged({"values": none}, none, none.view(len(none), 0, len(GATES)))

    def _slot_tap(self, batch: Sequence[Group], values: Sequence[Tensor]) -> Tap:
        indices = []
        for group in batch:
            slots = torch.tensor(self.places_of(group.slots), dtype=torch.long)
            slots = to_device(slots, self.device)
            grid = torch.broadcast_tensors(group.example[:, None], slots, group.position[:, None])
            indices.append(torch.stack(grid).flatten(1))
        example, slot, position = torch.cat(indices, dim=1)
        rows = torch.cat([each.flatten(0, 1) for each in values])
        return Tap(rows, example, slot, position, tuple(self.values))
