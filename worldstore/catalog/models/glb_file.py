"""A GLB's container and its accessors. pygltflib reads the document, and checks neither lengths nor references."""

import base64
import struct
from collections.abc import Sequence
from typing import Any, TypeVar

import numpy as np
import pygltflib

from worldstore.catalog.models.findings import Code, Fault
from worldstore.catalog.models.model import Floats
from worldstore.errors import quote

MAX_JSON_BYTES = 4 << 20
MAX_NUMBERS = 1 << 25
"""That one model may have read. Accessors can be shared or sparse, so the file's size does not bound this."""

_COMPONENTS = {5120: "i1", 5121: "u1", 5122: "<i2", 5123: "<u2", 5125: "<u4", 5126: "<f4"}
_WIDTHS = {"SCALAR": 1, "VEC3": 3, "VEC4": 4, "MAT4": 16}

_Item = TypeVar("_Item")


def invalid(message: str) -> Fault:
    return Fault(Code.INVALID_GLTF, message)


def pick(items: Sequence[_Item] | None, index: object, what: str) -> _Item:
    if type(index) is not int or not items or not 0 <= index < len(items) or items[index] is None:
        raise invalid(f"It refers to {what} {quote(index)}, which the file does not have.")
    return items[index]


class GlbFile:
    """Raises `Fault`."""

    def __init__(self, data: bytes) -> None:
        text, self._binary = _chunks(memoryview(data))
        try:
            self.document: Any = pygltflib.GLTF2.gltf_from_json(str(text, "utf-8-sig").rstrip("\0"))
            version = self.document.asset.version
        except Exception as error:  # The library raises whatever its first wrong step does.
            raise invalid(f"The JSON chunk is not a glTF document: {quote(str(error))}.") from None
        if not str(version).startswith("2."):
            raise Fault(Code.NOT_GLB, f"This is glTF {quote(version)}, not 2.0.")
        self._buffers: dict[int, memoryview] = {}
        self._numbers = 0

    def read(self, index: object, shape: str) -> Floats:
        """An accessor's values, one row each. All are finite."""
        accessor = pick(self.document.accessors, index, "accessor")
        if accessor.type != shape or not _is_size(accessor.count) or accessor.count == 0:
            raise invalid(f"Accessor {index} should hold one or more {shape} values.")
        count, width, kind = accessor.count, _WIDTHS[shape], _component(accessor.componentType)
        self._numbers += count * width
        if self._numbers > MAX_NUMBERS:
            message = f"The meshes and clips hold over {MAX_NUMBERS:,} numbers."
            raise Fault(Code.TOO_LARGE, message, "Simplify the model, or split it.")
        values = np.zeros((count, width)) if accessor.bufferView is None else self._rows(accessor, kind, count, width)
        if sparse := accessor.sparse:
            rows = self._rows(sparse.indices, _component(sparse.indices.componentType), sparse.count, 1)[:, 0]
            if not ((rows >= 0) & (rows < count)).all():
                raise invalid(f"A sparse index of accessor {index} is past its end.")
            values[rows.astype(np.intp)] = self._rows(sparse.values, kind, sparse.count, width)
        if accessor.normalized and kind.kind != "f":
            values = np.maximum(values / np.iinfo(kind).max, -1.0)
        if not np.isfinite(values).all():
            raise invalid(f"Accessor {index} holds a number that is not finite.")
        return values

    def view(self, index: object) -> memoryview:
        view = pick(self.document.bufferViews, index, "buffer view")
        start, buffer = view.byteOffset or 0, self._buffer(view.buffer)
        if not _is_size(start) or not _is_size(view.byteLength) or start + view.byteLength > len(buffer):
            raise Fault(Code.TRUNCATED, f"Buffer view {index} does not lie inside its buffer of {len(buffer):,} bytes.")
        return buffer[start : start + view.byteLength]

    def _rows(self, place: Any, kind: np.dtype[Any], count: int, width: int) -> Floats:
        data, start, size = self.view(place.bufferView), place.byteOffset or 0, kind.itemsize * width
        stride = self.document.bufferViews[place.bufferView].byteStride or size
        if not all(map(_is_size, (start, stride, count))) or stride < size:
            raise invalid(f"An accessor of buffer view {place.bufferView} has a wrong offset, stride or count.")
        if start + stride * (count - 1) + size > len(data):
            raise invalid(f"An accessor reaches past the end of buffer view {place.bufferView}.")
        return np.ndarray((count, width), kind, data, start, (stride, kind.itemsize)).astype(np.float64)

    def _buffer(self, index: int) -> memoryview:
        buffer = pick(self.document.buffers, index, "buffer")
        if index not in self._buffers:
            if buffer.uri is not None:
                self._buffers[index] = memoryview(base64.b64decode(buffer.uri.partition(";base64,")[2]))
            else:
                self._buffers[index] = self._binary if index == 0 else memoryview(b"")
        return self._buffers[index]


def _is_size(value: object) -> bool:
    return type(value) is int and value >= 0


def _component(code: int) -> np.dtype[Any]:
    if code not in _COMPONENTS:
        raise invalid(f"{quote(code)} is not a component type of glTF.")
    return np.dtype(_COMPONENTS[code])


def _chunks(data: memoryview) -> tuple[memoryview, memoryview]:
    """The JSON chunk, and the binary one, which may be empty."""
    if not b"glTF".startswith(data[:4]):
        if bytes(data[:23]) == b"version https://git-lfs":
            raise Fault(Code.NOT_GLB, "This is a Git LFS pointer, not a GLB file.", "Run `git lfs pull`.")
        raise Fault(Code.NOT_GLB, f"This is not a GLB file: it starts with {quote(bytes(data[:8]))}.")
    if len(data) < 12:
        raise Fault(Code.TRUNCATED, f"The file is cut short: it has {len(data)} bytes, less than a GLB's header.")
    version, length = struct.unpack_from("<II", data, 4)
    if version != 2:
        raise Fault(Code.NOT_GLB, f"This is a GLB of version {version}, not 2.")
    if len(data) < length:
        raise Fault(Code.TRUNCATED, f"The file is cut short: it has {len(data):,} of its {length:,} bytes.")
    chunks: list[tuple[bytes, memoryview]] = []
    at = 12
    while at < length and len(chunks) < 2:  # Any later chunk is an extension's.
        size, kind = struct.unpack_from("<I4s", data, at) if at + 8 <= length else (0, b"")
        if at + 8 + size > length:
            raise Fault(Code.TRUNCATED, f"The chunk at byte {at:,} reaches past the end of the file.")
        chunks.append((kind, data[at + 8 : at + 8 + size]))
        at += 8 + size
    if not chunks or chunks[0][0] != b"JSON":
        raise invalid("The file does not start with a JSON chunk.")
    if len(chunks[0][1]) > MAX_JSON_BYTES:
        message = f"The JSON chunk has over {MAX_JSON_BYTES >> 20} MiB."
        raise Fault(Code.TOO_LARGE, message, "Keep buffers and images in the binary chunk, or split the model.")
    return chunks[0][1], dict(chunks).get(b"BIN\0", data[:0])
