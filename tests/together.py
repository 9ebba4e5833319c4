"""The program that test_processes.py starts under torchrun, and the parts that both share."""

import json
import os
import signal
import sys
from itertools import count
from pathlib import Path
from typing import ClassVar

import torch
from safetensors.torch import save_file

import dst_cl
from dst_cl.testing import ToyBenchmark
from dst_cl.training.checkpoint import Checkpointer


class Raw(dst_cl.Regularizer):
    """Notes each update's gradient."""

    name = "raw"
    seen: ClassVar[dict] = {}

    def rewrite_gradients(self, step):
        grads = [each.grad.flatten() for each in step.parameters.values() if each.grad is not None]
        self.seen[f"{len(self.seen):03} {self.name}"] = torch.cat(grads)


class Rewritten(Raw):
    name = "rewritten"


def gradients(arguments, out):
    """Of every update of a run, before and after its regularizers' rewrites."""
    Raw.seen.clear()
    regularizers = [Raw(), *arguments.get("regularizer", []), Rewritten()]
    arguments = {**arguments, "regularizer": regularizers}
    dst_cl.run(benchmark=ToyBenchmark(), device="cpu", progress=False, out=out, **arguments)
    return dict(Raw.seen)


def die_after(epochs):
    calls, save = count(1), Checkpointer.save

    def dying(*arguments):
        if next(calls) == epochs:
            os.kill(os.getpid(), signal.SIGKILL)
        save(*arguments)

    Checkpointer.save = dying


if __name__ == "__main__":
    orders, rank = json.loads(Path(sys.argv[1]).read_text()), os.environ["RANK"]
    for name, case in orders["cases"].items():
        save_file(gradients(case, name), f"{name}-{rank}.safetensors")
    dst_cl.run(**orders["long"], out="unbroken")
    if rank == "1":
        die_after(epochs=4)
    dst_cl.run(**orders["long"], out="broken")
