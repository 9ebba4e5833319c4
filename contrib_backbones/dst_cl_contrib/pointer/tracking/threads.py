"""Reading states off a head, turn by turn. A turn's cost does not grow with the conversation."""

from collections.abc import Mapping, Sequence
from itertools import zip_longest

import torch
from attrs import astuple, frozen
from torch import Tensor

from dst_cl import DONTCARE
from dst_cl_contrib.pointer.english.lexicon import BETWEEN_ITEMS
from dst_cl_contrib.pointer.network.follower import (
    ADD,
    CARRY,
    LONGEST_PIECE,
    NONE,
    REMOVE,
    SOURCES,
    Past,
    beginning,
)
from dst_cl_contrib.pointer.network.head import Head
from dst_cl_contrib.pointer.slots import Slot
from dst_cl_contrib.pointer.tracking.turn_reader import TurnReader
from dst_cl_contrib.pointer.words import Utterance, Words

_WINDOW = 2 * LONGEST_PIECE
"""The utterances that a value may still be taken from. A value that is held stays for ever."""
_NEGLIGIBLE = 0.003

Belief = Mapping[str, float]
"""The chance of each value of a slot. The empty text is no value."""


@frozen(eq=False)
class Heard:
    """A turn as one head hears it."""

    words: Words
    states: Tensor
    own: tuple[bool, bool]
    """Whether the system's utterance and the user's are about the head's domain."""
    settled: bool = False
    """Whether it may change no value, and only informs later turns."""


@frozen(eq=False)
class _Offers:
    """What one utterance would most likely give each slot."""

    utterance: Utterance
    chances: Sequence[Sequence[float]]
    picks: Sequence[Sequence[Sequence[int]]]
    """The first and the last place of a span, or -1 and the column of a listed value."""

    def of(self, row: int, slot: Slot) -> list[tuple[str, float]]:
        offers = [
            (first >= 0, self._value(first, last, slot), chance)
            for chance, (first, last) in zip(self.chances[row], self.picks[row], strict=True)
            if chance > _NEGLIGIBLE
        ]
        # A listed number never stands in for one that was said.
        said = next((value for copied, value, _ in offers if copied and value.isdecimal()), None)
        return [
            (said if said and not copied and value.isdecimal() else value, chance)
            for copied, value, chance in offers
        ]

    def _value(self, first: int, last: int, slot: Slot) -> str:
        if first < 0:
            return (DONTCARE, *slot.listed)[last]
        return slot.written(self.utterance.spelling(first, last))


@frozen(eq=False)
class Thread:
    """One head's view of one conversation."""

    reader: TurnReader
    past: Past
    offers: tuple[_Offers | None, ...]
    beliefs: tuple[Belief, ...]
    mixed: bool = False
    """Whether it has heard an utterance about another domain."""
    hidden: Sequence[bool] = ()
    """For each slot, whether a framed state leaves it out now. Empty if states are not framed."""

    def values(self, framed: bool) -> list[tuple[str, float]]:
        """Each slot's likeliest value, and its chance."""
        return [
            ("", 1.0) if hidden else max(belief.items(), key=lambda each: each[1])
            for belief, hidden in zip_longest(self.beliefs, self.hidden if framed else ())
        ]


def likeliest(belief: Belief) -> str:
    return max(belief, key=belief.__getitem__)


def begin(reader: TurnReader) -> Thread:
    slots, width = reader.queries.slots.shape
    past = beginning(1, slots, width, 0, reader.queries.slots)
    return Thread(reader, past, (), ({"": 1.0},) * slots)


