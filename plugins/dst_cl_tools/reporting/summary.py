"""What a set of runs says, and its exports."""

import csv
import io
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

from attrs import frozen

from dst_cl import printable
from dst_cl_tools.many.jobs import Outcome
from dst_cl_tools.reporting.sheets import Sheet, sheets
from dst_cl_tools.reporting.tables import SummaryRow, SummaryTable

_CSV_HEADER = (
    *("table", "title", "variant", "metric", "runs", "mean", "spread"),
    *("against", "pairs", "difference", "low", "high", "p", "holm_p"),
    *("dialogues", "dialogues_mean_low", "dialogues_mean_high"),
    *("dialogues_low", "dialogues_high", "dialogues_p", "dialogues_holm_p", "failed"),
)
_LATEX = str.maketrans(
    {
        **{each: f"\\{each}" for each in "&%$#_{}"},
        **{each: f"{{{each}}}" for each in "[]*"},  # At a row's start, `\\` would take them.
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "±": r"$\pm$",
    }
)


@frozen(kw_only=True)
class Summary:
    """One table for each data set and protocol."""

    tables: tuple[SummaryTable, ...]
    report: Path
    """The HTML file."""
    failures: tuple[Outcome, ...] = ()
    """The runs of a comparison that did not finish."""

    def markdown(self) -> str:
        """Return the tables as Markdown."""
        blocks = []
        for table in self.tables:
            blocks += [f"**{_markdown(table.title)}.** {_markdown(table.caption)}"]
            for sheet in sheets(table):
                blocks += [_markdown_table(sheet), _markdown(sheet.note)]
        return "\n\n".join(filter(None, blocks)) + "\n"

    def latex(self) -> str:
        """Return the tables as LaTeX, which needs the package booktabs."""
        return "\n".join(
            _latex_table(each, sheet) for each in self.tables for sheet in sheets(each)
        )

    def csv(self) -> str:
        """Return a line for each variant and shown figure, unrounded. `table` counts from 1."""
        text = io.StringIO()
        writer = csv.DictWriter(text, _CSV_HEADER, lineterminator="\n")
        writer.writeheader()
        for number, table in enumerate(self.tables, 1):
            for line in _csv_lines(table):
                line |= {"table": number, "title": table.title}
                writer.writerow({key: _csv_cell(value) for key, value in line.items()})
        return text.getvalue()


def _csv_lines(table: SummaryTable) -> Iterator[dict[str, object]]:
    """A variant with no row of its own gets one line, which names its failed runs."""
    failed: defaultdict[str, list[str]] = defaultdict(list)
    for failure in table.failures:
        failed[str(failure.label)].append(failure.name)
    for row in table.rows:
        shared = {"variant": row.name, "runs": len(row.runs)}
        shared["failed"] = " ".join(failed.pop(row.name, ()))
        for key in filter(row.figures.get, table.columns):
            over_dialogues = _csv_over_dialogues(row) if key == table.resampled else {}
            yield shared | _csv_over_runs(row, key) | over_dialogues
    for variant, names in failed.items():
        yield {"variant": variant, "runs": 0, "failed": " ".join(names)}


def _csv_over_runs(row: SummaryRow, key: str) -> dict[str, object]:
    own = row.figures[key]
    line: dict[str, object] = {"metric": key, "mean": own.mean, "spread": own.spread}
    if paired := row.differences.get(key):
        line |= {"against": row.against, "pairs": len(paired.values), "difference": paired.mean}
        line["low"], line["high"] = paired.interval or (None, None)
        line["p"], line["holm_p"] = paired.p_value, row.holm_p_values.get(key)
    return line


def _csv_over_dialogues(row: SummaryRow) -> dict[str, object]:
    line: dict[str, object] = {"dialogues_holm_p": row.holm_p_value_over_dialogues}
    if own := row.over_dialogues:
        line["dialogues"] = own.dialogues
        line["dialogues_mean_low"], line["dialogues_mean_high"] = own.interval or (None, None)
    if paired := row.difference_over_dialogues:
        line["dialogues_low"], line["dialogues_high"] = paired.interval or (None, None)
        line["dialogues_p"] = paired.p_value
    return line


def _csv_cell(value: object) -> object:
    """A spreadsheet runs text that starts like a formula, unless an apostrophe comes first."""
    if not isinstance(value, str):
        return value
    text = printable(value)
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text


def _markdown(text: str) -> str:
    """An underscore within a word, and brackets that form no link, need no escape."""
    return re.sub(r"[\\`*|<&~$]|\](?=\()|\b_|_\b", r"\\\g<0>", printable(text))


def _markdown_table(sheet: Sheet) -> str:
    rule = ["---"] * sheet.texts + ["---:"] * (len(sheet.headings) - sheet.texts)
    rows = sheet.cells(lambda cell, _: _markdown(cell), "**{}**")
    lines = [map(_markdown, sheet.headings), rule, *rows]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def _latex_table(table: SummaryTable, sheet: Sheet) -> str:
    def write(cell: str, column: int) -> str:
        return cell.translate(_LATEX) if column < sheet.texts else _latex_number(cell)

    def line(cells: Iterable[str]) -> str:
        return " & ".join(cells) + r" \\"

    width = len(sheet.headings)
    caption = printable(f"{table.title}. {table.caption} {sheet.note}".strip())
    lines = [
        r"\begin{table*}",
        r"\centering\small",
        rf"\begin{{tabular}}{{{'l' * sheet.texts}{'r' * (width - sheet.texts)}}}",
        r"\toprule",
        line(each.translate(_LATEX) for each in sheet.headings),
        r"\midrule",
        *map(line, sheet.cells(write, r"{{\boldmath{}}}")),
        r"\bottomrule",
        r"\end{tabular}",
        rf"\caption{{{caption.translate(_LATEX)}}}",
        r"\end{table*}",
    ]
    return "\n".join(lines) + "\n"


def _latex_number(cell: str) -> str:
    cell = re.sub(r",(?=\d)", "{,}", cell)  # In math, a bare comma takes a space after it.
    return "$" + cell.replace("±", r"\pm").replace("*", "^*").replace(" [", r"\;[") + "$"
