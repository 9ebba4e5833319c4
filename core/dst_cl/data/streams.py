"""Tasks, the stream that orders them, and the protocol that scores them."""

import hashlib
import json
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal

from attrs import evolve, field, frozen

from dst_cl.data.dialogues import SPLITS, Dialogue, Turn, domain_of, domains_of, normalized
from dst_cl.data.records import to_record
from dst_cl.data.schema import Schema


@frozen
class Scope:
    """What a tracker is asked to track in one dialogue."""

    slots: tuple[str, ...]
    domains: tuple[str, ...] | None = None
    """The dialogue's domains under scope `given`; None under `all`, or if it has none."""


@frozen(kw_only=True)
class Protocol:
    """The four choices that a score depends on."""

    scope: Literal["all", "given"] = "all"
    matching: Literal["first", "any"] = "any"
    state: Literal["accumulated", "framed", "active"] = "accumulated"
    """Under `framed` and `active`, a gold state holds only the domains annotated in its turn.

    Under `framed` the tracker must work those out. Under `active` its predictions are cut to them.
    """
    selection: Literal["current", "seen", "none"] = "current"

    def gold_state(self, turn: Turn) -> Mapping[str, tuple[str, ...]]:
        """Return the state that a prediction for `turn` is compared with."""
        if self.state == "accumulated" or turn.active is None:
            return turn.state
        return {slot: held for slot, held in turn.state.items() if domain_of(slot) in turn.active}

    def for_training(self, dialogue: Dialogue) -> Dialogue:
        """Return the dialogue with the states that a tracker must learn to predict."""
        if self.state != "framed":
            return dialogue
        turns = tuple(evolve(turn, state=self.gold_state(turn)) for turn in dialogue.turns)
        return dialogue if turns == dialogue.turns else evolve(dialogue, turns=turns)

    def scope_of(self, domains: Sequence[str], slots: Sequence[str]) -> Scope:
        """Return the scope of a dialogue about `domains`, for a tracker that knows `slots`."""
        if self.scope == "all" or not domains:
            return Scope(tuple(slots))
        return Scope(tuple(slot for slot in slots if domain_of(slot) in domains), tuple(domains))


def _hashed(dialogue: Dialogue) -> dict[str, Any]:
    """Return the record that fingerprints hash.

    A chat log's functions follow from its labelled calls, and stored fingerprints lack them.
    """
    if dialogue.slots and all(turn.labelled is not None for turn in dialogue.turns):
        turns = (evolve(turn, function="", finished=()) for turn in dialogue.turns)
        return to_record(evolve(dialogue, turns=turns))
    return to_record(dialogue)


def _dialogues(dialogues: Iterable[Dialogue]) -> tuple[Dialogue, ...]:
    return tuple(dialogues)


@frozen
class Task:
    """One step's data. `slots` are those of its own domains, new or known. It may have none."""

    name: str
    slots: tuple[str, ...]
    train: tuple[Dialogue, ...] = field(default=(), converter=_dialogues, repr=False)
    dev: tuple[Dialogue, ...] = field(default=(), converter=_dialogues, repr=False)
    test: tuple[Dialogue, ...] = field(default=(), converter=_dialogues, repr=False)
    schema: Schema = field(factory=Schema, kw_only=True, repr=False, hash=False)
    partial_labels: bool = field(default=False, kw_only=True, repr=False)
    """Whether its dialogues say nothing of a slot that none of them fills, as in users' files."""

    @property
    def functions(self) -> tuple[str, ...]:
        """The domains of its slots, of its schema's functions and of its training turns' functions.

        Slots that have no domain make a function that is named after the task.
        """
        filled = (domain_of(slot) or self.name for slot in self.slots)
        named = (function for dialogue in self.train for function in dialogue.functions)
        return tuple(dict.fromkeys((*filled, *self.schema.functions, *named)))

    @property
    def has_values(self) -> bool:
        """Whether a training dialogue fills a slot."""
        return any(dialogue.slots for dialogue in self.train)

    @property
    def teaches_slots(self) -> bool:
        """Whether a training dialogue says what one of its slots holds."""
        return any(d.labels_states and {*self.slots} - {*d.unlabelled} for d in self.train)

    def split(self, name: str) -> tuple[Dialogue, ...]:
        """Return the dialogues of `train`, `dev` or `test`."""
        return {"train": self.train, "dev": self.dev, "test": self.test}[name]

    def with_schema(self, schema: Schema) -> "Task":
        """Return the task with all that `schema` says of its domains and their slots."""
        domains = {*domains_of(self.slots), *self.functions}
        part = schema.restricted([s for s in schema.slots if domain_of(s) in domains], domains)
        slots = (*self.slots, *(slot for slot in part.slots if slot not in self.slots))
        return evolve(self, slots=slots, schema=self.schema.merged(part))

    def training_fingerprint(self) -> str:
        """Return a SHA-256 of the training dialogues."""
        records = [*map(_hashed, self.train)]
        return hashlib.sha256(json.dumps(records, sort_keys=True).encode()).hexdigest()


