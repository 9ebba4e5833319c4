"""`dst-cl plugins`."""

import click

import dst_cl
from dst_cl.cli import options
from dst_cl.cli.output import print_json, print_table


@click.command()
@options.as_json
def plugins(as_json: bool) -> None:
    """List the installed components, and the package that each comes from.

    With --json, each one's options and their defaults are listed too.
    """
    from dst_cl.hooks.component import default_options

    entries = sorted(dst_cl.Registry.installed().entries(), key=lambda entry: entry.kind)
    columns = ["kind", "name", "source", "description"]
    rows = [[getattr(entry, column) for column in columns] for entry in entries]
    if not as_json:
        print_table(columns, rows, texts=len(columns))
        return
    print_json(
        [
            dict(zip(columns, row, strict=True), options=default_options(entry.component))
            for entry, row in zip(entries, rows, strict=True)
        ]
    )
