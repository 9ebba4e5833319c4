"""Turns in which the system offers a value, and the user takes it or turns it down.

A few dialogues seldom hold a refused offer, so they would teach a head to take whatever it hears.
"""

from collections.abc import Mapping, Sequence
from random import Random

from attrs import evolve

from dst_cl import DONTCARE, Dialogue
from dst_cl_contrib.pointer.english import phrases
from dst_cl_contrib.pointer.slots import Slot
from dst_cl_contrib.pointer.training.augmentation import brought, says

_DECLINED = 0.7


def with_offer(dialogue: Dialogue, slots: Mapping[str, Slot], rng: Random) -> Dialogue:
    """Return the dialogue up to an answer, in whose place the system offers that value."""
    turns = [*dialogue.turns]
    answers: Sequence[tuple[int, str, str]] = [
        (number, name, value)
        for number in range(1, len(turns))
        for name, value in brought(turns, number).items()
        if name in slots and not slots[name].array and value != DONTCARE
        if says(turns[number].user, value) and turns[number].active == turns[number - 1].active
    ]
    if not answers:
        return dialogue
    number, name, value = rng.choice(answers)
    declines, state = rng.random() < _DECLINED, turns[number - 1].state
    answer = evolve(
        turns[number],
        system=rng.choice(phrases.OFFERS).format(value),
        user=rng.choice(phrases.DECLINES if declines else phrases.ACCEPTANCES).format(value),
        state=state if declines else {**state, name: turns[number].state[name]},
    )
    return evolve(dialogue, turns=[*turns[:number], answer])
