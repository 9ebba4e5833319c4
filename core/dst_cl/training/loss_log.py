"""Reading the updates' losses from the device, and stopping at one that is not finite."""

import math
from collections.abc import Mapping, Sequence

import torch
from attrs import Factory, define
from torch import Tensor

from dst_cl.errors import TrainingError
from dst_cl.hooks.observer import Observer

UPDATES_READ_AT_ONCE = 32
"""On a GPU, where each read makes the host wait for all the work that it has queued."""


@define
class LossLog:
    """Holds each update's loss terms and gradient norm on the device, until `flush`."""

    task: str
    observer: Observer
    pending: list[tuple[Sequence[str], Tensor]] = Factory(list)

    def add(self, terms: Mapping[str, Tensor], norm: Tensor) -> Tensor:
        """Note an update. It returns, on the device, whether all its numbers are finite."""
        numbers = torch.stack([*terms.values(), norm])
        self.pending.append(([*terms], numbers))
        return numbers.isfinite().all()

    def flush(self) -> None:
        """Check the pending updates, and give their losses to the observer in order."""
        pending, self.pending = self.pending, []
        for names, numbers in pending:
            *values, norm = numbers.tolist()
            self.check(names, values, norm)
            self.observer.updated(sum(values))

    def check(self, names: Sequence[str], values: Sequence[float], norm: float = 0.0) -> None:
        faulty = [name for name, each in zip(names, values, strict=True) if not math.isfinite(each)]
        if faulty or not math.isfinite(norm):
            what = f"The loss ({', '.join(faulty)})" if faulty else "The gradient"
            raise TrainingError(
                f"{what} is not finite on task '{self.task}', so training stopped without that "
                "update. Try a lower --lr, or --set precision=fp32."
            )
