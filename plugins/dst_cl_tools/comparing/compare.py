"""`dst_cl.compare`: a grid of runs, and what they say."""

import sys
from collections.abc import Callable, Mapping, Sequence
from inspect import signature
from pathlib import Path
from typing import Any

from attrs import evolve

from dst_cl import (
    Component,
    Method,
    Registry,
    TrainingError,
    printable,
    refuse_torchrun,
    run,
    unknown,
    write_text,
)
from dst_cl.config import TABLE_OPTIONS, Config, flatten, plain_options
from dst_cl.data import PathLike
from dst_cl.model import choose_device
from dst_cl.workflows import Observers, chosen_observers, refuse_empty, table_layer
from dst_cl_tools.comparing.cells import Cell, cells_of
from dst_cl_tools.comparing.grid import read_grid
from dst_cl_tools.many.jobs import Outcome
from dst_cl_tools.many.run_many import check_workers, run_many
from dst_cl_tools.reporting.finding import find_runs
from dst_cl_tools.reporting.labels import Manifest
from dst_cl_tools.reporting.metrics import check_metrics
from dst_cl_tools.reporting.report import summarise
from dst_cl_tools.reporting.summary import Summary


def compare(
    *,
    out: PathLike,
    methods: str | Sequence[str | Method] | None = None,
    seeds: Sequence[int] | None = None,
    orders: Sequence[int] | None = None,
    memory_sizes: Sequence[int] | None = None,
    only: str | Sequence[str] | None = None,
    baseline: str | None = None,
    metrics: str | Sequence[str] | None = None,
    config: Config | None = None,
    settings: Mapping[str, Any] | None = None,
    observer: Observers | None = None,
    jobs: int = 1,
    threads: int | None = None,
    ray: str | None = None,
    progress: bool = True,
    registry: Registry | None = None,
    command: str | None = None,
    **arguments: Any,
) -> Summary:
    """Run methods or variants over seeds, as `dst-cl compare` does, and report on them in `out`.

    `arguments` are those of `dst_cl.run`, and hold for every run. `jobs`, `threads` and `ray` are
    those of `dst_cl.run_many`. Finished runs are kept and unfinished ones resumed. A run that fails
    stops no other, and is among the summary's `failures`. Each run has a process of its own, and
    so its own copy of an observer. The report shows `command`, which by default is this call.
    """
    refuse_torchrun("`compare`")
    check_workers(jobs, threads, ray)
    known = {*signature(run).parameters, *TABLE_OPTIONS} - {"resume", "table"}
    table = table_layer({name: arguments.pop(name, ()) for name in TABLE_OPTIONS})
    arguments |= table
    for stranger in sorted(arguments.keys() - known):
        raise unknown("argument", stranger, {*known, *signature(compare).parameters})
    asked = {
        "methods": methods,
        "seeds": seeds,
        "orders": orders,
        "memory_sizes": memory_sizes,
        "only": only,
        "baseline": baseline,
        "metrics": metrics,
    }
    refuse_empty({**asked, **arguments, "config": config, "out": out})
    given = {**asked, **arguments, "config": config, "settings": settings, "out": out}
    command = command or _call(given | {"jobs": jobs if jobs > 1 else None, "threads": threads})
    folder = Path(out).expanduser()
    registry = Registry((registry or Registry.installed()).entries())
    grid = read_grid(config, asked, flatten(arguments) | flatten(settings or {}), registry)
    check_metrics(grid.choices.metrics)
    chosen_observers(observer, registry)

    def say(message: str) -> None:
        if progress:
            print(printable(message), file=sys.stderr)

    cells = cells_of(grid, folder, registry, say)
    waiting = [cell for cell in cells if not cell.finished]
    for cell in waiting if ray is None else ():
        choose_device(str(cell.settings.get("device", "auto")))
    labels = {cell.folder.relative_to(folder).as_posix(): cell.label for cell in cells}
    commands = dict.fromkeys(labels, printable(command))
    manifest = Manifest(labels, grid.choices.baseline, grid.choices.metrics, commands=commands)
    manifest.add_to(folder)
    ended: dict[Path, Outcome] = {}

    def on_end(outcome: Outcome) -> None:
        ended[outcome.folder] = outcome
        result = f"whole JGA {outcome.results.whole_jga:.2f}" if outcome.results else "failed"
        say(f"[{len(ended)}/{len(waiting)}] {outcome.folder}: {result}")
        if outcome.error is not None:
            manifest.errors[outcome.folder.relative_to(folder).as_posix()] = outcome.error
            manifest.add_to(folder)

    def work(ready: Sequence[Cell]) -> None:
        shared = {"registry": registry, "observer": observer}
        runs = [
            {"config": cell.settings, "device": cell.settings.get("device"), "out": cell.folder}
            | shared
            for cell in ready
        ]
        run_many(runs, jobs=jobs, threads=threads, ray=ray, on_end=on_end)

    hint = " Each writes its progress to log.txt in its folder." if waiting else ""
    say(f"{len(cells) - len(waiting)} of {len(cells)} runs are finished.{hint}")
    try:
        _in_waves(waiting, work, on_end, ended)
    except KeyboardInterrupt as interrupt:
        interrupt.add_note("To continue, repeat the command.")
        raise
    failures = [outcome for outcome in ended.values() if outcome.results is None]
    failed = {each.folder for each in failures}
    finished = [cell.folder for cell in cells if cell.folder not in failed]
    if not finished:
        raise TrainingError(f"No run finished. {failures[0].folder}: {failures[0].error}")
    summary = summarise(find_runs(finished), manifest.failures(), folder / "report.html")
    for suffix, text in (("md", summary.markdown), ("csv", summary.csv), ("tex", summary.latex)):
        write_text(folder / f"tables.{suffix}", text())
    return evolve(summary, failures=tuple(failures))


def _call(arguments: Mapping[str, Any]) -> str:
    """Return the call of `compare` with these arguments, as Python."""

    def source(value: Any) -> str:
        if isinstance(value, Component):
            return f"{type(value).__name__}({keywords(plain_options(value.options))})"
        if isinstance(value, Mapping):
            return f"{{{', '.join(f'{key!r}: {source(each)}' for key, each in value.items())}}}"
        if isinstance(value, list | tuple):
            return f"[{', '.join(map(source, value))}]"
        return repr(str(value) if isinstance(value, Path) else value)

    def keywords(named: Mapping[str, Any]) -> str:
        return ", ".join(f"{key}={source(each)}" for key, each in named.items() if each is not None)

    return f"dst_cl.compare({keywords(arguments)})"


def _in_waves(
    cells: Sequence[Cell],
    work: Callable[[Sequence[Cell]], None],
    on_end: Callable[[Outcome], None],
    ended: Mapping[Path, Outcome],
) -> None:
    """Do each run after the one that it starts from. `on_end` adds its outcome to `ended`."""
    while left := {cell.folder: cell for cell in cells if cell.folder not in ended}:
        ready = [cell for cell in left.values() if cell.source not in left]
        for cell in ready:
            if cell.source and cell.source in ended and ended[cell.source].error:
                on_end(Outcome(cell.folder, error=f"It starts from {cell.source}, which failed."))
        work([cell for cell in ready if cell.folder not in ended])
