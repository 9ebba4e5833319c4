"""A run's loop over its stream: prepare a task, learn it, evaluate."""

import logging
import platform
from collections import Counter
from collections.abc import Mapping, Sequence
from copy import deepcopy
from importlib.metadata import version
from itertools import chain
from statistics import fmean
from typing import Any

from attrs import evolve, frozen

from dst_cl._version import __version__
from dst_cl.api.initial_model import initial_tracker, resumed_tracker
from dst_cl.api.run_folder import Journal, RunFolder
from dst_cl.config.plan import Plan
from dst_cl.data.documents import FORMAT, converter
from dst_cl.data.streams import LearnedTask, Stream, Task, slots_of, training_fingerprint
from dst_cl.data.user_tasks import prepare_task
from dst_cl.errors import InputError
from dst_cl.evaluation import stream_metrics
from dst_cl.evaluation.predictions import Prediction, prediction_records
from dst_cl.evaluation.results import Results, StepResult
from dst_cl.evaluation.scorer import Scores, score_predictions
from dst_cl.hooks.observer import Observer
from dst_cl.model.devices import Compute
from dst_cl.model.storage.atomic import write_json, write_json_lines
from dst_cl.model.tracker import Tracker, zero_shot_copy
from dst_cl.registry import Registry
from dst_cl.training.processes import ProcessGroup
from dst_cl.training.retention import catch_up
from dst_cl.training.trainer import Trainer
from dst_cl.training.validation import predictions, scores

logger = logging.getLogger(__name__)


@frozen
class _Scored:
    """The tasks so far, as they stand after one step."""

    predictions: dict[str, list[Prediction]]
    by_task: dict[str, Scores]
    pooled: Scores

    @property
    def per_task(self) -> dict[str, float]:
        return {task: each.jga for task, each in self.by_task.items()}


def run_stream(
    plan: Plan,
    folder: RunFolder,
    journal: Journal,
    registry: Registry,
    observer: Observer,
    ranks: ProcessGroup,
) -> Results:
    """Learn the tasks that `journal` has not finished. Rank 0 holds the folder's lock."""
    settings, split, independent = plan.settings, plan.settings.eval_split, plan.stream.independent
    compute = Compute.choose(settings.device, settings.precision)
    if journal.steps:
        tracker = resumed_tracker(folder, len(journal.steps), registry, compute.device)
    else:
        tracker = initial_tracker(plan, registry, compute.device)
    seen, ahead = _prepared_tasks(plan, tracker, journal)
    if ranks.is_rank_zero:
        folder.commit(journal)
    if tracker.tasks and not journal.steps and not independent:
        learned = dict.fromkeys(task.name for task in tracker.tasks)
        observer.note(f"The model has learned {', '.join(learned)}.")
        journal.start = _evaluate(tracker, seen, split, ranks, {}).per_task
        catch_up(tracker, plan.recipe, settings, seen, ranks)

    scored, count = None, len(journal.steps) + len(ahead)
    for task in ahead:
        number = len(journal.steps)
        observer.task_started(task.name, number + 1, count)
        if independent and number:
            tracker = initial_tracker(plan, registry, compute.device)
        measures_transfer = settings.forward_transfer and tracker.tasks
        jga_before = _zero_shot(tracker, task, plan, ranks).jga if measures_transfer else None

        trainer = Trainer(tracker, plan.recipe, settings, observer, ranks)
        if independent:
            trainer.recipe = deepcopy(plan.recipe)  # No component may remember another task.
            stats = trainer.learn(evolve(task, dev=()), (), folder.epoch_of(number))
        else:
            stats = trainer.learn(task, seen, folder.epoch_of(number))
        seen.append(task)
        scored = _evaluate(tracker, seen, split, ranks, journal.predictions)
        journal.predictions = scored.predictions if independent else {}

        truncated = sum(each.truncated for made in scored.predictions.values() for each in made)
        step = StepResult(
            task=task.name,
            jga=scored.pooled.jga,
            per_task=scored.per_task,
            memory={name: len(dialogues) for name, dialogues in tracker.memory.items()},
            train_turns=stats.turns,
            train_seconds=round(stats.seconds, 2),
            truncated_turns={"train": stats.truncated_turns, "eval": truncated},
            jga_before=jga_before,
            selected_epochs=stats.selected_epochs,
        )
        journal.steps.append(ranks.all_gather(step)[0])
        if ranks.is_rank_zero:
            tracker.save(folder.model_after(number + 1))
            folder.commit(journal)
        observer.task_ended(converter.unstructure(step))
        observer.note(f"After {task.name}: JGA {step.jga:.2f} on the {split} turns so far.")
        if stats.truncated_turns or truncated:
            logger.warning(
                "A length limit of the backbone cut %d training turns and %d %s turns.",
                *(stats.truncated_turns, truncated, split),
            )

    scored = scored or _evaluate(tracker, seen, split, ranks, journal.predictions)
    held_out = {task.name: _zero_shot(tracker, task, plan, ranks) for task in plan.stream.held_out}
    results = _results(plan, journal, scored, held_out, compute, ranks.size)
    results = evolve(results, folder=folder.path)
    if ranks.is_rank_zero:
        made = [each for task in scored.predictions.values() for each in task]
        write_json_lines(folder.predictions, prediction_records(made))
        analysis: dict[str, Any] = {}
        for inspector in registry.instances("inspector"):
            analysis |= inspector.analyse(tracker, made, seen, split)
        if analysis:
            write_json(folder.analysis, {"format": FORMAT, **analysis})
        folder.finish(results)
    observer.run_ended(results.to_dict())
    ranks.barrier()
    return results


