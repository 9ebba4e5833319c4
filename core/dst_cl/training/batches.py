"""Which examples make up an epoch, and in what batches."""

from collections.abc import Sequence
from random import Random

from dst_cl.config.settings import Settings
from dst_cl.hooks.step import Example

# Sorting a whole epoch by length would pad least, but would keep tasks out of each other's batches.
_BATCHES_SORTED_TOGETHER = 8


def replay_count(new: int, stored: int, share: float) -> int:
    """How many stored examples an epoch holds, repeats included."""
    if not (share and new and stored):
        return stored
    return max(1, round(new * share / (1 - share)))


def draw(examples: Sequence[Example], count: int, rng: Random) -> list[Example]:
    """`count` examples, with none drawn again until all have been."""
    if not count:
        return []
    rounds, rest = divmod(count, len(examples))
    return [*examples] * rounds + rng.sample(examples, rest)


def in_batches(examples: Sequence[Example], size: int) -> list[Sequence[Example]]:
    return [examples[start : start + size] for start in range(0, len(examples), size)]


def epoch_batches(
    new: Sequence[Example], replays: Sequence[Example], settings: Settings, rng: Random
) -> list[Sequence[Example]]:
    """The replayed examples are shuffled in, or come last in the order that they have."""
    size = settings.batch_size
    if settings.replay_order == "last":
        return in_batches([*rng.sample(new, len(new)), *replays], size)
    return shuffled_batches([*new, *replays], size, rng)


def shuffled_batches(
    examples: Sequence[Example], size: int, rng: Random
) -> list[Sequence[Example]]:
    batches = []
    for pool in in_batches(rng.sample(examples, len(examples)), size * _BATCHES_SORTED_TOGETHER):
        batches += in_batches(sorted(pool, key=lambda example: example.length), size)
    rng.shuffle(batches)
    return batches
