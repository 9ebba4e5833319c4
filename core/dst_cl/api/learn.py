"""`dst_cl.learn`: from a file of dialogues, and perhaps a model, to a new model."""

import logging
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar, Unpack

from attrs import evolve, frozen

from dst_cl.api.initial_model import initial_tracker, model_layer
from dst_cl.config.benchmarks import inspect_labels, source_of, with_schemas
from dst_cl.config.layers import Layer, flatten, read_layer, refuse_empty
from dst_cl.config.plan import Plan, make_plan
from dst_cl.config.settings import TABLE_OPTIONS, TableOptions, table_layer
from dst_cl.data.dialogues import Dialogue, domain_of, numbered, text_digest
from dst_cl.data.files import PathLike
from dst_cl.data.schema import Schema
from dst_cl.data.splits import split_tasks
from dst_cl.data.streams import Stream, Task
from dst_cl.data.user_tasks import (
    are_corrections,
    name_key,
    predating,
    prepare_task,
    with_schema,
)
from dst_cl.errors import InputError, unknown
from dst_cl.evaluation.gate import TaskComparison, check_gate, compare, enforce
from dst_cl.evaluation.scorer import correct_turns
from dst_cl.hooks.backbone import Backbone
from dst_cl.hooks.inspector import Inspector
from dst_cl.hooks.method import Method
from dst_cl.hooks.sources import Source
from dst_cl.hooks.transform import Transform
from dst_cl.model.devices import Compute, memory_advice
from dst_cl.model.storage.atomic import claimed, writing
from dst_cl.model.storage.models import read_slots, read_training_settings
from dst_cl.model.tracker import Tracker, trained_digests
from dst_cl.registry import Registry
from dst_cl.training.observers import progress_display
from dst_cl.training.processes import refuse_torchrun
from dst_cl.training.retention import catch_up
from dst_cl.training.trainer import Trainer

logger = logging.getLogger(__name__)

T = TypeVar("T")
_Groups = dict[str, list[Dialogue]]
_CHECK_SIZE = 30
_NOT_SETTINGS = {
    *("benchmark", "protocol", "tasks", "eval_split", "forward_transfer", "data", "from_model")
}


@frozen
class Learned:
    folder: Path
    comparisons: tuple[TaskComparison, ...]
    """The old tasks, and then the new data's."""


