"""`dst-cl slots`."""

import click
from attrs import asdict

import dst_cl
from dst_cl_tools.commands import options
from dst_cl_tools.commands.output import cell, print_json, print_table

_out = click.option("--out", metavar="MODEL", required=True, help="A new folder for the model.")


@click.group()
def slots() -> None:
    """List, rename and remove slots."""


@slots.command("list")
@click.argument("model")
@options.as_json
def list_(model: str, as_json: bool) -> None:
    """Show each slot with its type, its description and the tasks that taught it."""
    tracker = dst_cl.Tracker.load(model, device="cpu")
    schemas = {slot: tracker.schema.slot(slot) for slot in sorted(tracker.slots)}
    tasks = {
        slot: [*dict.fromkeys(task.name for task in tracker.tasks if slot in task.slots)]
        for slot in schemas
    }
    if as_json:
        print_json([{"slot": s, "tasks": tasks[s], **asdict(each)} for s, each in schemas.items()])
        return
    rows = [
        [slot, _type(each), ", ".join(tasks[slot]), each.description]
        for slot, each in schemas.items()
    ]
    print_table(["slot", "type", "tasks", "description"], rows, texts=4)


def _type(schema: "dst_cl.SlotSchema") -> str:
    return ("list of " if schema.array else "") + (" | ".join(schema.allowed) or schema.type)


@slots.command()
@click.argument("model")
@click.argument("names", metavar="OLD NEW [OLD NEW]...", nargs=-1, required=True)
@_out
def rename(model: str, names: tuple[str, ...], out: str) -> None:
    """Write a model in which slots have new names, also in its memory, checks and schema."""
    changes = dict(zip(names[::2], names[1::2], strict=False))
    if 2 * len(changes) != len(names):
        raise click.UsageError("Give each slot once, and then its new name.")
    dst_cl.rename_slots(model, changes, out=out)
    click.echo(f"Saved in {cell(out)}")


@slots.command()
@click.argument("model")
@click.argument("names", metavar="SLOT...", nargs=-1, required=True)
@_out
def remove(model: str, names: tuple[str, ...], out: str) -> None:
    """Write a model that lacks these slots, also in its memory, checks and schema."""
    dst_cl.remove_slots(model, names, out=out)
    click.echo(f"Saved in {cell(out)}")
