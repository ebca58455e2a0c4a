"""Finding the entities that have some components, as rows or as columns."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from worldstore.declare import arrow_form, values
from worldstore.declare.arrow_form import Array
from worldstore.declare.row_codec import write_error
from worldstore.engine.block import Block
from worldstore.engine.column_checks import numpy_dtype, pack_column
from worldstore.engine.kinds import having
from worldstore.engine.read_options import check_label
from worldstore.engine.write_set import WriteSet
from worldstore.errors import UsageError
from worldstore.tables.table import Table

_COLLECTIONS = (tuple, list, set, frozenset)


def matching(work: WriteSet, components: Sequence[Any], without: Any, tag: str | None) -> tuple[list[Table], Array]:
    """The components' tables, and the entities that have all of them and none of `without`, ascending."""
    check_label("tag", tag)
    for given in (given for given in components if isinstance(given, _COLLECTIONS)):
        message = f"Components are separate arguments, not a {type(given).__name__}."
        raise UsageError("unknown_component", message, "Write (A, B), or (*components).")
    if not isinstance(without, _COLLECTIONS):
        without = () if without is None else (without,)
    tables = [work.components[component] for component in components]
    excluded = [work.components[other] for other in without]
    smallest, *others = sorted(tables or [work.entities], key=len)
    entities = work.entities_with(smallest)
    for table in (*others, *excluded):
        if table not in excluded and table not in work.writes and table.run_of(entities):
            continue
        keep = work.contains_many(table, entities) != (table in excluded)
        entities = entities if keep.all() else entities[keep]
    if any(table in excluded for table in tables):
        entities = entities[:0]
    return tables, entities if tag is None else entities[having(work, entities, "tags", tag)]


def rows_of(work: WriteSet, table: Table, entities: Array) -> Iterator[Any]:
    columns = work.gather(table, entities, range(len(table.schema.fields)))
    return map(table.unpack, zip(*(c.tolist() for c in columns), strict=True) if columns else [()] * len(entities))


def query(work: WriteSet, components: Sequence[Any], without: Any, tag: str | None) -> list[Any]:
    tables, entities = matching(work, components, without, tag)
    return list(zip(entities.tolist(), *(rows_of(work, table, entities) for table in tables), strict=True))


def columns(work: WriteSet, components: Sequence[Any], without: Any, tag: str | None) -> tuple[Any, ...]:
    tables, entities = matching(work, components, without, tag)
    entities.flags.writeable = False
    blocks = [_borrow(work, table, entities) if len(entities) else None for table in tables]
    return entities.view(), *map(Columns, tables, blocks)


def _borrow(work: WriteSet, table: Table, entities: Array) -> Block:
    block, extras = work.overlay(table).lend(entities), work.more()
    extras.loans = [*(other for other in extras.loans if other.lent and other is not block), block]
    return block


class Columns:
    """One component's fields as NumPy arrays, by attribute or by name. Change them in place, or assign to them.

    Numbers, booleans, entities, times and durations are the transaction's own storage. Any other field is a
    read-only array of objects, which can only be assigned whole.
    """

    __slots__ = ("__block", "__table")
    __block: Block | None
    __table: Table

    def __init__(self, table: Table, block: Block | None) -> None:
        object.__setattr__(self, "_Columns__table", table)
        object.__setattr__(self, "_Columns__block", block)

    def __len__(self) -> int:
        return 0 if self.__block is None else len(self.__block.entities)

    def __repr__(self) -> str:
        return f"<Columns of {len(self)} {self.__table.schema.cls.__name__}>"

    def __getattr__(self, name: str) -> Array:
        if name.startswith("__"):
            raise AttributeError(name)
        return self[name]

    def __setattr__(self, name: str, value: Any) -> None:
        self[name] = value

    def __getitem__(self, name: str) -> Array:
        field, column = self.__column(name)
        kind = self.__table.schema.fields[field].type
        if not column.dtype.hasobject:
            return self.__expose(field, column, numpy_dtype(kind))
        objects = np.fromiter(map(self.__table.codec.unpackers[field], column), object, len(column))
        objects.flags.writeable = False
        return objects

    def __setitem__(self, name: str, value: Any) -> None:
        field, column = self.__column(name)
        codec, kind = self.__table.codec, self.__table.schema.fields[field].type
        if value is column:  # `columns.x += 1` assigns the array that it has just changed
            return
        if isinstance(value, np.ndarray | list):
            cells = pack_column(codec, field, value, len(column))
        else:
            cells = arrow_form.repeat(kind, codec.pack_field(field, value), len(column))
        if self.__block is not None:
            self.__block.will_change(field)
        column[:] = cells

    def __expose(self, field: int, column: Array, dtype: np.dtype[Any]) -> Array:
        view = column if column.dtype == dtype else column.view(dtype)
        if self.__block is not None:
            self.__block.will_change(field)
            view = self.__block.views.setdefault(field, view)
        return view

    def __column(self, name: str) -> tuple[int, Array]:
        schema = self.__table.schema
        try:
            values.check_names([name], schema.positions, schema.positions)
        except values.Mismatch as mismatch:
            raise write_error(mismatch, schema) from None
        field = schema.positions[name]
        if self.__block is None:
            return field, arrow_form.column_of(schema.fields[field].type, [])
        if not self.__block.lent:
            message = f"These columns of {schema.cls.__name__} are no longer the transaction's."
            hint = "Their reducer has ended, or a later tx.columns took some of their entities. Call tx.columns again."
            raise UsageError("stale_columns", message, hint)
        return field, self.__block.column(field)
