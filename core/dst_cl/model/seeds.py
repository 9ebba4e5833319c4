"""Every random stream is derived from the seed and its own name, so no state needs saving."""

from random import Random

import torch


def derived_rng(*path: object) -> Random:
    return Random("/".join(map(str, path)))


def seed_torch(*path: object) -> None:
    torch.manual_seed(derived_rng("torch", *path).getrandbits(63))
