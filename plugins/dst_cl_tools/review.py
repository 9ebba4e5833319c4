"""`dst_cl.review`: the unlabelled dialogues that are most worth a person's look."""

from collections.abc import Iterable, Iterator, Sequence
from heapq import nsmallest
from itertools import islice, tee
from pathlib import Path
from typing import Any, Unpack

from attrs import evolve

from dst_cl import (
    Call,
    Dialogue,
    InputError,
    Prediction,
    Registry,
    TableOptions,
    Tracker,
    text_digest,
    write_json_lines,
)
from dst_cl.data import PathLike, to_record
from dst_cl.model import trained_digests
from dst_cl.workflows import refuse_empty
from dst_cl_tools.predict import loaded, predictions_of, source_for


def review(
    model: PathLike | Tracker,
    data: PathLike,
    *,
    out: PathLike,
    most: int = 50,
    encoding: str | None = None,
    device: str = "auto",
    registry: Registry | None = None,
    **table: Unpack[TableOptions],
) -> int:
    """Write the `most` dialogues of `data` with the least sure turns to `out`, and return how many.

    They are labelled as predicted, in JSON Lines that `learn` reads once a person has corrected
    them. Repeats, and what the model was trained on, are left out.
    """
    refuse_empty({"out": out})
    path = Path(out).expanduser()
    if most < 1:
        raise InputError(f"--most must be 1 or more, not {most}.")
    if path.exists():
        raise InputError(f"{path} exists, and may hold corrections. Choose another --out.")
    if path.suffix.lower() != ".jsonl":
        raise InputError(f"{path}: the name must end in .jsonl, so that `learn` can read it.")
    tracker = loaded(model, device, registry)
    source = evolve(source_for(tracker, data, encoding, registry, table), labelled=False)
    dialogues, again = tee(_unseen(source.read(), {*trained_digests(tracker)}))
    made = predictions_of(tracker, again)
    pairs = ((each, [*islice(made, len(each.turns))]) for each in dialogues)
    chosen = nsmallest(most, pairs, key=lambda pair: min(p.turn_confidence for p in pair[1]))
    write_json_lines(path, [_record(*pair) for pair in chosen])
    return len(chosen)


def _unseen(dialogues: Iterable[Dialogue], seen: set[str]) -> Iterator[Dialogue]:
    for dialogue in dialogues:
        if (digest := text_digest(dialogue)) not in seen:
            seen.add(digest)
            yield dialogue


def _record(dialogue: Dialogue, predictions: Sequence[Prediction]) -> dict[str, Any]:
    record = to_record(dialogue)
    before: Sequence[Call] = ()
    for turn, made in zip(record["turns"], predictions, strict=True):
        turn.pop("labelled", None)
        turn |= {"state": dict(made.state), "function": made.function}
        old, new = (
            [c.status for c in cs if c.name == made.function] for cs in (before, made.calls)
        )
        if old and len(new) > len(old):
            turn["request"] = "new"
        elif new.count("dropped") > old.count("dropped"):
            turn["request"] = "drop"
        turn["turn_confidence"], before = round(made.turn_confidence, 3), made.calls
    return record
