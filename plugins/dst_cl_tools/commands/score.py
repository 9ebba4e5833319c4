"""`dst-cl score`."""

from typing import Any

import click

import dst_cl
from dst_cl_tools.commands import options
from dst_cl_tools.commands.output import print_json, print_table


@click.command()
@click.argument("predictions")
@click.argument("gold", required=False)
@options.benchmark
@options.split
@options.reading
@click.option(
    "--matching",
    type=click.Choice(["first", "any"]),
    help="Which listed spellings count. By default, the benchmark's rule, or any.",
)
@options.settings
@options.as_json
def score(as_json: bool, **arguments: Any) -> None:
    """Score a file of predictions.

    GOLD is a file of dialogues, or with --benchmark the data set's folder.
    """
    from attrs import asdict

    if arguments["gold"] is None and arguments["benchmark"] is None:
        raise click.UsageError("Give GOLD, or a --benchmark that needs no data.")
    scores = dst_cl.score(**arguments)
    if as_json:
        print_json(asdict(scores))
        return
    print_table(
        ["turns", "JGA", "JGA, any spelling", "slot F1", "slot accuracy"],
        [[scores.turns, scores.jga, scores.jga_any, scores.slot_f1, scores.slot_accuracy]],
        texts=0,
    )
