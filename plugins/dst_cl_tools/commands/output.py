"""Results on standard output."""

import json
from collections.abc import Iterable, Sequence
from typing import Any

import click

from dst_cl import printable


def print_json(value: Any) -> None:
    click.echo(json.dumps(value, indent=2))


def cell(value: object) -> str:
    if value is None:
        return "-"
    return f"{value:.2f}" if isinstance(value, float) else printable(str(value))


def print_table(headers: Sequence[str], rows: Iterable[Sequence[object]], texts: int = 1) -> None:
    """The first `texts` columns are text and the rest are numbers. No cell is read as markup."""
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for place, header in enumerate(headers):
        table.add_column(
            Text(header), justify="left" if place < texts else "right", overflow="fold"
        )
    for row in rows:
        table.add_row(*(Text(cell(value)) for value in row))
    console = Console()
    if not console.is_terminal:
        console.width = 200
    console.print(table)
