"""Edits that need to know what a slot holds: a day, a time, a place, a party, or yes or no.

Crowdworkers' dialogues write dates and times in a few ways, and seldom say "no" or "the same".
"""

from collections.abc import Mapping
from random import Random

from attrs import evolve

from dst_cl import DONTCARE, Dialogue, domain_of
from dst_cl_contrib.pointer.english import cues, phrases
from dst_cl_contrib.pointer.english.lexicon import TRUTHS
from dst_cl_contrib.pointer.slots import Slot, in_words
from dst_cl_contrib.pointer.training.augmentation import Turns, brought, pattern_of, says


def meaning_of(slot: Slot) -> str:
    if slot.kind in ("date", "time"):
        return "day" if slot.kind == "date" else "time"
    return next((key for key, words in cues.MEANINGS.items() if words.search(slot.name)), "")


def _replaced(turns: Turns, name: str, old: tuple[str, ...], new: str) -> Turns:
    """The turns with `new` for a slot's value, in their text and wherever a label holds it."""
    pattern, keys = pattern_of(old), {each.lower() for each in old}
    return [
        evolve(
            turn,
            system=pattern.sub(lambda _: new, turn.system),
            user=pattern.sub(lambda _: new, turn.user),
            state={
                slot: (new,)
                if keys & {*map(str.lower, values)} and (slot == name or not old[0].isdecimal())
                else values
                for slot, values in turn.state.items()
            },
        )
        for turn in turns
    ]


class EverydayEditor:
    def __init__(self, slots: Mapping[str, Slot], rng: Random) -> None:
        self._slots, self._rng = slots, rng
        self._meanings = {name: meaning_of(slot) for name, slot in slots.items() if not slot.array}

    def __call__(self, dialogue: Dialogue) -> Dialogue:
        turns = [*dialogue.turns]
        mixed = len({*map(domain_of, dialogue.slots)}) > 1
        edits = ((0.5, self._redate), (0.9 if mixed else 0.2, self._refer), (0.4, self._answer))
        for chance, edit in edits:
            if turns and self._rng.random() < chance:
                turns = edit(turns)
        return evolve(dialogue, turns=turns)

    def _redate(self, turns: Turns) -> Turns:
        rng = self._rng
        for number in range(len(turns)):
            for name, value in brought(turns, number).items():
                pool = {"day": phrases.DAYS, "time": phrases.TIMES}.get(
                    self._meanings.get(name, "")
                )
                typed = value != DONTCARE and says(turns[number].user, value)
                if pool and typed and self._slots[name].spans and not value.isdecimal():
                    new = rng.choice(pool).format(n=rng.randint(10, 23), h=rng.randint(1, 11))
                    held = (each for turn in turns if value in (each := turn.state.get(name, ())))
                    turns = _replaced(
                        turns, name, (*{v: None for each in held for v in each},), new
                    )
        return turns

    def _refer(self, turns: Turns) -> Turns:
        """The user says "the same day" in place of a value.

        Where no other domain holds one, the slot stays empty and the dialogue ends.
        """
        rng = self._rng
        typed = [
            (number, name, value, self._lenders(turns[number - 1].state, name) if number else {})
            for number, turn in enumerate(turns)
            for name, value in brought(turns, number).items()
            if self._meanings.get(name) and says(turn.user, value)
            if not any(name in earlier.state for earlier in turns[:number])
        ]
        if not typed:
            return turns
        number, name, value, lenders = rng.choice([each for each in typed if each[3]] or typed)
        if len(lenders) > 1:
            return turns
        lent, domain = next(iter(lenders.items()), ("", rng.choice(phrases.EARLIER)))
        turn, reference = turns[number], rng.choice(phrases.REFERENCES[self._meanings[name]])
        reference = reference.format(
            domain=rng.choice((domain.removesuffix("s"), phrases.EARLIER[0]))
        )
        user = pattern_of([value]).sub(reference, turn.user)
        if number and len(brought(turns, number)) == 1 and turn.active == turns[number - 1].active:
            user = rng.choice((user, reference, reference.removeprefix("the ")))
        if not lent:
            state = {slot: values for slot, values in turn.state.items() if slot != name}
            return [*turns[:number], evolve(turn, user=user, state=state)]
        later = _replaced(turns[number:], name, turn.state[name], lent)
        return [*turns[:number], evolve(later[0], system=turn.system, user=user), *later[1:]]

    def _lenders(self, state: Mapping[str, tuple[str, ...]], name: str) -> dict[str, str]:
        """The values of the same meaning in other domains, and their domains in words."""
        return {
            values[0]: in_words(domain_of(slot))
            for slot, values in state.items()
            if domain_of(slot) != domain_of(name) and values[0] != DONTCARE
            if self._meanings.get(slot) == self._meanings.get(name)
            if slot in self._slots and not cues.SOURCE_OF_TRAVEL.search(self._slots[slot].name)
        }

    def _answer(self, turns: Turns) -> Turns:
        """The user asks for a feature or turns it down, and the dialogue ends."""
        rng = self._rng
        number = rng.randrange(len(turns))
        turn = turns[number]
        domains = turn.active or {*map(domain_of, turn.state)}
        names = [
            name
            for name, slot in self._slots.items()
            if slot.kind == "boolean" and domain_of(name) in domains and name not in turn.state
        ]
        if not names or not brought(turns, number):
            return turns
        name, wanted = rng.choice(names), rng.random() < 0.4
        slot = self._slots[name]
        value = [each for each in slot.listed if TRUTHS.get(each.lower(), False) == wanted]
        feature = cues.AROUND_A_FEATURE.sub("", slot.name)
        wish = rng.choice(phrases.WANTED if wanted else phrases.UNWANTED).format(slot=feature)
        user = f"{turn.user.rstrip('.!? ')}, {wish}"
        return [*turns[:number], evolve(turn, user=user, state={**turn.state, name: value[:1]})]
