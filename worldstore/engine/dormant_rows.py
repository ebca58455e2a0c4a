"""Components that come from another world. Those that this one does not declare are kept dormant."""

from collections.abc import Mapping
from typing import Any

import msgspec

from worldstore.declare import json_form
from worldstore.declare import types as t
from worldstore.declare.reflection import reflected_table
from worldstore.declare.stored import StoredTable
from worldstore.declare.values import Mismatch
from worldstore.engine import links
from worldstore.engine.records import Record, Rows
from worldstore.engine.write_set import WriteSet
from worldstore.errors import ConstraintViolation, Error, InvalidArguments, quote

_SHAPES = "_dormant_tables"


def shape_of(work: WriteSet, name: str) -> StoredTable:
    """Of a component that is declared or dormant."""
    declared = (table for table in work.state.schema.tables if table.name == name)
    return next(declared, None) or _dormant_shape(work, name)


def _dormant_shape(work: WriteSet, name: str) -> StoredTable:
    return msgspec.json.decode((work.read(work.state.by_name[_SHAPES], name) or ())[1], type=StoredTable)


class Sorting:
    """Sorts the components of records into live and dormant ones. Nothing is written before `write`."""

    def __init__(self, work: WriteSet, shapes: Mapping[str, StoredTable], ids: Mapping[int, int]) -> None:
        self._work = work
        self._shapes = shapes
        self._ids = ids
        self._kinds: dict[str, t.RecordType] = {}
        self._rows: dict[int, Rows] = {}

    def sort(self, record: Record, dormant: Rows) -> None:
        """Leaves in `record` just the components that are declared here."""
        declared = self._work.components
        rows = dormant | record.patch.changed | record.patch.added
        record.patch.changed, record.patch.added = {}, {name: row for name, row in rows.items() if name in declared}
        record.bound = {name: row for name, row in record.bound.items() if name in declared}
        if sleeping := {name: self._checked(name, row) for name, row in rows.items() if name not in declared}:
            self._rows[self._ids[int(record.entity_id)]] = sleeping

    def write(self) -> None:
        work, shapes = self._work, self._work.state.by_name[_SHAPES]
        for name in (name for name in self._kinds if not work.has(shapes, name)):
            work.write(shapes, name, (name, msgspec.json.encode(self._shapes[name]).decode(), b""))
        for entity, rows in self._rows.items():
            work.write(work.dormant, entity, (msgspec.json.encode(rows).decode(),))

    def _checked(self, name: str, row: dict[str, Any]) -> Any:
        if name not in self._kinds:
            self._kinds[name] = self._kind(name)
        kind = self._kinds[name]
        try:
            cells = links.remap(kind, json_form.parser(kind, {})(row), self._ids)
        except Mismatch as mismatch:
            raise InvalidArguments(mismatch.code, mismatch.describe(name), mismatch.hint) from None
        if cells is links.OUTSIDE:
            message = f"The component {name} names an entity outside the record, where it cannot be empty."
            raise ConstraintViolation("outside_reference", message)
        return json_form.writer(kind)(cells)

    def _kind(self, name: str) -> t.RecordType:
        work, shape = self._work, self._shapes.get(name)
        kind = None if shape is None or shape.name != name else _reflected(shape)
        if shape is None or kind is None:
            message = f"This world has no component {quote(name)}, and the record does not describe one."
            raise InvalidArguments("invalid_player_record", message)
        known = _dormant_shape(work, name) if work.has(work.state.by_name[_SHAPES], name) else shape
        if name in work.state.by_name or _layout(known) != _layout(shape):
            message = f"The record's component {name} is not declared here, and another table has its name."
            raise ConstraintViolation("dormant_conflict", message, "Install the mod, or take it out of the record.")
        return kind


def _reflected(shape: StoredTable) -> t.RecordType | None:
    """`None` unless a later migration could wake it."""
    names = [shape.name, *(column.name for column in shape.columns)]
    if shape.kind != "component" or shape.name.startswith("_") or not all(map(str.isidentifier, names)):
        return None
    if "entity_id" in names or len({name.lower() for name in names[1:]}) < len(shape.columns):
        return None
    try:
        return reflected_table(shape).record
    except (AttributeError, LookupError, TypeError, ValueError, RecursionError, Error):
        return None


def _layout(shape: StoredTable) -> tuple[str, dict[str, Any]]:
    return shape.kind, {column.name: column.type for column in shape.columns}
