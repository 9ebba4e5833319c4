"""`dst_cl.learn`: from a file of dialogues, and perhaps a model, to a new model."""

import logging
import shutil
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain
from pathlib import Path
from typing import Any, Unpack

from attrs import asdict, evolve, frozen

from dst_cl.config.layers import Layer, read_layer
from dst_cl.config.plan import Plan, make_plan
from dst_cl.config.settings import TABLE_OPTIONS, TableOptions
from dst_cl.data.files import PathLike
from dst_cl.data.schema import Schema
from dst_cl.data.streams import Stream, Task
from dst_cl.errors import InputError
from dst_cl.hooks.backbone import Backbone
from dst_cl.hooks.method import Method
from dst_cl.hooks.observer import Observer
from dst_cl.hooks.transform import Transform
from dst_cl.model.inspector import Inspector
from dst_cl.model.storage.atomic import claimed, writing
from dst_cl.model.storage.models import ModelInfo
from dst_cl.model.tracker import Tracker
from dst_cl.registry import Registry
from dst_cl.torchrun import refuse_torchrun
from dst_cl.training.pipeline import Pipeline
from dst_cl.workflows.arguments import refuse_empty, table_layer
from dst_cl.workflows.learn.checks import Checks
from dst_cl.workflows.learn.gate import (
    FunctionComparison,
    TaskComparison,
    check_gate,
    compare,
    enforce,
)
from dst_cl.workflows.learn.tasks import (
    chosen_groups,
    chosen_tasks,
    described_tasks,
    split_groups,
    with_own_definitions,
)
from dst_cl.workflows.progress import description, progress_display, recommended_flags

logger = logging.getLogger("dst_cl.learn")

_CHECK_SIZE = 30
_NOT_SETTINGS = {
    *("benchmark", "protocol", "tasks", "eval_split", "forward_transfer", "data", "from_model")
}
_OWN_ARGUMENTS = (
    *("data", "out", "from_model", "task", "max_forgetting", "strict"),
    *("config", "settings", "table", "progress", "registry"),
)
"""Every other argument of `learn` is the setting of its name."""


@frozen
class Learned:
    """What `learn` returns: the new model's folder, and each task's JGA before and after."""

    folder: Path
    comparisons: tuple[TaskComparison, ...]
    """The old tasks, and then the new data's."""
    functions: tuple[FunctionComparison, ...] = ()
    """The functions of the `--from` model."""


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
    It raises `RegressionError` and writes nothing if an earlier function clearly gets worse.
    With `max_forgetting`, it does so if an old task's JGA or a function's share of its turns falls
    by more points than that, beyond chance. A fall that chance may explain is then a warning, or
    with `strict` the same error.
    """
    arguments = dict(locals())
    named = {name: value for name, value in arguments.items() if name not in _OWN_ARGUMENTS}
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
        flags = read_layer(named) | table_layer(table) | read_layer(settings)
        base = ModelInfo.read(source, registry) if source else None
        plan = _plan(file, flags, read_layer(places), base, registry)
        if not (data or plan.settings.schema):
            raise InputError("There is nothing to learn. Give DATA, --schema FILE or both.")
        slots = [slot for each in base.tasks for slot in each.slots] if base else []
        known = base.schema if base else Schema()
        reading = table_layer({key: [*getattr(plan.settings, key)] for key in TABLE_OPTIONS})
        # Errors name the file as the user did, where the plan has made its path absolute.
        origin = evolve(plan.source(slots, known), path=Path(data).expanduser() if data else None)
        if data and known.functions and not plan.settings.schema:
            origin = with_own_definitions(origin, registry)
        inspectors = registry.instances("inspector")
        groups = origin.tasks() if data else {}
        described = described_tasks(origin.schema, known, groups)
        if data:
            groups = chosen_groups(groups, origin, task)
            dialogues = [each for held in groups.values() for each in held]
            _warn(each.label_warnings(dialogues, origin) for each in inspectors)
        else:
            described = chosen_tasks(described, task)
        pipeline = Pipeline(plan)
        tracker = pipeline.start()
        _check_space(tracker, folder, scratch / "trial")
        tasks = [each.with_schema(origin.schema) for each in split_groups(groups, tracker)]
        checks = Checks(pipeline, tasks, inspectors)
        if max_forgetting is not None:
            check_gate(checks.sizes)

        with progress_display(progress) as observer:
            observer.note(f"{description(plan)}; on {pipeline.compute}.")
            if plan.recommendation:
                observer.note(f"To name this recommendation: {recommended_flags(plan)}")
            new = _learn_tasks(pipeline, [*tasks, *described], checks, observer, inspectors)
            old, functions = checks.compare()
        judged = enforce([*old, *new], functions, max_forgetting, strict)
        tracker.training_settings |= {"check_size": plan.settings.check_size, **reading}
        tracker.save(folder)
    return Learned(folder, *judged)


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


def _plan(
    file: Layer, flags: Layer, places: Layer, base: ModelInfo | None, registry: Registry
) -> Plan:
    for key in (*file, *flags):
        if key.partition(".")[0] in _NOT_SETTINGS:
            raise InputError(f"'{key}' is a setting of `run`, and not of `learn`.")
    model: Layer = {"check_size": _CHECK_SIZE}
    if base:
        model |= read_layer({**base.training_settings, "protocol": asdict(base.protocol)})
        model |= base.architecture.layer()
    plan = make_plan(file, flags | places, registry, model, Stream(()))
    if plan.recipe.method.needs_old_data:
        raise InputError(
            f"The method '{plan.recipe.method.name}' needs all the old data, which `learn` does "
            "not have. Choose another --method."
        )
    return plan


def _learn_tasks(
    pipeline: Pipeline,
    tasks: Sequence[Task],
    checks: Checks,
    observer: Observer,
    inspectors: Sequence[Inspector],
) -> list[TaskComparison]:
    """Prepare and learn each task, and return the scores on their dev sets."""
    tracker, correct = pipeline.tracker, pipeline.correct_turns
    pipeline.catch_up()
    new = []
    for number, offered in enumerate(tasks, 1):
        task = pipeline.prepare(offered)
        if not (task.functions or any(each.labels_functions for each in task.train)):
            raise InputError(
                f"Every dialogue of '{task.name}' with a value is in the model's check sets."
            )
        added = sorted({*task.slots} - {*tracker.slots})
        if task.slots:
            new.append((task, correct(task.dev) if len(added) < len(task.slots) else None))
        functions = sorted({*task.functions} - {*tracker.functions})
        observer.note(
            f"{task.name}: training on {len(task.train)} of its dialogues, with {len(task.dev)} "
            f"kept out for scoring. New {'slots' if task.slots else 'functions'}: "
            f"{', '.join(added if task.slots else functions) or 'none'}."
        )
        observer.task_started(task.name, number, len(tasks))
        checks.mark_unlabelled(added, task.name)
        if cut := pipeline.learn(task, observer=observer).truncated_turns:
            observer.note(f"A length limit of the backbone cut {cut} turns of {task.name}.")
        _warn(each.task_warnings(tracker, task) for each in inspectors)
    return [compare(task.name, False, task.dev, knew, correct(task.dev)) for task, knew in new]


def _warn(warnings: Iterable[Iterable[str]]) -> None:
    for warning in chain.from_iterable(warnings):
        logger.warning("%s", warning)
