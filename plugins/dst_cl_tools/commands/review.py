"""`dst-cl review`."""

from typing import Any

import click

import dst_cl
from dst_cl_tools.commands import options
from dst_cl_tools.commands.output import cell


@click.command()
@click.argument("model")
@click.argument("data")
@click.option("--out", metavar="FILE", required=True, help="A new JSON Lines file.")
@click.option("--most", type=int, default=50, show_default=True, help="Dialogues to pick.")
@options.reading
@options.device
def review(device: str | None, **arguments: Any) -> None:
    """Pick the unlabelled dialogues most worth a look, and label them as predicted.

    Those with the least sure turn come first. Correct the file, and give it to `learn --from`.
    """
    count = dst_cl.review(device=device or "auto", **arguments)
    click.echo(f"Wrote {count} dialogues to {cell(arguments['out'])}")
