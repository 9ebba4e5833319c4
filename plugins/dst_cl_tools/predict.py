"""`dst_cl.predict` and `dst_cl.evaluate`: a saved model on a file, under its own protocol."""

import logging
from collections.abc import Iterator
from datetime import datetime
from itertools import chain, islice
from typing import Unpack

from attrs import evolve, frozen

from dst_cl import (
    Dialogue,
    InputError,
    Prediction,
    Registry,
    Scores,
    Source,
    TableOptions,
    Tracker,
    score_predictions,
    text_digest,
    unknown,
)
from dst_cl.config import moment_of, source_of
from dst_cl.data import SPLITS, PathLike, with_known_slot_names
from dst_cl.evaluation import judged_turns
from dst_cl.model import trained_digests
from dst_cl.workflows import refuse_empty, table_layer
from dst_cl_tools.inspecting.calls import CallScores, score_calls
from dst_cl_tools.inspecting.mistakes import Mistake, mistakes
from dst_cl_tools.inspecting.novelty import new_value_outcomes

logger = logging.getLogger(__name__)


@frozen(kw_only=True)
class Evaluation:
    split: str
    """The split that was scored, or `all`."""
    dialogues: int
    scores: Scores
    calls: CallScores
    mistakes: tuple[Mistake, ...]
    new_values: int = 0
    """In how many (turn, slot) pairs the gold value is one that training never had."""
    new_value_accuracy: float | None = None

    @property
    def worst_slots(self) -> list[str]:
        """The slots with errors, the worst first."""
        rates = {slot: each.error_rate for slot, each in self.scores.slots.items()}
        return sorted(filter(rates.get, rates), key=lambda slot: -rates[slot])


def predict(
    model: PathLike | Tracker,
    data: PathLike,
    *,
    now: datetime | str | None = None,
    encoding: str | None = None,
    device: str = "auto",
    registry: Registry | None = None,
    **table: Unpack[TableOptions],
) -> Iterator[Prediction]:
    """Yield a prediction for each turn of `data`, which needs no labels and is read lazily.

    Its typed values count dates and times from `now`, which is by default the clock's.
    """
    moment = moment_of(now)
    tracker = loaded(model, device, registry)
    dialogues = evolve(source_for(tracker, data, encoding, registry, table), labelled=False).read()
    first = [*islice(dialogues, 1)]  # A bad file is reported now, and not at the first prediction.
    return predictions_of(tracker, chain(first, dialogues), moment)


def evaluate(
    model: PathLike | Tracker,
    data: PathLike,
    *,
    eval_split: str | None = None,
    encoding: str | None = None,
    device: str = "auto",
    registry: Registry | None = None,
    **table: Unpack[TableOptions],
) -> Evaluation:
    """Return a model's scores and mistakes on `data`: by default its test split, else all of it."""
    if eval_split not in (None, "all", *SPLITS):
        raise unknown("split", str(eval_split), ["all", *SPLITS])
    tracker = loaded(model, device, registry)
    dialogues = source_for(tracker, data, encoding, registry, table).dialogues()
    split = eval_split or ("test" if any(each.split == "test" for each in dialogues) else "all")
    dialogues = [each for each in dialogues if split in ("all", each.split or "train")]
    if not dialogues:
        raise InputError(f"{data}: holds no {split} dialogues.")
    if not any(each.labels_states or each.labels_functions for each in dialogues):
        raise InputError(f"{data}: no turn is labelled, by a tool call or otherwise.")
    if not any(each.slots or each.labels_functions for each in dialogues):
        logger.warning("%s: no slot holds a value, so only silence scores.", data)
    dialogues = with_known_slot_names(dialogues, tracker.slots)
    named = {name for each in dialogues for name in (*each.slots, *each.functions)}
    if strange := named - {*tracker.slots, *tracker.functions}:
        logger.warning("The model does not know %s.", ", ".join(sorted(strange)))
    trained = trained_digests(tracker)
    if seen := sum(text_digest(each) in trained for each in dialogues):
        logger.warning("The model was trained on %d of these %d dialogues.", seen, len(dialogues))
    state = tracker.protocol.state
    if state != "accumulated" and all(t.active is None for each in dialogues for t in each.turns):
        logger.warning(
            "The model was trained under state '%s', and no turn here lists its \"active\" "
            "domains. It is scored on whole states.",
            state,
        )

    predictions = [*predictions_of(tracker, iter(dialogues))]
    new = new_value_outcomes(tracker, judged_turns(predictions, dialogues, tracker.protocol))
    return Evaluation(
        new_values=len(new),
        new_value_accuracy=100 * sum(new) / len(new) if new else None,
        split=split,
        dialogues=len(dialogues),
        scores=score_predictions(predictions, dialogues, tracker.protocol, tracker.slots),
        calls=score_calls(tracker, predictions, dialogues),
        mistakes=tuple(mistakes(predictions, dialogues, tracker.protocol)),
    )


def loaded(model: PathLike | Tracker, device: str, registry: Registry | None) -> Tracker:
    if isinstance(model, Tracker):
        return model
    return Tracker.load(model, device=device, registry=registry)


def source_for(
    tracker: Tracker,
    data: PathLike,
    encoding: str | None,
    registry: Registry | None,
    table: TableOptions,
) -> Source:
    """A table is read as the model's own were, unless the caller says otherwise."""
    refuse_empty({"data": data})
    settings = tracker.training_settings | table_layer(table)
    source = source_of(data, registry or Registry.installed(), encoding, settings)
    slots = tracker.slots if tracker.schema.slots else ()
    return evolve(source.knowing(tracker.slots), slots=slots, schema=tracker.schema)


def predictions_of(
    tracker: Tracker, dialogues: Iterator[Dialogue], now: datetime | None = None
) -> Iterator[Prediction]:
    cut = []
    for prediction in tracker.predict(_checking_domains(tracker, dialogues), now=now):
        if prediction.truncated:
            cut.append(f"turn {prediction.turn} of '{prediction.id}'")
        yield prediction
    if cut:
        logger.warning("A length limit of the backbone cut %d turns, first %s.", len(cut), cut[0])


def _checking_domains(tracker: Tracker, dialogues: Iterator[Dialogue]) -> Iterator[Dialogue]:
    """Pass the dialogues on, and warn once if scope `given` cannot be honoured for one."""
    warned = not tracker.needs_domains
    for dialogue in dialogues:
        if not (warned or dialogue.domains):
            warned = True
            logger.warning(
                "The model was trained under scope 'given', where it is told each dialogue's "
                "domains, and '%s' names none. It tracks every domain there, which it has not "
                'learned to do. List each dialogue\'s "domains".',
                dialogue.id,
            )
        yield dialogue
