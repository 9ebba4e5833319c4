"""`dst-cl evaluate` and `dst-cl predict`."""

import json
from typing import Any

import click

import dst_cl
from dst_cl_tools.commands import options
from dst_cl_tools.commands.output import cell, print_json, print_table

_WORST_SLOTS = 10


@click.command()
@click.argument("model")
@click.argument("data")
@click.option(
    "--eval-split",
    type=click.Choice(["train", "dev", "test", "all"]),
    help="By default, test, or all if DATA marks no test dialogues.",
)
@click.option(
    "--errors", type=click.IntRange(0), default=5, show_default=True, help="Errors to show."
)
@options.reading
@options.device
@options.as_json
def evaluate(as_json: bool, errors: int, device: str | None, **arguments: Any) -> None:
    """Score a model on labelled dialogues, and show where it goes wrong."""
    from attrs import asdict, astuple

    result = dst_cl.evaluate(device=device or "auto", **arguments)
    scores, worst = result.scores, result.worst_slots[:_WORST_SLOTS]
    sample = result.mistakes[:: max(len(result.mistakes) // max(errors, 1), 1)][:errors]
    if as_json:
        counts: dict[str, Any] = {"split": result.split, "dialogues": result.dialogues}
        counts |= {"new_values": result.new_values, "new_value_accuracy": result.new_value_accuracy}
        counts |= asdict(result.calls)
        mistakes = [*map(asdict, sample)]
        print_json({**asdict(scores), **counts, "worst_slots": worst, "mistakes": mistakes})
        return
    calls = result.calls
    of_states = [scores.jga, scores.slot_f1] if scores.slots else [None, None]
    of_calls = [calls.function, calls.call, calls.declined]
    print_table(
        ["split", "dialogues", "turns", "JGA", "slot F1", "function", "call", "declined"],
        [[result.split, result.dialogues, scores.turns, *of_states, *of_calls]],
    )
    click.echo()
    columns = ["confidence from", "% of turns answered", "% right", "% with a call made", "% right"]
    print_table(
        [*columns, "unscored calls"],
        [[f"{each.confidence:g}", *astuple(each)[1:]] for each in calls.thresholds],
    )
    if scores.ece is not None:
        click.echo(f"\nExpected calibration error of filled values: {scores.ece:.3f}")
    if (accuracy := result.new_value_accuracy) is not None:
        click.echo(
            f"Accuracy on values that training never had: {accuracy:.2f} of {result.new_values}"
        )
    if worst:
        click.echo()
        print_table(
            ["worst slots", "% of turns wrong", "missed", "invented", "wrong value"],
            [
                [slot, each.error_rate, each.missed, each.invented, each.wrong_value]
                for slot, each in zip(worst, map(scores.slots.__getitem__, worst), strict=True)
            ],
        )
    for each in sample:
        click.echo(f"\n{cell(each.id)}, turn {each.turn}")
        if each.system:
            click.echo(f"  system: {cell(each.system)}")
        click.echo(f"  user: {cell(each.user)}")
        gold, predicted = (f"'{v}'" if v else "empty" for v in (each.gold, each.predicted))
        click.echo(cell(f"  {each.slot} should be {gold}, and is {predicted}"))


@click.command()
@click.argument("model")
@click.argument("data")
@options.now
@options.reading
@options.device
def predict(device: str | None, **arguments: Any) -> None:
    """Print the state after each turn, as JSON Lines. DATA needs no labels.

    Each line also holds the typed values, each value's confidence, the function and the calls.
    """
    for each in dst_cl.predict(device=device or "auto", **arguments):
        line = {**each.to_dict(), "values": each.values, "confidence": each.confidence}
        line |= {"function": each.function, "turn_confidence": each.turn_confidence}
        click.echo(json.dumps(line | {"calls": [call.to_dict() for call in each.calls]}))
