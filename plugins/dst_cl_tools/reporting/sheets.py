"""Tables as cells of text, which the terminal, Markdown, LaTeX and HTML all lay out."""

from attrs import frozen

from dst_cl.errors import printable
from dst_cl_tools.reporting.metrics import TIME
from dst_cl_tools.reporting.statistics import Estimate
from dst_cl_tools.reporting.tables import SummaryTable

_MEANS = "Means over runs, ± their standard deviation."
_PAIRED = "Differences between runs with the same seed and task order."
_INTERVALS = "Brackets hold a 95% confidence interval, and * marks one that excludes zero."
_NO_INTERVAL = "One pair gives no interval, nor do pairs that all differ alike."


@frozen(kw_only=True)
class Sheet:
    headings: list[str]
    rows: list[list[str]]
    texts: int
    """How many columns hold names. The rest hold numbers."""
    note: str


def sheets(table: SummaryTable) -> list[Sheet]:
    """The means, and the paired differences if there are any to show."""
    paired = len(table.rows) > 1 and table.columns.keys() - {TIME}
    return [_means(table), *([_differences(table)] if paired else [])]


def _means(table: SummaryTable) -> Sheet:
    rows = [
        [printable(row.name), str(len(row.runs))]
        + [_with_spread(row.figures.get(key)) for key in table.columns]
        for row in table.rows
    ]
    note = _MEANS if any(len(row.runs) > 1 for row in table.rows) else ""
    headings = ["Variant", "Runs", *map(printable, table.columns.values())]
    return Sheet(headings=headings, rows=rows, texts=1, note=note)


def _differences(table: SummaryTable) -> Sheet:
    columns = {key: heading for key, heading in table.columns.items() if key != TIME}
    compared = [row for row in table.rows if row.against is not None]
    pairs = [len(row.differences[TIME].values) if row.differences else 0 for row in compared]
    rows = [
        [printable(row.name), printable(str(row.against)), str(count)]
        + [_with_interval(row.differences.get(key)) for key in columns]
        for row, count in zip(compared, pairs, strict=True)
    ]
    shown = [row.differences[key] for row in compared for key in columns.keys() & row.differences]
    kinds = sorted({_INTERVALS if each.interval else _NO_INTERVAL for each in shown})
    headings = ["Variant", "Minus", "Pairs", *map(printable, columns.values())]
    return Sheet(headings=headings, rows=rows, texts=2, note=" ".join([_PAIRED, *kinds]))


def _with_spread(figure: Estimate | None) -> str:
    if figure is None:
        return "-"
    return f"{figure.mean:z.2f}" + ("" if figure.spread is None else f" ± {figure.spread:.2f}")


def _with_interval(difference: Estimate | None) -> str:
    if difference is None:
        return "-"
    if (ends := difference.interval) is None:
        return f"{difference.mean:+z.2f}"
    star = "*" * difference.excludes_zero
    return f"{difference.mean:+z.2f}{star} [{ends[0]:z.2f}, {ends[1]:z.2f}]"
