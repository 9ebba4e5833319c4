"""`dst-cl learn`."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import click

import dst_cl
from dst_cl import fail
from dst_cl_tools.commands import options
from dst_cl_tools.commands.output import cell, print_json, print_table

if TYPE_CHECKING:
    from dst_cl.workflows import FunctionComparison, TaskComparison


@click.command()
@click.argument("data", required=False)
@options.schema
@click.option("--out", metavar="MODEL", required=True, help="A new folder for the model.")
@options.from_model
@click.option(
    "--task", metavar="NAME", help="A name for DATA's task, or which of several to learn."
)
@click.option(
    "--max-forgetting",
    metavar="POINTS",
    type=float,
    help="Exit 3 and write nothing if an old task's JGA or a function falls by more, beyond "
    "chance. By default, only a function's clear fall does so.",
)
@click.option("--strict", is_flag=True, help="Do so even if the fall may be chance.")
@click.option("--check-size", type=int, help="Dialogues of each task kept for that check, or 0.")
@options.reading
@options.backbone
@options.encoder
@options.starter
@options.method
@options.transform
@options.memory_size
@options.epochs
@options.seed
@options.device
@click.option("--config", metavar="FILE", help="Settings in TOML.")
@options.settings
@options.as_json
def learn(as_json: bool, **arguments: Any) -> None:
    """Train a tracker on your own dialogues, or add them to a saved one.

    DATA is JSON Lines, CSV or any other format that `dst-cl plugins` lists. The old data is not
    needed, and the --from model never changes. With a --schema, DATA may be left out.
    """
    from dst_cl.model import keep_freed_memory

    keep_freed_memory()
    try:
        learned = dst_cl.learn(**arguments)
    except dst_cl.RegressionError as error:
        _print_comparisons(error.comparisons, error.functions, as_json)
        fail(f"Error: {error}", 3)
    _print_comparisons(learned.comparisons, learned.functions, as_json)
    click.echo(f"Saved in {cell(learned.folder)}", err=as_json)


def _print_comparisons(
    comparisons: Sequence["TaskComparison"],
    functions: Sequence["FunctionComparison"],
    as_json: bool,
) -> None:
    from attrs import asdict

    if as_json:
        print_json(
            {"comparisons": [*map(asdict, comparisons)], "functions": [*map(asdict, functions)]}
        )
        return
    if scored := [each for each in comparisons if each.dialogues]:
        _print_tasks(scored)
    if fallen := [each for each in functions if each.after < each.before]:
        print_table(
            ["function", "lost turns to", "dialogues", "% before", "% after", "gate"],
            [[e.function, e.rival, e.dialogues, e.before, e.after, e.verdict] for e in fallen],
            texts=2,
        )
    if functions:
        click.echo(f"Earlier functions: {len(functions)} checked, {len(fallen)} lost turns.")


def _print_tasks(comparisons: Sequence["TaskComparison"]) -> None:
    gated = any(each.verdict for each in comparisons)
    print_table(
        ["task", "scored on", "dialogues", "JGA before", "JGA after", *["gate"] * gated],
        [
            [
                each.task,
                "memory" if each.trained_on else "check set" if each.old else "new dev set",
                each.dialogues,
                each.before,
                each.after,
                *[each.verdict] * gated,
            ]
            for each in comparisons
        ],
        texts=2,
    )
