"""The tables and views that SQL reads. Each pins its rows under the writer's lock, and makes Arrow of them later."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from worldstore.declare import arrow_form
from worldstore.declare import types as t
from worldstore.declare.arrow_form import Array
from worldstore.declare.schema import CHUNK_BIAS, TableSchema
from worldstore.engine.caller import Caller
from worldstore.engine.visibility import EventSight, sees_all
from worldstore.engine.write_set import WriteSet
from worldstore.sql.bounds import Filter
from worldstore.sql.lookups import find_rows, rows_of_entities
from worldstore.sql.seen_rows import find_seen_rows
from worldstore.sql.tree import fold
from worldstore.tables import grid
from worldstore.tables.pinned import PinnedRows
from worldstore.tables.table import Table

_TEXT: t.Type = t.StrType()
_TAGS: t.Type = t.ListType(_TEXT)
JSON = pa.json_(pa.large_string())
KIND_COLUMNS = {"archetype": _TEXT, "variant": _TEXT, "persistence": _TEXT, "tags": _TAGS}


class Pins:
    """Every pin of one query, so that none outlives it."""

    def __init__(self) -> None:
        self._held: list[PinnedRows] = []

    def add(self, table: Table, rows: Array | None = None) -> PinnedRows:
        self._held.append(table.pin(rows))
        return self._held[-1]

    def release(self) -> None:
        while self._held:
            self._held.pop().release()


class Pinned(NamedTuple):
    to_arrow: Callable[[], pa.Table]
    exact: bool = False
    """Whether these are just the rows that pass the filters, in memory of their own."""


class Relation(ABC):
    def __init__(self, name: str, columns: Mapping[str, t.Type]) -> None:
        self.name = name
        self.columns = dict(columns)
        self.kinds = {fold(column): kind for column, kind in columns.items()}

    def empty(self) -> pa.Table:
        return pa.schema([(name, arrow_form.arrow_type(kind)) for name, kind in self.columns.items()]).empty_table()

    @abstractmethod
    def pin(self, tables: Mapping[str, Table], names: Sequence[str], filters: Sequence[Filter], pins: Pins) -> Pinned:
        """The columns `names` of at least the rows that pass any of `filters`. Keeps nothing of `tables`."""

    def pin_for(
        self, work: WriteSet, caller: Caller, names: Sequence[str], filters: Sequence[Filter], pins: Pins
    ) -> Pinned:
        """`pin`, for a caller who is not the admin. Its Arrow holds no value of a row that they do not see."""
        raise TypeError(f"{self.name} is for the admin only")


def rows_by(table: Table, filters: Sequence[Filter], column: str, stored_as: str) -> Array | None:
    """A look-up in a table by the one column that a view shares with it."""
    found = find_rows(table, [{stored_as: wanted[column]} if column in wanted else {} for wanted in filters])
    return None if found is None else found.rows


class Stored(Relation):
    def __init__(self, schema: TableSchema, name: str | None = None) -> None:
        super().__init__(name or schema.name, {column.name: column.type for column in schema.columns})
        self._table = schema.name

    def pin(self, tables: Mapping[str, Table], names: Sequence[str], filters: Sequence[Filter], pins: Pins) -> Pinned:
        found = find_rows(tables[self._table], filters)
        pinned = pins.add(tables[self._table], None if found is None else found.rows)
        return Pinned(lambda: pinned.to_arrow(names), found is not None and found.exact)

    def pin_for(
        self, work: WriteSet, caller: Caller, names: Sequence[str], filters: Sequence[Filter], pins: Pins
    ) -> Pinned:
        table = work.tables[self._table]
        if sees_all(caller, table.schema):
            return self.pin(work.state.by_name, names, filters, pins)
        found = find_seen_rows(work, caller, table, filters)
        pinned = pins.add(table, found.rows)
        return Pinned(lambda: pinned.to_arrow(names), found.exact)


class Chunks(Relation):
    """One row for each occupied chunk of a spatial table."""

    def __init__(self, schema: TableSchema) -> None:
        small, count = t.IntType(32, signed=True), t.IntType(64, signed=True)
        columns = {"chunk_index": t.U64, "space": small, "chunk_x": small, "chunk_z": small, "entities": count}
        super().__init__(f"{schema.name}_chunks", columns)
        self._table = schema.name

    def pin(self, tables: Mapping[str, Table], names: Sequence[str], filters: Sequence[Filter], pins: Pins) -> Pinned:
        table = tables[self._table]
        pinned = pins.add(table, rows_by(table, filters, "chunk_index", "chunk_index"))
        return Pinned(lambda: self._count(pinned).select(names))

    def pin_for(
        self, work: WriteSet, caller: Caller, names: Sequence[str], filters: Sequence[Filter], pins: Pins
    ) -> Pinned:
        table = work.tables[self._table]
        if sees_all(caller, table.schema):
            return self.pin(work.state.by_name, names, filters, pins)
        pinned = pins.add(table, find_seen_rows(work, caller, table, [{}]).rows)
        return Pinned(lambda: self._count(pinned).select(names))

    def _count(self, pinned: PinnedRows) -> pa.Table:
        chunks, counts = np.unique(pinned.to_arrow(["chunk_index"]).column(0).to_numpy(), return_counts=True)
        space = (chunks >> grid.SPACE_SHIFT).astype(np.int32)
        x, z = ((bits & grid.AXIS_MASK).astype(np.int32) - CHUNK_BIAS for bits in (chunks >> grid.AXIS_BITS, chunks))
        return pa.table([chunks, space, x, z, counts.astype(np.int64)], list(self.columns))


class Events(Relation):
    def __init__(self, *, with_audience: bool) -> None:
        columns: dict[str, t.Type] = {"tx": t.U64, "time": t.TimeType(), "kind": _TEXT, "tags": _TAGS, "payload": _TEXT}
        audience: dict[str, t.Type] = {"audience": t.OptionalType(t.ListType(t.IdentityType()))}
        super().__init__("events", {**columns, "sequence": t.U64, **(audience if with_audience else {})})

    def empty(self) -> pa.Table:
        return _with_json(super().empty())

    def pin(self, tables: Mapping[str, Table], names: Sequence[str], filters: Sequence[Filter], pins: Pins) -> Pinned:
        pinned = pins.add(tables["_events"], rows_by(tables["_events"], filters, "sequence", "entity_id"))
        return Pinned(lambda: _with_json(_event_columns(pinned, names)))

    def pin_for(
        self, work: WriteSet, caller: Caller, names: Sequence[str], filters: Sequence[Filter], pins: Pins
    ) -> Pinned:
        pinned = pins.add(work.events, rows_by(work.events, filters, "sequence", "entity_id"))
        sight = EventSight(work, caller)
        return Pinned(
            lambda: _with_json(_event_columns(pinned, names).filter(sight.mask(pinned.to_arrow(["kind", "audience"]))))
        )


def _event_columns(pinned: PinnedRows, names: Sequence[str]) -> pa.Table:
    return pinned.to_arrow(["entity_id" if name == "sequence" else name for name in names]).rename_columns(names)


def _with_json(events: pa.Table) -> pa.Table:
    at = events.schema.get_field_index("payload")
    return events if at < 0 else events.set_column(at, "payload", events.column(at).cast(JSON))


class Entities(Relation):
    def __init__(self) -> None:
        super().__init__("entities", {"entity_id": t.ENTITY, **KIND_COLUMNS, "owner": t.IdentityType()})

    def pin(self, tables: Mapping[str, Table], names: Sequence[str], filters: Sequence[Filter], pins: Pins) -> Pinned:
        return self._pin(tables, names, self._look_up(tables, filters), None, pins)

    def pin_for(
        self, work: WriteSet, caller: Caller, names: Sequence[str], filters: Sequence[Filter], pins: Pins
    ) -> Pinned:
        """The entities that have a component that the caller sees."""
        tables = work.state.by_name
        ids = self._look_up(tables, filters)
        public = [table for table in work.rules.components if len(table) and sees_all(caller, table.schema)]
        if any(len(table) == len(work.entities) for table in public):  # which makes the other components moot
            return self._pin(tables, names, ids, None, pins)
        shown = [_pin_entities(table, ids, pins) for table in public]
        for table in work.rules.components:
            if table.schema.audience is not None and caller.identity is not None:
                shown.append(pins.add(table, find_seen_rows(work, caller, table, filters).rows))
        return self._pin(tables, names, ids, shown, pins)

    @staticmethod
    def _pin(
        tables: Mapping[str, Table], names: Sequence[str], ids: Array | None, shown: list[PinnedRows] | None, pins: Pins
    ) -> Pinned:
        entities, kinds = _pin_entities(tables["_entities"], ids, pins), pins.add(tables["_kinds"])
        owners = _pin_entities(tables["_owners"], ids, pins) if "owner" in names else None
        return Pinned(lambda: with_kinds(names, _having(entities.to_arrow(), shown), kinds, owners))

    @staticmethod
    def _look_up(tables: Mapping[str, Table], filters: Sequence[Filter]) -> Array | None:
        for name, column in (("_entities", "entity_id"), ("_owners", "owner")):
            if (rows := rows_by(tables[name], filters, column, column)) is not None:
                return tables[name].pages.gather(rows, [0])[0]
        return None


def _pin_entities(table: Table, ids: Array | None, pins: Pins) -> PinnedRows:
    return pins.add(table, None if ids is None else np.sort(rows_of_entities(table.row_map, ids)))


def _having(entities: pa.Table, components: Sequence[PinnedRows] | None) -> pa.Table:
    if components is None:
        return entities
    ids = [chunk for pinned in components for chunk in pinned.to_arrow(["entity_id"]).column(0).chunks]
    mask = np.isin(entities["entity_id"].to_numpy(), pa.chunked_array(ids, pa.uint64()).to_numpy())
    return entities.filter(mask)


def _only_used(kinds: pa.Table, ids: pa.ChunkedArray) -> pa.Table:
    """DuckDB gets a dictionary whole, so a kind that none of these entities has gives its place to one in use."""
    if not len(ids):
        return kinds.slice(0, 0)
    used = pc.unique(ids).to_numpy()
    places = np.full(len(kinds), used[0])
    places[used] = used
    return kinds.take(places)


def with_kinds(names: Sequence[str], entities: pa.Table, kinds: PinnedRows, owners: PinnedRows | None) -> pa.Table:
    """What kinds share is dictionary-encoded, with the kind column as indexes, so no text is copied per entity."""
    columns = {"entity_id": entities["entity_id"]}
    if shared := [name for name in names if name not in ("entity_id", "owner")]:
        by_id = _only_used(kinds.to_arrow(["id", *shared]).sort_by("id"), entities["kind"])
        for name in shared:
            values = by_id[name].combine_chunks()
            chunks = [pa.DictionaryArray.from_arrays(chunk, values, safe=False) for chunk in entities["kind"].chunks]
            columns[name] = pa.chunked_array(chunks, pa.dictionary(pa.uint32(), values.type))
    if owners is not None:
        owned = owners.to_arrow()
        columns["owner"] = owned["owner"].take(pc.index_in(entities["entity_id"], owned["entity_id"].combine_chunks()))
    return pa.table({name: columns[name] for name in names})
