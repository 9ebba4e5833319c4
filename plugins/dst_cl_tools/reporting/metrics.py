"""The figures that a table can show."""

from collections.abc import Callable, Mapping, Sequence
from operator import attrgetter

import numpy as np

from dst_cl import Results, Scores, unknown
from dst_cl_tools.reporting.finding import Found
from dst_cl_tools.reporting.resampling import Group

TIME = "train_minutes"

_OF_A_RUN: dict[str, tuple[str, Callable[[Results], float | None]]] = {
    "whole_jga": ("Whole JGA", attrgetter("whole_jga")),
    "average_jga": ("Average JGA", attrgetter("average_jga")),
    "mean_task_jga": ("Mean task JGA", attrgetter("mean_task_jga")),
    "held_out_jga": ("Held-out JGA", attrgetter("held_out_jga")),
    "whole_jga_any": ("Whole JGA, any spelling", attrgetter("scores.jga_any")),
    "slot_accuracy": ("Slot accuracy", attrgetter("scores.slot_accuracy")),
    "slot_f1": ("Slot F1", attrgetter("scores.slot_f1")),
    "forgetting": ("Forgetting", attrgetter("forgetting")),
    "backward_transfer": ("Backward transfer", attrgetter("backward_transfer")),
    "forward_transfer": ("Forward transfer", attrgetter("forward_transfer")),
    TIME: ("Training minutes", lambda run: sum(step.train_seconds for step in run.steps) / 60),
}
_OF_A_TASK: dict[str, tuple[str, Callable[[Scores], float]]] = {
    "task_jga": ("JGA", attrgetter("jga")),
    "task_slot_accuracy": ("Slot accuracy", attrgetter("slot_accuracy")),
}
SIZES = {"parameters": "Parameters", "stored_bytes": "Stored bytes", "model_bytes": "Model bytes"}
"""The headings of the fields of `Records` that are figures."""
COSTS = {TIME, *SIZES}
"""No table tests their differences."""
LOWER_IS_BETTER = {"forgetting"}
_NAMES = [*_OF_A_RUN, *SIZES, *_OF_A_TASK]


def check_metrics(names: Sequence[str]) -> None:
    for name in names:
        if name not in _NAMES:
            raise unknown("metric", name, _NAMES)


def heading_of(name: str) -> str:
    if name in _OF_A_TASK:
        return f"{_OF_A_TASK[name][0]}, a task"
    return SIZES.get(name) or _OF_A_RUN[name][0]


def _scored_tasks(run: Results) -> Mapping[str, Scores]:
    return run.task_scores | run.held_out


def columns(run: Results, names: Sequence[str] = ()) -> dict[str, str]:
    """Each figure's key and heading. A metric of tasks gives a key `metric:task` for each."""
    if not names and run.independent:
        names = ["mean_task_jga", "whole_jga", TIME]
    elif not names:
        stream = ["average_jga", "mean_task_jga"] if len(run.steps) > 1 else []
        tasks = ["task_jga"] if run.held_out or (run.start and not stream) else []
        pooled = ["held_out_jga"] if len(run.held_out) > 1 else []
        costs = [TIME, "parameters", "stored_bytes"]
        names = ["whole_jga", *pooled, *stream, *tasks, "forgetting", "forward_transfer", *costs]
    found = {}
    for name in names:
        if name in _OF_A_TASK:
            for task in _scored_tasks(run):
                note = " (held out)" if task in run.held_out else ""
                found[f"{name}:{task}"] = f"{_OF_A_TASK[name][0]}, {task}{note}"
        else:
            found[name] = heading_of(name)
    return found


def every_key(run: Results) -> list[str]:
    return [*columns(run, _NAMES)]


def figure(found: Found, key: str) -> float | None:
    run, (name, of_task, task) = found.results, key.partition(":")
    if name in SIZES:
        size: int | None = getattr(found.records, name)
        return size
    return _OF_A_TASK[name][1](_scored_tasks(run)[task]) if of_task else _OF_A_RUN[name][1](run)


def dialogue_groups(found: Found, key: str) -> list[Group]:
    """The groups of dialogues whose mean JGA is the figure, in the same order for any task order.

    There are none if the figure is no such mean, or if the run did not record its dialogues.
    """
    tasks = {
        task: [tally for _, tally in sorted(tallies.items()) if tally[1]]
        for task, tallies in sorted(found.records.dialogues.items())
    }
    name, _, task = key.partition(":")
    groups = {
        "whole_jga": [[tally for tallies in tasks.values() for tally in tallies]],
        "mean_task_jga": [*tasks.values()],
        "task_jga": [tasks.get(task, [])],
    }.get(name, [])
    return [np.array(group, dtype=float) for group in groups] if all(groups) else []
