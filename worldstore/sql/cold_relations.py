"""The admin's views of what is out of memory, and of what takes it."""

import dataclasses
from collections.abc import Callable, Iterator, Mapping, Sequence

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from worldstore.declare import types as t
from worldstore.declare.arrow_form import Array
from worldstore.engine.archived import components_json, decode_record
from worldstore.engine.memory import TableMemory
from worldstore.sql.bounds import Bounds, Filter
from worldstore.sql.lookups import u64_cells, u64_range
from worldstore.sql.relations import JSON, KIND_COLUMNS, Pinned, Pins, Relation, rows_by, with_kinds
from worldstore.tables.mapped_text import mapped_text
from worldstore.tables.pinned import PinnedRows
from worldstore.tables.spilled_table import SpilledRows
from worldstore.tables.table import Table

_FROM_RECORDS = ("components", "record")
_NARROWING = {"entity_id": "entity_id", "chunk_index": "chunk"}
"""The columns that choose rows before any record is read, with their stored names."""


class ArchivedEntities(Relation):
    def __init__(self) -> None:
        own: dict[str, t.Type] = {
            "time": t.TimeType(),
            "chunk_index": t.U64,
            **dict.fromkeys(_FROM_RECORDS, t.StrType()),
        }
        super().__init__("archived_entities", {"entity_id": t.ENTITY, **KIND_COLUMNS, **own})

    def empty(self) -> pa.Table:
        fields = [field.with_type(JSON) if field.name in _FROM_RECORDS else field for field in super().empty().schema]
        return pa.schema(fields).empty_table()

    def pin(self, tables: Mapping[str, Table], names: Sequence[str], filters: Sequence[Filter], pins: Pins) -> Pinned:
        rows = pins.add(tables["_archived"], rows_by(tables["_archived"], filters, "entity_id", "entity_id"))
        kinds, templates = pins.add(tables["_kinds"]), pins.add(tables["_templates"])
        if not isinstance(rows, SpilledRows):
            raise TypeError("_archived keeps its records on disk")
        return Pinned(lambda: _archived(names, filters, rows, kinds, templates))


def _archived(
    names: Sequence[str], filters: Sequence[Filter], rows: SpilledRows, kinds: PinnedRows, templates: PinnedRows
) -> pa.Table:
    held = rows.to_arrow(["entity_id", "kind", "time", "placed_by", "chunk"])
    wanted = _passing(held, filters)
    held = held if wanted.all() else held.filter(wanted)
    shared = with_kinds(["entity_id", *(name for name in names if name in KIND_COLUMNS)], held, kinds, None)
    makers: dict[str, Callable[[], pa.Array]] = {
        "time": lambda: held["time"],
        "chunk_index": lambda: pc.if_else(pc.is_valid(held["placed_by"]), held["chunk"], None),
        "record": lambda: _json(rows.texts(wanted), rows),
        "components": lambda: _json(_components(rows.texts(wanted), templates), rows),
    }
    return pa.table({name: makers[name]() if name in makers else shared[name] for name in names})


def _passing(held: pa.Table, filters: Sequence[Filter]) -> Array:
    """A mask of at least the rows that pass any of `filters`."""
    passing = np.zeros(len(held), np.bool_)
    for wanted in filters:
        mask = np.ones(len(held), np.bool_)
        for name in wanted.keys() & _NARROWING:
            mask &= _within(held[_NARROWING[name]].to_numpy(), wanted[name])
        passing |= mask
    return passing


def _within(column: Array, bounds: Bounds) -> Array:
    if bounds.cells is not None:
        return np.isin(column, np.array(u64_cells(bounds), np.uint64))
    low, high = u64_range(bounds)
    return (low <= column) & (column <= high)


def _components(texts: Iterator[bytes], templates: PinnedRows) -> Iterator[bytes]:
    stored = dict(zip(*templates.to_arrow(["definition", "components"]).to_pydict().values(), strict=True))
    decoded: dict[str | None, dict[str, dict[str, object]]] = {None: {}}
    for record in map(decode_record, texts):
        if record.definition not in decoded:
            decoded[record.definition] = msgspec.json.decode(stored[record.definition])
        yield msgspec.json.encode(components_json(record, decoded[record.definition]))


def _json(texts: Iterator[bytes], rows: SpilledRows) -> pa.Array:
    return pa.ExtensionArray.from_storage(JSON, mapped_text(texts, rows.folder))


class MemoryReport(Relation):
    def __init__(self, measure: Callable[[], list[TableMemory]]) -> None:
        count = t.IntType(64, signed=True)
        super().__init__("table_memory", {"name": t.StrType(), "rows": count, "bytes": count, "disk_bytes": count})
        self._measure = measure

    def pin(self, tables: Mapping[str, Table], names: Sequence[str], filters: Sequence[Filter], pins: Pins) -> Pinned:
        rows = list(map(dataclasses.asdict, self._measure()))
        return Pinned(lambda: pa.Table.from_pylist(rows, self.empty().schema).select(names))
