"""What `tx.table` returns."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import Any, Generic, Protocol, TypeVar

from worldstore.declare import types as t
from worldstore.declare import values
from worldstore.declare.row_codec import unordered, write_error
from worldstore.declare.rows import Row
from worldstore.engine.column_checks import as_entity
from worldstore.engine.read_options import check_count
from worldstore.engine.write_set import WriteSet
from worldstore.errors import ConstraintViolation, NotFound, UsageError, quote, suggest
from worldstore.tables.index import HIGHEST, Index, Span, sortable
from worldstore.tables.table import Table

R = TypeVar("R", bound=Row)
Item = TypeVar("Item")

_NO_MATCH: Any = object()


class Running(Protocol):
    _work: WriteSet


class TableReader(Generic[R, Item]):
    """Reads a table. The items of a component are `(entity, row)` pairs, and those of any other table are rows."""

    __slots__ = ("_table", "_tx")

    def __init__(self, tx: Running, table: Table) -> None:
        self._tx = tx
        self._table = table

    def find(self, *key: Any) -> R | None:
        """The row with this key, or `None`. A singleton takes no key, and a component takes an entity."""
        cells = self._read(self._key(key))
        return None if cells is None else self._table.unpack(cells)

    def get(self, *key: Any) -> R:
        """The row with this key. Raises `NotFound`."""
        cells = self._read(self._key(key))
        if cells is None:
            raise self._not_found(key)
        row: R = self._table.unpack(cells)
        return row

    def __contains__(self, key: Any) -> bool:
        return self._read(self._key((key,))) is not None

    def __iter__(self) -> Iterator[Item]:
        """In order of key, as the table was when iteration began."""
        return iter(self._items(self._keys()))

    def __len__(self) -> int:
        return self._tx._work.count(self._table)

    def where(self, /, **equal: Any) -> list[Item]:
        """The items whose fields equal these values, in order of key. It uses the index that fits best."""
        scan = self._tx._work.scan
        wanted = {(at := self._position(name)): self._cell(at, value) for name, value in equal.items()}
        if any(cell is _NO_MATCH for cell in wanted.values()):
            return []
        index: Index | None = None
        prefix: list[t.Cell] = []
        for candidate in self._table.indexes:
            columns = candidate.schema.columns
            length = next((n for n, column in enumerate(columns) if column not in wanted), len(columns))
            if length > len(prefix) and wanted[columns[0]] is not None:
                index, prefix = candidate, [wanted[column] for column in columns[:length]]
        keys = self._keys() if index is None else sorted(scan(self._table, index, Span.of(prefix)))
        if len(prefix) < len(wanted):
            keys = [key for key in keys if all((self._read(key) or ())[at] == cell for at, cell in wanted.items())]
        return self._items(keys)

    def range(
        self,
        index: str | Sequence[str],
        prefix: Any = (),
        *,
        after: Any = None,
        until: Any = None,
        reverse: bool = False,
        limit: int | None = None,
    ) -> list[Item]:
        """Items in the order of an index, which is named by its fields, and by key among equals.

        `prefix` fixes the first fields. `after` (excluded) and `until` (included) bound the fields that follow, in
        the direction of travel. To get the next page, pass the last item as `after`.
        """
        chosen = self._index(index)
        limit = None if limit is None else check_count("limit", limit)
        start = self._entry(chosen, (), prefix)
        span = Span(start, (*start, HIGHEST))
        if after is not None:
            if item := self._entry_of_item(chosen, after):
                span = span.beyond(item, reverse=reverse)
            else:
                bound = self._entry(chosen, start, after)
                if len(bound) > len(start):  # () bounds no field, as with `prefix` and `until`.
                    span = Span(span.low, bound) if reverse else Span((*bound, HIGHEST), span.high)
        if until is not None:
            bound = self._entry(chosen, start, until)
            span = Span(bound, span.high) if reverse else Span(span.low, (*bound, HIGHEST))
        keys = self._tx._work.scan(self._table, chosen, span, reverse=reverse)
        return self._items(list(islice(keys, None if limit is None else min(limit, 2**62))))

    def _read(self, key: t.Cell) -> t.Cells | None:
        read = self._tx._work.read
        return None if key is _NO_MATCH else read(self._table, key)

    def _keys(self) -> list[t.Cell]:
        work, table = self._tx._work, self._table
        if table.first_field:
            return list(work.entities_with(table).tolist())
        return list(work.scan(table, table.indexes[0], Span.of(()))) if table.schema.primary_key else [()]

    def _items(self, keys: Iterable[t.Cell]) -> list[Any]:
        table, read = self._table, self._tx._work.read
        if table.first_field:
            return [(key, table.unpack(read(table, key) or ())) for key in keys]
        return [table.unpack(read(table, key) or ()) for key in keys]

    def _key(self, parts: tuple[Any, ...]) -> t.Cell:
        columns = self._table.schema.primary_key
        if len(parts) == 1 and self._table.first_field:
            return as_entity(parts[0])
        if len(parts) == 1 and isinstance(parts[0], tuple) and len(columns) != 1:
            parts = parts[0]
        if len(parts) != len(columns) or self._table.first_field:
            names = ["entity"] if self._table.first_field else [self._table.schema.fields[at].name for at in columns]
            raise UsageError("wrong_key", f"The key of {self._name} is ({', '.join(names)}), not {quote(parts)}.")
        if len(columns) == 1:
            return self._cell(columns[0], parts[0])
        cells = tuple(map(self._cell, columns, parts))
        return _NO_MATCH if _NO_MATCH in cells else cells

    def _cell(self, position: int, value: Any) -> t.Cell:
        """A value of the right type that the column could not hold is in no row."""
        try:
            return self._table.codec.packers[position](value)
        except values.Mismatch as mismatch:
            if mismatch.code != "wrong_type":
                return _NO_MATCH
            raise write_error(mismatch.inside(self._table.schema.fields[position].name), self._table.schema) from None

    def _position(self, name: str) -> int:
        positions = self._table.schema.positions
        if name not in positions:
            raise UsageError("unknown_field", f"{self._name} has no field {quote(name)}.", suggest(name, positions))
        return positions[name]

    def _index(self, named: str | Sequence[str]) -> Index:
        fields = self._table.schema.fields
        wanted = list(named) if isinstance(named, Iterable) and not isinstance(named, str) else [named]
        names = {index: [fields[at].name for at in index.schema.columns] for index in self._table.indexes}
        for index in sorted(names, key=lambda index: len(names[index])):
            if (wanted and names[index][: len(wanted)] == wanted) or index.schema.name == named:
                return index
        hint = suggest("_".join(map(str, wanted)), [index.schema.name for index in names])
        raise UsageError("unknown_index", f"{self._name} has no index on {quote(named)}.", hint)

    def _entry(self, index: Index, start: t.Cells, given: Any) -> t.Cells:
        """`start`, followed by the cells of the index's next fields."""
        parts = given if isinstance(given, tuple | list) else (given,)
        columns, schema = index.schema.columns[len(start) :], self._table.schema
        if len(parts) > len(columns):
            raise UsageError(
                "wrong_key", f"{quote(given)} has more values than the index {index.schema.name} has left."
            )
        if not start and parts and parts[0] is None:
            raise UsageError("wrong_key", "Rows whose first indexed field is None are not in an index.", "Use where().")
        cells = []
        for column, part in zip(columns, parts, strict=False):
            try:
                cells.append(values.packer(schema.fields[column].type, {})(part))
                if cells[-1] != cells[-1]:
                    raise unordered()
            except values.Mismatch as mismatch:
                raise write_error(mismatch.inside(schema.fields[column].name), schema) from None
        return (*start, *sortable(cells))

    def _entry_of_item(self, index: Index, item: Any) -> t.Cells | None:
        table = self._table
        entity, row = item if table.first_field and isinstance(item, tuple) and len(item) == 2 else (None, item)
        if type(row) is not table.schema.cls:
            return None
        cells = table.pack(row)
        return index.entry(as_entity(entity) if table.first_field else table.schema.key_of(cells), cells)

    def _not_found(self, key: tuple[Any, ...]) -> NotFound:
        if self._table.first_field:
            return self._tx._work.missing(self._table, as_entity(key[0]))
        hint = suggest(key[0], self._keys()) if self._table.schema.kind == "static" else None
        error = NotFound("unknown_row", f"{self._name} has no row with the key {', '.join(map(quote, key))}.", hint)
        return error._quoting(self._table.schema.name, f"{self._name} has no such row.")

    @property
    def _name(self) -> str:
        return self._table.schema.cls.__name__


