"""Commits to bytes and back: msgpack, with Arrow IPC for changes to whole columns."""

from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import msgspec
import numpy as np
import pyarrow as pa

from worldstore.changes.commit import ColumnChange, Commit, Operation, Rebase
from worldstore.declare import arrow_form
from worldstore.declare import types as t
from worldstore.declare.schema import TableSchema

Record: TypeAlias = bytes | memoryview
"""An encoded commit."""

LARGE_RECORD_BYTES = 4 << 20
_ENTITY_COLUMN = "entity_id"
encode_rows = msgspec.msgpack.Encoder().encode
"""`CommitCodec.encode`, for a commit without columns."""
_decode = msgspec.msgpack.Decoder(list[Commit | Rebase]).decode


class PackedColumns(msgspec.Struct, array_like=True):
    """A `ColumnChange` on disk. Consecutive ids and constant columns, which is most of a spawn, take no room."""

    table: int
    operation: Operation
    count: int
    first_entity: int | None
    """Set if the ids are consecutive. Otherwise they are a column of `ipc`."""
    constants: dict[int, Any]
    ipc: Any
    """An Arrow stream of one batch whose columns are named by field position, or nothing."""


class CommitCodec:
    def __init__(self, tables: Mapping[int, TableSchema]) -> None:
        self._tables = tables
        self._nested = {id for id, table in tables.items() if not all(t.is_scalar(f.type) for f in table.fields)}

    def encode(self, commit: Commit) -> Record:
        if not commit.columns:
            return encode_rows(commit)
        # The same bytes as one call of the encoder, with each column copied once. The columns end a commit, and the
        # Arrow stream ends each, so they take the place of a final `None`, which is one byte.
        encode, count = encode_rows, len(commit.columns)
        parts: list[Any] = [encode(msgspec.structs.replace(commit, columns=(None,) * count))[:-count]]
        for packed, stream in map(self._pack, commit.columns):
            parts += (
                [encode(packed)[:-1], _binary_header(sum(map(len, stream))), *stream] if stream else [encode(packed)]
            )
        if sum(map(len, parts)) < LARGE_RECORD_BYTES:
            return b"".join(parts)
        # NumPy asks for huge pages, which are several times quicker to fill for the first time.
        return np.concatenate([np.frombuffer(part, np.uint8) for part in parts]).data

    def decode(self, group: bytes | memoryview) -> list[Commit | Rebase]:
        """The records of one frame, with cells as immutable as they were when encoded."""
        records: list[Commit | Rebase] = self.decode_unfrozen(group)
        for record in records:
            if isinstance(record, Commit):
                for at, (table, key, cells) in enumerate(record.rows):
                    if type(key) is list or table in self._nested:
                        record.rows[at] = table, freeze(key), cells and tuple(map(freeze, cells))
        return records

    def decode_unfrozen(self, group: bytes | memoryview) -> list[Any]:
        """`decode`, quicker, for rows that no reducer will see: nested cells and keys stay lists."""
        records = _decode(group)
        for record in records:
            if type(record) is Commit and record.columns:
                record.columns = tuple(self._unpack(PackedColumns(*packed)) for packed in record.columns)
        return records

    def _pack(self, change: ColumnChange) -> tuple[PackedColumns, list[Any]]:
        """The change without its `ipc`, and the parts of that."""
        fields, entities = self._tables[change.table].fields, change.entities
        consecutive = int(entities[-1] - entities[0]) == len(entities) - 1
        arrays = {} if consecutive else {_ENTITY_COLUMN: pa.array(entities)}
        constants = {}
        for position, column in change.columns.items():
            if arrow_form.is_repeated(column):
                constants[position] = column.item(0)
            else:
                arrays[str(position)] = arrow_form.to_arrow(fields[position].type, column)
        first = int(entities[0]) if consecutive else None
        return PackedColumns(change.table, change.operation, len(entities), first, constants, None), _to_ipc(arrays)

    def _unpack(self, packed: PackedColumns) -> ColumnChange:
        fields = self._tables[packed.table].fields
        arrays = {}
        if packed.ipc:
            batch = pa.ipc.open_stream(packed.ipc).read_next_batch()
            arrays = dict(zip(batch.schema.names, batch.columns, strict=True))
        if packed.first_entity is None:
            entities = arrays.pop(_ENTITY_COLUMN).to_numpy()
        else:
            entities = np.arange(packed.count, dtype=np.uint64) + np.uint64(packed.first_entity)
        columns = {int(name): arrow_form.from_arrow(fields[int(name)].type, array) for name, array in arrays.items()}
        for position, cell in packed.constants.items():
            columns[position] = arrow_form.repeat(fields[position].type, freeze(cell), packed.count)
        return ColumnChange(packed.table, packed.operation, entities, columns)


def group_header(records: Sequence[Record]) -> bytes:
    """Put before encoded records, this makes them one msgpack array, which decodes in one call."""
    return b"\xdd" + len(records).to_bytes(4, "big")


class _Parts(list[Any]):
    """A file that keeps the buffers it is given, without copying them."""

    closed = False
    write = list.append


def _to_ipc(arrays: dict[str, pa.Array]) -> list[Any]:
    parts = _Parts()
    if arrays:
        batch = pa.record_batch(arrays)
        with pa.ipc.new_stream(pa.PythonFile(parts, mode="w"), batch.schema) as stream:
            stream.write_batch(batch)
    return parts


def _binary_header(length: int) -> bytes:
    marker, width = (b"\xc4", 1) if length < 1 << 8 else (b"\xc5", 2) if length < 1 << 16 else (b"\xc6", 4)
    return marker + length.to_bytes(width, "big")


def freeze(cell: t.Cell) -> t.Cell:
    return tuple(map(freeze, cell)) if type(cell) is list else cell
