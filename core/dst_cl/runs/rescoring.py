"""`dst_cl.score`: a file of predictions against gold data."""

import logging
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from dst_cl.config.benchmarks import load_benchmark, source_of
from dst_cl.data.dialogues import SPLITS, Dialogue
from dst_cl.data.streams import Protocol, slots_of
from dst_cl.hooks.component import fill_options, plain_options
from dst_cl.hooks.sources import Benchmark
from dst_cl.registry import Registry
from dst_cl.scoring.predictions import read_predictions
from dst_cl.scoring.scorer import Scores, score_predictions

logger = logging.getLogger(__name__)


def score(
    predictions: str | os.PathLike[str],
    gold: str | os.PathLike[str] | None = None,
    *,
    benchmark: str | Benchmark | None = None,
    matching: str | None = None,
    settings: Mapping[str, Any] | None = None,
    registry: Registry | None = None,
) -> Scores:
    """Score predictions, as `dst-cl score` does.

    `gold` is a file of dialogues, or with `benchmark` the data set's folder. Every split of every
    task that has a prediction is scored, and each of its turns must have one.
    """
    registry = registry or Registry.installed()
    made = read_predictions(Path(predictions))
    predicted = {prediction.id for prediction in made}
    if benchmark is None and gold is not None and not settings:
        dialogues, protocol, tasks = source_of(gold, registry).dialogues(), Protocol(), None
    else:
        stream = load_benchmark(benchmark, gold, settings=settings, registry=registry)
        dialogues = [each for task in stream.tasks for name in SPLITS for each in task.split(name)]
        protocol, tasks = stream.protocol, stream.tasks
    if matching is not None:
        protocol = fill_options(Protocol, plain_options(protocol) | {"matching": matching}, "score")

    def part_of(dialogue: Dialogue) -> tuple[str, str]:
        return dialogue.task, dialogue.split

    parts = {part_of(dialogue) for dialogue in dialogues if dialogue.id in predicted}
    scored = [dialogue for dialogue in dialogues if part_of(dialogue) in parts]
    scored_tasks = {dialogue.task for dialogue in scored}
    if tasks is None:
        slots = sorted({slot for dialogue in scored for slot in dialogue.slots})
    else:
        slots = list(slots_of(task for task in tasks if task.name in scored_tasks))
    scores = score_predictions(made, scored, protocol, slots)
    if left_out := {dialogue.task for dialogue in dialogues} - scored_tasks:
        logger.warning("Not scored, for lack of predictions: %s.", ", ".join(sorted(left_out)))
    return scores
