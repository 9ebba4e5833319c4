"""What a tracker keeps of a task besides weights: memory, check sets and components' states."""

import logging
from collections import Counter
from collections.abc import Sequence
from typing import Any

from attrs import evolve

from dst_cl.config.recipe import Recipe, described
from dst_cl.config.settings import Settings
from dst_cl.data.dialogues import Dialogue, text_digest
from dst_cl.data.streams import Task
from dst_cl.data.user_tasks import mark_unlabelled
from dst_cl.model.growth import backbone_names, trained_digests
from dst_cl.model.seeds import seed_torch
from dst_cl.model.tracker import Tracker
from dst_cl.training.memory import shrunk
from dst_cl.training.processes import SINGLE_PROCESS, ProcessGroup
from dst_cl.training.step import TrackerStep

logger = logging.getLogger(__name__)

_REQUESTS_KEPT = 6
"""Of each function. A fall on five of them is beyond chance."""
_INHERITED_SETTINGS = ("memory_size", "replay", "replay_share")


def update_stored_labels(tracker: Tracker, task: Task) -> None:
    """Drop stored dialogues that `task` relabels, and mark its new slots unlabelled in the rest."""
    repeated = {*map(text_digest, task.train)}

    def is_relabelled(dialogue: Dialogue) -> bool:
        covered = dialogue.task == task.name or {*dialogue.slots} <= {*task.slots}
        return covered and text_digest(dialogue) in repeated

    memory = {
        name: tuple(each for each in held if not is_relabelled(each))
        for name, held in tracker.memory.items()
    }
    added = sorted({*task.slots} - {*tracker.slots})
    tracker.memory = mark_unlabelled(memory, added, task.name)
    tracker.checks = mark_unlabelled(tracker.checks, added, task.name)


def record_settings(tracker: Tracker, recipe: Recipe, settings: Settings) -> None:
    """Note the method in the tracker, so that `learn --from` goes on with it."""
    inherited = {name: getattr(settings, name) for name in _INHERITED_SETTINGS}
    tracker.training_settings = {**tracker.training_settings, **recipe.sections(), **inherited}


def restore_states(tracker: Tracker, recipe: Recipe) -> None:
    for key, component in recipe.stateful().items():
        component.state = tracker.regularizer_states.get(key, component.state)


def consolidate(tracker: Tracker, recipe: Recipe, settings: Settings, step: TrackerStep) -> None:
    """End a task: let the regularizers see it, put it in the memory, and tell the distillers."""
    for regularizer in recipe.regularizers:
        regularizer.after_step(step)
    tracker.memory = step.memory = step.next_memory()
    tracker.memory_choice = _memory_choice(tracker, recipe, settings)
    for distiller in recipe.distillers:
        distiller.after_step(step)
    _store_states(tracker, recipe)


def update_checks(tracker: Tracker, task: Task, size: int) -> None:
    """Add up to `size` of the task's dev dialogues, and drop those that have now been trained on.

    A function that is named in too few of them gets some training ones, which keep that `split`.
    """
    checks = dict(tracker.checks)
    held = {text_digest(each): each for each in checks.get(task.name, ())}
    offered = {text_digest(each): each for each in task.dev}
    trained, repeated = trained_digests(tracker), {*map(text_digest, task.train)}
    fresh = sorted(offered.keys() - held.keys() - trained)[:size]
    checks[task.name] = tuple((held | offered)[digest] for digest in (*held, *fresh))
    checks = {
        name: tuple(
            each
            for each in dialogues
            if text_digest(each) not in (repeated if each.split == "train" else trained)
        )
        for name, dialogues in checks.items()
    }
    counts = Counter(f for dialogues in checks.values() for d in dialogues for f in d.functions)
    for _, each in sorted({text_digest(d): d for d in task.train if d.functions}.items()):
        if any(counts[function] < min(size, _REQUESTS_KEPT) for function in each.functions):
            counts.update(each.functions)
            checks[task.name] += (evolve(each, split="train"),)
    tracker.checks = {name: dialogues for name, dialogues in checks.items() if dialogues}


def catch_up(
    tracker: Tracker,
    recipe: Recipe,
    settings: Settings,
    tasks: Sequence[Task] = (),
    ranks: ProcessGroup = SINGLE_PROCESS,
) -> None:
    """Show the memory and the components those `tasks` that a model learned without them.

    A memory that another policy or budget chose is chosen again, where the data is at hand.
    """
    if tracker.names.shown:  # A slot has been renamed or removed.
        with backbone_names(tracker, tasks) as tasks:
            catch_up(tracker, recipe, settings, tasks, ranks)
        return
    behind = [c for key, c in recipe.stateful().items() if key not in tracker.regularizer_states]
    restore_states(tracker, recipe)
    at_hand = {task.name for task in tasks}
    if recipe.policy and tracker.memory_choice != _memory_choice(tracker, recipe, settings):
        kept = {name: held for name, held in tracker.memory.items() if name not in at_hand}
        tracker.memory = shrunk(kept, settings.memory_size)
    regularizers = [each for each in recipe.regularizers if each in behind]
    for task in (task for task in tasks if task.teaches_slots):
        step = TrackerStep(tracker, task, settings, recipe.policy, ranks=ranks)
        seed_torch(*step.enter("end"))
        for regularizer in regularizers:
            regularizer.after_step(step)
        if task.name not in tracker.memory:
            tracker.memory = step.memory = step.next_memory()
        for distiller in (each for each in recipe.distillers if each in behind):
            distiller.after_step(step)
    _store_states(tracker, recipe)

    for lost in sorted(
        {task.name for task in tracker.tasks if task.has_values and task.slots} - at_hand
    ):
        unaware = [f"the regularizer '{r.name}'" for r in regularizers if not r.uses_memory]
        if recipe.policy and lost not in tracker.memory:
            unaware.append("the memory")
        if unaware:
            logger.warning(
                "The task '%s' was learned without %s, and its data is not in this run. "
                "That will not protect it.",
                *(lost, " or ".join(unaware)),
            )


def _store_states(tracker: Tracker, recipe: Recipe) -> None:
    """Most distillers keep no state, and are left out."""
    tracker.regularizer_states = {
        key: each.state
        for key, each in recipe.stateful().items()
        if each.state or each.kind == "regularizer"
    }


def _memory_choice(tracker: Tracker, recipe: Recipe, settings: Settings) -> dict[str, Any]:
    if recipe.policy is None:
        return tracker.memory_choice
    return {"policy": described(recipe.policy), "size": settings.memory_size}
