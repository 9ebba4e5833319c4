"""The one pipeline. For each task, a workflow calls `prepare`, `learn` and `evaluate`."""

from collections.abc import Sequence
from copy import deepcopy
from pathlib import Path

from dst_cl.config.plan import Plan
from dst_cl.data.dialogues import Dialogue, numbered
from dst_cl.data.streams import LearnedTask, Task
from dst_cl.data.user_tasks import prepare_task
from dst_cl.evaluation.predictions import Prediction
from dst_cl.evaluation.scorer import Scores, correct_turns
from dst_cl.hooks.observer import Observer
from dst_cl.model.devices import Compute, memory_advice
from dst_cl.model.growth import zero_shot_copy
from dst_cl.model.tracker import Tracker, open_tracker
from dst_cl.training.checkpoint import TrainingStats
from dst_cl.training.evaluator import Evaluator
from dst_cl.training.initial_model import initial_tracker
from dst_cl.training.processes import ProcessGroup
from dst_cl.training.retention import catch_up
from dst_cl.training.trainer import Trainer


class Pipeline:
    """Trains and scores one tracker as `plan` says. Call `start` first.

    Under torchrun, every process makes the same calls, and gets the same results.
    """

    tracker: Tracker

    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self.compute = Compute.choose(plan.settings.device, plan.settings.precision)
        self.ranks = ProcessGroup.joined(self.compute.device)
        self._evaluator = Evaluator(self.compute, self.ranks)

    @memory_advice()
    def start(self, saved: Path | None = None) -> Tracker:
        """Return the plan's first tracker, or one that it has `saved` since, and use it."""
        plan, device = self.plan, self.compute.device
        # No component may remember the tasks of another tracker.
        self._recipe = deepcopy(plan.recipe) if plan.stream.independent else plan.recipe
        self.tracker = (
            open_tracker(saved, plan.registry, device) if saved else initial_tracker(plan, device)
        )
        return self.tracker

    @memory_advice()
    def catch_up(self, tasks: Sequence[Task] = ()) -> None:
        """Show the plan's memory and components those `tasks` that were learned without them."""
        catch_up(self.tracker, self._recipe, self.plan.settings, tasks, self.ranks)

    def prepare(self, task: Task, earlier: Sequence[Task | LearnedTask] | None = None) -> Task:
        """Return a task with its slots fitted to the `earlier` tasks, or the tracker's."""
        return prepare_task(task, self.tracker.tasks if earlier is None else earlier)

    @memory_advice()
    def learn(
        self,
        task: Task,
        earlier: Sequence[Task] = (),
        *,
        observer: Observer | None = None,
        checkpoint: Path | None = None,
    ) -> TrainingStats:
        """Teach the tracker a prepared task, and return what that took.

        The data of the `earlier` tasks is used only if the method or the protocol asks for it.
        `checkpoint` is written between epochs, and continued from if it exists.
        """
        observer = Observer() if observer is None else observer
        trainer = Trainer(self.tracker, self._recipe, self.plan.settings, observer, self.ranks)
        return trainer.learn(task, earlier, checkpoint)

    @memory_advice()
    def predict(self, dialogues: Sequence[Dialogue]) -> list[Prediction]:
        """Return the part of each turn's prediction that the protocol scores."""
        return self._evaluator.predict(self.tracker, dialogues)

    @memory_advice()
    def evaluate(self, task: Task, split: str) -> Scores:
        """Return the scores of a task's split. A copy of the tracker grows any new slots."""
        tracker = self.tracker
        if not {*task.slots} <= {*tracker.slots}:
            tracker = zero_shot_copy(tracker, task, self.plan.settings.seed)
        return self._evaluator.score(tracker, task.split(split))

    def correct_turns(self, dialogues: Sequence[Dialogue]) -> list[int]:
        """Return how many turns of each dialogue are right, for paired tests."""
        gold = numbered(dialogues)
        return correct_turns(self.predict(gold), gold, self.tracker.protocol)
