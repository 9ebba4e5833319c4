"""`dst-cl starter`."""

from collections import Counter
from pathlib import Path

import click

_UPDATES_OF_A_REPORT = 100


@click.command()
@click.argument("data", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--from", "earlier", metavar="STARTER", help="A starter to go on from.")
@click.option("--encoder", metavar="NAME", help="By default, the pointer's.")
@click.option("--frozen", is_flag=True, help="Leave the encoder as it is, and train no chooser.")
@click.option("--updates", type=click.IntRange(0), default=3000, show_default=True)
@click.option("--seed", type=int, default=0, show_default=True)
@click.option("--device", default="auto", show_default=True, help="cpu, cuda, mps or auto.")
@click.option("--out", type=click.Path(path_type=Path), required=True, help="A new folder.")
def starter(
    data: Path,
    earlier: str | None,
    encoder: str | None,
    frozen: bool,
    updates: int,
    seed: int,
    device: str,
    out: Path,
) -> None:
    """Train a starter for the pointer, for use with --starter.

    DATA holds pairs of NAME.tools.json and NAME.jsonl. Dialogues of the split `dev`, which should
    be about other functions than the rest, fit the chooser and the confidences.
    """
    from dst_cl.model import Compute, check_free, keep_freed_memory, staged
    from dst_cl_contrib.pointer.training.building import Build
    from dst_cl_contrib.pointer.training.sources import read_catalogues

    check_free(out)
    keep_freed_memory()
    build = Build(read_catalogues(data), earlier, encoder, frozen, seed)
    totals = Counter[str]()
    for update, losses in enumerate(build.train(updates, Compute.choose(device, "auto")), 1):
        totals.update({**losses, "": 1})
        if update % _UPDATES_OF_A_REPORT == 0 or update == updates:
            means = (f"{name} {total / totals['']:.3f}" for name, total in totals.items() if name)
            click.echo(f"Update {update} of {updates}: {', '.join(means)}", err=True)
            totals.clear()
    trained = build.finish()
    with staged(out.resolve()) as draft:
        trained.save(draft)
    click.echo(f"Saved {out}.")
