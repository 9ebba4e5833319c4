"""The processes that share one run under torchrun."""

import atexit
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Any, Self, TypeVar

import torch
import torch.distributed as dist
from attrs import frozen
from torch import Tensor

from dst_cl.errors import InputError, TrainingError
from dst_cl.torchrun import under_torchrun

T = TypeVar("T")


@frozen
class ProcessGroup:
    """Every process must make the same calls in the same order. A single one sends nothing."""

    rank: int = 0
    size: int = 1
    _group: Any = None

    @classmethod
    def joined(cls, device: torch.device) -> Self:
        if not under_torchrun():
            return cls()
        if str(device) not in ("cpu", "cuda"):
            raise InputError(f"Under torchrun, --device is cpu or cuda, and not {device}.")
        if device.type == "cuda":
            local = int(os.environ.get("LOCAL_RANK", 0))
            if local >= (gpus := torch.cuda.device_count()):
                raise InputError(f"This machine has {gpus} GPUs. Lower --nproc-per-node.")
            torch.cuda.set_device(local)
        group = _group("cpu:gloo,cuda:nccl" if device.type == "cuda" else "gloo")
        return cls(dist.get_rank(), dist.get_world_size(), group)

    @property
    def is_rank_zero(self) -> bool:
        """Whether this is the process that writes."""
        return self.rank == 0

    def shard(self, items: Sequence[T]) -> Sequence[T]:
        """This process's part, which may be empty. Interleaving evens out sorted lengths."""
        return items[self.rank :: self.size]

    def all_gather(self, item: T) -> list[T]:
        """Every process's item, in order of rank."""
        items = [item] * self.size
        if self.size > 1:
            with _communicating():
                dist.all_gather_object(items, item, self._group)
        return items

    def barrier(self) -> None:
        self.all_gather(None)

    def all_reduce(self, tensors: Sequence[Tensor]) -> None:
        """Replace each tensor by its sum over the processes. They share a device."""
        if self.size > 1 and tensors:
            flat = torch.cat([each.flatten() for each in tensors])
            with _communicating():
                dist.all_reduce(flat, group=self._group)
            parts = flat.split([each.numel() for each in tensors])
            for tensor, part in zip(tensors, parts, strict=True):
                tensor.copy_(part.view_as(tensor))

    def broadcast_weights(self, model: torch.nn.Module) -> None:
        """Copy rank 0's weights, since each process's own may differ in their last bits."""
        if self.size > 1:
            for tensor in model.state_dict().values():
                whole = tensor.contiguous()
                with _communicating():
                    dist.broadcast(whole, 0, self._group)
                tensor.copy_(whole)


SINGLE_PROCESS = ProcessGroup()


@cache
def _group(backend: str) -> Any:
    """A group of our own, since a caller's may lack gloo, over which counts wait for no GPU."""
    with _communicating():
        if not dist.is_initialized():
            dist.init_process_group("gloo")
            atexit.register(dist.destroy_process_group)
        return dist.new_group(backend=backend)


@contextmanager
def _communicating() -> Iterator[None]:
    try:
        yield
    except torch.OutOfMemoryError:
        raise
    except RuntimeError as error:  # gloo has no error class of its own.
        cause = str(error).partition("\n")[0]
        raise TrainingError(
            f"Another process of this run has stopped. --resume continues the run. ({cause})"
        ) from error
