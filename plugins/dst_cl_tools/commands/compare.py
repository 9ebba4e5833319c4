"""`dst-cl compare` and `dst-cl report`."""

import shlex
from typing import TYPE_CHECKING, Any

import click

import dst_cl
from dst_cl import fail
from dst_cl_tools.commands import options
from dst_cl_tools.commands.output import cell, print_table

if TYPE_CHECKING:
    from dst_cl_tools.reporting.summary import Summary


def _numbers(_: click.Context, __: click.Parameter, listed: str | None) -> list[int] | None:
    try:
        return None if listed is None else [int(each) for each in listed.split(",")]
    except ValueError as error:
        raise click.BadParameter(f"'{listed}' is not whole numbers, such as 1,2,3.") from error


_summary_options = options.together(
    click.option("--baseline", metavar="NAME", help="What differences are taken from."),
    click.option("--metrics", metavar="A,B", help="The tables' columns, such as whole_jga."),
    click.option(
        "--format",
        "style",
        type=click.Choice(["text", "markdown", "csv", "latex"]),
        default="text",
        help="How to print the tables.",
    ),
)


class _Recorded(click.Command):
    """A command whose function is also given its command line, as `command`."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        line = shlex.join(["dst-cl", str(self.name), *args])
        rest = super().parse_args(ctx, args)
        ctx.params["command"] = line
        return rest


@click.command(cls=_Recorded)
@click.option("--out", metavar="DIR", required=True, help="The folder for runs and their report.")
@click.option("--methods", metavar="A,B", help="The methods to compare.")
@click.option("--seeds", metavar="0,1", callback=_numbers, help="A run for each seed.")
@click.option("--orders", metavar="1,2", callback=_numbers, help="And for each task order.")
@click.option("--memory-sizes", metavar="10,50", callback=_numbers, help="A row for each size.")
@click.option("--config", metavar="FILE", help="Settings in TOML, which may name variants.")
@click.option("--only", metavar="A,B", help="Only these variants or streams of that file.")
@_summary_options
@click.option("--jobs", type=int, default=1, help="How many runs work at once.")
@click.option("--threads", type=int, help="For each run. By default, an equal share.")
@click.option("--ray", metavar="ADDRESS", help="A Ray cluster, in place of --jobs.")
@options.of_a_run
@click.option("--resume", is_flag=True, hidden=True, expose_value=False)  # It always does.
def compare(style: str, **arguments: Any) -> None:
    """Run methods over seeds, and say which is better and by how much.

    It takes `run`'s options, which then hold for every run. Repeat the command to resume it: a
    finished run is not trained again.
    """
    summary = dst_cl.compare(**arguments)
    _print(summary, style)
    if failures := summary.failures:
        folders = ", ".join(str(each.folder) for each in failures)
        fail(f"Error: The tables lack the runs that failed: {folders}.", 1)


@click.command()
@click.argument("folders", metavar="DIR...", nargs=-1, required=True)
@click.option("--out", metavar="FILE", help="The page. By default in DIR, if there is only one.")
@_summary_options
@click.option("--plots", metavar="DIR", help="Also write each plot there, as an SVG file.")
def report(folders: tuple[str, ...], style: str, **arguments: Any) -> None:
    """Summarise the finished runs below each DIR, in tables and in one HTML file."""
    _print(dst_cl.report(*folders, **arguments), style)


def _print(summary: "Summary", style: str) -> None:
    from dst_cl_tools.reporting.sheets import sheets

    if style != "text":
        click.echo(getattr(summary, style)(), nl=False)
    for table in summary.tables if style == "text" else ():
        click.echo(f"{cell(table.title)}\n{cell(table.caption)}\n")
        for sheet in sheets(table):
            print_table(sheet.headings, sheet.rows, sheet.texts)
            click.echo(f"{sheet.note}\n" if sheet.note else "")
    click.echo(f"Report: {cell(summary.report)}", err=style != "text")
