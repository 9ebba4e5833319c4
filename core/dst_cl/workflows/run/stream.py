"""A run's loop over its stream: prepare a task, learn it, evaluate."""

import logging
import platform
from collections import Counter
from collections.abc import Mapping, Sequence
from importlib.metadata import version
from itertools import chain
from statistics import fmean
from typing import Any

import cattrs
from attrs import evolve, frozen

from dst_cl._version import __version__
from dst_cl.config.plan import Plan
from dst_cl.data.documents import FORMAT
from dst_cl.data.streams import Stream, Task
from dst_cl.errors import InputError
from dst_cl.evaluation.predictions import Prediction
from dst_cl.evaluation.scorer import Scores, score_predictions
from dst_cl.hooks.observer import Observer
from dst_cl.model.storage.atomic import write_json, write_json_lines
from dst_cl.training.pipeline import Pipeline
from dst_cl.workflows.run import stream_metrics
from dst_cl.workflows.run.folder import Journal, RunFolder
from dst_cl.workflows.run.results import Results, StepResult

logger = logging.getLogger("dst_cl.run")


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
    pipeline: Pipeline, folder: RunFolder, journal: Journal, observer: Observer
) -> Results:
    """Learn the tasks that `journal` has not finished. Rank 0 holds the folder's lock."""
    plan, ranks = pipeline.plan, pipeline.ranks
    settings, split, independent = plan.settings, plan.settings.eval_split, plan.stream.independent
    tracker = pipeline.start(folder.latest_model(journal))
    seen, ahead = _prepared_tasks(pipeline, journal)
    if ranks.is_rank_zero:
        folder.commit(journal)
    if tracker.tasks and not journal.steps and not independent:
        learned = dict.fromkeys(task.name for task in tracker.tasks)
        observer.note(f"The model has learned {', '.join(learned)}.")
        journal.start = _evaluate(pipeline, seen, {}).per_task
        pipeline.catch_up(seen)

    scored, count = None, len(journal.steps) + len(ahead)
    for task in ahead:
        number = len(journal.steps)
        observer.task_started(task.name, number + 1, count)
        if independent and number:
            tracker = pipeline.start()
        measures_transfer = settings.forward_transfer and tracker.tasks
        jga_before = pipeline.evaluate(task, split).jga if measures_transfer else None

        taught, earlier = (evolve(task, dev=()), []) if independent else (task, seen)
        checkpoint = folder.epoch_of(number)
        stats = pipeline.learn(taught, earlier, observer=observer, checkpoint=checkpoint)
        seen.append(task)
        scored = _evaluate(pipeline, seen, journal.predictions)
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
        observer.task_ended(cattrs.unstructure(step))
        observer.note(f"After {task.name}: JGA {step.jga:.2f} on the {split} turns so far.")
        if stats.truncated_turns or truncated:
            logger.warning(
                "A length limit of the backbone cut %d training turns and %d %s turns.",
                *(stats.truncated_turns, truncated, split),
            )

    scored = scored or _evaluate(pipeline, seen, journal.predictions)
    held_out = {task.name: pipeline.evaluate(task, split) for task in plan.stream.held_out}
    results = _results(pipeline, journal, scored, held_out)
    results = evolve(results, folder=folder.path)
    if ranks.is_rank_zero:
        made = [each for task in scored.predictions.values() for each in task]
        write_json_lines(folder.predictions, (each.to_dict() for each in made))
        analysis: dict[str, Any] = {}
        for inspector in plan.registry.instances("inspector"):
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


def _prepared_tasks(pipeline: Pipeline, journal: Journal) -> tuple[list[Task], list[Task]]:
    """The stream's tasks that are learned already, and those that are not."""
    plan, tracker = pipeline.plan, pipeline.tracker
    if plan.stream.independent:
        tasks = [pipeline.prepare(task, ()) for task in plan.stream.tasks]
        return tasks[: len(journal.steps)], tasks[len(journal.steps) :]
    offered = {task.name: task for task in plan.stream.tasks}
    seen = [
        pipeline.prepare(offered.pop(learned.name), tracker.tasks[:place])
        for place, learned in enumerate(tracker.tasks)
        if learned.name in offered
    ]
    ahead: list[Task] = []
    for task in offered.values():
        ahead.append(pipeline.prepare(task, [*tracker.tasks, *ahead]))
    if not journal.steps:
        _check_continues(pipeline, seen, ahead)
    return seen, ahead


def _check_continues(pipeline: Pipeline, seen: Sequence[Task], ahead: Sequence[Task]) -> None:
    """Check that the stream goes on from what the `--from` model has learned."""
    plan, learned = pipeline.plan, pipeline.tracker.tasks
    at_hand = {task.name: task for task in seen}
    for name in dict.fromkeys(task.name for task in learned):
        if name in at_hand:
            fingerprints = {task.fingerprint for task in learned if task.name == name}
            if at_hand[name].training_fingerprint() not in fingerprints:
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
    pipeline: Pipeline, tasks: Sequence[Task], earlier: Mapping[str, list[Prediction]]
) -> _Scored:
    """Score `tasks`. `earlier` holds the predictions for those that another tracker learned."""
    protocol, split = pipeline.tracker.protocol, pipeline.plan.settings.eval_split
    slots = [*dict.fromkeys(chain(pipeline.tracker.slots, *(task.slots for task in tasks)))]
    made, by_task = {}, {}
    for task in tasks:
        dialogues = task.split(split)
        made[task.name] = earlier.get(task.name) or pipeline.predict(dialogues)
        known = task.slots if earlier else slots
        by_task[task.name] = score_predictions(made[task.name], dialogues, protocol, known)
    gold = [dialogue for task in tasks for dialogue in task.split(split)]
    return _Scored(made, by_task, score_predictions(chain(*made.values()), gold, protocol, slots))


def _results(
    pipeline: Pipeline, journal: Journal, last: _Scored, held_out: dict[str, Scores]
) -> Results:
    stream, steps = pipeline.plan.stream, journal.steps
    rows = [*([journal.start] if journal.start else []), *(step.per_task for step in steps)]
    selected = any(step.selected_epochs != [] for step in steps)
    by_name = Stream(tuple(sorted(stream.tasks, key=lambda t: t.name)), held_out=stream.held_out)
    libraries = {name: version(name) for name in ("torch", "transformers")}
    return Results(
        first_format=journal.first_format,
        config=journal.config,
        protocol=stream.protocol if selected else evolve(stream.protocol, selection="none"),
        versions={"dst-cl": __version__, "python": platform.python_version(), **libraries},
        compute=str(pipeline.compute),
        processes=pipeline.ranks.size,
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
