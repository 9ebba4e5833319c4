"""Sorting runs into tables and rows, and pairing them."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence

from attrs import Factory, asdict, evolve, field, frozen

from dst_cl import Protocol, Results
from dst_cl_tools.notes import SYNTHETIC
from dst_cl_tools.reporting.finding import Found
from dst_cl_tools.reporting.histories import History, histories_of, order_numbers
from dst_cl_tools.reporting.labels import Failure
from dst_cl_tools.reporting.metrics import columns, dialogue_groups, every_key, figure
from dst_cl_tools.reporting.resampling import Group, Resampled, over_dialogues
from dst_cl_tools.reporting.statistics import Estimate, estimate, holm
from dst_cl_tools.reporting.variants import Variant, base_of, variants_of

_TASKS_NAMED = 3
_OF_THE_METHOD = ("method", "memory", "memory_size", "replay", "distill", "regularizer")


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
    holm_p_values: Mapping[str, float] = Factory(dict)
    """Of `differences`, corrected for the number of rows that the table compares."""
    over_dialogues: Resampled | None = None
    """The table's `resampled` figure, if every run recorded its dialogues."""
    difference_over_dialogues: Resampled | None = None
    holm_p_value_over_dialogues: float | None = None
    paired_figures: Mapping[str, Estimate] = Factory(dict)
    """Its figures over the runs that `differences` pairs."""
    histories: tuple[History, ...] = field(default=(), repr=False)
    memory_size: int | None = None
    """None if it keeps no memory."""


@frozen(kw_only=True)
class SummaryTable:
    """Runs with the same data and the same protocol."""

    title: str
    caption: str
    protocol: Protocol
    columns: Mapping[str, str]
    """The keys of the figures to show, and their headings."""
    rows: tuple[SummaryRow, ...]
    resampled: str | None = None
    """The key of the figure that has an interval over dialogues."""
    failures: tuple[Failure, ...] = ()
    """The runs that the rows lack because they failed."""
    left_out: tuple[Failure, ...] = ()
    """Those that are unfinished, or that repeat another."""
    commands: tuple[str | None, ...] = ()
    """Those that asked for the runs. None stands for runs that recorded none."""


def tabulate(
    runs: Sequence[Found],
    baseline: str,
    metrics: Sequence[str],
    failures: Sequence[Failure],
    unfinished: Sequence[Failure],
) -> tuple[SummaryTable, ...]:
    groups: defaultdict[Hashable, list[Found]] = defaultdict(list)
    for found in runs:
        run = found.results
        terms = (_protocol_asked(run), run.config["eval_split"], frozenset(run.start))
        groups[run.unordered_fingerprint, terms].append(found)
    return tuple(
        _table(
            group,
            baseline,
            metrics,
            *(_failures_of(group, runs, each) for each in (failures, unfinished)),
        )
        for group in groups.values()
    )


def _protocol_asked(run: Results) -> Protocol:
    """Runs under one protocol share a table, whether or not their methods select an epoch."""
    if run.protocol.selection != "none":
        return run.protocol
    return evolve(run.protocol, selection=run.config["protocol"]["selection"])


def _failures_of(
    group: Sequence[Found], runs: Sequence[Found], failures: Sequence[Failure]
) -> tuple[Failure, ...]:
    """A failed run recorded no data, so it goes to the tables whose runs are most like it."""

    def likeness(failure: Failure, others: Sequence[Found]) -> int:
        own, labels = failure.label, [each.label for each in others if each.label]
        alike = (1 + (each.variant == own.variant) for each in labels if each.stream == own.stream)
        return max(alike, default=0)

    return tuple(each for each in failures if likeness(each, group) == likeness(each, runs))


def _table(
    group: Sequence[Found],
    baseline: str,
    metrics: Sequence[str],
    failures: tuple[Failure, ...],
    unfinished: tuple[Failure, ...],
) -> SummaryTable:
    variants, copies = variants_of(group)
    shown = columns(group[0].results, metrics)
    resampled = next((key for key in shown if any(dialogue_groups(f, key) for f in group)), None)
    runs = [found.results for found in group]
    orders = order_numbers(runs)
    rows = [_row(each, base_of(each, variants, baseline), resampled, orders) for each in variants]
    same_protocol = len({run.protocol for run in runs}) == 1
    protocol = runs[0].protocol if same_protocol else _protocol_asked(runs[0])
    return SummaryTable(
        title=_title(group),
        caption=_caption(variants, protocol),
        protocol=protocol,
        columns={key: shown[key] for key in shown if any(key in row.figures for row in rows)},
        rows=_corrected(rows),
        resampled=resampled,
        failures=failures,
        left_out=(*unfinished, *copies),
        commands=tuple(dict.fromkeys(found.command for found in group)),
    )


