"""The real dialogues that `latency.py` and `load.py` track."""

from collections.abc import Sequence
from pathlib import Path
from random import Random

import click
from attrs import evolve

import dst_cl

benchmark_option = click.option(
    "--benchmark",
    default="sgd-services",
    show_default=True,
    help="Whose test split to take, if DATA is a folder. A file is taken whole.",
)


def held_out(data: Path, benchmark: str, slots: Sequence[str]) -> list[dst_cl.Dialogue]:
    """Those that fill only known slots, in a fixed random order. None tells its domains."""
    if data.is_dir():
        tasks = dst_cl.load_benchmark(benchmark, data).tasks
        dialogues = [dialogue for task in tasks for dialogue in task.test]
    else:
        dialogues = [*dst_cl.read_dialogues(data)]
    known = [each for each in dialogues if each.slots and {*each.slots} <= {*slots}]
    if not known:
        raise click.ClickException(f"The model knows the slots of no dialogue in {data}.")
    Random(0).shuffle(known)
    return [evolve(each, id=str(place), domains=()) for place, each in enumerate(known)]
