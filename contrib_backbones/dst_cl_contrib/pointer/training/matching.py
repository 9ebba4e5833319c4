"""The matcher's losses: what a turn does, which function it fits, and which slots it gives."""

from collections.abc import Callable, Iterator, Sequence

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from dst_cl import Dialogue
from dst_cl_contrib.pointer.network.matcher import Matcher
from dst_cl_contrib.pointer.network.reader import NEVER
from dst_cl_contrib.pointer.training.labels import Intent, intents
from dst_cl_contrib.pointer.training.sources import Lesson
from dst_cl_contrib.pointer.words import Words

WEIGHTS = {"acts": 2.0, "serves": 1.5, "function": 0.7, "gives": 0.6}

_UNKNOWN = -1.0
_STAYING = 2.0
"""In log-odds. A turn that only goes on with the last function need not sound like it."""


def _acts(intent: Intent) -> list[float]:
    aside = not intent.functions if intent.is_known else _UNKNOWN
    new, drop, several = intent.request == "new", intent.request == "drop", intent.functions[1:]
    return [*map(float, (intent.opens, aside, new, drop, bool(several), bool(intent.changed)))]


def _misses(logits: Tensor, wanted: list[list[float]]) -> Tensor:
    targets = logits.new_tensor(wanted)
    known = targets != _UNKNOWN
    return binary_cross_entropy_with_logits(logits[known], targets[known], reduction="none")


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

    acts, serves, priors, rights, gives = [], [], [], [], []
    for lesson, intent in _intents(lessons):
        right = [own is lesson and name in intent.functions for own, name in functions]
        rival = [own is lesson or name not in lesson.purposes for own, name in functions]
        judged = intent.opens or (intent.is_known and not (intent.functions or intent.last))
        acts.append(_acts(intent))
        serves.append(
            [float(a) if b and judged else _UNKNOWN for a, b in zip(right, rival, strict=True)]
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
                else _UNKNOWN
                for hit, (own, _), names in zip(right, functions, slots, strict=True)
                for slot in (*names, *[""] * (longest - len(names)))
            ]
        )
    chosen = (logits + logits.new_tensor(priors)).log_softmax(dim=1)
    return {
        "acts": _misses(uttered.acts, acts),
        "serves": _misses(logits, serves),
        "function": -chosen[torch.tensor(rights)],
        "gives": _misses(given.flatten(1), gives),
    }


def _intents(lessons: Sequence[Lesson]) -> Iterator[tuple[Lesson, Intent]]:
    dialogues: list[tuple[Lesson, Dialogue]] = [
        (each, d) for each in lessons for d in each.dialogues
    ]
    return ((lesson, intent) for lesson, dialogue in dialogues for intent in intents(dialogue))
