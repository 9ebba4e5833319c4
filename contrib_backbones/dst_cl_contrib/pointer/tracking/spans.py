"""Mending the values that a head has just copied from the user's words."""

from collections.abc import Iterator, Sequence

from dst_cl import DONTCARE
from dst_cl_contrib.pointer.english.extents import whole
from dst_cl_contrib.pointer.english.moments import beside, has_half, is_settled, pieced
from dst_cl_contrib.pointer.slots import Slot
from dst_cl_contrib.pointer.tracking.threads import Belief, likeliest
from dst_cl_contrib.pointer.words import folded

_ODDS_IF_REQUIRED = 4
"""How much likelier a doubtful value is for a required slot than for another, in the corpus."""
_PIECED = 0.8
"""The trust in a date-time whose halves were said apart."""


def mended(
    beliefs: Sequence[Belief],
    slots: Sequence[Slot],
    text: str,
    before: Sequence[str],
    system: str = "",
) -> tuple[Belief, ...]:
    """Return the beliefs after a user's `text`. `before` has the values that it found, if any."""
    uncut = [*_uncut([*_unshared(beliefs, slots, text, before)], slots, text, before)]
    return (*_timed(uncut, slots, text, before, system),)


def expected(
    beliefs: Sequence[Belief], slots: Sequence[Slot], text: str, before: Sequence[Belief]
) -> tuple[Belief, ...]:
    """Return the beliefs after a turn, given that users seldom leave a required value out.

    A head is not told which slots are required. `before` has its beliefs before the turn.
    """
    raised = [*beliefs]
    for row, (old, new, slot) in enumerate(zip(before, beliefs, slots, strict=True)):
        gains = {v: c - old.get(v, 0.0) for v, c in new.items() if v and c > old.get(v, 0.0)}
        if slot.required and gains and not likeliest(old):
            gained, empty = sum(gains.values()), new[""]
            scale = (gained + empty) / (_ODDS_IF_REQUIRED * gained + empty)
            more = {v: new[v] + gain * (_ODDS_IF_REQUIRED * scale - 1) for v, gain in gains.items()}
            raised[row] = {**new, **more, "": empty * scale}
    found = [*map(likeliest, beliefs)]
    return (*raised,) if [*map(likeliest, raised)] == found else mended(raised, slots, text, found)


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
            belief = _replaced(belief, value, longer)
        yield belief


def _timed(
    beliefs: Sequence[Belief], slots: Sequence[Slot], text: str, before: Sequence[str], system: str
) -> Iterator[Belief]:
    """A starter has learned dates and times apart, so it takes only half of a date-time."""
    values = [*map(likeliest, beliefs)]
    rivals = [each for each in slots if each.kind in ("date", "time")]
    for row, (belief, value, slot) in enumerate(zip(beliefs, values, slots, strict=True)):
        if not slot.timed or slot.array or value in ("", DONTCARE):
            yield belief
            continue
        held, source = (
            "".join(before[row : row + 1]),
            text if has_half(text) else f"{system}\n{text}",
        )
        both, trust = beside(source, value) if value != held else None, 1.0
        # Another slot might own the other half, though a start and an end may share their day.
        if not both and all(each.timed for each in rivals):
            both, trust = pieced(text, value, held, len(rivals) == 1), _PIECED
        if both and is_settled(source, both, [*values[:row], *values[row + 1 :], held]):
            belief = {each: c * trust for each, c in _replaced(belief, value, both).items()}
        yield belief


def _replaced(belief: Belief, value: str, longer: str) -> Belief:
    chance = belief[value] + (belief.get(longer, 0.0) if longer != value else 0.0)
    return {each: c for each, c in belief.items() if each != value} | {longer: chance}
