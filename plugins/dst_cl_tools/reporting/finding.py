"""Finding the finished runs, and those that did not finish, below some folders."""

import logging
from collections.abc import Sequence
from functools import cache
from glob import glob
from pathlib import Path

from attrs import frozen

from dst_cl import InputError, Registry, Results
from dst_cl.workflows import RunFolder
from dst_cl_tools.reporting.labels import MANIFEST, Failure, Label, Manifest
from dst_cl_tools.reporting.records import Records, records_of

logger = logging.getLogger(__name__)

_UNFINISHED = "It has not finished."


@frozen
class Found:
    results: Results
    records: Records
    label: Label | None = None
    manifest: Manifest | None = None
    """Of the comparison that gave the label."""
    origin: str = ""
    """What it started from: a model, or a variant, which has another model for each seed."""
    command: str | None = None


def find_runs(folders: Sequence[Path]) -> list[Found]:
    """In the order of `folders`, and within each, in the order of its comparison."""
    manifest_in, registry = cache(Manifest.load), Registry.installed()

    def found(folder: Path) -> tuple[tuple[Path, int], Found]:
        results, place = Results.load(folder, registry), folder.absolute()
        model, records = results.from_fingerprint[:8], records_of(results)
        for above in (each for each in place.parents if (each / MANIFEST).is_file()):
            manifest, name = manifest_in(above), place.relative_to(above).as_posix()
            if name in manifest.runs:
                rank, label = [*manifest.runs].index(name), manifest.runs[name]
                origin = str(above / label.from_variant) if label.from_variant else model
                command = manifest.commands.get(name)
                return (above, rank), Found(results, records, label, manifest, origin, command)
        return (place, 0), Found(results, records, origin=model)

    runs: dict[Path, Found] = {}
    for folder in folders:
        if not folder.is_dir():
            raise InputError(f"{folder}: not a folder. Give a run's, or one that holds runs.")
        finished = [*map(found, _holding("results.json", folder))]
        if not finished:
            raise InputError(f"{folder} holds no finished run.")
        for _, run in sorted(finished, key=lambda pair: pair[0]):
            runs.setdefault(run.results.folder.resolve(), run)
    return [*runs.values()]


def find_missing(folders: Sequence[Path]) -> tuple[list[Failure], list[Failure]]:
    """Return the runs below `folders` that failed, and the others that have not finished."""
    failed: dict[Path, Failure] = {}
    unfinished: dict[Path, Failure] = {}
    for folder in folders:
        for run in map(RunFolder, _holding("config.toml", folder)):
            if run.is_resumable:
                logger.warning("The run %s is unfinished, and is left out.", run.path)
                unfinished[run.path.resolve()] = Failure(str(run.path), Label(""), _UNFINISHED)
        place = folder.absolute()
        around = [each for each in place.parents if (each / MANIFEST).is_file()]
        for comparison in (*around, *_holding(MANIFEST, place)):
            manifest = Manifest.load(comparison)
            for name, label in manifest.runs.items():
                run = RunFolder(comparison / name)
                if run.path.is_relative_to(place) and not run.results.exists():
                    kind = failed if name in manifest.errors else unfinished
                    why = manifest.errors.get(name, _UNFINISHED)
                    kind[run.path.resolve()] = Failure(name, label, why)
    return [*failed.values()], [each for path, each in unfinished.items() if path not in failed]


def _holding(name: str, folder: Path) -> list[Path]:
    found = glob(f"**/{name}", root_dir=folder, recursive=True)  # noqa: PTH207  It follows links.
    return [(folder / each).parent for each in sorted(found)]
