"""Appending a large buffer past the page cache, where it would take fresh memory only to be synced at once."""

import errno
import os
import sys

import numpy as np

MIN_BYTES = 2 << 20
ALIGNMENT = 4096
STAGE_BYTES = 8 << 20


def write_most(handle: int, data: memoryview) -> memoryview:
    """Append the start of `data`, unsynced, and give the rest: all of it where direct writes do not work."""
    if sys.platform != "linux":
        return data
    import fcntl

    while data and (gap := -os.fstat(handle).st_size % ALIGNMENT):
        data = data[os.write(handle, data[:gap]) :]
    # The file's offset, the length and the address in memory must all be aligned.
    memory = np.empty(min(len(data), STAGE_BYTES) + ALIGNMENT, np.uint8)
    stage = memory[-memory.ctypes.data % ALIGNMENT :]
    flags = fcntl.fcntl(handle, fcntl.F_GETFL)
    try:
        fcntl.fcntl(handle, fcntl.F_SETFL, flags | os.O_DIRECT)
        while size := min(len(data) - len(data) % ALIGNMENT, STAGE_BYTES):
            stage[:size] = np.frombuffer(data, np.uint8, size)
            data = data[os.write(handle, stage[:size].data) :]
    except OSError as error:
        if error.errno != errno.EINVAL:  # The file system has no direct writes, or needs another alignment.
            raise
    finally:
        fcntl.fcntl(handle, fcntl.F_SETFL, flags)
    return data
