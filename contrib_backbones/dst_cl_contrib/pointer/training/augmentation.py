"""Dialogues derived from real ones, which show what a small data set does not.

People give new values, correct and refuse them, take them back, answer in a word, mistype and
chat. Each edit here keeps the labels true.
"""

import re
import string
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from random import Random

from attrs import evolve

from dst_cl import DONTCARE, Dialogue, Turn, domain_of
from dst_cl_contrib.pointer.english import cues, phrases
from dst_cl_contrib.pointer.english.lexicon import DIGITS, IN_WORDS
from dst_cl_contrib.pointer.slots import Slot

Turns = list[Turn]


def pattern_of(values: Iterable[str]) -> re.Pattern[str]:
    choices = "|".join(map(re.escape, sorted(values, key=lambda each: (-len(each), each))))
    return re.compile(
        rf"(?<![A-Za-zÀ-ɏ\d])(?<!\d[:.,])(?:{choices})(?![A-Za-zÀ-ɏ\d]|[:.,]\d)", re.I
    )


def says(text: str, value: str) -> bool:
    return value.lower() in text.lower() and bool(pattern_of([value]).search(text))


def brought(turns: Turns, number: int) -> dict[str, str]:
    """The values that a turn changes, each in a spelling that the user typed if there is one."""
    before, turn = turns[number - 1].state if number else {}, turns[number]
    return {
        slot: next((each for each in spellings if says(turn.user, each)), spellings[0])
        for slot, spellings in turn.state.items()
        if not {*spellings} & {*before.get(slot, ())}
    }


