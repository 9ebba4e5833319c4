"""The one scorer. Model selection, a run's results, the gate and `score` all go through it."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import TypeVar

from attrs import frozen

from dst_cl.data.dialogues import Dialogue, Turn, domain_of, is_filled, normalized
from dst_cl.data.streams import Protocol
from dst_cl.errors import InputError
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


def scored_part(state: Mapping[str, V], turn: Turn, protocol: Protocol) -> dict[str, V]:
    """Under state `active`, a prediction is cut to the turn's annotated domains."""
    if protocol.state != "active" or turn.active is None:
        return dict(state)
    return {slot: value for slot, value in state.items() if domain_of(slot) in turn.active}


def labelled_part(state: Mapping[str, V], dialogue: Dialogue) -> dict[str, V]:
    return {slot: value for slot, value in state.items() if slot not in dialogue.unlabelled}


def compared_states(
    state: Mapping[str, str], turn: Turn, dialogue: Dialogue, protocol: Protocol
) -> tuple[Mapping[str, str], Gold]:
    """What counts of a predicted state, and of the turn's own."""
    return (
        labelled_part(scored_part(state, turn, protocol), dialogue),
        labelled_part(protocol.gold_state(turn), dialogue),
    )


def matched(gold: Gold, protocol: Protocol) -> Gold:
    """The spellings that count as right."""
    return gold if protocol.matching == "any" else {slot: gold[slot][:1] for slot in gold}


def score_predictions(
    predictions: Iterable[Prediction],
    dialogues: Sequence[Dialogue],
    protocol: Protocol,
    slots: Sequence[str],
) -> Scores:
    """Score one prediction for each turn of `dialogues`. `slots` are those the tracker knows."""
    states = _by_turn(predictions, dialogues)
    outcomes: defaultdict[str, Counter[str]] = defaultdict(Counter)
    right = right_with_any = 0
    for dialogue in dialogues:
        in_scope = dict.fromkeys(protocol.scope_of(dialogue.domains, slots).slots)
        in_scope = labelled_part(in_scope, dialogue)
        for number, turn in enumerate(dialogue.turns):
            predicted, listed = compared_states(
                states[dialogue.id, number], turn, dialogue, protocol
            )
            judged = judge(predicted, matched(listed, protocol))
            for slot in {*scored_part(in_scope, turn, protocol), *judged}:
                outcomes[slot][judged.get(slot, "empty")] += 1
            right += _all_correct(judged)
            right_with_any += _all_correct(judge(predicted, listed))

    overall = sum(outcomes.values(), Counter[str]())
    # A wrong value is both a false positive and a false negative.
    mistakes = overall["missed"] + overall["invented"] + 2 * overall["wrong_value"]
    return Scores(
        jga=_percent(right, len(states)),
        jga_any=_percent(right_with_any, len(states)),
        slot_accuracy=_percent(overall["correct"] + overall["empty"], overall.total()),
        slot_f1=_percent(2 * overall["correct"], 2 * overall["correct"] + mistakes),
        turns=len(states),
        errors={kind: overall[kind] for kind in _ERROR_KINDS},
        slots={slot: _slot_scores(outcomes[slot]) for slot in sorted(outcomes)},
    )


def correct_turns(
    predictions: Iterable[Prediction], dialogues: Sequence[Dialogue], protocol: Protocol
) -> list[int]:
    """How many turns of each dialogue count toward JGA."""
    states = _by_turn(predictions, dialogues)

    def is_correct(dialogue: Dialogue, number: int) -> bool:
        state, turn = states[dialogue.id, number], dialogue.turns[number]
        predicted, listed = compared_states(state, turn, dialogue, protocol)
        return _all_correct(judge(predicted, matched(listed, protocol)))

    return [sum(is_correct(each, n) for n in range(len(each.turns))) for each in dialogues]


def _all_correct(judged: Mapping[str, str]) -> bool:
    return all(outcome == "correct" for outcome in judged.values())


def judge(predicted: Mapping[str, str], gold: Gold) -> dict[str, str]:
    """The outcome of each slot that either state fills: `correct`, or the kind of error."""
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
) -> dict[tuple[str, int], Mapping[str, str]]:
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
        states[key] = prediction.state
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
    """With nothing to get wrong, all of it is right."""
    return 100 * part / whole if whole else 100.0