def _row(
    variant: Variant, base: Variant, resampled: str | None, orders: Mapping[str, int]
) -> SummaryRow:
    theirs = {} if base is variant else base.runs
    pairs = [(run, theirs[key]) for key, run in variant.runs.items() if key in theirs]
    runs = [*variant.runs.values()]
    keys = every_key(runs[0].results)
    figures = {key: estimate([figure(run, key) for run in runs]) for key in keys}
    differences = {key: estimate([_difference(*pair, key) for pair in pairs]) for key in keys}
    paired = {key: estimate([figure(run, key) for run, _ in pairs]) for key in keys}

    def groups(run: Found) -> list[Group]:
        return dialogue_groups(run, resampled) if resampled else []

    return SummaryRow(
        name=variant.name,
        runs=tuple(run.results for run in runs),
        figures={key: each for key, each in figures.items() if each},
        against=None if base is variant else base.name,
        differences={key: each for key, each in differences.items() if each},
        over_dialogues=over_dialogues([*map(groups, runs)]),
        difference_over_dialogues=over_dialogues(
            [groups(run) for run, _ in pairs], [groups(run) for _, run in pairs]
        ),
        paired_figures={key: each for key, each in paired.items() if each},
        histories=histories_of([run.results for run in runs], orders),
        memory_size=variant.settings.get("memory_size"),
    )


def _difference(ours: Found, theirs: Found, key: str) -> float | None:
    one, other = figure(ours, key), figure(theirs, key)
    return None if one is None or other is None else one - other


def _corrected(rows: Sequence[SummaryRow]) -> tuple[SummaryRow, ...]:
    """A family of comparisons is one column of one table."""
    over_runs = {
        key: holm(
            {row.name: row.differences[key].p_value for row in rows if key in row.differences}
        )
        for key in dict.fromkeys(key for row in rows for key in row.differences)
    }
    tests = {row.name: row.difference_over_dialogues for row in rows}
    by_dialogue = holm({name: test.p_value for name, test in tests.items() if test})
    return tuple(
        evolve(
            row,
            holm_p_values={key: p[row.name] for key, p in over_runs.items() if row.name in p},
            holm_p_value_over_dialogues=by_dialogue.get(row.name),
        )
        for row in rows
    )


def _title(group: Sequence[Found]) -> str:
    run = group[0].results
    tasks, benchmark = [*run.task_scores], run.config["benchmark"]["name"]
    streams = _all_of(each.label.stream for each in group if each.label and each.label.stream)
    listed = ", ".join(tasks) if len(tasks) <= _TASKS_NAMED else f"{len(tasks)} tasks"
    return f"{benchmark}{'' if streams in ('', benchmark) else f', {streams}'}: {listed}"


def _all_of(names: Iterable[str]) -> str:
    return " and ".join(dict.fromkeys(names))


def _other_differences(variants: Sequence[Variant]) -> list[str]:
    """The settings, besides those of the method, in which some rows differ."""
    return [
        key
        for key, value in variants[0].settings.items()
        if key.partition(".")[0] not in _OF_THE_METHOD
        and any(each.settings.get(key, value) != value for each in variants)
    ]


def _caption(variants: Sequence[Variant], applied: Protocol) -> str:
    runs = [run.results for variant in variants for run in variant.runs.values()]
    run, others = runs[0], _other_differences(variants)
    protocol = ", ".join(f"{key} {value}" for key, value in asdict(applied).items())
    seeds = sorted({each.config["seed"] for each in runs})
    orders = len({each.fingerprint for each in runs})
    parts = [
        f"Scored on {run.config['eval_split']}: {protocol}.",
        f"Seed{'s' * (len(seeds) > 1)} {', '.join(map(str, seeds))}"
        + (f", in {orders} task orders." if orders > 1 else "."),
        f"Starts from a model that knew {', '.join(run.start)}." if run.start else "",
        f"Backbone {_all_of(each.config['backbone']['name'] for each in runs)}, "
        f"on {_all_of(each.compute for each in runs)}.",
        f"The rows differ in {', '.join(others)}." if others else "",
        f"Data {run.unordered_fingerprint[:8]}.",
        SYNTHETIC if run.synthetic else "",
    ]
    return " ".join(filter(None, parts))
