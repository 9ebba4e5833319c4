"""The tracker that a run starts with: a fresh one, a saved model, or its own checkpoint."""

import logging
from pathlib import Path

import torch

from dst_cl.config.layers import Layer, flatten
from dst_cl.config.plan import Plan
from dst_cl.config.recipe import described
from dst_cl.data.streams import training_fingerprint
from dst_cl.errors import InputError
from dst_cl.model.tracker import Tracker, new_tracker, open_tracker
from dst_cl.registry import Registry
from dst_cl.api.run_folder import RunFolder
from dst_cl.model.storage.models import Architecture, read_architecture, read_fingerprint

logger = logging.getLogger(__name__)


def starting_tracker(
    plan: Plan, folder: RunFolder, steps_done: int, registry: Registry, device: torch.device
) -> Tracker:
    if steps_done:
        path = folder.model if folder.model.exists() else folder.model_after(steps_done)
        return open_tracker(path, registry, device, _architecture(plan))
    tracker = first_tracker(plan, registry, device)
    _check_tasks(plan, tracker)
    return tracker


def first_tracker(plan: Plan, registry: Registry, device: torch.device) -> Tracker:
    """The `--from` model, or a fresh one."""
    asked, protocol = _architecture(plan), plan.stream.protocol
    if not plan.settings.from_model:
        return new_tracker(asked, protocol, registry, device, plan.settings.seed)
    path = Path(plan.settings.from_model)
    _check_architecture(read_architecture(path), asked, plan.backbone.adjustable)
    tracker = open_tracker(path, registry, device, asked)
    tracker.protocol = protocol
    return tracker


def model_layer(from_model: object) -> Layer:
    """The settings that the `--from` model fixes."""
    if not from_model:
        return {}
    architecture = read_architecture(Path(str(from_model)).expanduser())
    return flatten({"backbone": architecture.backbone, "method": architecture.wrapped_by})


def model_fingerprint(from_model: str) -> str:
    return read_fingerprint(Path(from_model)) if from_model else ""


def _architecture(plan: Plan) -> Architecture:
    method = plan.recipe.method
    wraps = method.wrap(plan.backbone) is not plan.backbone
    return Architecture(described(plan.backbone), described(method) if wraps else None)


def _check_architecture(
    saved: Architecture, asked: Architecture, adjustable: frozenset[str]
) -> None:
    wrapper = saved.wrapped_by or asked.wrapped_by
    if wrapper and not (saved.wrapped_by and asked.wrapped_by):
        raise InputError(
            f"The method '{wrapper['name']}' changes the model itself, so a model is trained with "
            "it on every task or on none."
        )
    before, now = (
        flatten({"backbone": each.backbone, "method": each.wrapped_by}) for each in (saved, asked)
    )
    for key, value in before.items():
        if now.get(key) != value and key.removeprefix("backbone.") not in adjustable:
            raise InputError(f"The --from model has {key} = {value!r}, which cannot be changed.")


def _check_tasks(plan: Plan, tracker: Tracker) -> None:
    offered = {task.name: task for task in plan.stream.tasks}
    for name in dict.fromkeys(task.name for task in tracker.tasks):
        if name in offered:
            lessons = {task.fingerprint for task in tracker.tasks if task.name == name}
            if training_fingerprint(offered.pop(name)) not in lessons:
                raise InputError(
                    f"The --from model learned '{name}' from other training dialogues than "
                    "this run has. To learn these too, use `learn`, or rename their task."
                )
        elif plan.recipe.method.needs_old_data:
            raise InputError(
                f"The method '{plan.recipe.method.name}' needs the data of every task that the "
                f"--from model has learned, and '{name}' is not in this run."
            )
        else:
            logger.warning("The model's task '%s' is not in this run, so it is not scored.", name)
    if not offered:
        raise InputError("The --from model has already learned every task of this run.")
