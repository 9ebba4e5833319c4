"""Tables as cells of text, which the terminal, Markdown, LaTeX and HTML all lay out."""

from collections.abc import Callable, Sequence
from textwrap import shorten

from attrs import evolve, frozen

from dst_cl import printable
from dst_cl_tools.reporting.metrics import COSTS, LOWER_IS_BETTER, SIZES, TIME
from dst_cl_tools.reporting.resampling import FEWEST_DIALOGUES, Resampled
from dst_cl_tools.reporting.statistics import CONFIDENCE, Estimate
from dst_cl_tools.reporting.tables import SummaryRow, SummaryTable

_MEANS = "Means over runs, ± their standard deviation."
_FAILED = "These runs failed, so no figure includes them."
_LEFT_OUT = "No figure includes these runs."
_UNEQUAL = "The rows differ in their seeds or task orders, so compare them by paired differences."
_PAIRED_MEANS = "Some runs have no partner, so the paired means are those that are subtracted."
_DECLINES = (
    "The task whose JGA, as a mean over seeds, ended furthest below its best. Fall is what it "
    "lost in its worst step since then."
)
_PAIRED = "Differences between runs with the same seed and task order."
_INTERVALS = (
    "Brackets hold a 95% confidence interval, and * marks p below 0.05 after Holm's correction "
    "within the column."
)
_NO_INTERVAL = "One pair gives no interval, nor do pairs that all differ alike."
_DIALOGUES = (
    "Each 95% interval comes from resampling the {count:,} {split} dialogues. It covers their "
    "luck, and not that of seeds."
)
_NO_RESAMPLING = f"Under {FEWEST_DIALOGUES} dialogues give none, nor do ones that all score alike."
_FLIPS = "The p-value is a paired permutation test's, after Holm's correction."
_LONGEST_ERROR = 160


@frozen(kw_only=True)
class Sheet:
    headings: list[str]
    rows: list[list[str]]
    texts: int
    """How many columns hold names. The rest hold numbers."""
    note: str
    best: frozenset[tuple[int, int]] = frozenset()
    """The row and the column of each cell to set in bold."""

    def cells(self, write: Callable[[str, int], str], bold: str) -> list[list[str]]:
        """Return `write` of each cell and its column, put into the format `bold` if it is best."""
        return [
            [
                (bold if (y, x) in self.best else "{}").format(write(cell, x))
                for x, cell in enumerate(row)
            ]
            for y, row in enumerate(self.rows)
        ]


def sheets(table: SummaryTable) -> list[Sheet]:
    """The means, and those of the other sheets that have something to show."""
    made = [_means(table), _failures(table), _left_out(table), _differences(table)]
    return [sheet for sheet in (*made, _over_dialogues(table), _declines(table)) if sheet]


def _means(table: SummaryTable) -> Sheet:
    rows = [
        [printable(row.name), str(len(row.runs))]
        + [
            (_whole if key in SIZES else _with_spread)(row.figures.get(key))
            for key in table.columns
        ]
        for row in table.rows
    ]
    leaders = {key: _leaders(table, key) for key in table.columns}
    best = {(row, column) for column, each in enumerate(leaders.values(), 2) for row in each}
    replicates = {
        frozenset((run.fingerprint, run.config["seed"]) for run in row.runs) for row in table.rows
    }
    notes = [_MEANS] * any(len(row.runs) > 1 for row in table.rows)
    if first := next(filter(leaders.get, leaders), None):
        names = " and ".join(table.rows[place].name for place in leaders[first])
        notes += [printable(f"Best in {table.columns[first]}: {names}.")]
    notes += [_UNEQUAL] * (len(replicates) > 1) + _memories(table)
    headings = ["Variant", "Runs", *map(printable, table.columns.values())]
    return Sheet(headings=headings, rows=rows, texts=1, note=" ".join(notes), best=frozenset(best))


def _leaders(table: SummaryTable, key: str) -> list[int]:
    """Return the places of the rows whose mean, as shown, is best, unless all are equal."""
    means = {
        place: round(row.figures[key].mean, 2)
        for place, row in enumerate(table.rows)
        if key in row.figures
    }
    if key in COSTS or len({*means.values()}) < 2:
        return []
    best = (min if key in LOWER_IS_BETTER else max)(means.values())
    return [place for place, mean in means.items() if mean == best]


def _memories(table: SummaryTable) -> list[str]:
    """Return a sentence on the rows' memories if they differ in size."""
    sizes = {row.name: row.memory_size for row in table.rows if row.memory_size is not None}
    if len({*sizes.values()}) < 2:
        return []
    listed = "; ".join(f"{size} for {printable(name)}" for name, size in sizes.items())
    return [f"The memories differ in size, which alone can cause a gap. In dialogues: {listed}."]


def _left_out(table: SummaryTable) -> Sheet | None:
    rows = [[printable(each.name), printable(each.error)] for each in table.left_out]
    return Sheet(headings=["Left out", "Why"], rows=rows, texts=2, note=_LEFT_OUT) if rows else None


def _failures(table: SummaryTable) -> Sheet | None:
    rows = [
        [*map(printable, (str(each.label), each.name, shorten(each.error, _LONGEST_ERROR)))]
        for each in table.failures
    ]
    headings = ["Variant", "Failed run", "Error"]
    return Sheet(headings=headings, rows=rows, texts=3, note=_FAILED) if rows else None


