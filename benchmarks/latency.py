"""How long a tracked turn takes on one core, beside the bare encoder, and how accurate it is.

python benchmarks/latency.py MODEL data/sgd

It uses only what every release exports, so another release's Python can run it for a comparison.
"""

import os
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median, quantiles

import click
import torch
from held_out import benchmark_option, held_out
from transformers import AutoModel, AutoTokenizer

import dst_cl


def use_one_core() -> None:
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    torch.set_num_threads(1)


def milliseconds(work: Callable[[], object]) -> float:
    began = time.perf_counter()
    work()
    return 1000 * (time.perf_counter() - began)


@click.command(help=__doc__)
@click.argument("model", type=click.Path(exists=True, path_type=Path))
@click.argument("data", type=click.Path(exists=True, path_type=Path))
@benchmark_option
@click.option("--dialogues", "count", type=click.IntRange(1), default=200, show_default=True)
@click.option("--encoder", default="sentence-transformers/all-MiniLM-L6-v2", show_default=True)
def main(model: Path, data: Path, benchmark: str, count: int, encoder: str) -> None:
    use_one_core()
    tracker = dst_cl.Tracker.load(model, device="cpu")
    dialogues = held_out(data, benchmark, tracker.slots)[:count]
    tokenizer, bare = AutoTokenizer.from_pretrained(encoder), AutoModel.from_pretrained(encoder)

    @torch.no_grad()
    def encode(system: str, user: str) -> object:
        return bare(**tokenizer(system, user, truncation=True, return_tensors="pt"))

    warming = tracker.conversation()
    for _ in range(3):
        warming.feed("Hello, I need some help.")
        encode("", "Hello, I need some help.")

    tracked, encoded = [], []
    for dialogue in dialogues:  # They take turns, so that a busy moment slows both alike.
        feed, turns = tracker.conversation().feed, dialogue.turns
        tracked += [milliseconds(partial(feed, turn.user, system=turn.system)) for turn in turns]
        encoded += [milliseconds(partial(encode, turn.system, turn.user)) for turn in turns]

    domains = {*map(dst_cl.domain_of, tracker.slots)}
    print(f"dst-cl {dst_cl.__version__}; {len(domains)} domains, of which none is given")
    print(f"{len(dialogues)} dialogues, {len(tracked)} turns, one core")
    for name, times in (("Tracked turn", tracked), ("Bare encoder, fp32", encoded)):
        slowest = quantiles(times, n=100, method="inclusive")[-1]
        print(f"{name}: median {median(times):.2f} ms, 99th percentile {slowest:.2f} ms")
    print(f"JGA: {tracker.evaluate(dialogues).jga:.2f}")


if __name__ == "__main__":
    main()
