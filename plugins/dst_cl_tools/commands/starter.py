"""`dst-cl starter`."""

from pathlib import Path
from random import Random

import click

from dst_cl import split_names

_FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)
_UPDATES_OF_A_REPORT = 250


@click.command()
@click.option("--sgd", type=_FOLDER, required=True, help="SGD's folder. Only train is read.")
@click.option("--multiwoz", type=_FOLDER, help="MultiWOZ's folder. Only its training set is used.")
@click.option("--sgd-x", type=_FOLDER, help="The folder of SGD-X's v1 to v5, for more wordings.")
@click.option("--leave-out", default="", metavar="A,B", help="Domains that it must not see.")
@click.option("--encoder", metavar="NAME", help="By default, the pointer's.")
@click.option(
    "--dialogues",
    type=click.IntRange(1),
    default=70,
    show_default=True,
    help="The most of each set of domains. A single domain has twice as many.",
)
@click.option("--updates", type=click.IntRange(1), default=6000, show_default=True)
@click.option("--seed", type=int, default=0, show_default=True)
@click.option("--device", default="auto", show_default=True, help="cpu, cuda, mps or auto.")
@click.option("--out", type=click.Path(path_type=Path), required=True, help="A new folder.")
def starter(
    sgd: Path,
    multiwoz: Path | None,
    sgd_x: Path | None,
    leave_out: str,
    encoder: str | None,
    dialogues: int,
    updates: int,
    seed: int,
    device: str,
    out: Path,
) -> None:
    """Train a starter for the pointer from public dialogues, for use with --starter."""
    from dst_cl.model import Compute, check_free, keep_freed_memory, staged
    from dst_cl_contrib.pointer.options import DEFAULT_ENCODER
    from dst_cl_contrib.pointer.training.recipe import encode_corpus, train_starter
    from dst_cl_tools.starter.data import read_starter_data

    check_free(out)
    keep_freed_memory()
    compute = Compute.choose(device, "auto")
    variants = sorted(sgd_x.glob("v[1-5]")) if sgd_x else []
    if sgd_x and not variants:
        raise click.BadParameter(f"{sgd_x} holds none of v1 to v5.", param_hint="--sgd-x")
    left_out = [name.lower() for name in split_names(leave_out)]
    data = read_starter_data(sgd, multiwoz, variants, left_out, dialogues, Random(seed))
    click.echo(f"Encoding {len(data.dialogues)} dialogues and their augmented copies.", err=True)
    corpus = encode_corpus(
        data.dialogues,
        data.schema,
        data.paraphrases,
        encoder or DEFAULT_ENCODER,
        compute.device,
        seed,
    )
    losses: list[float] = []

    def report(update: int, loss: float) -> None:
        losses.append(loss)
        if update % _UPDATES_OF_A_REPORT == 0 or update == updates:
            click.echo(
                f"Update {update} of {updates}: loss {sum(losses) / len(losses):.3f}", err=True
            )
            losses.clear()

    trained = train_starter(corpus, updates, seed, compute.bf16, report)
    with staged(out.resolve()) as draft:
        trained.save(draft)
    click.echo(f"Saved {out}.")
