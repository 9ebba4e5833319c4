import click

import dst_cl


@click.command()
@click.argument("data")
def longest(data: str) -> None:
    """Print the id of the dialogue with the most turns."""
    dialogue = max(dst_cl.read_dialogues(data), key=lambda each: len(each.turns))
    click.echo(dst_cl.printable(dialogue.id))


@dst_cl.hookimpl
def dst_cl_commands() -> list[dst_cl.Command]:
    target = "dst_cl_example_commands:longest"
    return [dst_cl.Command("longest", target, "Find the longest dialogue of a file.")]
