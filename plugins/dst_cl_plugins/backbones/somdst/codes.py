"""A fixed random direction for each slot, which tells apart slots whose names are much alike."""

from collections.abc import Sequence
from hashlib import shake_256

import numpy as np
import torch
from torch import Tensor

from dst_cl import to_device


def codes_of(slots: Sequence[str], width: int) -> Tensor:
    """[slots, width] signs. They are a hash of the name, so no model has to store them."""
    digests = b"".join(shake_256(slot.encode()).digest(width) for slot in slots)
    return torch.tensor(np.frombuffer(digests, np.uint8) % 2 * 2.0 - 1).float().view(-1, width)


def with_codes(vectors: Tensor, slots: Sequence[str], places: Tensor) -> Tensor:
    """Add the code of `slots[places[i]]` to row i, at that row's own length."""
    codes = to_device(codes_of(slots, vectors.shape[1]), vectors.device)
    return vectors + codes[places] * vectors.detach().square().mean(dim=1, keepdim=True).sqrt()
