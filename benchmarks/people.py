"""How well slots are filled from text that people wrote, from a schema alone or a few turns.

\b
python benchmarks/restaurants.py data/restaurants
python benchmarks/people.py data/restaurants --turns 0

Each folder has tool definitions in tools.json, and dialogues in train.jsonl and test.jsonl. A value
is right if it has the label's words or its typed value. The slots that an optional free_text.json
lists, such as a complaint, need only share half their words with the label. It prints percentages:

\b
f1          the F1 of slots' values
exact       of the labelled turns, those with the whole state right
sure_right  of the values given with confidence 0.9 or more, those that are right (0 with none)
sure_found  of the labels' values, those given rightly with that confidence
"""

from collections import Counter
from collections.abc import Collection
from itertools import accumulate
from pathlib import Path
from statistics import mean

import click
from scoring import (
    NOW,
    SURE,
    Json,
    is_same,
    learned,
    percent,
    read_records,
    show,
    starter_option,
    words,
)

import dst_cl


def first_turns(dialogues: list[Json], count: int) -> list[Json]:
    """Return the fewest leading dialogues that hold `count` turns, or else all."""
    before = accumulate((len(each["turns"]) for each in dialogues), initial=0)
    return [each for each, turns in zip(dialogues, before, strict=False) if turns < count]


def score(
    tracker: dst_cl.Tracker, dialogues: list[Json], free_text: Collection[str] = ()
) -> dict[str, float]:
    def is_right(slot: str, text: str, gold: str) -> bool:
        if slot not in free_text:
            return is_same(tracker, slot, text, gold)
        ours, theirs = {*words(text)}, {*words(gold)}
        return len(ours & theirs) >= mean([len(ours), len(theirs)]) / 2

    counts = Counter[str]()
    for dialogue in dialogues:
        talk = tracker.conversation(now=NOW)
        for turn in dialogue["turns"]:
            state, gold = talk.feed(turn["user"], system=turn.get("system", "")), turn["state"]
            if turn.get("labelled") == []:
                continue
            right = {slot for slot in {*state} & {*gold} if is_right(slot, state[slot], gold[slot])}
            sure = {slot for slot in state if talk.confidence[slot] >= SURE}
            counts.update(turns=1, exact=right == {*state, *gold}, given=len(state), gold=len(gold))
            counts.update(right=len(right), sure=len(sure), both=len(sure & right))
    return {
        "f1": percent(2 * counts["right"], counts["given"] + counts["gold"]),
        "exact": percent(counts["exact"], counts["turns"]),
        "sure_right": percent(counts["both"], counts["sure"] or 1),
        "sure_found": percent(counts["both"], counts["gold"]),
    }


@click.command(help=__doc__)
@click.argument("folders", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path))
@click.option("--turns", type=click.IntRange(0), default=64, show_default=True, help="To learn.")
@starter_option
def main(folders: tuple[Path, ...], turns: int, starter: str | None) -> None:
    rows = []
    for folder in folders:
        examples = first_turns(read_records(folder / "train.jsonl"), turns)
        listing = folder / "free_text.json"
        free_text = dst_cl.read_json(listing) if listing.exists() else []
        with learned([(dst_cl.read_json(folder / "tools.json"), examples)], starter) as tracker:
            rows.append(score(tracker, read_records(folder / "test.jsonl"), free_text))
        show(folder.name, rows[-1])
    if rows[1:]:
        show("Mean", {key: mean(row[key] for row in rows) for key in rows[0]})


if __name__ == "__main__":
    main()
