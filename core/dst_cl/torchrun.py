"""What torchrun tells a process, read without importing PyTorch."""

import os

from dst_cl.errors import InputError


def under_torchrun() -> bool:
    return "RANK" in os.environ and int(os.environ.get("WORLD_SIZE", 1)) > 1


def refuse_torchrun(what: str) -> None:
    """Raise `InputError`, which names `what`, if torchrun started several processes."""
    if under_torchrun():
        raise InputError(f"{what} does not work under torchrun. Only `run` does.")


def is_rank_zero() -> bool:
    """Return whether this process prints. Under torchrun, only rank 0 does."""
    return not under_torchrun() or os.environ["RANK"] == "0"
