"""How often a request gets the right function and arguments, and how long that takes on one core.

\b
python benchmarks/functions.py data/clinc [--at-once] [--system nearest-mean]
python benchmarks/functions.py data/bfcl.jsonl [--system language-model --every 5]

A folder is learned in steps: N.tools.json has a step's tool definitions, and N.jsonl its examples.
Those and test.jsonl hold one-turn dialogues, whose "function" is null if none fits. Ours is a
sample of CLINC150 (Larson et al., 2019; github.com/clinc/oos-eval at 828f809; CC BY 3.0): ten steps
of 15 functions with ten examples each, and 3,250 test requests, of which 1,000 are out of scope.

A file's requests are answered from their own definitions alone. Each line has "tools", "user",
"function" or null, and "arguments", which lists each one's accepted values, with "" if it may be
left out. Ours has 421 single-turn requests of BFCL's live simple, multiple and irrelevance sets
(Patil et al., 2025; github.com/ShishirPatil/gorilla at 6ea5797; Apache-2.0), without SGD's
functions. Neither sample is in this repository.

\b
function  of the requests for a function, the percentage that get it
declined  of the others, those that get none
call      of the requests for a function, those that also get all arguments right
ms        a request's median processor time
setup_ms  the same for taking in its definitions, which can be done ahead
"""

import re
import time
from collections import Counter
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any, TypeVar

import click
from latency import use_one_core
from rivals import Answer, Answerer, LanguageModel, NearestMean
from scoring import NOW, Json, Step, learned, percent, read_records, show

import dst_cl

_Result = TypeVar("_Result")


def timed(work: Callable[[Any], _Result], given: Any) -> tuple[_Result, float]:
    """Return the work's result, and its milliseconds of processor time."""
    began = time.process_time()
    return work(given), 1000 * (time.process_time() - began)


def track(tracker: dst_cl.Tracker, request: str) -> Answer:
    talk = tracker.conversation(now=NOW)
    talk.feed(request)
    named = [call for call in talk.calls if call.name == talk.function]
    return talk.function, {**named[-1].arguments} if named else {}


def from_tools(tools: list[Json]) -> Answerer:
    return partial(track, dst_cl.Tracker.from_tools(tools, device="cpu"))


def matches(value: Any, gold: Any) -> bool:
    """Return whether a value is the label's. As in BFCL, case, spaces and some marks are ignored.

    A label's object lists the accepted values of each member. A time may add ":00" for its seconds.
    """
    if isinstance(value, dict) and isinstance(gold, dict):
        return {*value} <= {*gold} and all(
            any(matches(value.get(key, ""), each) for each in gold[key]) for key in gold
        )
    if isinstance(value, list) and isinstance(gold, list):
        return len(value) == len(gold) and all(map(matches, value, gold))
    if isinstance(value, str) and isinstance(gold, str):
        forms = (gold, value, re.sub(r"^(\d\d:\d\d):00$", r"\1", value))
        wanted, *given = (re.sub(r"[-_ ,./*^]", "", each).lower() for each in forms)
        return wanted in given
    return bool(value == gold)


def score(rows: list[Json], answerers: Callable[[Json], Answerer]) -> dict[str, float]:
    """Return the figures of labelled requests. `answerers` gives the one for a row."""
    counts, setups, times = Counter[str](), [], []
    answerers(rows[0])("Hello, I need some help.")  # Loading is not timed.
    for row in rows:
        answerer, setup = timed(answerers, row)
        (name, arguments), spent = timed(answerer, row["user"])
        setups.append(setup)
        times.append(spent)
        if row["function"] is None:
            counts.update(others=1, declined=name is None)
        else:
            is_named = name == row["function"]
            is_whole = is_named and matches(arguments, row.get("arguments", {}))
            counts.update(served=1, function=is_named, call=is_whole)
    print(f"{counts['served']} requests for a function, and {counts['others']} for none")
    figures = {
        "function": percent(counts["function"], counts["served"]),
        "declined": percent(counts["declined"], counts["others"]),
        "call": percent(counts["call"], counts["served"]),
        "ms": median(times),
    }
    return figures | ({"setup_ms": median(setups)} if "tools" in rows[0] else {})


def read_steps(folder: Path) -> list[Step]:
    names = [path.name.removesuffix(".tools.json") for path in folder.glob("*.tools.json")]
    return [
        (dst_cl.read_json(folder / f"{name}.tools.json"), read_records(folder / f"{name}.jsonl"))
        for name in sorted(names, key=int)
    ]


def joined(steps: list[Step], most: int | None = None) -> Step:
    """Return the steps as one, or only its first `most` functions with their examples."""
    tools = [tool for each, _ in steps for tool in each][:most]
    names = {None, *(tool["name"] for tool in tools)}
    kept = [each for _, examples in steps for each in examples if _turn(each)["function"] in names]
    return tools, [each | {"id": str(number)} for number, each in enumerate(kept)]


def _turn(dialogue: Json) -> Json:
    return dialogue["turns"][0]


def show_growth(few: dst_cl.Tracker, many: dst_cl.Tracker, rows: list[Json]) -> None:
    """Print each tracker's median turn. They take turns, so that a busy moment slows both alike."""
    trackers, sample = (few, many), rows[:: max(1, len(rows) // 300)]
    times = [[timed(partial(track, each), row["user"])[1] for each in trackers] for row in sample]
    for tracker, spent in zip(trackers, zip(*times, strict=True), strict=True):
        show(f"With {len(tracker.functions)} functions", {"ms": median(spent)})


@click.command(help=__doc__)
@click.argument("data", type=click.Path(exists=True, path_type=Path))
@click.option(
    "--system",
    type=click.Choice(["tracker", "nearest-mean", "language-model"]),
    default="tracker",
    show_default=True,
)
@click.option("--every", type=click.IntRange(1), default=1, help="Score every Nth request.")
@click.option("--at-once", is_flag=True, help="Learn a folder's steps as one.")
@click.option(
    "--threshold",
    type=float,
    help="The nearest mean's least cosine.  [default: 0.4 for a folder, 0.2 for a file]",
)
@click.option("--language-model", default="HuggingFaceTB/SmolLM2-135M-Instruct", show_default=True)
def main(
    data: Path, system: str, every: int, at_once: bool, threshold: float | None, language_model: str
) -> None:
    use_one_core()
    if threshold is None:
        threshold = 0.4 if data.is_dir() else 0.2
    if data.is_file():
        prepare = {
            "tracker": lambda: from_tools,
            "nearest-mean": lambda: NearestMean(threshold),
            "language-model": lambda: LanguageModel(language_model),
        }[system]()
        show(system, score(read_records(data)[::every], lambda row: prepare(row["tools"])))
        return
    steps, rows = read_steps(data), [*map(_turn, read_records(data / "test.jsonl")[::every])]
    if system == "language-model":
        raise click.UsageError("The language model takes a file, since it learns from no examples.")
    if system == "nearest-mean":
        answerer = NearestMean(threshold)(*joined(steps))
        show(system, score(rows, lambda _: answerer))
        return
    with learned([joined(steps)] if at_once else steps) as tracker:
        show(system, score(rows, lambda _: partial(track, tracker)))
        with learned([joined(steps, most=5)]) as few:
            show_growth(few, tracker, rows)


if __name__ == "__main__":
    main()
