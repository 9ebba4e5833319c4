"""Where predictions go wrong, with the words that were said there."""

from collections.abc import Iterable, Iterator

from attrs import frozen

from dst_cl import Dialogue, Prediction, Protocol
from dst_cl.evaluation import compared_states, judge, matched


@frozen(kw_only=True)
class Mistake:
    """A slot that goes wrong, at the turn in which it first does."""

    id: str
    turn: int
    system: str
    user: str
    slot: str
    gold: str | None
    predicted: str | None


def mistakes(
    predictions: Iterable[Prediction], dialogues: Iterable[Dialogue], protocol: Protocol
) -> Iterator[Mistake]:
    states = {(each.id, each.turn): each.state for each in predictions}
    for dialogue in dialogues:
        standing: set[str] = set()
        for number, turn in enumerate(dialogue.turns):
            predicted, listed = compared_states(
                states[dialogue.id, number], turn, dialogue, protocol
            )
            judged = judge(predicted, matched(listed, protocol))
            wrong = {slot for slot, outcome in judged.items() if outcome != "correct"}
            for slot in sorted(wrong - standing):
                yield Mistake(
                    id=dialogue.id,
                    turn=number,
                    system=turn.system,
                    user=turn.user,
                    slot=slot,
                    gold=listed[slot][0] if slot in listed else None,
                    predicted=predicted.get(slot),
                )
            scored, _ = compared_states(dict.fromkeys(standing, ""), turn, dialogue, protocol)
            standing = wrong | (standing - scored.keys())
