"""`dst_cl.score`: a file of predictions against gold data."""

import logging
import os
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any, Unpack

from dst_cl import (
    Benchmark,
    Dialogue,
    InputError,
    Prediction,
    Protocol,
    Registry,
    Scores,
    Stream,
    TableOptions,
    reading,
    score_predictions,
)
from dst_cl.config import fill_options, plain_options, source_of
from dst_cl.data import ENCODING, MAX_UTTERANCE, SPLITS, members, slots_of, text
from dst_cl.workflows import table_layer
from dst_cl_plugins.formats.records import read_records
from dst_cl_tools.data.loading import load_benchmark

logger = logging.getLogger(__name__)


def score(
    predictions: str | os.PathLike[str],
    gold: str | os.PathLike[str] | None = None,
    *,
    benchmark: str | Benchmark | None = None,
    split: str | os.PathLike[str] | None = None,
    matching: str | None = None,
    encoding: str | None = None,
    settings: Mapping[str, Any] | None = None,
    registry: Registry | None = None,
    **table: Unpack[TableOptions],
) -> Scores:
    """Return the scores of a file of predictions, as `dst-cl score` prints them.

    `gold` is a file of dialogues, or with `benchmark` the data set's folder. Every split of every
    task that has a prediction is scored, and each of its turns must have one.
    """
    registry = registry or Registry.installed()
    made = _read_predictions(Path(predictions), encoding or ENCODING)
    predicted = {prediction.id for prediction in made}
    dialogues: list[Dialogue] = []
    protocol, tasks = Protocol(), None
    if benchmark is None and gold is not None and not (split or settings):
        dialogues = source_of(gold, registry, encoding, table_layer(table)).dialogues()
    # A run on a file without test dialogues sets some aside, and predicts those alone.
    load = partial(load_benchmark, benchmark, gold, encoding=encoding, registry=registry, **table)
    if not dialogues or _are_set_aside(predicted, dialogues, load):
        stream = load(split=split, settings=settings)
        dialogues = [each for task in stream.tasks for name in SPLITS for each in task.split(name)]
        protocol, tasks = stream.protocol, stream.tasks
    if matching is not None:
        protocol = fill_options(Protocol, plain_options(protocol) | {"matching": matching}, "score")

    scored = _parts_with(predicted, dialogues)
    scored_tasks = {dialogue.task for dialogue in scored}
    if tasks is None:
        slots = sorted({slot for dialogue in scored for slot in dialogue.slots})
    else:
        slots = list(slots_of(task for task in tasks if task.name in scored_tasks))
    scores = score_predictions(made, scored, protocol, slots)
    if left_out := {dialogue.task for dialogue in dialogues} - scored_tasks:
        logger.warning("Not scored, for lack of predictions: %s.", ", ".join(sorted(left_out)))
    return scores


def _parts_with(ids: set[str], dialogues: list[Dialogue]) -> list[Dialogue]:
    """Each split of each task that holds one of `ids`, whole."""
    parts = {(each.task, each.split) for each in dialogues if each.id in ids}
    return [each for each in dialogues if (each.task, each.split) in parts]


def _are_set_aside(ids: set[str], dialogues: list[Dialogue], load: Callable[[], Stream]) -> bool:
    if len(_parts_with(ids, dialogues)) == len(ids):
        return False
    tasks = load().tasks
    aside = [each for task in tasks for each in (*task.dev, *task.test)]
    return {each.id for each in _parts_with(ids, aside)} == ids


def _read_predictions(path: Path, encoding: str) -> list[Prediction]:
    predictions = []
    for where, line in read_records(path, encoding):
        with reading(where, "a prediction"):
            record = members(line, "the line")
            if not (turn := text(record["turn"], "'turn'").removesuffix(".0")).isdecimal():
                raise ValueError("'turn' must be a whole number, counted from 0")
            state = {} if record["state"] is None else members(record["state"], "'state'")
            values = {
                slot.strip(): text(value, f"the value of '{slot}'", MAX_UTTERANCE)
                for slot, value in state.items()
            }
            predictions.append(Prediction(text(record["id"], "'id'").strip(), int(turn), values))
    if not predictions:
        raise InputError(f"{path}: holds no predictions.")
    return predictions
