"""The HTML page: what it shows of each table and of each variant."""

from collections.abc import Mapping, Sequence
from itertools import chain, groupby, islice, zip_longest

import tomli_w
from attrs import frozen
from jinja2 import Environment, PackageLoader, StrictUndefined

from dst_cl import Results, __version__
from dst_cl.data import ByTask
from dst_cl.model import STORED, read_stored
from dst_cl.workflows import RunFolder
from dst_cl_tools.inspecting.analysis import Analysis
from dst_cl_tools.inspecting.mistakes import Mistake
from dst_cl_tools.reporting import comparison_plots, run_plots
from dst_cl_tools.reporting.drawing import Plot
from dst_cl_tools.reporting.glossary import glossary
from dst_cl_tools.reporting.sheets import Sheet, sheets
from dst_cl_tools.reporting.tables import SummaryRow, SummaryTable

_WRONG_TURNS = 20
_DIALOGUES_OF_A_TASK = 5
_NUMBERS_ACROSS = 8
"""As many columns as fit on paper. A table with more continues below."""


@frozen(kw_only=True)
class Detail:
    """A variant, most of it as its first run shows it."""

    name: str
    run: Results
    matrices: list[Plot]
    plots: list[Plot]
    memory: ByTask | None
    """None without the model, as `wrong_turns` is without the analysis."""
    wrong_turns: list[list[Mistake]] | None
    config: str


@frozen(kw_only=True)
class Section:
    table: SummaryTable
    sheets: list[Sheet]
    plots: list[Plot]
    details: list[Detail]

    def every_plot(self) -> list[Plot]:
        return [
            *self.plots,
            *(plot for each in self.details for plot in each.matrices + each.plots),
        ]


def section_of(table: SummaryTable) -> Section:
    return Section(
        table=table,
        sheets=sheets(table),
        plots=comparison_plots.plots_of(table),
        details=[_detail(row, number) for number, row in enumerate(table.rows, 1)],
    )


def render(sections: Sequence[Section]) -> str:
    environment = Environment(
        loader=PackageLoader("dst_cl_tools.reporting", "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return environment.get_template("page.html").render(
        sections=sections,
        version=__version__,
        glossary=glossary,
        dialogues_of_a_task=_DIALOGUES_OF_A_TASK,
        numbers_across=_NUMBERS_ACROSS,
    )


def _detail(row: SummaryRow, number: int) -> Detail:
    run = row.runs[0]
    folder = RunFolder(run.folder)
    analysis = Analysis.load(folder.analysis) if folder.analysis.exists() else None
    return Detail(
        name=row.name,
        run=run,
        matrices=run_plots.matrices_of(row, number),
        plots=run_plots.plots_of(row, number, analysis.slot_similarity if analysis else {}),
        memory=read_stored(folder.model)[0] if (folder.model / STORED).exists() else None,
        wrong_turns=_wrong_turns(analysis.mistakes) if analysis else None,
        config=tomli_w.dumps(run.config),
    )


def _wrong_turns(by_task: Mapping[str, Sequence[Mistake]]) -> list[list[Mistake]]:
    """The first wrong turn of each dialogue, taken from the tasks in turn."""

    def first_turns(mistakes: Sequence[Mistake]) -> list[list[Mistake]]:
        dialogues = ([*each] for _, each in groupby(mistakes, lambda each: each.id))
        return [[each for each in held if each.turn == held[0].turn] for held in dialogues]

    in_turn = chain.from_iterable(zip_longest(*map(first_turns, by_task.values())))
    return [*islice(filter(None, in_turn), _WRONG_TURNS)]
