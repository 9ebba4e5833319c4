"""`dst-cl memory`."""

import click

import dst_cl
from dst_cl_tools.commands import options
from dst_cl_tools.commands.output import cell, print_json


@click.group()
def memory() -> None:
    """See and erase the dialogues that a model holds."""


@memory.command("list")
@click.argument("model")
@options.as_json
def list_(model: str, as_json: bool) -> None:
    """Show every stored dialogue in full: the memory, and the check sets."""
    from dst_cl.data import to_record

    stored = dst_cl.list_memory(model)
    if as_json:
        print_json([{"use": each.use, **to_record(each.dialogue)} for each in stored])
        return
    for each in stored:
        click.echo(cell(f"{each.dialogue.id} ({each.use}, task {each.dialogue.task})"))
        for turn in each.dialogue.turns:
            if turn.system:
                click.echo(cell(f"  system: {turn.system}"))
            click.echo(cell(f"  user: {turn.user}"))
        click.echo()
    checks = sum(each.use == "check" for each in stored)
    click.echo(f"{len(stored) - checks} dialogues in the memory, and {checks} in check sets.")


@memory.command()
@click.argument("model")
@click.argument("ids", nargs=-1, required=True)
@click.option("--task", metavar="NAME", help="Only from this task. By default, from all.")
def remove(model: str, ids: tuple[str, ...], task: str | None) -> None:
    """Erase dialogues by id, in place. The weights and value lists keep what they learned."""
    for each in dst_cl.remove_from_memory(model, ids, task=task):
        click.echo(cell(f"Erased {each.dialogue.id} ({each.use}, task {each.dialogue.task})."))
