"""How time and memory grow with the data, and how a turn's cost grows with the tasks.

python benchmarks/scale.py data/sgd
"""

import json
import os
import subprocess
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from string import ascii_lowercase
from tempfile import TemporaryDirectory
from typing import Any

import click

import dst_cl

TINY = "google/bert_uncased_L-2_H-128_A-2"
BACKBONES: dict[str, dict[str, Any]] = {
    "pointer": {"epochs": 4},
    "somdst": {"backbone.encoder": TINY, "method": "kpn", "epochs": 1},
    "trade": {"backbone.width": 128, "method": "kpn", "epochs": 1},
}


def write(path: Path, dialogues: Sequence[dst_cl.Dialogue], domains: str) -> Path:
    """The same dialogues under each one-letter domain, so that all tasks are equally long."""
    records = (
        {
            "id": f"{domain}{number}",
            "task": domain,
            "split": {0: "dev", 1: "test"}.get(number % 10, "train"),
            "turns": [
                {
                    "system": turn.system,
                    "user": turn.user,
                    "state": {f"{domain}-{s.partition('-')[2]}": v for s, v in turn.values.items()},
                }
                for turn in dialogue.turns
            ],
        }
        for domain in domains
        for number, dialogue in enumerate(dialogues)
    )
    path.write_text("".join(json.dumps(record) + "\n" for record in records), encoding="utf-8")
    return path


def cost(*arguments: object) -> tuple[float, float]:
    """The seconds and the peak megabytes of one command."""
    began, command = time.perf_counter(), [sys.executable, "-m", "dst_cl", *map(str, arguments)]
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise click.ClickException(f"This failed: {' '.join(command)}")
    return time.perf_counter() - began, usage.ru_maxrss / 1024


def run(backbone: str, data: Path, out: Path, **more: object) -> tuple[float, float]:
    settings = {**BACKBONES[backbone], "protocol.scope": "given", **more}
    flags = [f"--set={key}={value}" for key, value in settings.items()]
    return cost("run", "--backbone", backbone, "--data", data, "--out", out, *flags)


def report(what: str, once: tuple[float, float], tenfold: tuple[float, float]) -> None:
    click.echo(
        f"{what}, 10 times the dialogues: {once[0]:.1f} to {tenfold[0]:.1f} s, "
        f"{once[1]:.0f} to {tenfold[1]:.0f} MB"
    )


@click.command(help=__doc__)
@click.argument("data", type=click.Path(exists=True, path_type=Path))
@click.option("--only", type=click.Choice([*BACKBONES]), multiple=True, help="May be repeated.")
def main(data: Path, only: Sequence[str]) -> None:
    dialogues = dst_cl.load_benchmark("sgd-services", data, tasks="flights_1").tasks[0].train
    with TemporaryDirectory() as name:
        folder = Path(name)
        sizes = [write(folder / f"{size}.jsonl", dialogues[:size], "a") for size in (40, 400)]
        stream = write(folder / "stream.jsonl", dialogues[:24], ascii_lowercase[:15])
        for backbone in only or BACKBONES:
            outs = [folder / f"{backbone}-{file.stem}" for file in sizes]
            report(f"{backbone}, run", *map(run, [backbone] * 2, sizes, outs))
            if backbone == "pointer":
                report(f"{backbone}, predict", *(cost("predict", outs[1], file) for file in sizes))
            run(backbone, stream, folder / backbone, memory_size=15)
            steps = dst_cl.Results.load(folder / backbone).steps
            each = (f"{1000 * step.train_seconds / step.train_turns:.1f}" for step in steps)
            click.echo(f"{backbone}, ms for a training turn in each of 15 tasks: {' '.join(each)}")


if __name__ == "__main__":
    main()