class TableView(TableReader[R, R]):
    """Reads and writes a table or a singleton."""

    __slots__ = ()

    def insert(self, row: R) -> R:
        """Add a row whose key is new. Returns it as stored: a 0 in an auto-increment field becomes the next value."""
        return self._put(self._pack(row), replace=False)

    def upsert(self, row: R) -> R:
        """Add the row, or replace the one with its key."""
        return self._put(self._pack(row), replace=True)

    def patch(self, /, *key: Any, **fields: Any) -> R:
        """Change some fields of the row with this key, and return it."""
        before = self._read(self._key(key))
        if before is None:
            raise self._not_found(key)
        cells, schema = self._table.patch(before, fields), self._table.schema
        if schema.key_of(cells) != schema.key_of(before):
            raise UsageError("key_changed", f"A patch cannot change the key of {self._name}.", "Delete and insert it.")
        return self._put(cells, replace=True)

    def delete(self, *key: Any) -> bool:
        """Delete the row with this key, or this row. Returns whether there was one."""
        work, schema = self._writer(), self._table.schema
        if schema.kind == "singleton":
            raise UsageError("read_only", f"{self._name} is a singleton, so its row cannot be deleted.")
        is_row = len(key) == 1 and type(key[0]) is schema.cls
        cell = schema.key_of(self._table.pack(key[0])) if is_row else self._key(key)
        if self._read(cell) is None:
            return False
        work.write(self._table, cell, None)
        return True

    def _writer(self) -> WriteSet:
        if self._table.schema.kind == "static":
            raise UsageError("read_only", f"{self._name} is a static table, so it cannot be written.")
        if self._table.first_field:
            raise UsageError("read_only", f"{self._name} is a component.", "Write it with tx.set, patch and remove.")
        return self._tx._work

    def _pack(self, row: R) -> t.Cells:
        if type(row) is not self._table.schema.cls:
            raise write_error(values.wrong_type(f"a {self._name}", row), self._table.schema)
        return self._table.pack(row)

    def _put(self, cells: t.Cells, *, replace: bool) -> R:
        work, table = self._writer(), self._table
        counters = {}
        for at in table.schema.auto_increments:
            name = f"{table.id}.{at + 1}"  # the table's id and the column's
            last = work.counter(name)
            if cells[at] == 0:
                cells = (*cells[:at], table.codec.pack_field(at, last + 1), *cells[at + 1 :])
            counters[name] = max(last, cells[at])
        key = table.schema.key_of(cells)
        if not replace and work.read(table, key) is not None:
            if table.schema.kind == "singleton":
                raise ConstraintViolation("duplicate_key", f"{self._name} is a singleton.", "Use upsert or patch.")
            error = ConstraintViolation("duplicate_key", f"{self._name} already has a row with the key {quote(key)}.")
            raise error._quoting(table.schema.name, f"{self._name} already has a row with that key.")
        for name, last in counters.items():
            if last:
                work.set_counter(name, last)
        work.write(table, key, cells)
        row: R = table.unpack(cells)
        return row
