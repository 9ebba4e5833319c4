"""Tables as cells of text, which the terminal, Markdown, LaTeX and HTML all lay out."""

from textwrap import shorten

from attrs import frozen

from dst_cl import printable
from dst_cl_tools.reporting.metrics import COSTS, SIZES, TIME
from dst_cl_tools.reporting.resampling import FEWEST_DIALOGUES, Resampled
from dst_cl_tools.reporting.statistics import CONFIDENCE, Estimate
from dst_cl_tools.reporting.tables import SummaryRow, SummaryTable

_MEANS = "Means over runs, ± their standard deviation."
_FAILED = "These runs failed, so no figure includes them."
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


def sheets(table: SummaryTable) -> list[Sheet]:
    """The means, and those of the other sheets that have something to show."""
    made = [_means(table), _failures(table), _differences(table), _over_dialogues(table)]
    return [sheet for sheet in made if sheet]


def _means(table: SummaryTable) -> Sheet:
    rows = [
        [printable(row.name), str(len(row.runs))]
        + [
            (_whole if key in SIZES else _with_spread)(row.figures.get(key))
            for key in table.columns
        ]
        for row in table.rows
    ]
    note = _MEANS if any(len(row.runs) > 1 for row in table.rows) else ""
    headings = ["Variant", "Runs", *map(printable, table.columns.values())]
    return Sheet(headings=headings, rows=rows, texts=1, note=note)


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
    return Sheet(headings=headings, rows=rows, texts=2, note=" ".join([_PAIRED, *kinds]))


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
    return Sheet(
        headings=["Variant", *headings],
        rows=[*map(cells, table.rows)],
        texts=2 if paired else 1,
        note=" ".join(notes + [_FLIPS] * bool(paired)),
    )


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