def check_stream(plan: Plan) -> None:
    """Refuse data on which a run would fail only after it has trained."""
    stream, split = plan.stream, plan.settings.eval_split
    if stream.independent and stream.held_out:
        raise InputError("Independent tasks leave no one tracker to score a held-out task with.")
    for task in (*stream.tasks, *stream.held_out):
        zero_shot = task in stream.held_out or stream.independent
        if not (zero_shot or task.train) and task.schema.slots and task.split(split):
            logger.warning("The task '%s' is learned from its schema alone.", task.name)
            zero_shot = True
        for name in [split] if zero_shot else ["train", split]:
            if not any(dialogue.turns for dialogue in task.split(name)):
                raise InputError(f"The task '{task.name}' has no {name} dialogues.")
        if task.train and not task.dev and not stream.independent:
            logger.warning("The task '%s' has no dev dialogues to select an epoch on.", task.name)
        if not task.slots:
            raise InputError(f"The task '{task.name}' has no slots: its training states are empty.")
    ids = Counter(each.id for task in stream.tasks for each in task.split(split))
    for identifier, times in ids.most_common(1):
        if times > 1:
            raise InputError(f"Two {split} dialogues have the id '{identifier}'.")


def _prepared_tasks(
    plan: Plan, tracker: Tracker, journal: Journal
) -> tuple[list[Task], list[Task]]:
    """The stream's tasks that are learned already, and those that are not."""
    if plan.stream.independent:
        tasks = [prepare_task(task, ()) for task in plan.stream.tasks]
        return tasks[: len(journal.steps)], tasks[len(journal.steps) :]
    offered = {task.name: task for task in plan.stream.tasks}
    seen = [
        prepare_task(offered.pop(learned.name), tracker.tasks[:place])
        for place, learned in enumerate(tracker.tasks)
        if learned.name in offered
    ]
    ahead: list[Task] = []
    for task in offered.values():
        ahead.append(prepare_task(task, [*tracker.tasks, *ahead]))
    if not journal.steps:
        _check_continues(plan, tracker.tasks, seen, ahead)
    return seen, ahead


def _check_continues(
    plan: Plan, learned: Sequence[LearnedTask], seen: Sequence[Task], ahead: Sequence[Task]
) -> None:
    """Check that the stream goes on from what the `--from` model has learned."""
    at_hand = {task.name: task for task in seen}
    for name in dict.fromkeys(task.name for task in learned):
        if name in at_hand:
            fingerprints = {task.fingerprint for task in learned if task.name == name}
            if training_fingerprint(at_hand[name]) not in fingerprints:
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
    if not ahead:
        raise InputError("The --from model has already learned every task of this run.")


def _evaluate(
    tracker: Tracker,
    tasks: Sequence[Task],
    split: str,
    ranks: ProcessGroup,
    earlier: Mapping[str, list[Prediction]],
) -> _Scored:
    """Score `tasks`. `earlier` holds the predictions for those that another tracker learned."""
    protocol, slots = tracker.protocol, [*dict.fromkeys((*tracker.slots, *slots_of(tasks)))]
    made, by_task = {}, {}
    for task in tasks:
        dialogues = task.split(split)
        made[task.name] = earlier.get(task.name) or predictions(tracker, dialogues, ranks)
        known = task.slots if earlier else slots
        by_task[task.name] = score_predictions(made[task.name], dialogues, protocol, known)
    gold = [dialogue for task in tasks for dialogue in task.split(split)]
    return _Scored(made, by_task, score_predictions(chain(*made.values()), gold, protocol, slots))


def _zero_shot(tracker: Tracker, task: Task, plan: Plan, ranks: ProcessGroup) -> Scores:
    """Score a task without learning it. Only new slots need a copy that can grow."""
    if not {*task.slots} <= {*tracker.slots}:
        tracker = zero_shot_copy(tracker, task, plan.settings.seed)
    return scores(tracker, task.split(plan.settings.eval_split), ranks)


def _results(
    plan: Plan,
    journal: Journal,
    last: _Scored,
    held_out: dict[str, Scores],
    compute: Compute,
    processes: int,
) -> Results:
    stream, steps = plan.stream, journal.steps
    rows = [*([journal.start] if journal.start else []), *(step.per_task for step in steps)]
    selected = any(step.selected_epochs != [] for step in steps)
    by_name = Stream(tuple(sorted(stream.tasks, key=lambda t: t.name)), held_out=stream.held_out)
    libraries = {name: version(name) for name in ("torch", "transformers")}
    return Results(
        first_format=journal.first_format,
        config=journal.config,
        protocol=stream.protocol if selected else evolve(stream.protocol, selection="none"),
        versions={"dst-cl": __version__, "python": platform.python_version(), **libraries},
        compute=str(compute),
        processes=processes,
        fingerprint=journal.fingerprint,
        unordered_fingerprint=by_name.fingerprint(),
        from_fingerprint=journal.from_fingerprint,
        synthetic=stream.synthetic,
        independent=stream.independent,
        average_jga=fmean(step.jga for step in steps),
        whole_jga=steps[-1].jga,
        mean_task_jga=fmean(rows[-1].values()),
        forgetting=None if stream.independent else stream_metrics.forgetting(rows),
        backward_transfer=None if stream.independent else stream_metrics.backward_transfer(rows),
        forward_transfer=stream_metrics.forward_transfer([step.jga_before for step in steps]),
        start=journal.start,
        steps=steps,
        scores=last.pooled,
        task_scores=last.by_task,
        held_out=held_out,
    )
