"""Sorting runs into tables and rows, and pairing them."""

import json
import logging
from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any

from attrs import asdict, field, frozen

from dst_cl.config.layers import flatten
from dst_cl.data.streams import SYNTHETIC
from dst_cl.reporting.finding import Found
from dst_cl.reporting.labels import Label, names_of
from dst_cl.reporting.metrics import columns, every_key, figure
from dst_cl.reporting.statistics import Estimate, estimate
from dst_cl.runs.folder import MAY_CHANGE
from dst_cl.runs.results import Results

logger = logging.getLogger(__name__)

# Fingerprints stand for the benchmark's settings and the tasks.
_NOT_OF_A_VARIANT = (*MAY_CHANGE, "seed", "benchmark", "tasks")
_TASKS_NAMED = 3

Replicates = dict[tuple[str, int], Results]
"""A variant's runs, by the fingerprint of their ordered data and their seed."""


@frozen(kw_only=True)
class SummaryRow:
    """The runs of one variant. Figures are keyed as `whole_jga`, or as `task_jga:taxi`."""

    name: str
    runs: tuple[Results, ...] = field(repr=False)
    figures: Mapping[str, Estimate]
    against: str | None
    """The row that `differences` are taken from. The baseline has none."""
    differences: Mapping[str, Estimate]
    """Its figures less that row's, over the seeds and task orders that both have."""


@frozen(kw_only=True)
class SummaryTable:
    """Runs with the same data and the same protocol."""

    title: str
    caption: str
    columns: Mapping[str, str]
    """The keys of the figures to show, and their headings."""
    rows: tuple[SummaryRow, ...]


def tabulate(
    runs: Sequence[Found], baseline: str, metrics: Sequence[str]
) -> tuple[SummaryTable, ...]:
    groups: defaultdict[Hashable, list[Found]] = defaultdict(list)
    for found in runs:
        run = found.results
        terms = (run.protocol, run.config["eval_split"], frozenset(run.start))
        groups[run.unordered_fingerprint, terms].append(found)
    return tuple(_table(_variants(group), baseline, metrics) for group in groups.values())


def _settings(run: Results) -> dict[str, Any]:
    """What the runs of one variant share."""
    flat = flatten(run.config)
    # In a comparison, each seed starts from a model of its own, in a folder named like its own.
    flat["from_model"] = flat["from_model"].removesuffix(run.folder.absolute().name)
    return {key: flat[key] for key in flat if key.partition(".")[0] not in _NOT_OF_A_VARIANT}


def _variants(runs: Sequence[Found]) -> dict[Label, Replicates]:
    alike: defaultdict[Label, defaultdict[str, Replicates]] = defaultdict(lambda: defaultdict(dict))
    for found in runs:
        run = found.results
        label = found.label or Label(run.config["method"]["name"])
        replicates = alike[label][json.dumps(_settings(run), sort_keys=True)]
        first = replicates.setdefault((run.fingerprint, run.config["seed"]), run)
        if first is not run:
            logger.warning("%s repeats %s, and is left out.", run.folder, first.folder)

    variants = {}
    for label, by_settings in alike.items():
        keys = _telling_keys([*map(json.loads, by_settings)])
        for settings, replicates in by_settings.items():
            told = ", ".join(f"{key}={json.loads(settings).get(key, 'unset')}" for key in keys)
            name = f"{label.variant} ({told})" if told else label.variant
            variants[Label(name, label.memory_size)] = replicates
    return variants


def _telling_keys(settings: Sequence[Mapping[str, Any]]) -> list[str]:
    """A few keys whose values tell all of these apart. Components' names are tried first."""

    def kinds(keys: Sequence[str]) -> int:
        return len({repr([each.get(key) for key in keys]) for each in settings})

    candidates = {key for each in settings for key in each}
    chosen: list[str] = []
    for key in sorted(candidates, key=lambda key: (".name" not in key, key)):
        if kinds([*chosen, key]) > kinds(chosen):
            chosen.append(key)
    return chosen


def _table(
    variants: Mapping[Label, Replicates], baseline: str, metrics: Sequence[str]
) -> SummaryTable:
    runs = [run for replicates in variants.values() for run in replicates.values()]
    first = next(iter(variants))
    bases = [label for label in variants if baseline in names_of([label])]
    bases = bases or [label for label in variants if label.variant == first.variant]
    rows = []
    for label, replicates in variants.items():
        same_size = (base for base in bases if base.memory_size == label.memory_size)
        base = bases[0] if label in bases else next(same_size, bases[0])
        theirs = {} if base == label else variants[base]
        pairs = [(run, theirs[key]) for key, run in replicates.items() if key in theirs]
        own, keys = (*replicates.values(),), every_key(runs[0])
        figures = {key: estimate([figure(run, key) for run in own]) for key in keys}
        differences = {key: estimate([_difference(*pair, key) for pair in pairs]) for key in keys}
        rows.append(
            SummaryRow(
                name=str(label),
                runs=own,
                figures={key: each for key, each in figures.items() if each},
                against=None if base == label else str(base),
                differences={key: each for key, each in differences.items() if each},
            )
        )
    shown = columns(runs[0], metrics)
    return SummaryTable(
        title=_title(runs[0]),
        caption=_caption(runs),
        columns={key: shown[key] for key in shown if any(key in row.figures for row in rows)},
        rows=tuple(rows),
    )


def _difference(ours: Results, theirs: Results, key: str) -> float | None:
    one, other = figure(ours, key), figure(theirs, key)
    return None if one is None or other is None else one - other


def _title(run: Results) -> str:
    tasks = [*run.task_scores]
    listed = ", ".join(tasks) if len(tasks) <= _TASKS_NAMED else f"{len(tasks)} tasks"
    return f"{run.config['benchmark']['name']}: {listed}"


def _all_of(names: Iterable[str]) -> str:
    return " and ".join(dict.fromkeys(names))


def _caption(runs: Sequence[Results]) -> str:
    run = runs[0]
    protocol = ", ".join(f"{key} {value}" for key, value in asdict(run.protocol).items())
    seeds = sorted({each.config["seed"] for each in runs})
    orders = len({each.fingerprint for each in runs})
    parts = [
        f"Scored on {run.config['eval_split']}: {protocol}.",
        f"Seed{'s' * (len(seeds) > 1)} {', '.join(map(str, seeds))}"
        + (f", in {orders} task orders." if orders > 1 else "."),
        f"Starts from a model that knew {', '.join(run.start)}." if run.start else "",
        f"Backbone {_all_of(each.config['backbone']['name'] for each in runs)}, "
        f"on {_all_of(each.compute for each in runs)}.",
        f"Data {run.unordered_fingerprint[:8]}.",
        SYNTHETIC if run.synthetic else "",
    ]
    return " ".join(filter(None, parts))