@frozen
class LearnedTask:
    """A tracker's record of one task. A task that got more data later has several."""

    name: str
    slots: tuple[str, ...]
    fingerprint: str
    """A SHA-256 of the training dialogues."""
    digests: tuple[str, ...] = field(repr=False)
    """Of each one's words, so that none is later taken for unseen."""
    value_digests: tuple[str, ...] | None = field(default=None, repr=False)
    """Of its values, salted with `fingerprint`, to tell new ones. Format 1 did not record them."""

    @property
    def has_values(self) -> bool:
        """Whether it was trained on dialogues that fill a slot."""
        return bool(self.digests) and self.value_digests != ()


def value_digest(value: str, salt: str) -> str:
    """Return a short salted hash of a value."""
    return hashlib.sha256(f"{salt}{normalized(value)}".encode()).hexdigest()[:8]


def slots_of(tasks: Iterable[Task | LearnedTask]) -> tuple[str, ...]:
    """Return the tasks' slots, in order of first appearance."""
    return tuple(dict.fromkeys(slot for task in tasks for slot in task.slots))


@frozen
class Stream:
    """Tasks in the order that they are learned."""

    tasks: tuple[Task, ...]
    protocol: Protocol = Protocol()
    held_out: tuple[Task, ...] = field(default=(), kw_only=True)
    """Never learned, and scored after the last step: zero-shot, where their slots are new."""
    synthetic: bool = field(default=False, kw_only=True)
    independent: bool = field(default=False, kw_only=True)
    """Whether each task is learned by a fresh tracker, with no dev set, and scored alone."""

    def stats(self) -> dict[str, Any]:
        """Return counts of dialogues, user turns and slots: in all, and for each task."""
        return {
            **_counts(self.tasks),
            "tasks": {task.name: _counts([task]) for task in self.tasks},
            "held_out": {task.name: _counts([task]) for task in self.held_out},
            "synthetic": self.synthetic,
        }

    def fingerprint(self) -> str:
        """Return a SHA-256 of the content, whatever files it came from."""
        digest = hashlib.sha256()
        for task in (*self.tasks, *self.held_out):
            splits = [[*map(_hashed, task.split(name))] for name in SPLITS]
            digest.update(json.dumps([task.name, task.slots, splits], sort_keys=True).encode())
            if task.partial_labels and task.schema.slots:  # A benchmark's comes with its data.
                digest.update(json.dumps(task.schema.identity(), sort_keys=True).encode())
        return digest.hexdigest()


def _counts(tasks: Sequence[Task]) -> dict[str, Any]:
    splits = {name: [each for task in tasks for each in task.split(name)] for name in SPLITS}
    return {
        "dialogues": {name: len(dialogues) for name, dialogues in splits.items()},
        "turns": {name: sum(len(each.turns) for each in splits[name]) for name in SPLITS},
        "slots": len(slots_of(tasks)),
    }