class Augmenter:
    def __init__(
        self, slots: Mapping[str, Slot], dialogues: Sequence[Dialogue], rng: Random
    ) -> None:
        self._slots, self._rng = slots, rng
        seen: defaultdict[str, dict[str, None]] = defaultdict(dict)
        for name, slot in slots.items():
            seen[name] |= dict.fromkeys(slot.examples if slot.spans else slot.listed)
        for dialogue in dialogues:
            for turn in dialogue.turns:
                for name, value in turn.values.items():
                    if value != DONTCARE and name in slots:
                        seen[name][value] = None
        self._values = {name: [*values] for name, values in seen.items()}
        said = [turn.user.lower() for dialogue in dialogues[:500] for turn in dialogue.turns]
        self.english = (
            sum(not cues.COMMON_WORDS.isdisjoint(each.split()) for each in said) > len(said) / 5
        )
        self._topics = " ".join([*said, *(f"{s.domain} {s.name}" for s in slots.values())]).lower()

    def __call__(self, dialogue: Dialogue, swap: float = 0.7) -> Dialogue:
        """`swap` is the chance of other values, which make most of a dialogue's turns new."""
        edits: list[tuple[float, Callable[[Turns], Turns]]] = [
            (swap, self._swap),
            (0.4, self._bare),
        ]
        if self.english:
            edits += [(0.2, self._correct), (0.2, self._refuse), (0.35, self._digress)]
            edits += [(0.45, self._revise)]
        return self._edited(dialogue, *edits, (0.25, self._mistype), (0.3, self._lower))

    def retyped(self, dialogue: Dialogue) -> Dialogue:
        """Return the same turns with other values, typing errors or lower case."""
        retyped = self._edited(dialogue, (0.45, self._swap))
        if len(retyped.labels) < len(dialogue.labels):  # A correction has lost its point.
            retyped = dialogue
        return self._edited(retyped, (0.15, self._mistype), (0.2, self._lower))

    def _edited(
        self, dialogue: Dialogue, *edits: tuple[float, Callable[[Turns], Turns]]
    ) -> Dialogue:
        turns = [*dialogue.turns]
        for chance, edit in edits:
            if turns and self._rng.random() < chance:
                turns = edit(turns)
        return evolve(dialogue, turns=turns)

    def _is_plain(self, name: str, value: str) -> bool:
        """Whether another value could stand in its place."""
        slot = self._slots.get(name)
        return slot is not None and not slot.array and slot.kind != "boolean" and value != DONTCARE

    def _other(self, name: str, value: str) -> str:
        rng, slot = self._rng, self._slots[name]
        if value.isdecimal() and len(value) < 3 and slot.spans:
            return str(
                rng.choice([n for n in range(2, rng.choice((9, 13, 30))) if n != int(value)])
            )
        others = [each for each in rng.choices(self._values[name] or [value], k=4) if each != value]
        other = others[0] if others else value
        if not slot.spans or slot.listed or slot.stems or rng.random() < 0.5:
            return other
        if re.search(r"\d", other):
            if slot.kind in ("date", "time") or cues.TIMETABLE.search(slot.name):
                return other
            return re.sub(r"\d", lambda _: str(rng.randint(1, 9)), other)
        if slot.kind != "string" or cues.CALENDAR.search(slot.name) or not other.isascii():
            return other
        # A name that the encoder has never met, of another length than the known ones.
        words = [self._coined(word) if rng.random() < 0.6 else word for word in other.split()]
        return " ".join(words + [self._coined(other) for _ in range(rng.choice((0, 0, 1, 1, 2)))])

    def _coined(self, like: str) -> str:
        rng = self._rng
        if rng.random() < 0.4:
            word = rng.choice([each for text in phrases.ASIDES for each in text.split()[1:]])
        else:
            parts = ("bcdfghklmnprstvwz", "aeiou", ("", "", "n", "r", "l", "s"))
            word = "".join(rng.choice(each) for _ in range(rng.randint(1, 3)) for each in parts)
        word = word if word.isalpha() and len(word) > 3 else rng.choice(phrases.FILLERS["name"])
        return word.capitalize() if like[0].isupper() else word.lower()

    def _swap(self, turns: Turns) -> Turns:
        rng, swaps = self._rng, dict[str, tuple[str, str]]()
        owners: defaultdict[str, set[str]] = defaultdict(set)
        for number, turn in enumerate(turns):
            for name, value in brought(turns, number).items():
                spellings = [*turn.state[name], *filter(None, [IN_WORDS.get(value)])]
                for each in spellings:
                    owners[each.lower()].add(name.partition("-")[2] if value.isdecimal() else "")
                text = " ".join(f"{each.system} {each.user}" for each in turns[: number + 1])
                spelled = any(says(text, each) for each in spellings)
                # "one" is also a pronoun, and a list often gives it unspelled.
                if self._is_plain(name, value) and spelled and value != "1" and rng.random() < 0.7:
                    new = swaps.get(value.lower(), ("", ""))[0] or self._other(name, value)
                    swaps |= {each.lower(): (new, name) for each in spellings}
        # Two slots that hold the same number by chance would both get the new one.
        swaps = {old: new for old, new in swaps.items() if len(owners[old]) == 1}
        if not swaps:
            return turns
        pattern = pattern_of(swaps)

        def replaced(found: re.Match[str]) -> str:
            new, name = swaps.get(found[0].lower(), (found[0], ""))
            in_words = found[0].lower() in DIGITS and self._slots[name].digits
            return IN_WORDS.get(new, new) if in_words else new

        def label(name: str, value: str) -> str:
            if value.lower() in swaps:
                return swaps[value.lower()][0]
            return pattern.sub(replaced, value) if self._slots[name].spans else value

        return [
            evolve(
                turn,
                system=pattern.sub(replaced, turn.system),
                user=pattern.sub(replaced, turn.user),
                state={
                    name: [label(name, each) for each in values] if name in self._slots else values
                    for name, values in turn.state.items()
                },
            )
            for turn in turns
        ]

    def _typed(self, turns: Turns) -> list[tuple[int, str, str]]:
        """Each turn, slot and value that the user typed."""
        return [
            (number, name, value)
            for number, turn in enumerate(turns)
            for name, value in brought(turns, number).items()
            if self._is_plain(name, value) and says(turn.user, value)
        ]

    def _bare(self, turns: Turns) -> Turns:
        turns = [*turns]
        for number, name, value in self._typed(turns):
            turn = turns[number]
            if number and len(brought(turns, number)) == 1 and self._rng.random() < 0.6:
                if not self.english or turn.active != turns[number - 1].active:
                    continue
                if self._rng.random() < 0.25:
                    turns[number] = evolve(
                        turn, system=self._say(phrases.QUESTIONS, name), user=value
                    )
                elif cues.QUESTION.search(turn.system):
                    turns[number] = evolve(turn, user=value)
        return turns

    def _say(self, choices: Sequence[str], name: str = "", **values: str) -> str:
        rng = self._rng
        fillers = {key: rng.choice(each) for key, each in phrases.FILLERS.items()}
        slot = self._slots[name].name if name else ""
        return rng.choice(choices).format(slot=slot, **fillers, **values)

    def _correct(self, turns: Turns) -> Turns:
        if not (typed := self._typed(turns)):
            return turns
        number, name, value = self._rng.choice(typed)
        if (old := self._other(name, value)).lower() == value.lower():
            return turns
        phrase = self._say(phrases.CORRECTIONS, old=old, new=value)
        user = pattern_of([value]).sub(lambda _: phrase, turns[number].user, count=1)
        return [*turns[:number], evolve(turns[number], user=user), *turns[number + 1 :]]

    def _refuse(self, turns: Turns) -> Turns:
        """Before the user gives a value, they rule another out."""
        typed = [each for each in self._typed(turns) if not each[2].isdecimal()]
        if not typed:
            return turns
        rng = self._rng
        number, name, value = rng.choice(typed)
        turn = turns[number]
        refusal = self._say(phrases.REFUSALS, old=self._other(name, value))
        if number and (rng.random() < 0.5 or name in turns[number - 1].state):
            if turn.active != turns[number - 1].active or says(refusal, value):
                return turns
            refused = evolve(turn, user=refusal, state=turns[number - 1].state)
            again = evolve(turn, system=self._say(phrases.PROMPTS))
            return [*turns[:number], refused, again, *turns[number + 1 :]]
        if number and any(name in each.state for each in turns[:number]):
            return turns
        # The rest of the dialogue would rest on the value, so it ends here.
        state = {slot: values for slot, values in turn.state.items() if slot != name}
        rest = pattern_of([value]).sub("", turn.user).rstrip(".?! ")
        user = cues.LOOSE_END.sub("", rest) + f", {refusal}"
        return [*turns[:number], evolve(turn, user=user.lstrip(", "), state=state)]

    def _revise(self, turns: Turns) -> Turns:
        """The user changes or withdraws what they have said, and the dialogue ends."""
        rng = self._rng
        turns = turns[: rng.randint((len(turns) + 1) // 2, len(turns))]
        for _ in range(rng.choice((1, 1, 2, 3))):
            last = turns[-1]
            domains = last.active or {*map(domain_of, last.state)}
            held = [
                name for name in last.state if domain_of(name) in domains and name in self._slots
            ]
            if not held or len(domains) > 1:
                break
            name, state, draw = rng.choice(held), dict(last.state), rng.random()
            old = rng.choice(state[name])
            if draw < 0.15:
                user, state = (
                    self._say(phrases.RESETS),
                    {s: state[s] for s in state if s not in held},
                )
            elif not self._is_plain(name, old):
                continue
            elif draw < 0.55 or (new := self._other(name, old)) == old:
                user = self._say(phrases.CLEARINGS, name, old=old)
                del state[name]
            else:
                user, state[name] = self._say(phrases.CHANGES, name, old=old, new=new), (new,)
            turns.append(evolve(last, system=self._say(phrases.PROMPTS), user=user, state=state))
        return turns

    def _digress(self, turns: Turns) -> Turns:
        """A turn that changes nothing: an empty one, small talk, or an unknown request."""
        rng = self._rng
        number, choices = rng.choice((0, rng.randint(0, len(turns)), len(turns))), phrases.ASIDES
        topic, requests = rng.choice([*phrases.REQUESTS.items()])
        if rng.random() < 0.4 and not any(word in self._topics for word in topic.split()):
            choices = requests
        if not number:
            aside = evolve(turns[0], user=self._say(choices), state={})
            return [aside, evolve(turns[0], system=self._say(phrases.PROMPTS)), *turns[1:]]
        # The system may ask its next question twice.
        asking = turns[number].system if number < len(turns) and rng.random() < 0.5 else ""
        system = asking or self._say(phrases.PROMPTS)
        aside = evolve(turns[number - 1], system=system, user=self._say(choices))
        return [*turns[:number], aside, *turns[number:]]

    def _mistype(self, turns: Turns) -> Turns:
        rng = self._rng
        values = " ".join(v for turn in turns for each in turn.state.values() for v in each).lower()

        def mistyped(found: re.Match[str]) -> str:
            word, at = found[0], rng.randrange(1, len(found[0]) - 1)
            if word.lower() in values or rng.random() > 0.2:
                return word
            middle = ("", word[at] * 2, rng.choice(string.ascii_lowercase))
            swapped = word[:at] + word[at + 1] + word[at] + word[at + 2 :]
            return rng.choice([swapped, *(word[:at] + each + word[at + 1 :] for each in middle)])

        return [
            evolve(turn, user=re.sub(r"[A-Za-z]{4,}", mistyped, turn.user).rstrip(".?!"))
            if rng.random() < 0.4
            else turn
            for turn in turns
        ]

    def _lower(self, turns: Turns) -> Turns:
        return [evolve(turn, user=turn.user.lower()) for turn in turns]
