"""`dst_cl.learn`: from a file of dialogues, and perhaps a model, to a new model."""

from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Any

from attrs import frozen

from dst_cl.config.benchmarks import source_of
from dst_cl.config.layers import Layer, flatten, read_layer, refuse_empty
from dst_cl.config.plan import Plan, make_plan
from dst_cl.data.dialogues import Dialogue
from dst_cl.data.files import PathLike
from dst_cl.data.streams import Stream
from dst_cl.evaluation.gate import TaskComparison, check_gate, compare, correct_turns, enforce
from dst_cl.data.user_tasks import before_slots, lesson_for, make_room, read_tasks
from dst_cl.errors import InputError
from dst_cl.hooks.backbone import Backbone
from dst_cl.hooks.method import Method
from dst_cl.hooks.observer import Observer
from dst_cl.model.devices import Compute, memory_advice
from dst_cl.training.retention import Trainer
from dst_cl.training.processes import refuse_torchrun
from dst_cl.registry import Registry
from dst_cl.training.progress import ProgressDisplay
from dst_cl.api.initial_model import first_tracker, model_layer
from dst_cl.model.storage.models import check_free, read_training_settings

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
    data: PathLike,
    *,
    out: PathLike,
    from_model: PathLike | None = None,
    task: str | None = None,
    max_forgetting: float | None = None,
    check_size: int | None = None,
    encoding: str | None = None,
    backbone: str | Backbone | None = None,
    encoder: PathLike | None = None,
    method: str | Method | None = None,
    memory_size: int | None = None,
    epochs: int | None = None,
    seed: int | None = None,
    device: str | None = None,
    config: PathLike | None = None,
    settings: Mapping[str, Any] | None = None,
    progress: bool = True,
    registry: Registry | None = None,
) -> Learned:
    """Learn the dialogues of `data`, as `dst-cl learn` does, and write a new model at `out`.

    With `max_forgetting`, it raises `RegressionError` and writes nothing if an old task falls by
    more JGA points than that, and by more than chance explains.
    """
    named = {
        "check_size": check_size,
        "encoding": encoding,
        "backbone": backbone,
        "encoder": encoder,
        "method": method,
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
    folder, source = Path(out).expanduser(), from_model and Path(from_model).expanduser()
    if source and folder.resolve().is_relative_to(Path(source).resolve()):
        raise InputError(f"{folder} lies in the --from model, which never changes.")
    check_free(folder)

    registry = Registry((registry or Registry.installed()).entries())
    file = read_layer(config)
    plan = _plan(file, flatten(named) | flatten(settings or {}), flatten(places), registry)
    tasks = read_tasks(source_of(data, registry, plan.settings.encoding), task)
    compute = Compute.choose(plan.settings.device, plan.settings.precision)
    tracker = first_tracker(plan, registry, compute.device)
    if max_forgetting is not None:
        check_gate(tracker)

    with ProgressDisplay() if progress else nullcontext(Observer()) as observer, memory_advice():
        observer.note(f"{plan.description()}; on {compute}.")
        comparisons = _teach(Trainer(tracker, plan.recipe, plan.settings, observer), tasks)
    if max_forgetting is not None:
        enforce(comparisons, max_forgetting)
    tracker.training_settings["check_size"] = plan.settings.check_size
    tracker.save(folder)
    return Learned(folder, comparisons)


def _plan(file: Layer, flags: Layer, places: Layer, registry: Registry) -> Plan:
    for key in (*file, *flags):
        if key.partition(".")[0] in _NOT_SETTINGS:
            raise InputError(f"'{key}' is a setting of `run`, and not of `learn`.")
    model: Layer = {"check_size": _CHECK_SIZE}
    if source := places.get("from_model"):
        model |= flatten(read_training_settings(Path(source).expanduser())) | model_layer(source)
    plan = make_plan(file, flags | places, registry, model, Stream(()))
    if plan.recipe.method.needs_old_data:
        raise InputError(
            f"The method '{plan.recipe.method.name}' needs all the old data, which `learn` does "
            "not have. Choose another --method."
        )
    return plan


def _teach(learner: Trainer, tasks: Mapping[str, Sequence[Dialogue]]) -> tuple[TaskComparison, ...]:
    tracker, observer = learner.tracker, learner.observer
    # The old tasks are judged by their old labels, even where the new data repeats them.
    checks = {task.name: tracker.checks.get(task.name, ()) for task in tracker.tasks}
    before = {name: correct_turns(tracker, dialogues) for name, dialogues in checks.items()}
    learner.catch_up(())
    new = []
    for number, offered in enumerate(tasks.items(), 1):
        lesson = lesson_for(tracker, *offered)
        name = lesson.name
        added = sorted({*lesson.slots} - {*tracker.slots})
        knew = correct_turns(tracker, lesson.dev) if len(added) < len(lesson.slots) else None
        new.append((name, lesson.dev, knew))
        observer.note(
            f"{name}: {len(lesson.train)} dialogues to train on, and {len(lesson.dev)} kept out "
            f"for scoring. New slots: {', '.join(added) or 'none'}."
        )
        observer.task_started(name, number, len(tasks))
        checks = dict(before_slots(checks, added, name))
        make_room(tracker, lesson)
        if cut := learner.learn(lesson).truncated_turns:
            observer.note(f"A length limit of the backbone cut {cut} turns of {name}.")
    return (
        *(compare(name, True, held, before[name], tracker) for name, held in checks.items()),
        *(compare(name, False, dev, knew, tracker) for name, dev, knew in new),
    )
