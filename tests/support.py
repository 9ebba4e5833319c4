"""Helpers that several test files share."""

import os
import signal
from pathlib import Path

import torch
from attrs import evolve
from safetensors.torch import load_file

from dst_cl import Benchmark, Dialogue, Regularizer, Scope, Task, Turn, read_dialogues
from dst_cl.training.gradients import total

ROOT = Path(__file__).parent.parent
FIXTURES = ROOT / "tests" / "fixtures" / "format-1"
MODEL_OF_FORMAT_1, DATA = FIXTURES / "pointer", FIXTURES / "dialogues.jsonl"
MODEL = FIXTURES.parent / "format-3" / "pointer"
"""A tiny pointer of today's design, with a chooser."""
DIALOGUES = [*read_dialogues(DATA)]

METHODS = [
    *("finetune", "ewc", "lwf", "gem", "agem", "emr", "emar", "adaptercl"),
    *("kpn", "kpn-encoder", "upperbound"),
]
LATER_METHODS = ["derpp", "si", "tasl", "olora"]
AS_TYPED = [
    *("10:30", "$4.50", "Lulu's Kitchen", "Wi-Fi", "P.f. Chang's", "Zoë", "São Paulo", "東京"),
    *("서울", "Kraków"),
]


def weights(results):
    return load_file(results.folder / "model" / "weights.safetensors")


def same_weights(one, other):
    ours, theirs = weights(one), weights(other)
    return ours.keys() == theirs.keys() and all(ours[name].equal(theirs[name]) for name in ours)


def assert_same_run(one, other):
    assert same_weights(one, other)
    for name in ("predictions.jsonl", "config.toml", "model/dialogues.json"):
        assert (one.folder / name).read_bytes() == (other.folder / name).read_bytes()
    ours, theirs = ([evolve(step, train_seconds=0) for step in each.steps] for each in (one, other))
    assert (ours, one.start) == (theirs, other.start)


class Fatal(Regularizer):
    """Ends its process as the system does when memory runs out."""

    name = "fatal"

    def after_epoch(self, step):
        os.kill(os.getpid(), signal.SIGKILL)


def benchmark_of(stream):
    return type("Given", (Benchmark,), {"name": "given", "load": lambda *_: stream})()


def said(user, system="", **state):
    """A turn, with `a_b="c"` for the slot `a-b`."""
    return Turn(system=system, user=user, state={k.replace("_", "-"): v for k, v in state.items()})


def grown(backbone, slots, train=()):
    torch.manual_seed(0)
    backbone.initialize()
    backbone.grow(Task("task", tuple(slots), train))
    return backbone.eval()


def batch_of(backbone, slots, *turns):
    return backbone.collate(backbone.examples(Dialogue("d", turns), Scope(tuple(slots))))


def overfit(backbone, slots, dialogues, steps, lr):
    examples = [e for each in dialogues for e in backbone.examples(each, Scope(tuple(slots)))]
    batch = backbone.train().collate(examples)
    optimizer = torch.optim.Adam(backbone.parameters(), lr)
    for step in range(steps):
        optimizer.param_groups[0]["lr"] = lr * min(1, 2 - 2 * step / steps)
        optimizer.zero_grad()
        total(backbone(batch).losses).backward()
        for each in backbone.parameters():  # As the core does, since a gradient may be sparse.
            each.grad = None if each.grad is None else each.grad.to_dense()
        optimizer.step()
    return backbone.eval()


def contents(folder):
    return {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}
