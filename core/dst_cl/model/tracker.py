"""A tracker: a backbone, and all that it has kept from the tasks it learned."""

import copy
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import datetime
from itertools import islice
from pathlib import Path
from threading import Lock
from typing import Any

import torch
from attrs import asdict, define, evolve, field

from dst_cl.config.recipe import listed_section
from dst_cl.data.dialogues import Dialogue, domain_of, domains_of, numbered, text_digest
from dst_cl.data.schema import Value
from dst_cl.data.slot_names import Renaming, SlotNames
from dst_cl.data.streams import (
    LearnedTask,
    Protocol,
    Scope,
    Task,
    slots_of,
    value_digest,
)
from dst_cl.errors import InputError, unknown
from dst_cl.evaluation.calibration import scaled
from dst_cl.evaluation.predictions import Prediction
from dst_cl.evaluation.scorer import Scores, score_predictions
from dst_cl.hooks.backbone import Exchange, Tracked
from dst_cl.hooks.schemas import ValueParser, moment_of, parse_with
from dst_cl.hooks.transform import Transform
from dst_cl.model.architecture import Architecture, apply_transform
from dst_cl.model.conversation import Conversation, feed_together, replay
from dst_cl.model.devices import choose_device, conversations_at_once
from dst_cl.model.seeds import seed_torch
from dst_cl.model.storage.models import SavedModel, read_model, write_model
from dst_cl.registry import Registry


@define(eq=False, repr=False, kw_only=True)
class Tracker(SavedModel):
    """A run makes one, and `Tracker.load` opens it. The constructor is not public."""

    device: torch.device
    parsers: tuple[ValueParser, ...] = ()
    _lock: Lock = field(factory=Lock)

    @classmethod
    def load(
        cls,
        folder: str | os.PathLike[str],
        *,
        device: str = "auto",
        registry: Registry | None = None,
    ) -> "Tracker":
        """Open a saved model, or the model of a finished run. It needs no network."""
        return open_tracker(
            Path(folder).expanduser(), registry or Registry.installed(), choose_device(device)
        )

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Write a new model folder, whole or not at all."""
        write_model(Path(folder).expanduser(), self)

    @property
    def needs_domains(self) -> bool:
        """Whether it was always told which of its domains apply, and so never learned to choose."""
        return self.protocol.scope == "given" and len(domains_of(self.slots)) > 1

    def scope_of(self, domains: Sequence[str]) -> Scope:
        return self.protocol.scope_of(domains, self.slots)

    def typed(self, state: Mapping[str, str], now: datetime | None = None) -> dict[str, Value]:
        """The values that fit their slots' types. Dates count from `now`, or from today."""
        return self.schema.typed(state, parse_with(self.parsers, now))

    def calibrated(self, confidence: Mapping[str, float]) -> dict[str, float]:
        return {s: scaled(c, self.calibration.get(domain_of(s))) for s, c in confidence.items()}

    def conversation(
        self, domains: Sequence[str] = (), *, now: datetime | str | None = None
    ) -> Conversation:
        """Open a conversation. With `domains`, only their slots are tracked.

        Relative dates and times count from `now`, or else from the clock.
        """
        domains = [domains] if isinstance(domains, str) else domains
        known = domains_of(self.slots)
        for stranger in sorted({*domains} - {*known}):
            raise unknown("domain", stranger, known)
        scope = Protocol(scope="given").scope_of(domains, self.slots)
        moment = None if now is None else moment_of(now)
        return Conversation(
            self._track, self._start(scope), tracker=self, domains=domains, now=moment
        )

    def resume(self, snapshot: Mapping[str, Any]) -> Conversation:
        """Go on from `Conversation.snapshot`, which another process or model may have made."""
        return replay(self, snapshot)

    def feed_many(
        self, conversations: Sequence[Conversation], exchanges: Sequence[Exchange]
    ) -> list[dict[str, str]]:
        """Give each of this tracker's conversations its next turn, in one batch.

        It returns their new states, as `Conversation.feed` would.
        """
        return feed_together(self._track, conversations, exchanges)

    def predict(self, dialogues: Iterable[Dialogue]) -> Iterator[Prediction]:
        """A prediction for each turn, in order. The tracker carries its own state forward.

        Under scope `given`, it tracks each dialogue's `domains`, or all if it has none.
        """
        remaining = iter(dialogues)
        while group := list(islice(remaining, conversations_at_once(self.device))):
            yield from self._predict_together(group)

    def evaluate(self, dialogues: Sequence[Dialogue]) -> Scores:
        """Score labelled dialogues under the tracker's protocol."""
        if not any(dialogue.turns for dialogue in dialogues):
            raise InputError("There are no turns to score.")
        gold = numbered(dialogues)
        return score_predictions(self.predict(gold), gold, self.protocol, self.slots)

    def _start(self, scope: Scope) -> Any:
        with self._lock:
            return self.backbone.start(self.names.for_backbone(scope))

    @torch.no_grad()
    def _track(self, carried: Sequence[Any], exchanges: Sequence[Exchange]) -> list[Tracked]:
        with self._lock:  # Neither tokenizers nor adapters' hooks can serve two threads at once.
            if self.backbone.training:
                self.backbone.eval()
            answers = self.backbone.track(carried, exchanges)
        shown = Renaming(self.names.shown).by_slot
        return [
            evolve(
                each, state=shown(each.state), confidence=shown(self.calibrated(each.confidence))
            )
            for each in answers
        ]

    def _predict_together(self, dialogues: Sequence[Dialogue]) -> list[Prediction]:
        self.backbone.eval()
        carried = [self._start(self.scope_of(each.domains)) for each in dialogues]
        made: list[list[Prediction]] = [[] for _ in dialogues]
        for number in range(max(len(dialogue.turns) for dialogue in dialogues)):
            live = [i for i, dialogue in enumerate(dialogues) if number < len(dialogue.turns)]
            turns = [dialogues[i].turns[number] for i in live]
            answers = self._track(
                [carried[i] for i in live],
                [Exchange(system=turn.system, user=turn.user) for turn in turns],
            )
            for i, answer in zip(live, answers, strict=True):
                carried[i] = answer.carried
                made[i].append(
                    Prediction(
                        dialogues[i].id,
                        number,
                        dict(answer.state),
                        task=dialogues[i].task,
                        truncated=answer.truncated,
                        confidence=answer.confidence,
                    )
                )
        return [prediction for dialogue in made for prediction in dialogue]


