"""The tasks that `learn` makes of a file of dialogues and a schema."""

import logging
from collections.abc import Sequence
from typing import TypeVar

from attrs import evolve

from dst_cl.config.benchmarks import load_schema
from dst_cl.data.dialogues import Dialogue, domain_of, domains_of, text_digest
from dst_cl.data.schema import Schema
from dst_cl.data.splits import split_tasks
from dst_cl.data.streams import Task
from dst_cl.data.user_tasks import are_corrections, name_key
from dst_cl.errors import InputError, unknown
from dst_cl.hooks.sources import Source
from dst_cl.model.tracker import Tracker
from dst_cl.registry import Registry

logger = logging.getLogger("dst_cl.learn")

T = TypeVar("T")
_Groups = dict[str, list[Dialogue]]


def with_own_definitions(source: Source, registry: Registry) -> Source:
    """Return the source, whose schema has gained the new functions that its data defines."""
    if not (tools := source.reader().definitions(source)):
        return source
    try:
        return evolve(source, schema=source.schema.merged(load_schema(tools, registry=registry)))
    except InputError as fault:
        logger.warning("%s It is skipped.", fault)
        return source


def described_tasks(schema: Schema, known: Schema, groups: _Groups) -> list[Task]:
    """A task for each domain that the schema adds or changes, and that no dialogue is about."""
    dialogues = [each for held in groups.values() for each in held if each.split != "dev"]
    taught = {name for each in dialogues for name in (*domains_of(each.slots), *each.functions)}
    changed = [slot for slot, each in schema.slots.items() if known.slots.get(slot) != each]
    redefined = [
        domain
        for domain, each in schema.functions.items()
        if (each, schema.domains.get(domain))
        != (known.functions.get(domain), known.domains.get(domain))
    ]
    return [
        Task(
            domain,
            tuple(slot for slot in changed if domain_of(slot) == domain),
            schema=schema.restricted((), [domain]),
            partial_labels=True,
        ).with_schema(schema)
        for domain in dict.fromkeys([*map(domain_of, changed), *redefined])
        if domain not in taught
    ]


def chosen_tasks(tasks: Sequence[Task], name: str | None) -> list[Task]:
    if not tasks:
        raise InputError("The --from model has this schema already. Give DATA to learn from.")
    return [
        evolve(task, name=name) for name, task in _chosen({t.name: t for t in tasks}, name).items()
    ]


def _chosen(named: dict[str, T], name: str | None) -> dict[str, T]:
    """`name` names the only task, or picks one of several."""
    if name is None or len(named) == 1:
        return {name or own: each for own, each in named.items()}
    if name not in named:
        raise unknown("task", name, named)
    return {name: named[name]}


def chosen_groups(groups: _Groups, source: Source, name: str | None) -> _Groups:
    """Each task's dialogues but its test ones."""
    groups = _chosen(groups, name)
    usable = {
        task: kept
        for task, dialogues in groups.items()
        if (kept := [each for each in dialogues if each.split != "test"])
    }
    for task, dialogues in (usable or groups).items():
        train = [each for each in dialogues if each.split in ("", "train")]
        if not any(each.slots or each.labels_functions for each in train):
            raise InputError(
                f"{source.path}: '{task}' has no training dialogue with a filled slot or function."
            )
    return usable


def split_groups(groups: _Groups, tracker: Tracker) -> tuple[Task, ...]:
    """A task of each named group, with train and dev sets that respect the tracker's past.

    A task keeps the spelling of its name that the tracker knows. Corrections are all learned.
    """
    known = {name_key(task.name): task.name for task in tracker.tasks}
    named: dict[str, list[Dialogue]] = {}
    for name, dialogues in groups.items():
        named.setdefault(known.setdefault(name_key(name), name), []).extend(dialogues)
    unseen = ({text_digest(d) for d in ds if d.split != "train"} for ds in tracker.checks.values())
    checks = [*filter(None, unseen)]
    corrected: set[str] = set()
    for dialogues in named.values():
        digests = {*map(text_digest, dialogues)}
        # What holds a whole check set is the old data again, and would leave the gate nothing.
        if are_corrections(dialogues, tracker.slots) and not any(c <= digests for c in checks):
            corrected |= digests
    trained = corrected.union(*(task.digests for task in tracker.tasks))
    reserved = set().union(*checks) - corrected
    return split_tasks(named, test=False, trained=trained, reserved=reserved)
