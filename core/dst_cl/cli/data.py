"""`dst-cl data`."""

from pathlib import Path
from typing import Any

import click

import dst_cl
from dst_cl.cli import options
from dst_cl.cli.output import SYNTHETIC, print_json, print_table


@click.group()
def data() -> None:
    """Fetch and inspect data sets."""


@data.command()
@options.benchmark
@options.data
@options.encoding
@options.tasks
@options.split
@options.order
@options.settings
@options.as_json
def stats(as_json: bool, **arguments: Any) -> None:
    """Count the dialogues, turns and slots of each task."""
    counts = dst_cl.load_benchmark(**arguments).stats()
    if as_json:
        print_json(counts)
        return
    held_out = {f"{task} (held out)": each for task, each in counts["held_out"].items()}
    print_table(
        ["task", "train", "dev", "test", "train turns", "dev turns", "test turns", "slots"],
        [
            [name, *each["dialogues"].values(), *each["turns"].values(), each["slots"]]
            for name, each in [*counts["tasks"].items(), ("all", counts), *held_out.items()]
        ],
    )
    if counts["synthetic"]:
        click.echo(SYNTHETIC)


@data.command()
@click.argument("benchmark")
@click.option("--out", metavar="DIR", help="A new folder. By default, data/BENCHMARK.")
@click.option("--url", help="A mirror of the same zip file.")
@click.option("--sha256", metavar="HEX", help="The checksum that the zip file must have.")
def download(benchmark: str, out: str | None, url: str | None, sha256: str | None) -> None:
    """Download a benchmark's data, check it, and print the folder to give as --data."""
    chosen = dst_cl.Registry.installed().get("benchmark", benchmark)()
    folder = dst_cl.download(chosen, out or Path("data", benchmark), url=url, sha256=sha256)
    click.echo(chosen.archive.credit, err=True)
    click.echo(folder)
