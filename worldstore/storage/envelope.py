"""The start of a segment, and the whole of the manifest: a magic, the format version and checksummed JSON."""

import struct
import zlib
from pathlib import Path
from typing import TypeVar

import msgspec

from worldstore.errors import DamagedData, Error
from worldstore.storage.files import Files

FORMAT_VERSION = 3
RESTORE_HINT = "Restore the data folder from a backup."

_PREFIX = struct.Struct("<8sII")
_CHECKSUM = struct.Struct("<I")
Body = TypeVar("Body")


def seal(magic: bytes, body: object) -> bytes:
    text = msgspec.json.encode(body)
    data = _PREFIX.pack(magic, FORMAT_VERSION, len(text)) + text
    return data + _CHECKSUM.pack(zlib.crc32(data))


def unseal(magic: bytes, body: type[Body], path: Path, data: bytes, hint: str = RESTORE_HINT) -> tuple[Body, int]:
    """The body, and the offset after the envelope. Every format version keeps this layout."""
    if len(data) < _PREFIX.size or not data.startswith(magic):
        raise DamagedData(path, 0, "the file does not start with its header", hint)
    _, version, length = _PREFIX.unpack_from(data)
    end = _PREFIX.size + length
    if data[end : end + _CHECKSUM.size] != _CHECKSUM.pack(zlib.crc32(data[:end])):
        raise DamagedData(path, 0, "the header's checksum does not match", hint)
    check_version(version, path)
    return msgspec.json.decode(data[_PREFIX.size : end], type=body), end + _CHECKSUM.size


def read_sealed(files: Files, magic: bytes, body: type[Body], path: Path) -> Body:
    """The body alone, without reading the rest of a long file."""
    prefix = files.read(path, _PREFIX.size)
    length = _PREFIX.unpack(prefix)[2] if len(prefix) == _PREFIX.size and prefix.startswith(magic) else 0
    size = min(_PREFIX.size + length + _CHECKSUM.size, files.size(path))
    return unseal(magic, body, path, files.read(path, size))[0]


def check_version(version: int, path: Path) -> None:
    if version > FORMAT_VERSION:
        message = f"{path} has format version {version}, and this release reads up to {FORMAT_VERSION}."
        raise Error("newer_format", message, "Upgrade worldstore.")