def _differences(table: SummaryTable) -> Sheet | None:
    columns = {key: heading for key, heading in table.columns.items() if key not in COSTS}
    compared = [row for row in table.rows if row.against is not None]
    if not (columns and compared):
        return None
    pairs = [len(row.differences[TIME].values) if row.differences else 0 for row in compared]
    rows = [
        [printable(row.name), printable(str(row.against)), str(count)]
        + [_difference(row.differences.get(key), row.holm_p_values.get(key)) for key in columns]
        for row, count in zip(compared, pairs, strict=True)
    ]
    shown = [row.differences[key] for row in compared for key in columns.keys() & row.differences]
    kinds = sorted({_INTERVALS if each.interval else _NO_INTERVAL for each in shown})
    headings = ["Variant", "Minus", "Pairs", *map(printable, columns.values())]
    note = " ".join([_PAIRED, *kinds, *_memories(table)])
    sheet = Sheet(headings=headings, rows=rows, texts=2, note=note)
    return _with_paired_means(sheet, table, compared, next(iter(columns)))


def _with_paired_means(
    sheet: Sheet, table: SummaryTable, rows: Sequence[SummaryRow], key: str
) -> Sheet:
    """Add the two means behind each difference in `key`, if any is not a row's whole mean."""
    runs = {row.name: len(row.runs) for row in table.rows}
    if all(
        len(row.differences[key].values) == runs[row.name] == runs[str(row.against)]
        for row in rows
        if key in row.differences
    ):
        return sheet

    def means(row: SummaryRow) -> list[str]:
        if key not in row.differences:
            return ["-", "-"]
        own = row.paired_figures[key].mean
        return [f"{own:z.2f}", f"{own - row.differences[key].mean:z.2f}"]

    heading = printable(table.columns[key])
    return evolve(
        sheet,
        headings=[*sheet.headings, f"Paired mean of {heading}", "The baseline's"],
        rows=[cells + means(row) for cells, row in zip(sheet.rows, rows, strict=True)],
        note=f"{sheet.note} {_PAIRED_MEANS}",
    )


def _over_dialogues(table: SummaryTable) -> Sheet | None:
    own = [row.over_dialogues for row in table.rows if row.over_dialogues]
    paired = [row.difference_over_dialogues for row in table.rows if row.difference_over_dialogues]
    if table.resampled is None or not own or not (paired or any(each.interval for each in own)):
        return None

    def cells(row: SummaryRow) -> list[str]:
        figure, p_value = _with_interval(row.over_dialogues), row.holm_p_value_over_dialogues
        if not paired:
            return [printable(row.name), figure]
        difference = _difference(row.difference_over_dialogues, p_value)
        return [printable(row.name), printable(row.against or ""), figure, difference, _p(p_value)]

    heading = printable(table.columns[table.resampled])
    headings = ["Minus", heading, "Difference", "p"] if paired else [heading]
    split = table.rows[0].runs[0].config["eval_split"]
    notes = [_DIALOGUES.format(count=own[0].dialogues, split=split)]
    notes += [_NO_RESAMPLING] * any(each.interval is None for each in (*own, *paired))
    sheet = Sheet(
        headings=["Variant", *headings],
        rows=[*map(cells, table.rows)],
        texts=2 if paired else 1,
        note=" ".join(notes + [_FLIPS, *_memories(table)] * bool(paired)),
    )
    return _with_paired_means(sheet, table, table.rows, table.resampled) if paired else sheet


def _declines(table: SummaryTable) -> Sheet | None:
    if "forgetting" not in table.columns:
        return None
    rows = []
    for row in table.rows:
        for history in row.histories:
            name = row.name if history.order is None else f"{row.name}, order {history.order}"
            if worst := history.worst_decline():
                names = (name, worst.task, history.steps[worst.step])
                figures = (worst.best, worst.last, worst.best - worst.last, worst.fall)
                rows.append([*map(printable, names), *(f"{each:.2f}" for each in figures)])
            else:
                rows.append([printable(name), "(none)", *["-"] * 5])
    headings = ["Variant", "Lost most", "Fell most on learning", "Best", "Last", "Lost", "Fall"]
    return Sheet(headings=headings, rows=rows, texts=3, note=_DECLINES)


def _whole(figure: Estimate | None) -> str:
    return "-" if figure is None else f"{figure.mean:,.0f}"


def _with_spread(figure: Estimate | None) -> str:
    if figure is None:
        return "-"
    return f"{figure.mean:z.2f}" + ("" if figure.spread is None else f" ± {figure.spread:.2f}")


def _with_interval(figure: Resampled | None) -> str:
    return "-" if figure is None else f"{figure.mean:z.2f}{_brackets(figure.interval)}"


def _difference(difference: Estimate | Resampled | None, p_value: float | None) -> str:
    if difference is None:
        return "-"
    star = "*" * (p_value is not None and p_value < 1 - CONFIDENCE)
    return f"{difference.mean:+z.2f}{star}{_brackets(difference.interval)}"


def _brackets(ends: tuple[float, float] | None) -> str:
    return f" [{ends[0]:z.2f}, {ends[1]:z.2f}]" if ends else ""


def _p(value: float | None) -> str:
    return "-" if value is None else "<0.001" if value < 0.001 else f"{value:.3f}"
