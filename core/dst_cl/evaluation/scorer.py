"""The one scorer. Model selection, a run's results, the gate and `score` all go through it."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import groupby
from typing import TypeVar

from attrs import field, frozen

from dst_cl.data.dialogues import Dialogue, Turn, domain_of, is_filled, normalized
from dst_cl.data.schema import items_of
from dst_cl.data.streams import Protocol
from dst_cl.errors import InputError
from dst_cl.evaluation.calibration import Bin, Outcome, binned, calibration_error
from dst_cl.evaluation.predictions import Prediction

V = TypeVar("V")
Gold = Mapping[str, Sequence[str]]
_ERROR_KINDS = ("missed", "invented", "wrong_value")


@frozen(kw_only=True)
class SlotScores:
    """One slot, over the turns in which it is in scope."""

    turns: int
    error_rate: float
    correct: int
    """Turns in which it holds a value and the tracker found that value."""
    missed: int
    invented: int
    wrong_value: int


@frozen(kw_only=True)
class Scores:
    """Accuracies are percentages."""

    jga: float
    jga_any: float
    """JGA if any listed spelling counts, whatever the protocol's matching."""
    slot_accuracy: float
    slot_f1: float
    turns: int
    errors: dict[str, int]
    """Wrong (turn, slot) pairs by kind: `missed`, `invented` and `wrong_value`."""
    slots: dict[str, SlotScores]
    ece: float | None = field(default=None, eq=False)
    """The expected calibration error of filled values, from 0 to 1. None without confidences."""
    confidence_bins: list[Bin] = field(factory=list, eq=False)


@frozen
class JudgedTurn:
    """A labelled turn beside its prediction, with the outcome of each slot."""

    dialogue: Dialogue
    turn: Turn
    prediction: Prediction
    predicted: Mapping[str, str]
    gold: Gold
    outcomes: dict[str, str]

    def confidences(self) -> dict[str, Outcome]:
        """Return each scored value's confidence, and whether it is right."""
        return {
            slot: (confidence, self.outcomes[slot] == "correct")
            for slot, confidence in self.prediction.confidence.items()
            if self.outcomes.get(slot, "missed") != "missed"
        }


def scored_part(state: Mapping[str, V], turn: Turn, protocol: Protocol) -> dict[str, V]:
    """Under state `active`, a prediction is cut to the turn's annotated domains."""
    if protocol.state != "active" or turn.active is None:
        return dict(state)
    return {slot: value for slot, value in state.items() if domain_of(slot) in turn.active}


def labelled_part(state: Mapping[str, V], turn: Turn, dialogue: Dialogue) -> dict[str, V]:
    return {
        slot: value
        for slot, value in state.items()
        if slot not in dialogue.unlabelled and turn.labels(domain_of(slot))
    }


def compared_states(
    state: Mapping[str, str], turn: Turn, dialogue: Dialogue, protocol: Protocol
) -> tuple[Mapping[str, str], Gold]:
    """Return what counts of a predicted state, and of the turn's own."""
    predicted = labelled_part(scored_part(state, turn, protocol), turn, dialogue)
    gold = labelled_part(protocol.gold_state(turn), turn, dialogue)
    for slot in predicted.keys() & gold.keys() & {*dialogue.arrays}:
        if {*items_of(normalized(predicted[slot]))} == {*items_of(normalized(gold[slot][0]))}:
            predicted[slot] = gold[slot][0]
    return predicted, gold


def matched(gold: Gold, protocol: Protocol) -> Gold:
    """Return the spellings that count as right."""
    return gold if protocol.matching == "any" else {slot: gold[slot][:1] for slot in gold}


def judged_turns(
    predictions: Iterable[Prediction], dialogues: Sequence[Dialogue], protocol: Protocol
) -> Iterator[JudgedTurn]:
    """Yield each labelled turn, beside its prediction."""
    made = _by_turn(predictions, dialogues)
    for dialogue in dialogues:
        for number, turn in enumerate(dialogue.turns):
            if turn.labelled != ():
                prediction = made[dialogue.id, number]
                predicted, gold = compared_states(prediction.state, turn, dialogue, protocol)
                outcomes = judge(predicted, matched(gold, protocol))
                yield JudgedTurn(dialogue, turn, prediction, predicted, gold, outcomes)


