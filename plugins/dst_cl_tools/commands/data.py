"""`dst-cl data`."""

import json
from pathlib import Path
from typing import Any

import click

import dst_cl
from dst_cl_tools.commands import options
from dst_cl_tools.commands.output import cell, print_json, print_table
from dst_cl_tools.notes import SYNTHETIC


@click.group()
def data() -> None:
    """Fetch, inspect and convert dialogues."""


@data.command()
@options.benchmark
@options.data
@options.reading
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


@data.command()
@click.argument("path", metavar="DATA")
@options.schema
@options.reading
@options.as_json
def check(path: str, as_json: bool, **reading: Any) -> None:
    """Count what your dialogues hold, and point out likely mistakes."""
    from attrs import asdict

    audit = dst_cl.check_data(path, **reading)
    if as_json:
        print_json(asdict(audit))
        return
    click.echo(f"{audit.dialogues} dialogues, {audit.turns} turns, {len(audit.slots)} slots.")
    for kind, counts in (("Splits", audit.splits), ("Tasks", audit.tasks)):
        listed = ", ".join(f"{name or 'not marked'} {count}" for name, count in counts.items())
        click.echo(cell(f"{kind}: {listed}."))
    click.echo()
    print_table(
        ["slot", "dialogues", "values", "values not in the text"],
        [[slot, n.dialogues, n.values, len(n.unspelled)] for slot, n in audit.slots.items()],
    )
    click.echo()
    for message in [finding.message for finding in audit.findings] or ["Nothing looks wrong."]:
        click.echo(cell(message))


@data.command()
@click.argument("path", metavar="DATA")
@click.option("--out", metavar="FILE", help="A new file. By default, standard output.")
@options.reading
def convert(path: str, out: str | None, **reading: Any) -> None:
    """Write dialogues of any known format as JSON Lines."""
    from dst_cl.data import to_record

    if out is not None:
        count = dst_cl.convert_data(path, out, **reading)
        click.echo(cell(f"Wrote {count} dialogues to {out}."), err=True)
        return
    for record in [*map(to_record, dst_cl.read_dialogues(path, **reading))]:
        click.echo(json.dumps(record))


@data.command()
@click.argument("path", metavar="DATA")
@options.reading
def schema(path: str, **reading: Any) -> None:
    """Print a draft of a schema for labelled dialogues."""
    click.echo(json.dumps(dst_cl.draft_schema(path, **reading), indent=2))
