"""An Arrow column of strings that may be too large for the heap."""

import mmap
import tempfile
from array import array
from collections.abc import Iterable
from pathlib import Path

import pyarrow as pa

MAX_HEAP_BYTES = 4 << 20


def mapped_text(texts: Iterable[bytes], folder: Path | None) -> pa.Array:
    """`texts` are UTF-8. Beyond `MAX_HEAP_BYTES` they go to an anonymous file in `folder`. Raises `OSError`."""
    offsets, size = array("q", [0]), 0
    with tempfile.SpooledTemporaryFile(MAX_HEAP_BYTES, dir=None if folder is None else str(folder)) as file:
        for text in texts:
            size += file.write(text)
            offsets.append(size)
        file.seek(0)
        data = file.read() if size <= MAX_HEAP_BYTES else mmap.mmap(file.fileno(), size, access=mmap.ACCESS_READ)
    return pa.LargeStringArray.from_buffers(len(offsets) - 1, pa.py_buffer(offsets), pa.py_buffer(data))
