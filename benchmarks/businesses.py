"""How many turns get the right function, and how many calls are right, in whole conversations.

python benchmarks/businesses.py [--part routine] [--learn by-function]

It takes a part of starter/corpus that no starter has seen. A language model wrote and labelled it.
For each business, it learns every other conversation, and tracks the rest.

A call is made as the server makes it: the turn opens or changes it, it is ready, and both it and
the turn have confidence 0.9 or more. One that the user confirms later is not counted. A call is due
if the turn's labels open or change it, and have all its required arguments. Values match as in
`people.py`, and each must have a typed form. It prints percentages of each business, and then of
all together, for lower confidences too:

\b
function    of the turns, those that get the label's main function, or none if it has none
made_right  of the calls made, those that have the label's function and all its values
due_made    of the calls due, those made rightly in that turn
"""

import sys
from collections import Counter
from collections.abc import Mapping
from pathlib import Path

import click
from scoring import NOW, SURE, Json, Step, is_same, learned, percent, show, starter_option

import dst_cl

STARTER = Path(__file__).resolve().parents[1] / "starter"
THRESHOLDS = (SURE, 0.7, 0.0)


def steps_by_function(tools: list[Json], dialogues: list[Json]) -> list[Step]:
    """Return a step for each function. A dialogue comes with the last function that it needs."""
    places = {tool["name"]: place for place, tool in enumerate(tools)}
    steps: list[Step] = [([tool], []) for tool in tools]
    for dialogue in dialogues:
        needed = (places[name] for turn in dialogue["turns"] for name in _functions(turn))
        steps[max(needed, default=0)][1].append(dialogue)
    return steps


def _functions(turn: Json) -> list[str]:
    return turn.get("active") or ([turn["function"]] if turn["function"] else [])


def _values(state: Mapping[str, str], function: str) -> dict[str, str]:
    """Return a function's texts by parameter. A call leaves out `dontcare`."""
    own = (slot for slot in state if dst_cl.domain_of(slot) == function)
    return {s.removeprefix(f"{function}-"): state[s] for s in own if state[s] != dst_cl.DONTCARE}


def ready_labels(turn: Json, tools: list[Json]) -> dict[str, dict[str, str]]:
    """Return the labelled values of each of a turn's functions that lacks no required one."""
    required = {tool["name"]: {*tool["parameters"]["required"]} for tool in tools}
    live = _functions(turn)[1:] if turn["request"] == "drop" else _functions(turn)
    labels = {name: _values(turn["state"], name) for name in live}
    return {name: values for name, values in labels.items() if required[name] <= {*values}}


def calls_made(
    talk: dst_cl.Conversation, before: list[dst_cl.Call], least: float
) -> list[dst_cl.Call]:
    if not talk.function or talk.turn_confidence < least or talk.truncated:
        return []
    return [
        call
        for place, call in enumerate(talk.calls)
        if place >= len(before) or call.arguments != before[place].arguments
        if call.status == "ready" and call.confidence >= least
    ]


def has_values(
    tracker: dst_cl.Tracker, talk: dst_cl.Conversation, function: str, labels: Mapping[str, str]
) -> bool:
    """Return whether a conversation has just the labelled values for a function, each typed."""
    domain = tracker.domain_named(function)
    slots = {f"{domain}-{key}": text for key, text in _values(talk.state, domain).items()}
    gold = {dst_cl.name_key(f"{domain}-{key}"): text for key, text in labels.items()}
    return {*map(dst_cl.name_key, slots)} == {*gold} and all(
        slot in talk.values and is_same(tracker, slot, text, gold[dst_cl.name_key(slot)])
        for slot, text in slots.items()
    )


def count(
    tracker: dst_cl.Tracker, tools: list[Json], turns: list[Json]
) -> dict[float, Counter[str]]:
    """Track one conversation, and return the counts behind the figures at each threshold."""
    counts = {least: Counter[str]() for least in THRESHOLDS}
    talk = tracker.conversation(now=NOW)
    held: dict[str, dict[str, str]] = {}  # The labels of each request under way that is ready.
    for turn in turns:
        for name in turn["finished"]:
            talk.finish(name)
            held.pop(name, None)
        before = talk.calls
        talk.feed(turn["user"], system=turn["system"])
        labels = ready_labels(turn, tools)
        if turn["request"] == "new":
            held.pop(turn["function"], None)
        due = {name for name in labels if labels[name] != held.get(name)}
        held = {name: held[name] for name in held if name not in _functions(turn)} | labels
        for least, own in counts.items():
            made = [call.name for call in calls_made(talk, before, least)]
            right = {n for n in {*made} & {*labels} if has_values(tracker, talk, n, labels[n])}
            own.update(turns=1, function=talk.function == turn["function"])
            own.update(made=len(made), right=len(right), due=len(due), both=len(due & right))
    return counts


def figures(counts: Counter[str]) -> dict[str, float]:
    return {
        "function": percent(counts["function"], counts["turns"]),
        "made_right": percent(counts["right"], counts["made"]),
        "due_made": percent(counts["both"], counts["due"]),
    }


@click.command(help=__doc__)
@click.option(
    "--learn",
    type=click.Choice(["at-once", "by-function", "definitions"]),
    default="at-once",
    show_default=True,
    help="All functions together, one after another, or from no conversations.",
)
@click.option(
    "--part",
    type=click.Choice(["dev", "routine"]),
    default="dev",
    show_default=True,
    help="Half of the turns of dev are meant to mislead, and none of routine.",
)
@click.option("--every", type=click.IntRange(1), default=1, help="Take every Nth business.")
@starter_option
def main(learn: str, part: str, every: int, starter: str | None) -> None:
    sys.path.append(str(STARTER))  # Its scripts are no package.
    from convert import businesses

    everyone: list[dict[float, Counter[str]]] = []
    for business in [*businesses(STARTER / "corpus" / part, "test")][::every]:
        tools, taught = business.tools, [] if learn == "definitions" else business.dialogues[::2]
        examples = [{"id": str(number), "turns": turns} for number, turns in enumerate(taught)]
        steps = (
            steps_by_function(tools, examples) if learn == "by-function" else [(tools, examples)]
        )
        with learned(steps, starter) as tracker:
            counts = [count(tracker, tools, turns) for turns in business.dialogues[1::2]]
        show(business.name, figures(sum((each[SURE] for each in counts), Counter[str]())))
        everyone += counts
    for least in THRESHOLDS:
        total = sum((each[least] for each in everyone), Counter[str]())
        sizes = f"{total['turns']} turns, {total['made']} calls made, {total['due']} due"
        show(f"All, at {least} ({sizes})", figures(total))


if __name__ == "__main__":
    main()