def learn(
    data: PathLike | None = None,
    *,
    out: PathLike,
    schema: PathLike | None = None,
    from_model: PathLike | None = None,
    task: str | None = None,
    max_forgetting: float | None = None,
    strict: bool = False,
    check_size: int | None = None,
    encoding: str | None = None,
    backbone: str | Backbone | None = None,
    encoder: PathLike | None = None,
    starter: PathLike | None = None,
    method: str | Method | None = None,
    transform: str | Sequence[str | Transform] | None = None,
    memory_size: int | None = None,
    epochs: int | None = None,
    seed: int | None = None,
    device: str | None = None,
    config: PathLike | None = None,
    settings: Mapping[str, Any] | None = None,
    progress: bool = True,
    registry: Registry | None = None,
    **table: Unpack[TableOptions],
) -> Learned:
    """Learn the dialogues of `data`, as `dst-cl learn` does, and write a new model at `out`.

    The domains of `schema` that have no dialogues are learned from their descriptions alone.
    With `max_forgetting`, it raises `RegressionError` and writes nothing if an old task falls by
    more JGA points than that, and by more than chance explains. A fall that chance may explain
    is a warning, or with `strict` the same error.
    """
    named = {
        "schema": schema,
        "check_size": check_size,
        "encoding": encoding,
        "backbone": backbone,
        "encoder": encoder,
        "starter": starter,
        "method": method,
        "transform": transform,
        "memory_size": memory_size,
        "epochs": epochs,
        "seed": seed,
        "device": device,
    }
    refuse_torchrun("`learn`")
    places = {"data": data, "from_model": from_model}
    refuse_empty({**named, **places, "out": out, "task": task, "config": config})
    if max_forgetting is not None and not max_forgetting >= 0:
        raise InputError(f"--max-forgetting must be 0 or more, not {max_forgetting}.")
    if strict and max_forgetting is None:
        raise InputError("--strict needs --max-forgetting.")
    folder, source = Path(out).expanduser(), from_model and Path(from_model).expanduser()
    if source and folder.resolve().is_relative_to(Path(source).resolve()):
        raise InputError(f"{folder} lies in the --from model, which never changes.")

    with claimed(folder) as scratch:
        registry = Registry((registry or Registry.installed()).entries())
        file = read_layer(config)
        flags = flatten(named) | table_layer(table) | flatten(settings or {})
        plan = _plan(file, flags, flatten(places), registry)
        if not (data or plan.settings.schema):
            raise InputError("There is nothing to learn. Give DATA, --schema FILE or both.")
        slots, known = read_slots(Path(source)) if source else ((), Schema())
        reading = table_layer({key: [*getattr(plan.settings, key)] for key in TABLE_OPTIONS})
        origin = source_of(data, registry, plan.settings.encoding, reading).knowing(slots)
        origin = with_schemas(origin, plan.settings.schema, registry, known)
        groups = origin.tasks() if data else {}
        described = _described_tasks(origin.schema, known, groups)
        if data:
            groups = _chosen_groups(groups, origin, task)
            inspect_labels([each for held in groups.values() for each in held], origin, registry)
        else:
            described = _chosen_tasks(described, task)
        compute = Compute.choose(plan.settings.device, plan.settings.precision)
        tracker = initial_tracker(plan, registry, compute.device)
        _check_space(tracker, folder, scratch / "trial")
        tasks = [with_schema(each, origin.schema) for each in _split(groups, tracker)]
        if max_forgetting is not None:
            check_gate({name: len(held) for name, held in _checks(tracker, tasks).items()})

        with progress_display(progress, registry) as observer, memory_advice():
            observer.note(f"{plan.description()}; on {compute}.")
            if plan.recommendation:
                observer.note(f"To name this recommendation: {plan.recommended_flags()}")
            trainer = Trainer(tracker, plan.recipe, plan.settings, observer)
            comparisons = _learn_tasks(
                trainer, [*tasks, *described], registry.instances("inspector")
            )
        if max_forgetting is not None:
            comparisons = enforce(comparisons, max_forgetting, strict)
        tracker.training_settings |= {"check_size": plan.settings.check_size, **reading}
        tracker.save(folder)
    return Learned(folder, comparisons)


def _check_space(tracker: Tracker, folder: Path, trial: Path) -> None:
    """Only a trial shows whether the disk, and a quota, have room for a model of this size."""
    try:
        with writing(folder):
            tracker.save(trial)
    except Exception as error:
        # A backbone need not be able to save itself before its first task.
        if tracker.tasks or isinstance(error, OSError):
            raise
    shutil.rmtree(trial, ignore_errors=True)


def _plan(file: Layer, flags: Layer, places: Layer, registry: Registry) -> Plan:
    for key in (*file, *flags):
        if key.partition(".")[0] in _NOT_SETTINGS:
            raise InputError(f"'{key}' is a setting of `run`, and not of `learn`.")
    model: Layer = {"check_size": _CHECK_SIZE}
    if source := places.get("from_model"):
        model |= flatten(read_training_settings(Path(source).expanduser(), registry))
        model |= model_layer(source, registry)
    plan = make_plan(file, flags | places, registry, model, Stream(()))
    if plan.recipe.method.needs_old_data:
        raise InputError(
            f"The method '{plan.recipe.method.name}' needs all the old data, which `learn` does "
            "not have. Choose another --method."
        )
    return plan


def _described_tasks(schema: Schema, known: Schema, groups: _Groups) -> list[Task]:
    """A task for each domain that the schema adds or changes, and that no dialogue fills."""
    filled = {domain_of(slot) for held in groups.values() for each in held for slot in each.slots}
    changed = [slot for slot, each in schema.slots.items() if known.slots.get(slot) != each]
    return [
        with_schema(
            Task(domain, tuple(s for s in changed if domain_of(s) == domain), partial_labels=True),
            schema,
        )
        for domain in dict.fromkeys(map(domain_of, changed))
        if domain not in filled
    ]


