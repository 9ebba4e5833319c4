"""How training makes a tracker and changes it, besides its weights."""

import copy
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TypeVar

import torch
from attrs import evolve

from dst_cl.config.recipe import listed_section
from dst_cl.data.dialogues import domains_of, text_digest
from dst_cl.data.functions import FunctionSchema
from dst_cl.data.schema import Schema
from dst_cl.data.slot_names import Renaming, SlotNames
from dst_cl.data.streams import (
    LearnedTask,
    Protocol,
    Task,
    slots_of,
    value_digest,
)
from dst_cl.errors import InputError
from dst_cl.hooks.transform import Transform
from dst_cl.model.architecture import Architecture, apply_transform
from dst_cl.model.predictor import Predictor
from dst_cl.model.seeds import seed_torch
from dst_cl.registry import Registry

T = TypeVar("T", bound=Predictor)


def new_tracker(
    kind: type[T],
    architecture: Architecture,
    protocol: Protocol,
    registry: Registry,
    device: torch.device,
    seed: int,
) -> T:
    backbone = architecture.build(registry)
    seed_torch(seed, "initialize")
    backbone.initialize()
    return kind(
        backbone=backbone.to(device),
        architecture=architecture,
        protocol=protocol,
        device=device,
        parsers=registry.instances("parser"),
    )


def add_transform(tracker: Predictor, transform: Transform, seed: int) -> None:
    """Apply a transform, and record it in the tracker's architecture."""
    seed_torch(seed, "transform", transform.name)
    tracker.backbone = apply_transform(transform, tracker.backbone).to(tracker.device)
    tracker.transforms = (*tracker.transforms, transform)
    tracker.architecture = evolve(
        tracker.architecture,
        transforms=listed_section(tracker.transforms),
        joined_after={**tracker.architecture.joined_after, transform.name: len(tracker.tasks)},
    )


def grow(tracker: Predictor, task: Task, seed: int) -> None:
    """Add a task's slots and functions. The backbone is shown its training data and no other."""
    seed_torch(seed, len(tracker.tasks), "grow")
    schema = tracker.schema.merged(task.schema.restricted(task.slots, task.functions))
    # The schema is the only record of a function that has no slots.
    known = {*tracker.functions, *schema.functions, *Task(task.name, task.slots).functions}
    undefined = {each: FunctionSchema(each) for each in task.functions if each not in known}
    tracker.schema = schema.merged(Schema(functions=undefined))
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


def training_view(tracker: Predictor, task: Task) -> Task:
    """What components may see of a task: its schema, and its training data under the protocol."""
    train = map(tracker.protocol.for_training, task.train)
    schema = tracker.schema.restricted(task.slots, task.functions)
    return Task(task.name, task.slots, train, schema=schema)


def trained_digests(tracker: Predictor) -> frozenset[str]:
    """Return the `text_digest` of every dialogue that the tracker has trained on."""
    return frozenset(digest for task in tracker.tasks for digest in task.digests)


def zero_shot_copy(tracker: T, task: Task, seed: int) -> T:
    """A throwaway copy that knows the task's slots by its schema or their names alone."""
    grown = evolve(tracker, backbone=copy.deepcopy(tracker.backbone))
    with backbone_names(grown, [Task(task.name, task.slots, schema=task.schema)]) as (empty,):
        grow(grown, empty, seed)
    return grown


def rename(tracker: Predictor, renaming: Renaming) -> None:
    """Rewrite the slots' names in all that a tracker holds besides its backbone."""
    tracker.tasks = tuple(evolve(task, slots=renaming.slots(task.slots)) for task in tracker.tasks)
    tracker.memory, tracker.checks = (
        {task: tuple(map(renaming.dialogue, dialogues)) for task, dialogues in held.items()}
        for held in (tracker.memory, tracker.checks)
    )
    tracker.schema = renaming.schema(tracker.schema)


@contextmanager
def backbone_names(tracker: Predictor, tasks: Sequence[Task]) -> Iterator[Sequence[Task]]:
    """Put the tracker and `tasks` in the backbone's names, so that no component meets two sets."""
    if not tracker.names.shown:
        yield tasks
        return
    names = tracker.names.with_slots(slots_of(tasks))
    vacated = {*domains_of(names.shown)} - {*domains_of(filter(None, names.shown.values()))}
    for function in sorted(
        vacated.intersection(f for task in tasks for f in task.functions) - {""}
    ):
        raise InputError(
            f"'{function}' was the name of a domain that was renamed or removed, so a function "
            "with no parameters cannot take it. Give the function another name."
        )
    inward = Renaming({name: own for own, name in names.shown.items() if name})
    rename(tracker, inward)
    tracker.names = SlotNames()
    try:
        yield [*map(inward.task, tasks)]
    finally:
        rename(tracker, Renaming(names.shown))
        tracker.names = names
