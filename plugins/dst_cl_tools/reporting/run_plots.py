"""The plots of one variant."""

from collections.abc import Mapping, Sequence
from math import nan
from statistics import fmean

from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable

from dst_cl import Results
from dst_cl_tools.reporting.drawing import COLOURS, Plot, finished, label, new_axes, styled
from dst_cl_tools.reporting.tables import SummaryRow

_WORST_SLOTS = 15
_MOST_SIMILARITIES = 75
_MOST_NUMBERED_TASKS = 20
_ERRORS = {"missed": "missed", "wrong_value": "wrong value", "invented": "invented"}


def plots_of(row: SummaryRow, number: int, similarity: Mapping[str, Sequence[float]]) -> list[Plot]:
    run = row.runs[0]
    with styled():
        plots = [
            _matrix([each for each in row.runs if each.fingerprint == run.fingerprint], number)
        ]
        if any(run.scores.errors.values()):
            plots.append(_errors(run, number))
        if len(similarity) > 1:
            plots.append(_similarity(similarity, number))
    return plots


def _matrix(runs: Sequence[Results], number: int) -> Plot:
    """The runs have one order."""
    tasks, first = [*runs[0].steps[-1].per_task], 0 if runs[0].start else 1
    histories = [[run.start, *(step.per_task for step in run.steps)][first:] for run in runs]
    steps = [*zip(*histories, strict=True)]
    cells = [
        [fmean(each[task] for each in step) if task in step[0] else nan for step in steps]
        for task in tasks
    ]
    side = min(max(4.0 / len(steps), 0.2), 0.6) if len(steps) <= _MOST_NUMBERED_TASKS else 0.16
    axes = new_axes(side * len(steps), min(side, 0.36) * len(tasks))
    edges = ([place - 0.5 for place in range(len(each) + 1)] for each in (steps, tasks))
    mesh = axes.pcolormesh(*edges, cells, cmap="Blues", vmin=0, vmax=100, ec="white", lw=0.5)
    axes.set_xticks(range(len(steps)), map(str, range(first, first + len(steps))))
    axes.set_yticks(range(len(tasks)), map(label, tasks))
    axes.set(xlabel="After step", ylim=(len(tasks) - 0.5, -0.5))
    _unframed(axes)
    if len(steps) > _MOST_NUMBERED_TASKS:
        _colour_bar(axes, mesh, "JGA (%)")
    else:
        for y, line in enumerate(cells):
            for x, jga in ((x, jga) for x, jga in enumerate(line) if jga is not nan):
                colour = "white" if jga > 62 else "black"
                axes.text(x, y, f"{jga:.0f}", ha="center", va="center", size=7.5, color=colour)
    over = f", as a mean of {len(runs)} seeds" if len(runs) > 1 else ""
    return finished(axes, f"{number}-matrix", f"Each task's JGA (%) after each step{over}.")


def _errors(run: Results, number: int) -> Plot:
    rates = {slot: each for slot, each in run.scores.slots.items() if each.error_rate}
    worst = sorted(rates, key=lambda slot: -rates[slot].error_rate)[:_WORST_SLOTS]
    axes, left = new_axes(2.6, 0.2 * len(worst) + 0.1), [0.0] * len(worst)
    for (kind, name), colour in zip(_ERRORS.items(), COLOURS, strict=False):
        shares = [100 * getattr(rates[slot], kind) / rates[slot].turns for slot in worst]
        axes.barh(range(len(worst)), shares, 0.7, left=left, color=colour, label=name)
        left = [before + share for before, share in zip(left, shares, strict=True)]
    axes.set_yticks(range(len(worst)), map(label, worst))
    axes.set(xlabel="Error rate (%)", xlim=(0, 1.04 * max(left)), ylim=(len(worst) - 0.4, -0.6))
    axes.tick_params(axis="y", length=0)
    axes.grid(axis="x")
    axes.legend(
        loc="lower center", bbox_to_anchor=(0.45, 1), ncols=3, handlelength=1, columnspacing=1
    )
    caption = "The slots that are most often wrong, over the turns in which each is tracked."
    return finished(axes, f"{number}-errors", caption)


def _similarity(similarity: Mapping[str, Sequence[float]], number: int) -> Plot:
    slots = [*similarity][:_MOST_SIMILARITIES]
    side = min(max(0.125 * len(slots), 2), 0.3 * len(slots))
    axes = new_axes(side, side)
    cells = [similarity[slot][: len(slots)] for slot in slots]
    image = axes.imshow(cells, cmap="RdBu_r", vmin=-1, vmax=1, interpolation="none")
    axes.set_xticks(range(len(slots)), map(label, slots), rotation=90, size=7)
    axes.set_yticks(range(len(slots)), map(label, slots), size=7)
    _unframed(axes)
    _colour_bar(axes, image, "Cosine similarity")
    part = f": the first {len(slots)} of {len(similarity)}" if len(slots) < len(similarity) else ""
    return finished(axes, f"{number}-similarity", f"How alike the slots' vectors are{part}.")


def _unframed(axes: Axes) -> None:
    axes.spines[:].set_visible(False)
    axes.tick_params(length=0)


def _colour_bar(axes: Axes, colours: ScalarMappable, heading: str) -> None:
    axes.figure.colorbar(colours, cax=axes.inset_axes((1.03, 0, 0.04, 1)), label=heading)
