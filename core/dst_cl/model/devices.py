"""Where training runs, and in which precision."""

import ctypes
import os
import platform
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Self

import torch
from attrs import frozen

from dst_cl.errors import InputError, TrainingError, is_out_of_memory, unknown

_M_TRIM_THRESHOLD, _M_MMAP_MAX = -1, -4

if hasattr(os, "register_at_fork"):
    # A forked child inherits GNU OpenMP's pool without its threads, and would wait for them for
    # ever. PyTorch's own data workers avoid that in the same way.
    os.register_at_fork(after_in_child=lambda: torch.set_num_threads(1))


def choose_device(name: str) -> torch.device:
    """Return the device of that name, or the best for `auto`, or raise `InputError`."""
    counts = {"cuda": torch.cuda.device_count(), "mps": int(torch.mps.is_available()), "cpu": 1}
    if name == "auto":
        return torch.device(next(kind for kind, count in counts.items() if count))
    if not re.fullmatch(r"cpu|mps|cuda(:(0|[1-9][0-9]?))?", name):
        raise unknown("device", name, ["auto", *counts])
    device = torch.device(name)
    if (device.index or 0) >= counts[device.type]:
        raise InputError(f"PyTorch finds no device '{name}' on this machine.")
    return device


def conversations_at_once(device: torch.device) -> int:
    """The size of a batch in prediction: on a GPU, four for each GiB, from 32 to 256."""
    memory = torch.cuda.get_device_properties(device).total_memory if device.type == "cuda" else 0
    return min(max(4 * (memory >> 30), 32), 256)


@contextmanager
def memory_advice() -> Iterator[None]:
    try:
        yield
    except (MemoryError, RuntimeError) as error:
        if not (isinstance(error, torch.OutOfMemoryError) or is_out_of_memory(error)):
            raise
        raise TrainingError(
            "The device ran out of memory. --set micro_batch_size=N takes the same updates N "
            "examples at a time, and a resumed run may change it. A smaller --encoder or a lower "
            "backbone.max_length needs less, too."
        ) from error


def _has_fast_bf16(device: torch.device) -> bool:
    """Where bf16 is emulated, it is slower than fp32."""
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device) >= (8, 0)
    if device.type == "cpu":
        capabilities = torch.cpu.get_capabilities()
        return bool(capabilities.get("avx512_bf16") or capabilities.get("amx_bf16"))
    return False


@frozen
class Compute:
    """A device, and the precision that it trains in."""

    device: torch.device
    bf16: bool = False

    @classmethod
    def choose(cls, device: str, precision: str) -> Self:
        chosen = choose_device(device)
        return cls(chosen, precision == "bf16" or (precision == "auto" and _has_fast_bf16(chosen)))

    @property
    def on_gpu(self) -> bool:
        return self.device.type == "cuda"

    def autocast(self) -> torch.autocast:
        return torch.autocast(self.device.type, torch.bfloat16, enabled=self.bf16)

    def __str__(self) -> str:
        return f"{self.device} in {'bf16' if self.bf16 else 'fp32'}"


def keep_freed_memory() -> None:
    """Stop glibc from returning large blocks to the system, only to fault them in again.

    Every update allocates and frees gradients as large as the embedding table. It changes the
    whole process, so only a command calls it.
    """
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_MMAP_MAX, 0)  # A threshold can be 32 MB at most, and MiniLM's table has 47.
        mallopt(_M_TRIM_THRESHOLD, 1 << 30)
