"""How fast each backbone trains, evaluates and tracks on SGD, beside its bare encoder.

python benchmarks/speed.py data/sgd

The `somdst` rows use a two-layer BERT with the settings of somdst-small.toml, and all-MiniLM-L6-v2
and BERT-base with the defaults, in batches of 16.

Bare encoder is Transformers' forward and backward pass on as many real tokens, or a GRU's for
`trade`, with no padding, decoder or optimiser. Each ratio is to it. It has the encoder's usual
dropout, which `somdst` saves. `pointer` can exceed it because its encoder is frozen and cached.

Training is two epochs of part of `restaurants_1`, tokenising included. `pointer` has four, in its
shared form, with augmentation.

Distilling adds the four distillers, or `efd` and `cpd` for `pointer`. It includes the teacher's
one pass, which more epochs would spread thinner.

A tracked turn is the median on one thread.
"""

import resource
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any

import click
import torch
from attrs import evolve, frozen

import dst_cl
from dst_cl.model import keep_freed_memory
from dst_cl_plugins.toolkit import loading_pretrained

MINILM = "sentence-transformers/all-MiniLM-L6-v2"
SMALL = Path(__file__).with_name("somdst-small.toml")
COLUMNS = (
    *("Backbone", "Tokens a turn", "Bare encoder", "Training", "Ratio", "Distilling", "Ratio"),
    *("Evaluation", "Tracked turn, ms", "Peak MB"),
)


@frozen
class Row:
    backbone: str
    encoder: str | None
    dialogues: int
    batch_size: int = 16
    epochs: int = 2
    distill: str = "efd,cpd,dfd,gpd"
    config: Path | None = None


ROWS = {
    "somdst-tiny": Row("somdst", "google/bert_uncased_L-2_H-128_A-2", 100, config=SMALL),
    "somdst-minilm": Row("somdst", MINILM, 60),
    "somdst-base": Row("somdst", "bert-base-uncased", 12),
    "trade": Row("trade", None, 40, batch_size=32),
    "pointer": Row("pointer", MINILM, 100, batch_size=4, epochs=8, distill="efd,cpd"),
    "t5": Row("t5", "google-t5/t5-small", 8, batch_size=8),
}


def measure(row: Row, data: Path, device: str, scale: float) -> list[float]:
    """Learn a few dialogues of one task, and time the next one with and without a teacher."""
    keep_freed_memory()
    stream = dst_cl.load_benchmark("sgd", data, tasks="homes_1,restaurants_1")
    old, new = (
        evolve(task, train=task.train[:count], dev=task.dev[:1], test=task.test[:1])
        for task, count in zip(stream.tasks, (4, round(row.dialogues * scale)), strict=True)
    )

    class Sample(dst_cl.Benchmark):
        name = "sample"

        def load(self, source: dst_cl.Source) -> dst_cl.Stream:
            return evolve(stream, tasks=(old, new))

    with TemporaryDirectory() as folder:
        plain, distilled = (
            dst_cl.run(
                benchmark=Sample(),
                backbone=row.backbone,
                encoder=row.encoder,
                method="finetune",
                distill=distill,
                epochs=row.epochs,
                batch_size=row.batch_size,
                config=row.config,
                device=device,
                out=Path(folder, distill),
                progress=False,
            )
            for distill in ("none", row.distill)
        )
        tracker = dst_cl.Tracker.load(plain.folder, device=device)
    rates = [run.steps[1].train_turns / run.steps[1].train_seconds for run in (plain, distilled)]
    held_out = stream.tasks[1].test[: max(len(new.train), 32)]
    evaluation = sum(len(each.turns) for each in held_out) / seconds(tracker.evaluate, held_out)
    latency = tracked_turn(tracker, held_out[:5])
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024

    scope = tracker.scope_of(new.train[0].domains)
    examples = [each for one in new.train for each in tracker.backbone.examples(one, scope)]
    turns = sum(each.turns for each in examples)
    tokens = sum(map(real_tokens, examples)) / turns
    shape = (round(row.batch_size * turns / len(examples)), round(tokens))
    bare = bare_rate(row, shape, tracker.device, bf16=plain.compute.endswith("bf16"))
    against_bare = [figure for rate in rates for figure in (rate, rate / bare)]
    return [tokens, bare, *against_bare, evaluation, latency, peak]


def seconds(work: Callable[..., object], *arguments: object) -> float:
    began = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - began


def tracked_turn(tracker: dst_cl.Tracker, dialogues: Sequence[dst_cl.Dialogue]) -> float:
    """The median milliseconds on one thread."""
    threads, times = torch.get_num_threads(), []
    torch.set_num_threads(1)
    for dialogue in dialogues:
        conversation = tracker.conversation(dialogue.domains)
        for turn in dialogue.turns:
            began = time.perf_counter()
            conversation.feed(turn.user, system=turn.system)
            times.append(time.perf_counter() - began)
    torch.set_num_threads(threads)
    return 1000 * median(times)


def real_tokens(example: dst_cl.Example) -> int:
    if turns := getattr(example.content, "turns", None):  # The pointer's examples are dialogues.
        return sum(len(turn.ids) for turn in turns)
    return example.length


def bare_rate(row: Row, shape: tuple[int, int], device: torch.device, bf16: bool) -> float:
    """Turns a second of the encoder's forward and backward pass, with no padding or optimiser."""
    from transformers import AutoModel

    model: Any
    if row.encoder is None:
        model, inputs = torch.nn.GRU(400, 400, batch_first=True, bidirectional=True), (*shape, 400)
        batch = torch.randn(inputs, device=device, requires_grad=True)
    else:
        with loading_pretrained(row.encoder):
            model = AutoModel.from_pretrained(row.encoder, dtype=torch.float32)
        model = model.get_encoder() if model.config.is_encoder_decoder else model
        batch = torch.randint(1000, shape, device=device)
    model.to(device).train()

    def step() -> None:
        model.zero_grad()
        with torch.autocast(device.type, torch.bfloat16, enabled=bf16):
            loss = model(batch)[0].float().square().mean()
        loss.backward()
        loss.item()  # Waits for the device.

    step()
    times = [seconds(step)]
    while sum(times) < 3 or len(times) < 3:
        times.append(seconds(step))
    return shape[0] / median(times)


@click.command(help=__doc__)
@click.argument("data", type=click.Path(exists=True, path_type=Path))
@click.option("--only", type=click.Choice([*ROWS]), multiple=True, help="May be repeated.")
@click.option("--device", default="auto")
@click.option("--scale", default=1.0, help="Times as many dialogues. A GPU needs about 5.")
def main(data: Path, only: Sequence[str], device: str, scale: float) -> None:
    click.echo(f"| {' | '.join(COLUMNS)} |\n{'| --- ' * len(COLUMNS)}|")
    for name in only or ROWS:
        # A process each, so that the peak memory is the row's own.
        with ProcessPoolExecutor(1, get_context("spawn")) as process:
            figures = process.submit(measure, ROWS[name], data, device, scale).result()
        cells = (f"{figure:.{0 if figure >= 100 else 1 + (figure < 10)}f}" for figure in figures)
        click.echo(f"| `{name}` | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
