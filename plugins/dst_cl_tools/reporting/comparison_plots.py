"""The plots that set a table's variants side by side."""

from collections.abc import Sequence
from itertools import cycle
from textwrap import fill

from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from dst_cl import printable
from dst_cl_tools.reporting.drawing import WIDTH, Plot, distinct_colours, finished, new_axes, styled
from dst_cl_tools.reporting.metrics import TIME
from dst_cl_tools.reporting.statistics import Estimate
from dst_cl_tools.reporting.tables import SummaryRow, SummaryTable

_MARKERS = "osD^vPX"
_ROW_HEIGHT, _LINE_HEIGHT = 0.26, 0.14
_LONGEST_LINE = 40
_EACH_RUN = " Bars are means, and dots are single runs."


def plots_of(table: SummaryTable) -> list[Plot]:
    rows = table.rows
    colours = dict(zip((row.name for row in rows), distinct_colours(len(rows)), strict=True))
    dots = _EACH_RUN if any(len(row.runs) > 1 for row in rows) else ""
    plots = []
    with styled():
        if len(rows[0].runs[0].steps) > 1:
            plots.append(_over_steps(rows, colours))
        else:
            caption = f"JGA after the only step.{dots}"
            plots.append(finished(_bars(rows, colours, "whole_jga", "JGA (%)"), "jga", caption))
        key, heading = next(iter(table.columns.items()), ("", ""))
        if paired := [row for row in rows if key in row.differences]:
            plots.append(_differences(paired, colours, key, heading))
        if "forgetting" in rows[0].figures:
            axes = _bars(rows, colours, "forgetting", "Forgetting (JGA points)")
            caption = f"How far the old tasks ended below their best.{dots}"
            plots.append(finished(axes, "forgetting", caption))
        axes = _bars(rows, colours, TIME, "Training time (minutes)")
        plots.append(finished(axes, "time", f"Training time, without evaluation.{dots}"))
    return plots


def _wrapped(name: str) -> str:
    return fill(printable(name), _LONGEST_LINE)


def _over_steps(rows: Sequence[SummaryRow], colours: dict[str, str]) -> Plot:
    axes, lines = new_axes(WIDTH - 0.6, 2.6), []
    repeated = any(len(row.runs) > 1 for row in rows)
    for place, (row, marker) in enumerate(zip(rows, cycle(_MARKERS))):
        steps = zip(*(run.steps for run in row.runs), strict=True)
        curve = [Estimate(tuple(step.jga for step in each)) for each in steps]
        # Set a little apart, or the error bars would hide each other.
        aside = repeated * min(0.04 * len(curve), 0.4) * ((place + 0.5) / len(rows) - 0.5)
        xs, ys = [n + aside for n in range(1, len(curve) + 1)], [each.mean for each in curve]
        lines += axes.plot(xs, ys, color=colours[row.name], marker=marker, ms=3.5, lw=1.3)
        if len(row.runs) > 1:
            spreads = [each.spread or 0 for each in curve]
            axes.errorbar(xs, ys, spreads, fmt="none", color=colours[row.name], lw=0.7)
    axes.set(xlabel="Tasks learned", ylabel="JGA on all tasks so far (%)")
    axes.set_ylim(max(axes.get_ylim()[0], 0), min(axes.get_ylim()[1], 101))
    axes.xaxis.set_major_locator(MaxNLocator(16, integer=True))
    axes.set_xlim(0.7, len(curve) + 0.3)
    axes.grid(axis="y")
    names = [_wrapped(row.name) for row in rows]
    across = max(1, 58 // (max(map(len, names)) + 6))
    legend = axes.legend(
        lines, ["-"] * len(lines), loc="lower center", bbox_to_anchor=(0.5, 1), ncols=across
    )
    for text, name in zip(legend.get_texts(), names, strict=True):
        text.set_text(name)  # Given to `legend`, a name that starts with `_` may be dropped.
    bars = " Lines are means, and error bars one standard deviation." * repeated
    return finished(axes, "steps", f"JGA after each step.{bars}")


def _one_line_each(names: Sequence[str], heading: str) -> Axes:
    names = [*map(_wrapped, names)]
    height = _ROW_HEIGHT + _LINE_HEIGHT * max(name.count("\n") for name in names)
    axes = new_axes(max(WIDTH - 0.3 - 0.07 * max(map(len, names)), 2.4), height * len(names) + 0.1)
    axes.set_yticks(range(len(names)), names)
    axes.set(xlabel=heading, ylim=(len(names) - 0.4, -0.6))
    axes.tick_params(axis="y", length=0)
    axes.spines["left"].set_visible(False)
    axes.axvline(0, color="black", lw=0.8)
    axes.locator_params(axis="x", nbins=5)
    axes.grid(axis="x")
    return axes


def _bars(rows: Sequence[SummaryRow], colours: dict[str, str], key: str, heading: str) -> Axes:
    axes = _one_line_each([row.name for row in rows], heading)
    for place, row in enumerate(rows):
        values = row.figures[key].values
        axes.barh(place, row.figures[key].mean, 0.66, color=colours[row.name])
        if len(values) > 1:
            axes.plot(values, [place] * len(values), "o", ms=3.5, mfc="white", mec="black", mew=0.7)
    return axes


def _differences(
    rows: Sequence[SummaryRow], colours: dict[str, str], key: str, heading: str
) -> Plot:
    bases = {row.against for row in rows}
    base = str(*bases) if len(bases) == 1 else "the baseline"
    axes = _one_line_each(
        [row.name for row in rows], _wrapped(f"{heading}: difference from {base}")
    )
    for place, row in enumerate(rows):
        difference, colour = row.differences[key], colours[row.name]
        if ends := difference.interval:
            axes.plot(ends, [place] * 2, color=colour, lw=1.5, marker="|", ms=7, mew=1.5)
        axes.plot(difference.mean, place, "o", color=colour, ms=5)
    intervals = any(row.differences[key].interval for row in rows)
    caption = "Paired differences" + ", with 95% confidence intervals" * intervals
    return finished(axes, "differences", f"{caption}.")
