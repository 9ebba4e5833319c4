"""Mending the values that a head has just copied from the user's words."""

from collections.abc import Iterator, Sequence

from dst_cl_contrib.pointer.english.extents import whole
from dst_cl_contrib.pointer.slots import Slot
from dst_cl_contrib.pointer.tracking.threads import Belief, likeliest
from dst_cl_contrib.pointer.words import folded


def mended(
    beliefs: Sequence[Belief], slots: Sequence[Slot], text: str, before: Sequence[str]
) -> tuple[Belief, ...]:
    """Return the beliefs after a turn's `text`. `before` has the values that it found, if any."""
    return (*_uncut([*_unshared(beliefs, slots, text, before)], slots, text, before),)


def _unshared(
    beliefs: Sequence[Belief], slots: Sequence[Slot], text: str, before: Sequence[str]
) -> Iterator[Belief]:
    """Words that are said once fill one slot, which is the one that is surest of them."""
    values, said = [*map(likeliest, beliefs)], folded(text)
    for row, (belief, value, slot) in enumerate(zip(beliefs, values, slots, strict=True)):
        is_new = value and slot.spans and [value] != before[row : row + 1]
        if is_new and said.count(folded(value)) == 1:
            rivals = (other for n, other in enumerate(beliefs) if n != row and values[n] == value)
            if (lead := max((other[value] for other in rivals), default=0)) > belief[value]:
                belief = {**belief, value: belief[value] * (1 - lead)}
            elif lead:  # The winner's chance is that of being right when both cannot be.
                alone = belief[value] * (1 - lead) / max(1 - belief[value] * lead, 1e-6)
                belief = {**belief, value: max(alone, belief[value] / 2)}
        yield belief


def _uncut(
    beliefs: Sequence[Belief], slots: Sequence[Slot], text: str, before: Sequence[str]
) -> Iterator[Belief]:
    """Yield the beliefs with each new value as far as it reaches in the user's text."""
    values = [*map(likeliest, beliefs)]
    for row, (belief, value, slot) in enumerate(zip(beliefs, values, slots, strict=True)):
        is_new = value and [value] != before[row : row + 1] and not slot.array
        others = [each for n, each in enumerate(values) if n != row and slots[n].kind == slot.kind]
        others += before[row : row + 1]
        if is_new and (longer := whole(text, value, slot.kind, others)) != value:
            chance = belief[value] + belief.get(longer, 0.0)
            belief = {each: c for each, c in belief.items() if each != value} | {longer: chance}
        yield belief
