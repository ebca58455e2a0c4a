"""A snapshot: a checkpoint that carries its own hash, so that it can be copied and renamed.

After DuckDB's last block, which is as far as DuckDB reads, come a JSON label, its length as a u32, the SHA-256 of all
that, and a magic.
"""

import struct
from collections.abc import Iterable
from pathlib import Path

import msgspec

from worldstore.errors import DamagedData
from worldstore.storage import envelope
from worldstore.storage.checkpoint import CheckpointInfo, load_checkpoint, scratch_database
from worldstore.storage.files import SCRATCH_SUFFIX, Files, publish, sync_file
from worldstore.storage.state import State, StateMaker
from worldstore.tables.pinned import PinnedRows

_MAGIC = b"WSSNAP\r\n"
_END = struct.Struct("<I32s8s")
_UNHASHED_BYTES = 32 + len(_MAGIC)
_MAX_LABEL_BYTES = 4096
_HINT = "Use another snapshot. Opening one in DuckDB is safe, but changing it is not."


class Label(msgspec.Struct, frozen=True):
    """What a list of snapshots shows, without opening each."""

    world_id: str
    tx: int
    time: int
    created: int
    timed: bool
    """Whether the timer took it, and so may delete it."""
    format: int = envelope.FORMAT_VERSION


def write_snapshot(files: Files, path: Path, info: CheckpointInfo, label: Label, tables: Iterable[PinnedRows]) -> None:
    scratch = path.with_name(path.name + SCRATCH_SUFFIX)
    with scratch_database(files, scratch, info, tables):
        text = msgspec.json.encode(label)
        sync_file(files, scratch, [text, struct.pack("<I", len(text))])
        sync_file(files, scratch, [bytes.fromhex(files.sha256(scratch)), _MAGIC])
        publish(files, scratch, path)


def read_label(files: Files, path: Path) -> Label:
    """Not yet checked against the hash."""
    size, length, _ = _read_end(files, path)
    start = size - _END.size - length
    try:
        return msgspec.json.decode(b"".join(files.chunks(path, start, start + length)), type=Label)
    except ValueError:
        raise DamagedData(path, start, "the snapshot's label is damaged", _HINT) from None


def verify_snapshot(files: Files, path: Path) -> Label:
    size, _, digest = _read_end(files, path)
    if files.sha256(path, size - _UNHASHED_BYTES) != digest.hex():
        raise DamagedData(path, 0, "the snapshot does not match its checksum", _HINT)
    label = read_label(files, path)
    envelope.check_version(label.format, path)
    return label


def load_snapshot(files: Files, path: Path, empty_state: StateMaker) -> State:
    """In the schema that it was taken with."""
    verify_snapshot(files, path)
    return load_checkpoint(path, lambda info: empty_state(info.schema))


def _read_end(files: Files, path: Path) -> tuple[int, int, bytes]:
    size = files.size(path)
    end = b"".join(files.chunks(path, max(0, size - _END.size)))
    length, digest, magic = _END.unpack(end) if len(end) == _END.size else (0, b"", b"")
    if magic != _MAGIC or length > min(_MAX_LABEL_BYTES, size - _END.size):
        raise DamagedData(path, size, "the file does not end as a snapshot does", "It is cut short, or is no snapshot.")
    return size, length, digest