def _chosen_tasks(tasks: Sequence[Task], name: str | None) -> list[Task]:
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


def _chosen_groups(groups: _Groups, source: Source, name: str | None) -> _Groups:
    """Each task's dialogues but its test ones."""
    groups = _chosen(groups, name)
    usable = {
        task: kept
        for task, dialogues in groups.items()
        if (kept := [each for each in dialogues if each.split != "test"])
    }
    for task, dialogues in (usable or groups).items():
        if not any(each.slots for each in dialogues if each.split in ("", "train")):
            raise InputError(
                f"{source.path}: '{task}' has no training dialogue with a filled slot."
            )
    return usable


def _split(groups: Mapping[str, Sequence[Dialogue]], tracker: Tracker) -> tuple[Task, ...]:
    """A task keeps the spelling of its name that the tracker knows. Corrections are all learned."""
    known = {name_key(task.name): task.name for task in tracker.tasks}
    named: dict[str, list[Dialogue]] = {}
    for name, dialogues in groups.items():
        named.setdefault(known.setdefault(name_key(name), name), []).extend(dialogues)
    check_sets = [{*map(text_digest, held)} for held in tracker.checks.values() if held]
    corrected: set[str] = set()
    for dialogues in named.values():
        digests = {*map(text_digest, dialogues)}
        # What holds a whole check set is the old data again, and would leave the gate nothing.
        if are_corrections(dialogues, tracker.slots) and not any(c <= digests for c in check_sets):
            corrected |= digests
    trained, reserved = trained_digests(tracker) | corrected, set().union(*check_sets) - corrected
    return split_tasks(named, test=False, trained=trained, reserved=reserved)


def _checks(tracker: Tracker, tasks: Sequence[Task]) -> dict[str, tuple[Dialogue, ...]]:
    """The check set of each old task that has slots, less what `tasks` will train on."""
    trained = {text_digest(each) for task in tasks for each in task.train}
    names = [task.name for task in tracker.tasks if task.slots]
    return {
        name: tuple(d for d in tracker.checks.get(name, ()) if text_digest(d) not in trained)
        for name in names
    }


def _learn_tasks(
    trainer: Trainer, tasks: Sequence[Task], inspectors: Sequence[Inspector]
) -> tuple[TaskComparison, ...]:
    """Prepare and learn each task, and then evaluate the old tasks and the new ones."""
    tracker, observer = trainer.tracker, trainer.observer

    def correct(dialogues: Sequence[Dialogue]) -> list[int]:
        gold = numbered(dialogues)
        return correct_turns(tracker.predict(gold), gold, tracker.protocol)

    # The old tasks are judged by their old labels, even where the new data repeats them.
    checks = _checks(tracker, tasks)
    before = {name: correct(dialogues) for name, dialogues in checks.items()}
    catch_up(tracker, trainer.recipe, trainer.settings)
    new = []
    for number, offered in enumerate(tasks, 1):
        task = prepare_task(offered, tracker.tasks)
        if not task.slots:
            raise InputError(
                f"Every dialogue of '{task.name}' with a value is in the model's check sets."
            )
        added = sorted({*task.slots} - {*tracker.slots})
        new.append((task, correct(task.dev) if len(added) < len(task.slots) else None))
        observer.note(
            f"{task.name}: {len(task.train)} dialogues to train on, and {len(task.dev)} kept out "
            f"for scoring. New slots: {', '.join(added) or 'none'}."
        )
        observer.task_started(task.name, number, len(tasks))
        checks = dict(predating(checks, added, task.name))
        if cut := trainer.learn(task).truncated_turns:
            observer.note(f"A length limit of the backbone cut {cut} turns of {task.name}.")
        for inspector in inspectors:
            for warning in inspector.task_warnings(tracker, task):
                logger.warning("%s", warning)
    return (
        *(compare(name, True, held, before[name], correct(held)) for name, held in checks.items()),
        *(compare(task.name, False, task.dev, knew, correct(task.dev)) for task, knew in new),
    )
