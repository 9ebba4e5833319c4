"""The matcher's losses: what a turn does, which function it fits, and which slots it gives."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from dst_cl_contrib.pointer.network.matcher import Matcher
from dst_cl_contrib.pointer.network.reader import NEVER
from dst_cl_contrib.pointer.training.labels import Intent, intents
from dst_cl_contrib.pointer.training.losses import UNKNOWN, misses
from dst_cl_contrib.pointer.training.sources import Lesson
from dst_cl_contrib.pointer.words import Words

WEIGHTS = {"acts": 2.0, "serves": 1.5, "function": 0.7, "gives": 0.6}

_STAYING = 2.0
"""In log-odds. A turn that only goes on with the last function need not sound like it."""


def _acts(intent: Intent) -> list[float]:
    aside = not intent.functions if intent.is_known else UNKNOWN
    new, drop, several = intent.request == "new", intent.request == "drop", intent.functions[1:]
    return [*map(float, (intent.opens, aside, new, drop, bool(several), bool(intent.changed)))]


def losses_of(
    matcher: Matcher,
    lessons: Sequence[Lesson],
    turns: Sequence[Words],
    states: Sequence[Tensor],
    read: Callable[[str], Tensor],
) -> dict[str, Tensor]:
    """Return rows of each term. Another lesson's functions serve none of a lesson's requests."""
    functions = [(lesson, name) for lesson in lessons for name in lesson.purposes]
    slots = [lesson.slots.get(name, {}) for lesson, name in functions]
    described = matcher.describe(
        [read(lesson.purposes[name]) for lesson, name in functions],
        [[torch.cat([*map(read, slot.texts)]) for slot in own.values()] for own in slots],
    )
    uttered = matcher.hear(turns, states)
    wholes, words, given = matcher(uttered, described)
    logits, longest = matcher.logits(wholes, words), given.shape[2]

    turn_intents = (
        (lesson, intent) for lesson in lessons for d in lesson.dialogues for intent in intents(d)
    )
    acts, serves, priors, rights, gives = [], [], [], [], []
    for lesson, intent in turn_intents:
        right = [own is lesson and name in intent.functions for own, name in functions]
        rival = [own is lesson or name not in lesson.purposes for own, name in functions]
        judged = intent.opens or (intent.is_known and not (intent.functions or intent.last))
        acts.append(_acts(intent))
        serves.append(
            [float(a) if b and judged else UNKNOWN for a, b in zip(right, rival, strict=True)]
        )
        priors.append(
            [
                _STAYING * (name == intent.last) if own is lesson else NEVER
                for own, name in functions
            ]
        )
        rights.append(right)
        gives.append(
            [
                float(slot in intent.changed)
                if slot and (hit or not intent.functions) and own is lesson
                else UNKNOWN
                for hit, (own, _), names in zip(right, functions, slots, strict=True)
                for slot in (*names, *[""] * (longest - len(names)))
            ]
        )
    chosen = (logits + logits.new_tensor(priors)).log_softmax(dim=1)
    return {
        "acts": misses(uttered.acts, logits.new_tensor(acts)),
        "serves": misses(logits, logits.new_tensor(serves)),
        "function": -chosen[torch.tensor(rights)],
        "gives": misses(given.flatten(1), logits.new_tensor(gives)),
    }
