"""Writes docs/commands.md from `--help`."""

from pathlib import Path

import click

from dst_cl.cli import main

PAGE = Path(__file__).parent.parent / "docs" / "commands.md"


def sections(command, name, parent=None):
    context = click.Context(command, parent, name, terminal_width=100, **command.context_settings)
    yield f"## {context.command_path}\n\n```text\n{command.get_help(context)}\n```\n"
    for name in command.list_commands(context) if isinstance(command, click.Group) else ():
        yield from sections(command.get_command(context, name), name, context)


def reference():
    return "\n".join(["# Commands\n\nThis is what `--help` prints.\n", *sections(main, "dst-cl")])


if __name__ == "__main__":
    PAGE.write_text(reference(), encoding="utf-8")
