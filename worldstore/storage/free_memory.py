"""Giving freed memory back to the system, which allocators otherwise keep for later."""

import ctypes
import sys

import pyarrow as pa

_trim = getattr(ctypes.CDLL(None), "malloc_trim", None) if sys.platform == "linux" else None
"""Only glibc has it."""


def release() -> None:
    """For after rare work that needed much more than it keeps: whoever allocates next has to fault the pages in."""
    pa.default_memory_pool().release_unused()
    if _trim is not None:
        _trim(0)
