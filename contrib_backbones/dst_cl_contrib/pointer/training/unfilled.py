"""Turns that fill the slots which no training dialogue fills.

Such data alone would teach a head to leave those slots empty whatever the user says.
"""

from collections.abc import Mapping
from random import Random

from attrs import evolve

from dst_cl import Dialogue, Turn, domain_of
from dst_cl_contrib.pointer.english import cues, phrases
from dst_cl_contrib.pointer.english.lexicon import IN_WORDS
from dst_cl_contrib.pointer.slots import Slot
from dst_cl_contrib.pointer.training.everyday import meaning_of


class Filler:
    def __init__(self, slots: Mapping[str, Slot], rng: Random) -> None:
        self._rng = rng
        self.slots = {
            name: slot
            for name, slot in slots.items()
            if not (slot.filled or slot.array or slot.kind == "boolean") and self._value(slot)
        }
        """Those whose values the schema or their names let it make up."""

    def __call__(self, dialogue: Dialogue) -> Dialogue:
        rng, turns = self._rng, [*dialogue.turns]
        places = [
            (number, name)
            for number, turn in enumerate(turns)
            for name in self.slots
            if _is_about(turn, name) and name not in dialogue.unlabelled
        ]
        if not places:
            return dialogue
        number, name = rng.choice(places)
        slot, turn = self.slots[name], turns[number]
        value = self._value(slot)
        said = IN_WORDS.get(value, value) if slot.digits and rng.random() < 0.5 else value
        noun = cues.COUNT.sub("", slot.name)
        counts = noun != slot.name
        phrase = f"{said} {noun}" if counts else phrases.FOR_A_SLOT.format(said, noun)
        wish = rng.choice(phrases.WISHES).format(phrase)
        if rng.random() < 0.5:
            turns[number] = evolve(turn, user=f"{turn.user} {wish}")
        else:
            question = rng.choice(phrases.COUNT_QUESTIONS if counts else phrases.QUESTIONS)
            user = rng.choice((wish, phrase, said, rng.choice(phrases.WISHES).format(said)))
            number += 1
            turns.insert(number, evolve(turn, system=question.format(slot=noun), user=user))
        later = [evolve(each, state={**each.state, name: (value,)}) for each in turns[number:]]
        return evolve(dialogue, turns=[*turns[:number], *later])

    def _value(self, slot: Slot) -> str:
        rng, meaning = self._rng, meaning_of(slot)
        if not slot.spans or slot.examples:
            return rng.choice(slot.examples if slot.spans else slot.listed)
        if slot.kind == "number" or meaning == "people":
            return str(rng.randint(1, 9))
        pool = {"day": phrases.DAYS, "time": phrases.TIMES}.get(meaning, ("",))
        return rng.choice(pool).format(n=rng.randint(10, 23), h=rng.randint(1, 11))


def _is_about(turn: Turn, slot: str) -> bool:
    domains = turn.active or {*map(domain_of, turn.state)}
    return {*domains} == {domain_of(slot)}
