"""The one operation of continual learning: learn this task."""

import logging
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from attrs import frozen

from dst_cl.config.recipe import Recipe, described
from dst_cl.config.settings import Settings
from dst_cl.data.dialogues import text_digest
from dst_cl.data.streams import Task
from dst_cl.hooks.observer import Observer
from dst_cl.hooks.step import Phase
from dst_cl.training.memory import shrunk
from dst_cl.training.processes import SINGLE_PROCESS, ProcessGroup
from dst_cl.model.seeds import seed_torch
from dst_cl.training.step import TrackerStep
from dst_cl.training.teacher import Teacher
from dst_cl.model.tracker import Tracker, grow, trained_digests
from dst_cl.training.trainer import TrainingStats, Training
from dst_cl.learning.updates import Updater

logger = logging.getLogger(__name__)

_HABITS = ("memory_size", "replay", "replay_share")


@frozen
class Trainer:
    tracker: Tracker
    recipe: Recipe
    settings: Settings
    observer: Observer
    ranks: ProcessGroup = SINGLE_PROCESS

    def learn(
        self, task: Task, earlier: Sequence[Task] = (), checkpoint: Path | None = None
    ) -> TrainingStats:
        """Grow, train, select an epoch on dev, and update the memory.

        The data of the `earlier` tasks is used only if the method or the protocol asks for it.
        `checkpoint` is written after each epoch, and continued from if it exists. All that comes
        before the first epoch is simply done again then, from the same tracker and seed.
        """
        tracker, recipe, settings = self.tracker, self.recipe, self.settings
        began = time.perf_counter()
        grow(tracker, task, settings.seed)
        self.ranks.broadcast_weights(tracker.backbone)
        old_data = [each for old in earlier for each in old.train if recipe.method.needs_old_data]
        step = TrackerStep(tracker, task, settings, recipe.policy, old_data, self.ranks)
        teacher = self._teacher() if step.number > 0 and recipe.distillers else None
        self._hand_out_states()

        memory = tracker.memory if recipe.policy else {}
        stored = [dialogue for dialogues in memory.values() for dialogue in dialogues]
        usual = Phase(
            dialogues=task.train,
            epochs=settings.epochs,
            replay=stored if settings.replay else (),
            replay_share=settings.replay_share,
        )
        phases = recipe.method.phases(step, tracker.backbone.phases(step, usual))
        if tracker.protocol.selection == "seen":
            dev = [dialogue for seen in (*earlier, task) for dialogue in seen.dev]
        else:
            dev = [*task.dev, *stored] if task.dev else []

        updater = Updater(tracker.backbone, teacher, recipe, step, settings)
        effort = TrainingStats(seconds=time.perf_counter() - began)
        training = Training(tracker, settings, self.observer, updater, dev, checkpoint, effort)
        training.run(phases)
        with training.effort.timed():
            seed_torch(*step.enter("end"))
            tracker.backbone.after_step(step)
            self.ranks.broadcast_weights(tracker.backbone)
            self._consolidate(step)
            self._keep_checks(task)
        training.effort.truncated_turns = step.truncated_turns()
        return training.effort

    def catch_up(self, tasks: Sequence[Task]) -> None:
        """Give the memory and the regularizers the tasks that were learned without them.

        A memory that another policy or budget chose is chosen again, where the data is at hand.
        """
        tracker, recipe = self.tracker, self.recipe
        behind = [
            each for each in recipe.regularizers if each.name not in tracker.regularizer_states
        ]
        self._hand_out_states()
        if recipe.policy and tracker.memory_choice != self._memory_choice():
            at_hand = {task.name for task in tasks}
            kept = {name: held for name, held in tracker.memory.items() if name not in at_hand}
            tracker.memory = shrunk(kept, self.settings.memory_size)
        for task in tasks:
            step = TrackerStep(tracker, task, self.settings, recipe.policy, ranks=self.ranks)
            seed_torch(*step.enter("end"))
            for regularizer in behind:
                regularizer.after_step(step)
            if task.name not in tracker.memory:
                tracker.memory = step.next_memory()
        self._collect_states()
        for lost in sorted({task.name for task in tracker.tasks} - {task.name for task in tasks}):
            blind = [f"the regularizer '{each.name}'" for each in behind if not each.uses_memory]
            if recipe.policy and lost not in tracker.memory:
                blind.append("the memory")
            if blind:
                logger.warning(
                    "The task '%s' was learned without %s, and its data is not in this run. "
                    "That will not protect it.",
                    *(lost, " or ".join(blind)),
                )

    def _teacher(self) -> Teacher:
        backbone = self.tracker.backbone
        wanted = {tap for each in self.recipe.distillers for tap in each.requires | each.optional}
        return Teacher(backbone, backbone.provides & wanted, self.settings)

    def _consolidate(self, step: TrackerStep) -> None:
        for regularizer in self.recipe.regularizers:
            regularizer.after_step(step)
        self._collect_states()
        self.tracker.memory = step.next_memory()
        self.tracker.memory_choice = self._memory_choice()
        kept = {name: getattr(self.settings, name) for name in _HABITS}
        self.tracker.training_settings = {**self.tracker.training_settings, **self.recipe.sections(), **kept}

    def _keep_checks(self, task: Task) -> None:
        """Add some of the task's dev dialogues, and drop whatever has now been trained on."""
        checks = dict(self.tracker.checks)
        held = {text_digest(each): each for each in checks.get(task.name, ())}
        offered = {text_digest(each): each for each in task.dev}
        trained = trained_digests(self.tracker)
        fresh = sorted(offered.keys() - held.keys() - trained)[: self.settings.check_size]
        checks[task.name] = tuple((held | offered)[digest] for digest in (*held, *fresh))
        self.tracker.checks = {
            name: unseen
            for name, dialogues in checks.items()
            if (unseen := tuple(each for each in dialogues if text_digest(each) not in trained))
        }

    def _memory_choice(self) -> dict[str, Any]:
        if self.recipe.policy is None:
            return self.tracker.memory_choice
        return {"policy": described(self.recipe.policy), "size": self.settings.memory_size}

    def _hand_out_states(self) -> None:
        for regularizer in self.recipe.regularizers:
            states = self.tracker.regularizer_states
            regularizer.state = states.get(regularizer.name, regularizer.state)

    def _collect_states(self) -> None:
        self.tracker.regularizer_states = {
            each.name: each.state for each in self.recipe.regularizers
        }
