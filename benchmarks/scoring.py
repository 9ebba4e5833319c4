"""What `people.py`, `functions.py` and `businesses.py` share: learning, matching and printing."""

import json
import re
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import datetime
from functools import partial
from math import nan
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import click

import dst_cl

Json = dict[str, Any]
Step = tuple[list[Json], list[Json]]
"""The tool definitions and the dialogues of one `learn`."""

NOW = datetime(2027, 3, 1, 12)
"""The time of every turn, so that no figure depends on the day of the run."""
SURE = 0.9
"""The server's default `--min-confidence`."""

starter_option = click.option("--starter", help="A starter's folder, in place of the default one.")


def read_records(path: Path) -> list[Json]:
    return [json.loads(line) for line in path.read_bytes().splitlines() if line.strip()]


def write_records(path: Path, records: Iterable[Json]) -> None:
    path.write_text("".join(f"{json.dumps(each)}\n" for each in records), encoding="utf-8")


@contextmanager
def learned(steps: Sequence[Step], starter: str | None = None) -> Iterator[dst_cl.Tracker]:
    """Learn each step from the model of the last, and yield the final tracker.

    A step that `learn` refuses for making a function worse is reported, and then accepted.
    """
    with TemporaryDirectory() as scratch:
        start: Json = {"starter": starter}
        for number, (tools, dialogues) in enumerate(steps):
            out = Path(scratch, str(number))
            schema, data = out.with_suffix(".json"), out.with_suffix(".jsonl")
            schema.write_text(json.dumps(tools), encoding="utf-8")
            write_records(data, dialogues)
            learn = partial(dst_cl.learn, data if dialogues else None, schema=schema, out=out)
            try:
                learn(**start, progress=False)
            except dst_cl.RegressionError as error:
                print(f"Step {number + 1} was refused at first. {error}", file=sys.stderr)
                learn(**start, progress=False, max_forgetting=100)
            start = {"from_model": out}
        yield dst_cl.Tracker.load(out, device="cpu")


def words(text: str) -> list[str]:
    """Return a text's words in lower case, without articles."""
    return [word for word in re.findall(r"[^\W_]+", text.lower()) if word not in {"a", "an", "the"}]


def is_same(tracker: dst_cl.Tracker, slot: str, text: str, gold: str) -> bool:
    """Return whether two texts of a slot have the same words, or else the same typed value."""
    if "".join(words(text)) == "".join(words(gold)):
        return True
    ours, theirs = (tracker.typed({slot: each}, NOW) for each in (text, gold))
    return bool(ours) and ours == theirs


def percent(part: float, whole: float) -> float:
    """Return part over whole in percent, or NaN if whole is 0."""
    return 100 * part / whole if whole else nan


def show(name: str, figures: Mapping[str, float]) -> None:
    print(f"{name}:", ", ".join(f"{key} {value:.1f}" for key, value in figures.items()), flush=True)