def advance(
    head: Head, threads: Sequence[Thread], unheard: Sequence[Sequence[Heard]]
) -> list[Thread]:
    """Take threads about the same slots through the same number of further turns."""
    reader, turns = threads[0].reader, [turn for each in unheard for turn in each]
    question, device = reader.queries.question, reader.queries.slots.device
    utterances = [part for turn in turns for part in turn.words.utterances]
    read = reader([turn.words for turn in turns], [turn.states for turn in turns])
    grid = torch.arange(len(utterances), device=device).view(len(threads), -1)

    flags = [[flag for turn in each for flag in turn.own] for each in unheard]
    mixed = [thread.mixed or not all(own) for thread, own in zip(threads, flags, strict=True)]
    own = None
    if any(mixed):
        own = torch.tensor(flags, device=device)[:, None].expand(-1, len(question.slots), -1)
    longest = max(len(thread.offers) for thread in threads)
    past = _joined([thread.past for thread in threads], longest)
    followed = reader.follow(read, grid, own, past)

    offers, count = [*map(_Offers, utterances, read.chances, read.picks)], len(flags[0])
    choices, edits = followed.choices.softmax(dim=3).tolist(), followed.edits.tolist()
    borrowed = None if followed.borrowed is None else followed.borrowed.tolist()
    hidden, steps, *by_utterance = astuple(followed.past, recurse=False)
    hides: list[list[bool]] = [[]] * len(threads)
    if head.framing is not None:
        hides = (head.hides(followed.features, question)[..., -1] > 0).tolist()
    advanced = []
    for place, thread in enumerate(threads):
        padding = [None] * (longest - len(thread.offers))
        heard = (*padding, *thread.offers, *offers[place * count : (place + 1) * count])
        beliefs = [*thread.beliefs]
        for row, slot in enumerate(question.slots):
            for step, gate in enumerate(choices[place][row]):
                loans = borrowed[place][row][step] if borrowed else [0.0]
                is_kept = gate[CARRY] > 1 - _NEGLIGIBLE and max(loans) <= _NEGLIGIBLE
                if is_kept or unheard[place][step].settled:
                    continue
                offered = _offered(gate[SOURCES:], heard, row, slot)
                if slot.array:
                    logits = edits[place][row][step]
                    offered = _edited(beliefs[row], offered, logits.index(max(logits)), slot)
                lent = _offered(loans, heard, row, slot)
                beliefs[row] = _updated(beliefs[row], gate, offered, lent)
        kept = min(len(thread.offers) + count, _WINDOW)
        parts = [hidden, steps, *(each[:, :, -kept:] for each in by_utterance)]
        if len(threads) > 1:  # A view would keep the whole batch's tensors alive.
            parts = [each[place : place + 1].clone() for each in parts]
        advanced.append(
            Thread(reader, Past(*parts), heard[-kept:], (*beliefs,), mixed[place], hides[place])
        )
    return advanced


def _joined(pasts: Sequence[Past], utterances: int) -> Past:
    """One batch, in which shorter pasts begin with utterances that say nothing."""
    if len(pasts) == 1:
        return pasts[0]
    _, slots, width = pasts[0].hidden.shape
    blanks = astuple(
        beginning(len(pasts), slots, width, utterances, pasts[0].hidden), recurse=False
    )
    for place, past in enumerate(pasts):
        for blank, part in zip(blanks, astuple(past, recurse=False), strict=True):
            (
                blank[place, :, blank.shape[2] - part.shape[2] :]
                if part.dim() > 2
                else blank[place]
            ).copy_(part[0])
    return Past(*blanks)


def _offered(
    weights: Sequence[float], heard: Sequence[_Offers | None], row: int, slot: Slot
) -> list[tuple[str, float]]:
    """`weights` has the chance that each utterance is the source."""
    sources = [(weight, at) for at, weight in enumerate(weights) if weight > _NEGLIGIBLE]
    return [
        (value, weight * chance)
        for weight, at in sorted(sources, reverse=True)
        if (offers := heard[at])
        for value, chance in offers.of(row, slot)
    ]


def _updated(
    belief: Belief,
    gate: Sequence[float],
    offered: Sequence[tuple[str, float]],
    lent: Sequence[tuple[str, float]],
) -> Belief:
    empty = belief[""] * gate[CARRY] + gate[NONE]
    parts = [(value, chance * gate[CARRY]) for value, chance in belief.items() if value]
    parts += [*offered, *((value, chance * empty) for value, chance in lent)]
    totals, spellings = {"": empty * (1 - sum(chance for _, chance in lent))}, {"": ""}
    for value, chance in sorted(parts, key=lambda part: -part[1]):
        value = spellings.setdefault(value.lower(), value)
        totals[value] = min(totals.get(value, 0.0) + chance, 1.0)
    return {value: chance for value, chance in totals.items() if not value or chance > _NEGLIGIBLE}


def _edited(
    belief: Belief, offered: Sequence[tuple[str, float]], edit: int, slot: Slot
) -> list[tuple[str, float]]:
    """The arrays that the offered items would leave."""
    best = likeliest(belief)
    held = {item.lower(): item for item in best.split(", ") if item and item != DONTCARE}

    def applied(value: str) -> str:
        items = [slot.written(item) for item in BETWEEN_ITEMS.split(value) if item]
        new = {item.lower(): item for item in items}
        if edit == REMOVE and new.keys() & held.keys():
            return ", ".join(item for key, item in held.items() if key not in new)
        return ", ".join((held | new if edit == ADD and value != DONTCARE else new).values())

    return [(applied(value), chance) for value, chance in offered]
