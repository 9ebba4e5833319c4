"""Moving a batch to the device without waiting for it."""

from typing import Any, TypeVar

import attrs
import torch

T = TypeVar("T")


def to_device(batch: T, device: torch.device) -> T:
    """Return a tensor, list, tuple, dict or attrs object with its tensors on `device`.

    A copy to a GPU goes through pinned memory, so the host need not wait for queued work.
    """

    def moved(part: Any) -> Any:
        if isinstance(part, torch.Tensor):
            if device.type == "cuda" and part.is_cpu:
                return part.contiguous().pin_memory().to(device, non_blocking=True)
            return part.to(device)
        if type(part) in (list, tuple):
            return type(part)(map(moved, part))
        if type(part) is dict:
            return {key: moved(value) for key, value in part.items()}
        if attrs.has(type(part)):
            fields = (each for each in attrs.fields(type(part)) if each.init)
            return attrs.evolve(part, **{f.alias: moved(getattr(part, f.name)) for f in fields})
        return part

    return batch if device.type == "cpu" else moved(batch)
