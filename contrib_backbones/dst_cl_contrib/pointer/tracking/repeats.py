"""What a second request for a function takes over from the first, as in "one more, same day"."""

from collections.abc import Sequence

import torch
from attrs import evolve

from dst_cl_contrib.pointer.english.sameness import same_things, says_same
from dst_cl_contrib.pointer.slots import Slot
from dst_cl_contrib.pointer.tracking.threads import Thread, likeliest
from dst_cl_contrib.pointer.words import folded

_NAMED, _UNNAMED, _PASSED_OVER, _SILENT = 0.98, 0.54, 0.17, 0.08
"""How often the corpus's training conversations repeat a value that the turn does not give: if
"same" names its slot, if it names none, if it names others, and if the user does not say it."""


def named_as_same(text: str, slots: Sequence[Slot]) -> set[int]:
    """Return the slots that "same" points to, by their names and types, or else descriptions."""
    found: set[int] = set()
    for word, alike in same_things(text).items():
        names = [{*slot.name.split(), *{slot.kind} & {"date", "time"}} for slot in slots]
        descriptions = [{*folded(slot.description).split()} for slot in slots]
        searches = (({word}, names), (alike, names), ({word}, descriptions))
        hits = ([row for row, own in enumerate(each) if own & sought] for sought, each in searches)
        found.update(next(filter(None, hits), ()))
    return found


def with_repeats(thread: Thread, earlier: Thread, slots: Sequence[Slot], text: str) -> Thread:
    """Return the thread of a request that `text` has just opened, given the last request's."""
    held = [row for row, belief in enumerate(earlier.beliefs) if likeliest(belief)]
    named = {held[each] for each in named_as_same(text, [slots[row] for row in held])}
    otherwise = _PASSED_OVER if named else _UNNAMED if says_same(text) else _SILENT
    beliefs, repeated = [*thread.beliefs], [False] * len(slots)
    for row in held:
        own, value = likeliest(beliefs[row]), likeliest(earlier.beliefs[row])
        if own and not says_same(own):
            continue
        share = _NAMED if row in named else otherwise
        belief = {each: chance * (1 - share) for each, chance in beliefs[row].items()}
        belief[value] = belief.get(value, 0.0) + share * earlier.beliefs[row][value]
        beliefs[row], repeated[row] = belief, likeliest(belief) == value
    # The follower must know that these slots are filled, or a later turn could empty them.
    rows = torch.tensor(repeated, device=thread.past.hidden.device)[:, None]
    past = evolve(thread.past, hidden=earlier.past.hidden.where(rows, thread.past.hidden))
    return evolve(thread, beliefs=(*beliefs,), past=past)
