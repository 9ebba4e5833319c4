"""`dst-cl plugins`."""

from typing import Any

import attrs
import click

import dst_cl
from dst_cl_tools.commands import options
from dst_cl_tools.commands.output import print_json, print_table


@click.command()
@options.as_json
def plugins(as_json: bool) -> None:
    """List the installed components, and the package that each comes from.

    With --json, each one's options and their defaults are listed too.
    """
    entries = sorted(dst_cl.Registry.installed().entries(), key=lambda entry: entry.kind)
    columns = ["kind", "name", "source", "description"]
    rows = [[getattr(entry, column) for column in columns] for entry in entries]
    if not as_json:
        print_table(columns, rows, texts=len(columns))
        return
    print_json(
        [
            dict(zip(columns, row, strict=True), options=_default_options(entry.component))
            for entry, row in zip(entries, rows, strict=True)
        ]
    )


def _default_options(component: type[dst_cl.Component]) -> dict[str, Any]:
    """Each option's default, or None where it has no fixed one."""
    return {
        field.name: field.default if isinstance(field.default, str | int | float | tuple) else None
        for field in attrs.fields(component.Options)
    }
