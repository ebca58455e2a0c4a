"""What other processes have used, as Linux tells it."""

import ctypes
import os
import time
from contextlib import suppress
from pathlib import Path

_PARENT, _CHILDREN_TICKS = 1, slice(13, 15)
"""Among the fields of /proc/PID/stat that follow the name."""


def cpu_seconds(pid: int) -> float:
    """Of all its threads, and the children that it has waited for. Its own clock is finer than /proc's ticks."""
    clock = ctypes.c_int()
    if failure := ctypes.CDLL(None).clock_getcpuclockid(pid, ctypes.byref(clock)):
        raise OSError(failure, os.strerror(failure), f"process {pid}")
    return time.clock_gettime(clock.value) + sum(map(int, _stat(pid)[_CHILDREN_TICKS])) / os.sysconf("SC_CLK_TCK")


def resident_bytes(pid: int) -> int:
    return int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")


def family(pid: int) -> set[int]:
    """It and its descendants."""
    parents = {}
    for folder in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):  # It has ended.
            parents[int(folder.name)] = int(_stat(int(folder.name))[_PARENT])
    found = {pid}
    while more := {child for child, parent in parents.items() if parent in found} - found:
        found |= more
    return found


def _stat(pid: int) -> list[bytes]:
    return Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()
