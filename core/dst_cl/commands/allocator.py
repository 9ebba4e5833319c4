"""A process-wide speed-up, only for processes that dst-cl owns."""

import ctypes
import platform

_M_TRIM_THRESHOLD, _M_MMAP_MAX = -1, -4


def keep_freed_memory() -> None:
    """Stop glibc from returning large blocks to the system, only to fault them in again.

    Every update allocates and frees gradients as large as the embedding table.
    """
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_MMAP_MAX, 0)  # A threshold can be 32 MB at most, and MiniLM's table has 47.
        mallopt(_M_TRIM_THRESHOLD, 1 << 30)
