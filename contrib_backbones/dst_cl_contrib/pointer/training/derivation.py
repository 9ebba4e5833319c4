"""Which dialogues a phase derives from its own, and by which edits."""

import math
from collections.abc import Mapping, Sequence
from itertools import cycle, islice
from random import Random

from attrs import evolve

from dst_cl import Dialogue, Phase
from dst_cl_contrib.pointer.slots import Slot
from dst_cl_contrib.pointer.training.augmentation import Augmenter
from dst_cl_contrib.pointer.training.everyday import EverydayEditor
from dst_cl_contrib.pointer.training.offers import with_offer
from dst_cl_contrib.pointer.training.unfilled import Filler

_STORED_SHARE = 0.35
"""A few stored dialogues stand for all that a head knew, so this share of variants is theirs."""


def with_derived(
    phase: Phase,
    slots: Mapping[str, Slot],
    count: int,
    stored: Sequence[Dialogue],
    rng: Random,
    offers: bool = False,
) -> Phase:
    """`count` derived dialogues take the place of later epochs, so the cost stays about equal."""
    real = phase.dialogues
    augment, filler = Augmenter(slots, [*real, *stored], rng), Filler(slots, rng)

    def derive(sources: Sequence[Dialogue], count: int) -> list[Dialogue]:
        derived = [*map(augment, islice(cycle(rng.sample(sources, len(sources))), count))]
        if augment.english:
            derived[::3] = map(EverydayEditor(slots, rng), derived[::3])
            derived[1::5] = map(filler, derived[1::5])
        if augment.english and offers:
            derived[2::4] = (with_offer(each, slots, rng) for each in derived[2::4])
        return derived

    of_stored = round(count * _STORED_SHARE) if stored else 0
    return evolve(
        phase,
        dialogues=[*real, *derive(real, count - of_stored)],
        replay=[*phase.replay, *derive(stored, of_stored)],
        epochs=math.ceil(phase.epochs * len(real) / (len(real) + count)),
    )
