"""Scoring each turn's function and call, and what a threshold of confidence would let by."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

from attrs import frozen

from dst_cl import Call, Dialogue, Prediction, Tracker, domain_of
from dst_cl.evaluation import compared_states, judge, matched, right_functions

THRESHOLDS = (0.5, 0.7, 0.8, 0.9, 0.95, 0.99)


@frozen(kw_only=True)
class Threshold:
    """What a tracker would do alone at a least confidence. All but the last are percentages."""

    confidence: float
    answered: float | None
    """The turns whose `turn_confidence` reaches it."""
    answered_right: float | None
    """Of those, the ones whose function and changed values are right."""
    called: float | None
    """The turns that also leave their function a ready call whose confidence reaches it."""
    called_right: float | None
    unscored_calls: int = 0
    """The unlabelled turns in which it would call, though the data has no call there."""


@frozen(kw_only=True)
class CallScores:
    """Percentages, each None if the data has no such turn."""

    function: float | None
    """Of the turns that are for a function, those that got it."""
    call: float | None
    """Of those whose arguments are labelled, the ones that also got all its values."""
    declined: float | None
    """Of the turns that are for no function, those that got none."""
    thresholds: tuple[Threshold, ...]


@frozen(kw_only=True)
class _Outcome:
    is_scored: bool
    is_request: bool
    has_arguments: bool
    function: bool
    turn: bool
    call: bool
    turn_confidence: float
    call_confidence: float
    """0 unless the call is ready."""


def score_calls(
    tracker: Tracker, predictions: Iterable[Prediction], dialogues: Sequence[Dialogue]
) -> CallScores:
    """Return the scores of `predictions`, which hold one for each turn of `dialogues`, in order."""
    remaining = iter(predictions)
    outcomes = [
        outcome
        for each in dialogues
        for outcome in _outcomes(tracker, each, islice(remaining, len(each.turns)))
    ]
    scored = [each for each in outcomes if each.is_scored]
    requests = [each for each in scored if each.is_request]
    return CallScores(
        function=_percent([each.function for each in requests]),
        call=_percent([each.call for each in requests if each.has_arguments]),
        declined=_percent([each.function for each in scored if not each.is_request]),
        thresholds=tuple(_threshold(outcomes, least) for least in THRESHOLDS),
    )


def _outcomes(
    tracker: Tracker, dialogue: Dialogue, predictions: Iterable[Prediction]
) -> Iterator[_Outcome]:
    domains = {name: domain for domain, name in tracker.functions.items()}
    with_slots = {*map(domain_of, tracker.slots)}
    rights, before = right_functions(dialogue, tracker.tasks), dict[str, object]()
    ends = [*(bool(turn.finished) for turn in dialogue.turns[1:]), False]
    calls: Sequence[Call] = ()
    for turn, right, made, ended in zip(dialogue.turns, rights, predictions, ends, strict=False):
        predicted, gold = compared_states(made.state, turn, dialogue, tracker.protocol)
        judged = judge(predicted, matched(gold, tracker.protocol))
        wrong = {slot for slot, outcome in judged.items() if outcome != "correct"}
        after = {slot: (made.state.get(slot), turn.state.get(slot)) for slot in judged}
        function = domains.get(made.function or "")
        own = [each for each in made.calls if each.name == made.function]
        ready = own[-1].confidence if own and own[-1].status == "ready" else 0.0
        is_new = [each.arguments for each in made.calls] != [each.arguments for each in calls]
        if right or (is_new and not ended):
            wanted = right[0] if right else None
            yield _Outcome(
                is_scored=bool(right),
                is_request=wanted is not None,
                has_arguments=turn.labels(wanted or "") or wanted not in with_slots,
                function=function in right,
                turn=function in right and all(after[s] == before.get(s) for s in wrong),
                call=function in right and not any(domain_of(s) in ("", function) for s in wrong),
                turn_confidence=made.turn_confidence,
                call_confidence=min(ready, made.turn_confidence),
            )
        before, calls = {**after}, made.calls


def _threshold(every: Sequence[_Outcome], least: float) -> Threshold:
    outcomes = [each for each in every if each.is_scored]
    return Threshold(
        confidence=least,
        answered=_percent([each.turn_confidence >= least for each in outcomes]),
        answered_right=_percent([each.turn for each in outcomes if each.turn_confidence >= least]),
        called=_percent([each.call_confidence >= least for each in outcomes]),
        called_right=_percent([each.call for each in outcomes if each.call_confidence >= least]),
        unscored_calls=sum(not each.is_scored and each.call_confidence >= least for each in every),
    )


def _percent(hits: Sequence[bool]) -> float | None:
    return 100 * sum(hits) / len(hits) if hits else None
