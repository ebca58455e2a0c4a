"""Commits to bytes and back: msgpack, with Arrow IPC for changes to whole columns."""

from collections.abc import Mapping, Sequence
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa

from worldstore.changes.commit import ColumnChange, Commit, Operation, Rebase
from worldstore.declare import arrow_form
from worldstore.declare import types as t
from worldstore.declare.schema import TableSchema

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

    def encode(self, commit: Commit) -> bytes:
        if commit.columns:
            commit = msgspec.structs.replace(commit, columns=tuple(map(self._pack, commit.columns)))
        return encode_rows(commit)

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

    def _pack(self, change: ColumnChange) -> PackedColumns:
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
        return PackedColumns(change.table, change.operation, len(entities), first, constants, _to_ipc(arrays))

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


def group_header(records: Sequence[bytes]) -> bytes:
    """Put before encoded records, this makes them one msgpack array, which decodes in one call."""
    return b"\xdd" + len(records).to_bytes(4, "big")


def _to_ipc(arrays: dict[str, pa.Array]) -> memoryview | None:
    if not arrays:
        return None
    batch = pa.record_batch(arrays)
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, batch.schema) as stream:
        stream.write_batch(batch)
    return memoryview(sink.getvalue())


def freeze(cell: t.Cell) -> t.Cell:
    return tuple(map(freeze, cell)) if type(cell) is list else cell