def score_predictions(
    predictions: Iterable[Prediction],
    dialogues: Sequence[Dialogue],
    protocol: Protocol,
    slots: Sequence[str],
) -> Scores:
    """Score one prediction for each turn of `dialogues`. `slots` are those the tracker knows."""
    outcomes: defaultdict[str, Counter[str]] = defaultdict(Counter)
    turns = [*judged_turns(predictions, dialogues, protocol)]
    for dialogue, own_turns in groupby(turns, lambda each: each.dialogue):
        in_scope = dict.fromkeys(protocol.scope_of(dialogue.domains, slots).slots)
        for each in own_turns:
            scored = labelled_part(scored_part(in_scope, each.turn, protocol), each.turn, dialogue)
            for slot in {*scored, *each.outcomes}:
                outcomes[slot][each.outcomes.get(slot, "empty")] += 1
    right_with_any = sum(_all_correct(judge(each.predicted, each.gold)) for each in turns)
    bins = binned(outcome for each in turns for outcome in each.confidences().values())

    overall = sum(outcomes.values(), Counter[str]())
    # A wrong value is both a false positive and a false negative.
    mistakes = overall["missed"] + overall["invented"] + 2 * overall["wrong_value"]
    return Scores(
        jga=_percent(sum(_all_correct(each.outcomes) for each in turns), len(turns)),
        jga_any=_percent(right_with_any, len(turns)),
        slot_accuracy=_percent(overall["correct"] + overall["empty"], overall.total()),
        slot_f1=_percent(2 * overall["correct"], 2 * overall["correct"] + mistakes),
        turns=len(turns),
        errors={kind: overall[kind] for kind in _ERROR_KINDS},
        slots={slot: _slot_scores(outcomes[slot]) for slot in sorted(outcomes)},
        ece=calibration_error(bins),
        confidence_bins=bins,
    )


def correct_turns(
    predictions: Iterable[Prediction], dialogues: Sequence[Dialogue], protocol: Protocol
) -> list[int]:
    """Return how many turns of each dialogue count toward JGA."""
    turns = judged_turns(predictions, dialogues, protocol)
    right = Counter(each.dialogue.id for each in turns if _all_correct(each.outcomes))
    return [right[dialogue.id] for dialogue in dialogues]


def _all_correct(judged: Mapping[str, str]) -> bool:
    return all(outcome == "correct" for outcome in judged.values())


def judge(predicted: Mapping[str, str], gold: Gold) -> dict[str, str]:
    """Return the outcome of each slot that either state fills: `correct`, or the kind of error."""
    judged = dict.fromkeys(gold, "missed")
    for slot, value in predicted.items():
        if not is_filled(value):
            continue
        if slot not in gold:
            judged[slot] = "invented"
        elif normalized(value) in map(normalized, gold[slot]):
            judged[slot] = "correct"
        else:
            judged[slot] = "wrong_value"
    return judged


def _by_turn(
    predictions: Iterable[Prediction], dialogues: Sequence[Dialogue]
) -> dict[tuple[str, int], Prediction]:
    expected = dict.fromkeys(
        (each.id, turn) for each in dialogues for turn in range(len(each.turns))
    )
    states = {}
    for prediction in predictions:
        key = (prediction.id, prediction.turn)
        if key not in expected:
            raise InputError(f"The gold data has no turn {key[1]} of a dialogue '{key[0]}'.")
        if key in states:
            raise InputError(f"Turn {key[1]} of dialogue '{key[0]}' is predicted twice.")
        states[key] = prediction
    if missing := [key for key in expected if key not in states]:
        raise InputError(
            f"{len(missing)} of {len(expected)} turns have no prediction. The first is turn "
            f"{missing[0][1]} of dialogue '{missing[0][0]}'."
        )
    return states


def _slot_scores(outcomes: Counter[str]) -> SlotScores:
    errors = {kind: outcomes[kind] for kind in _ERROR_KINDS}
    return SlotScores(
        turns=outcomes.total(),
        error_rate=_percent(sum(errors.values()), outcomes.total()),
        correct=outcomes["correct"],
        **errors,
    )


def _percent(part: int, whole: int) -> float:
    """Return `part` over `whole` in percent, or 100 if `whole` is 0."""
    return 100 * part / whole if whole else 100.0
