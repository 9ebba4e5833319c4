"""The plots of one variant."""

from collections.abc import Mapping, Sequence
from math import nan

from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.patches import Rectangle

from dst_cl import Results, printable
from dst_cl_tools.reporting.drawing import COLOURS, Plot, finished, new_axes, styled
from dst_cl_tools.reporting.histories import History
from dst_cl_tools.reporting.tables import SummaryRow

_WORST_SLOTS = 15
_MOST_SIMILARITIES = 75
_MOST_NUMBERED_TASKS = 20
_ERRORS = {"missed": "missed", "wrong_value": "wrong value", "invented": "invented"}


def plots_of(row: SummaryRow, number: int, similarity: Mapping[str, Sequence[float]]) -> list[Plot]:
    run = row.runs[0]
    with styled():
        plots = []
        if any(run.scores.errors.values()):
            plots.append(_errors(run, number))
        if len(similarity) > 1:
            plots.append(_similarity(similarity, number))
    return plots


def matrices_of(row: SummaryRow, number: int) -> list[Plot]:
    with styled():
        return [_matrix(history, row.name, number) for history in row.histories]


def _matrix(history: History, variant: str, number: int) -> Plot:
    tasks, steps = [*history.jga], history.steps
    cells = [[each.get(step, nan) for step in range(len(steps))] for each in history.jga.values()]
    numbered = len(steps) <= _MOST_NUMBERED_TASKS
    side = min(max(3.0 / len(steps), 0.4), 0.6) if numbered else 0.16
    axes = new_axes(side * len(steps), min(side, 0.24) * len(tasks))
    edges = ([place - 0.5 for place in range(len(each) + 1)] for each in (steps, tasks))
    mesh = axes.pcolormesh(*edges, cells, cmap="Blues", vmin=0, vmax=100, ec="white", lw=0.5)
    axes.set_xticks(
        range(len(steps)), map(printable, steps), rotation=45, ha="right", rotation_mode="anchor"
    )
    axes.set_yticks(range(len(tasks)), map(printable, tasks))
    axes.set(xlabel="After learning", ylabel="Scored on", ylim=(len(tasks) - 0.5, -0.5))
    _unframed(axes)
    if numbered:
        for y, scores in enumerate(history.jga.values()):
            for x, jga in scores.items():
                colour = "white" if jga > 62 else "black"
                axes.text(x, y, f"{jga:.2f}", ha="center", va="center", size=7, color=colour)
    else:
        _colour_bar(axes, mesh, "JGA (%)")

    order = "" if history.order is None else f" order {history.order}"
    over = f", as a mean of {history.runs} seeds" if history.runs > 1 else ""
    caption = f"{variant}{order and ','}{order}: each task's JGA (%) after each step{over}."
    if worst := history.worst_decline():
        corner = (worst.step - 0.5, tasks.index(worst.task) - 0.5)
        axes.add_patch(Rectangle(corner, 1, 1, fill=False, ec=COLOURS[1], lw=1.8, clip_on=False))
        caption += (
            f" {worst.task} lost most, and fell most on learning {steps[worst.step]} (boxed)."
        )
    return finished(axes, f"{number}-matrix{order.replace(' ', '-')}", printable(caption))


def _errors(run: Results, number: int) -> Plot:
    rates = {slot: each for slot, each in run.scores.slots.items() if each.error_rate}
    worst = sorted(rates, key=lambda slot: -rates[slot].error_rate)[:_WORST_SLOTS]
    axes, left = new_axes(2.6, 0.2 * len(worst) + 0.1), [0.0] * len(worst)
    for (kind, name), colour in zip(_ERRORS.items(), COLOURS, strict=False):
        shares = [100 * getattr(rates[slot], kind) / rates[slot].turns for slot in worst]
        axes.barh(range(len(worst)), shares, 0.7, left=left, color=colour, label=name)
        left = [before + share for before, share in zip(left, shares, strict=True)]
    axes.set_yticks(range(len(worst)), map(printable, worst))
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
    axes.set_xticks(range(len(slots)), map(printable, slots), rotation=90, size=7)
    axes.set_yticks(range(len(slots)), map(printable, slots), size=7)
    _unframed(axes)
    _colour_bar(axes, image, "Cosine similarity")
    part = f": the first {len(slots)} of {len(similarity)}" if len(slots) < len(similarity) else ""
    return finished(axes, f"{number}-similarity", f"How alike the slots' vectors are{part}.")


def _unframed(axes: Axes) -> None:
    axes.spines[:].set_visible(False)
    axes.tick_params(length=0)


def _colour_bar(axes: Axes, colours: ScalarMappable, heading: str) -> None:
    axes.figure.colorbar(colours, cax=axes.inset_axes((1.03, 0, 0.04, 1)), label=heading)
