"""The loop over a stream's tasks."""

import logging
import platform
from collections import Counter
from importlib.metadata import version
from statistics import fmean

from attrs import evolve

from dst_cl._version import __version__
from dst_cl.config.plan import Plan
from dst_cl.data.streams import Stream, Task
from dst_cl.errors import InputError
from dst_cl.hooks.observer import Observer
from dst_cl.model.devices import Compute
from dst_cl.training.retention import Trainer
from dst_cl.training.processes import ProcessGroup
from dst_cl.model.tracker import Tracker, scores, zero_shot_copy
from dst_cl.registry import Registry
from dst_cl.evaluation.analysis import analyse
from dst_cl.training.validation import evaluate
from dst_cl.api.run_folder import Journal, RunFolder
from dst_cl.evaluation.results import Results, StepResult, converter
from dst_cl.api.initial_model import starting_tracker
from dst_cl.scoring import continual
from dst_cl.evaluation.predictions import prediction_records
from dst_cl.evaluation.scorer import Scores
from dst_cl.model.storage.atomic import write_json, write_json_lines

logger = logging.getLogger(__name__)


def run_stream(
    plan: Plan,
    folder: RunFolder,
    journal: Journal,
    registry: Registry,
    observer: Observer,
    ranks: ProcessGroup,
) -> Results:
    """Learn the tasks that `journal` has not finished. The leader holds the folder's lock."""
    settings, split = plan.settings, plan.settings.eval_split
    compute = Compute.choose(settings.device, settings.precision)
    tracker = starting_tracker(plan, folder, len(journal.steps), registry, compute.device)
    tasks = {task.name: task for task in plan.stream.tasks}
    learned = dict.fromkeys(task.name for task in tracker.tasks)
    seen = [tasks[name] for name in learned if name in tasks]
    ahead = [task for name, task in tasks.items() if name not in learned]
    if ranks.is_rank_zero:
        folder.commit(journal)

    learner = Trainer(tracker, plan.recipe, settings, observer, ranks)
    if learned and not journal.steps:
        observer.note(f"The model has learned {', '.join(learned)}.")
        journal.start = evaluate(tracker, seen, split, ranks).per_task
        learner.catch_up(seen)

    evaluation, count = None, len(journal.steps) + len(ahead)
    for task in ahead:
        number = len(journal.steps)
        observer.task_started(task.name, number + 1, count)
        measures_transfer = settings.forward_transfer and tracker.tasks
        jga_before = _zero_shot(tracker, task, plan, ranks).jga if measures_transfer else None
        effort = learner.learn(task, seen, folder.epoch_of(number))
        seen.append(task)
        evaluation = evaluate(tracker, seen, split, ranks)
        truncated = sum(prediction.truncated for prediction in evaluation.predictions)
        step = StepResult(
            task=task.name,
            jga=evaluation.pooled.jga,
            per_task=evaluation.per_task,
            memory={name: len(dialogues) for name, dialogues in tracker.memory.items()},
            train_turns=effort.turns,
            train_seconds=round(effort.seconds, 2),
            truncated_turns={"train": effort.truncated_turns, "eval": truncated},
            jga_before=jga_before,
        )
        journal.steps.append(ranks.all_gather(step)[0])
        if ranks.is_rank_zero:
            tracker.save(folder.model_after(number + 1))
            folder.commit(journal)
        observer.task_ended(converter.unstructure(step))
        observer.note(f"After {task.name}: JGA {step.jga:.2f} on the {split} turns so far.")
        if effort.truncated_turns or truncated:
            logger.warning(
                "A length limit of the backbone cut %d training turns and %d %s turns.",
                *(effort.truncated_turns, truncated, split),
            )

    if evaluation is None:
        evaluation = evaluate(tracker, seen, split, ranks)
    rows = [*([journal.start] if journal.start else []), *(s.per_task for s in journal.steps)]
    results = Results(
        config=journal.config,
        protocol=plan.stream.protocol,
        versions=_versions(),
        compute=str(compute),
        processes=ranks.size,
        fingerprint=journal.fingerprint,
        unordered_fingerprint=_by_name(plan.stream).fingerprint(),
        from_fingerprint=journal.from_fingerprint,
        synthetic=plan.stream.synthetic,
        average_jga=fmean(step.jga for step in journal.steps),
        whole_jga=journal.steps[-1].jga,
        mean_task_jga=fmean(rows[-1].values()),
        forgetting=continual.forgetting(rows),
        backward_transfer=continual.backward_transfer(rows),
        forward_transfer=continual.forward_transfer([step.jga_before for step in journal.steps]),
        start=journal.start,
        steps=journal.steps,
        scores=evaluation.pooled,
        task_scores=evaluation.by_task,
        held_out={
            task.name: _zero_shot(tracker, task, plan, ranks) for task in plan.stream.held_out
        },
        folder=folder.path,
    )
    if ranks.is_rank_zero:
        write_json_lines(folder.predictions, prediction_records(evaluation.predictions))
        analysis = analyse(tracker, evaluation.predictions, seen, split)
        write_json(folder.analysis, converter.unstructure(analysis))
        folder.finish(results)
    observer.run_ended(results.to_dict())
    ranks.barrier()
    return results


def check_stream(plan: Plan) -> None:
    """Refuse data on which a run would fail only after it has trained."""
    split = plan.settings.eval_split
    for task in (*plan.stream.tasks, *plan.stream.held_out):
        needed = [split] if task in plan.stream.held_out else ["train", split]
        for name in needed:
            if not any(dialogue.turns for dialogue in task.split(name)):
                raise InputError(f"The task '{task.name}' has no {name} dialogues.")
        if task.train and not task.dev:
            logger.warning("The task '%s' has no dev dialogues to select an epoch on.", task.name)
        if not task.slots:
            raise InputError(f"The task '{task.name}' has no slots: its training states are empty.")
    ids = Counter(each.id for task in plan.stream.tasks for each in task.split(split))
    for identifier, times in ids.most_common(1):
        if times > 1:
            raise InputError(f"Two {split} dialogues have the id '{identifier}'.")


def _by_name(stream: Stream) -> Stream:
    return evolve(stream, tasks=tuple(sorted(stream.tasks, key=lambda task: task.name)))


def _zero_shot(tracker: Tracker, task: Task, plan: Plan, ranks: ProcessGroup) -> Scores:
    twin = zero_shot_copy(tracker, task, plan.settings.seed)
    return scores(twin, task.split(plan.settings.eval_split), ranks)


def _versions() -> dict[str, str]:
    libraries = {name: version(name) for name in ("torch", "transformers")}
    return {"dst-cl": __version__, "python": platform.python_version(), **libraries}
