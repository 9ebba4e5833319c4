"""Options that several commands share."""

import tomllib
from typing import Any

import click


def _parse_settings(
    _: click.Context, __: click.Parameter, pairs: tuple[str, ...]
) -> dict[str, Any]:
    settings = {}
    for pair in pairs:
        key, equals, value = pair.partition("=")
        if not (equals and key.strip()):
            raise click.BadParameter(f"'{pair}' is not KEY=VALUE.")
        try:
            settings[key.strip()] = tomllib.loads(f"value = {value}")["value"]
        except tomllib.TOMLDecodeError:
            settings[key.strip()] = value.strip()  # Text needs no quotes on a command line.
    return settings


benchmark = click.option("--benchmark", metavar="NAME", help="The stream of tasks.")
data = click.option("--data", metavar="PATH", help="The benchmark's folder, or your own dialogues.")
encoding = click.option(
    "--encoding", metavar="NAME", default=None, help="The data's text encoding, if not UTF-8."
)
tasks = click.option("--tasks", metavar="A,B", help="Only these tasks, in this order.")
split = click.option("--split", metavar="FILE", help="The benchmark's split, as dialogue ids.")
order = click.option("--order", type=int, help="Which of the benchmark's task orders.")
as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
settings = click.option(
    "--set",
    "settings",
    metavar="KEY=VALUE",
    multiple=True,
    callback=_parse_settings,
    help="Any key of a config file. May be repeated.",
)
