"""`dst_cl.report`: tables and one HTML page from finished runs."""

import logging
from collections.abc import Sequence
from pathlib import Path

from dst_cl import InputError, reading, split_names, unknown, write_text
from dst_cl.data import PathLike
from dst_cl.workflows import refuse_empty
from dst_cl_tools.reporting.finding import Found, find_missing, find_runs
from dst_cl_tools.reporting.labels import MANIFEST, Failure, Label, Manifest
from dst_cl_tools.reporting.metrics import check_metrics
from dst_cl_tools.reporting.page import render, section_of
from dst_cl_tools.reporting.summary import Summary
from dst_cl_tools.reporting.tables import tabulate
from dst_cl_tools.reporting.variants import method_name

logger = logging.getLogger(__name__)


def report(
    *folders: PathLike,
    out: PathLike | None = None,
    baseline: str | None = None,
    metrics: str | Sequence[str] | None = None,
    plots: PathLike | None = None,
) -> Summary:
    """Summarise every finished run below `folders`, as `dst-cl report` does.

    The page is written to `out`: by default `report.html`, in the folder if there is one, and else
    in the working folder. A comparison's own page is not replaced by one with a chosen `baseline`
    or `metrics`, which is `report-custom.html`. With `plots`, each plot is also an SVG file there.
    """
    refuse_empty({"out": out, "baseline": baseline, "metrics": metrics, "plots": plots})
    if not folders or "" in folders:
        raise InputError("Name the folder of a run, or one that holds runs.")
    places = [Path(folder).expanduser() for folder in folders]
    home = places[0] if len(places) == 1 else Path()
    custom = (baseline or metrics) and (home / MANIFEST).exists()
    page = Path(out or home / ("report-custom.html" if custom else "report.html")).expanduser()
    if page.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"{page}: a report's name must end in .html.")
    failures, unfinished = find_missing(places)
    return summarise(find_runs(places), failures, page, baseline, metrics, plots, unfinished)


def summarise(
    runs: Sequence[Found],
    failures: Sequence[Failure],
    page: Path,
    baseline: str | None = None,
    metrics: str | Sequence[str] | None = None,
    plots: PathLike | None = None,
    unfinished: Sequence[Failure] = (),
) -> Summary:
    manifest = next((run.manifest for run in runs if run.manifest), Manifest({}))
    shown = split_names(metrics) or manifest.metrics
    check_metrics(shown)
    tables = tabulate(runs, baseline or manifest.baseline, shown, failures, unfinished)
    for metric in shown:
        if not any(key.partition(":")[0] == metric for table in tables for key in table.columns):
            logger.warning("These runs have no %s.", metric)
    labels = (run.label or Label(method_name(run.results.config)) for run in runs)
    names = {name for label in labels for name in label.names}
    names |= {row.name for table in tables for row in table.rows}
    if baseline and baseline not in names:
        raise unknown("baseline", baseline, names)

    sections = [section_of(table) for table in tables]
    files = {page: render(sections)}
    for number, section in enumerate(sections if plots else (), 1):
        for plot in section.every_plot():
            files[Path(plots or "").expanduser() / f"{number}-{plot.name}.svg"] = plot.svg
    for path, text in files.items():
        with reading(path, "a file to write"):
            write_text(path, text)
    return Summary(tables=tables, report=page)