def new_tracker(
    architecture: Architecture,
    protocol: Protocol,
    registry: Registry,
    device: torch.device,
    seed: int,
) -> Tracker:
    backbone = architecture.build(registry)
    seed_torch(seed, "initialize")
    backbone.initialize()
    return Tracker(
        backbone=backbone.to(device),
        architecture=architecture,
        protocol=protocol,
        device=device,
        parsers=registry.instances("parser"),
    )


def open_tracker(
    folder: Path, registry: Registry, device: torch.device, architecture: Architecture | None = None
) -> Tracker:
    saved = read_model(folder, registry, device, architecture)
    return Tracker(
        device=device, parsers=registry.instances("parser"), **asdict(saved, recurse=False)
    )


def add_transform(tracker: Tracker, transform: Transform, seed: int) -> None:
    """Apply a transform, and record it in the tracker's architecture."""
    seed_torch(seed, "transform", transform.name)
    tracker.backbone = apply_transform(transform, tracker.backbone).to(tracker.device)
    tracker.transforms = (*tracker.transforms, transform)
    tracker.architecture = evolve(
        tracker.architecture,
        transforms=listed_section(tracker.transforms),
        joined_after={**tracker.architecture.joined_after, transform.name: len(tracker.tasks)},
    )


def grow(tracker: Tracker, task: Task, seed: int) -> None:
    """Add a task's slots. The backbone is shown its training data and no other."""
    seed_torch(seed, len(tracker.tasks), "grow")
    tracker.schema = tracker.schema.merged(task.schema.restricted(task.slots))
    tracker.backbone.grow(training_view(tracker, task))
    for transform in tracker.transforms:
        transform.grow(tracker.backbone)
    tracker.backbone.to(tracker.device)
    digests = tuple(sorted({*map(text_digest, task.train)}))
    fingerprint = task.training_fingerprint()
    labels = {ways for each in task.train for _, ways in each.labels}
    values = {value_digest(way, fingerprint) for ways in labels for way in ways}
    learned = LearnedTask(task.name, task.slots, fingerprint, digests, tuple(sorted(values)))
    tracker.tasks = (*tracker.tasks, learned)


def training_view(tracker: Tracker, task: Task) -> Task:
    """What components may see of a task: its schema, and its training data under the protocol."""
    train = map(tracker.protocol.for_training, task.train)
    return Task(task.name, task.slots, train, schema=tracker.schema.restricted(task.slots))


def trained_digests(tracker: Tracker) -> frozenset[str]:
    return frozenset(digest for task in tracker.tasks for digest in task.digests)


def zero_shot_copy(tracker: Tracker, task: Task, seed: int) -> Tracker:
    """A throwaway copy that knows the task's slots by its schema or their names alone."""
    grown = evolve(tracker, backbone=copy.deepcopy(tracker.backbone))
    with backbone_names(grown, [Task(task.name, task.slots, schema=task.schema)]) as (empty,):
        grow(grown, empty, seed)
    return grown


def rename(tracker: Tracker, renaming: Renaming) -> None:
    """Rewrite the slots' names in all that a tracker holds besides its backbone."""
    tracker.tasks = tuple(evolve(task, slots=renaming.slots(task.slots)) for task in tracker.tasks)
    tracker.memory, tracker.checks = (
        {task: tuple(map(renaming.dialogue, dialogues)) for task, dialogues in held.items()}
        for held in (tracker.memory, tracker.checks)
    )
    tracker.schema = renaming.schema(tracker.schema)


@contextmanager
def backbone_names(tracker: Tracker, tasks: Sequence[Task]) -> Iterator[Sequence[Task]]:
    """Put the tracker and `tasks` in the backbone's names, so that no component meets two sets."""
    if not tracker.names.shown:
        yield tasks
        return
    names = tracker.names.with_slots(slots_of(tasks))
    inward = Renaming({name: own for own, name in names.shown.items() if name})
    rename(tracker, inward)
    tracker.names = SlotNames()
    try:
        yield [*map(inward.task, tasks)]
    finally:
        rename(tracker, Renaming(names.shown))
        tracker.names = names
