"""The rows that a client's subscriptions have, each once. One thread writes, and any may read."""

import threading
from collections import defaultdict
from collections.abc import Callable, ItemsView, Iterator, KeysView, Mapping, Sequence, Set, ValuesView
from contextlib import contextmanager
from typing import Any, NamedTuple, TypeVar

from worldstore.client.callbacks import Callbacks, checked
from worldstore.client.values import Read, Row, reader
from worldstore.errors import NotFound, quote, suggest


class Change(NamedTuple):
    """`old` is `None` for an insert, and `new` for a delete."""

    table: str
    key: Any
    old: Row | None
    new: Row | None


OnRow = TypeVar("OnRow", bound=Callable[[Row], object])
OnUpdate = TypeVar("OnUpdate", bound=Callable[[Row, Row], object])
OnChanges = TypeVar("OnChanges", bound=Callable[[list[Change]], object])


class CachedTable(Mapping[Any, Row]):
    """Rows by key: an entity id, a primary key, or a tuple if that has several columns. Iteration is over a copy."""

    def __init__(self, name: str, lock: threading.Lock) -> None:
        self._name, self._lock = name, lock
        self._rows: dict[Any, Row] = {}
        self._on_insert: list[Callable[[Row], object]] = []
        self._on_update: list[Callable[[Row, Row], object]] = []
        self._on_delete: list[Callable[[Row], object]] = []

    def on_insert(self, callback: OnRow) -> OnRow:
        """Have `callback(row)` run for each row that enters the cache."""
        self._on_insert.append(checked(callback))
        return callback

    def on_update(self, callback: OnUpdate) -> OnUpdate:
        """Have `callback(old, new)` run for each row that changes."""
        self._on_update.append(checked(callback))
        return callback

    def on_delete(self, callback: OnRow) -> OnRow:
        """Have `callback(row)` run for each row that leaves the cache."""
        self._on_delete.append(checked(callback))
        return callback

    def __getitem__(self, key: Any) -> Row:
        with self._lock:
            return self._rows[key]

    def __len__(self) -> int:
        with self._lock:
            return len(self._rows)

    def __iter__(self) -> Iterator[Any]:
        return iter(self._copy())

    def keys(self) -> KeysView[Any]:
        return self._copy().keys()

    def values(self) -> ValuesView[Row]:
        return self._copy().values()

    def items(self) -> ItemsView[Any, Row]:
        return self._copy().items()

    def __repr__(self) -> str:
        return f"<CachedTable {self._name}, of length {len(self)}>"

    def _copy(self) -> dict[Any, Row]:
        with self._lock:
            return self._rows.copy()


class Cache:
    """`cache["health"]` is a table. No read sees part of a transaction."""

    def __init__(self) -> None:
        self.tx = 0
        """The last transaction that the cache was told of."""
        self._lock = threading.Lock()
        self._tables: dict[str, CachedTable] = {}
        self._names: Set[str] = frozenset()
        self._on_changes: list[Callable[[list[Change]], object]] = []

    def __getitem__(self, table: str) -> CachedTable:
        if table not in self._tables and table not in self._names:
            raise NotFound("unknown_table", f"There is no table {quote(table)}.", suggest(table, sorted(self._names)))
        with self._lock:
            return self._table(table)

    def snapshot(self) -> dict[str, dict[Any, Row]]:
        """A copy of every table that has rows, all as of one transaction."""
        with self._lock:
            return {name: table._rows.copy() for name, table in self._tables.items() if table._rows}

    def on_changes(self, callback: OnChanges) -> OnChanges:
        """Have `callback(changes)` run once for each transaction that changes the cache, after the tables' own."""
        self._on_changes.append(checked(callback))
        return callback

    def remove_callback(self, callback: Callable[..., object]) -> None:
        """Wherever it was given, to the cache or to its tables."""
        with self._lock:
            for table in self._tables.values():
                for listed in (table._on_insert, table._on_update, table._on_delete):
                    listed[:] = [each for each in listed if each != callback]  # type: ignore[misc]
            self._on_changes = [each for each in self._on_changes if each != callback]

    def _table(self, name: str) -> CachedTable:
        if name not in self._tables:
            self._tables[name] = CachedTable(name, self._lock)
        return self._tables[name]


class CacheWriter:
    """Gathers what messages say, and then changes the cache by the net difference, in one step."""

    def __init__(self, callbacks: Callbacks, reader_of: Callable[[Any], Read] = reader) -> None:
        self.cache = Cache()
        self._callbacks, self._reader_of = callbacks, reader_of
        self._shapes: dict[str, tuple[list[str], Read]] = {}
        self._held: defaultdict[int, set[tuple[str, Any]]] = defaultdict(set)
        self._holders: dict[tuple[str, Any], int] = {}
        self._latest: dict[tuple[str, Any], Row | None] = {}
        self._tx = 0

    def know_tables(self, names: Set[str]) -> None:
        self.cache._names = names

    @contextmanager
    def transaction(self) -> Iterator[None]:
        yield
        latest, self._latest, cache = self._latest, {}, self.cache
        changes = []
        with cache._lock:
            cache.tx = self._tx
            for (name, key), new in latest.items():
                rows = cache._table(name)._rows
                old = rows.get(key)
                if new is None:
                    rows.pop(key, None)
                else:
                    rows[key] = new
                if old != new:
                    changes.append(Change(name, key, old, new))
        self._announce(changes)

    def subscribed(self, message: dict[str, Any]) -> None:
        self._tx = message["tx"]
        for name, table in message["tables"].items():
            columns = {column["name"]: self._reader_of(column["type"]) for column in table["columns"]}
            self._shapes[name] = table["key"], _row_reader(columns)
            self._put(message["id"], name, table["rows"])

    def update(self, message: dict[str, Any], subscriptions: Mapping[int, object]) -> None:
        self._tx = message["tx"]
        for change in message["changes"]:
            for name, table in change["tables"].items() if change["id"] in subscriptions else ():
                self._put(change["id"], name, (*table.get("inserts", ()), *table.get("updates", ())))
                key_columns, read = self._shapes[name]
                for given in table.get("deletes", ()):
                    place = name, _key(read(given), key_columns)
                    self._held[change["id"]].remove(place)
                    self._let_go(place)

    def drop(self, id: int) -> None:
        for place in self._held.pop(id, ()):
            self._let_go(place)

    def drop_all(self) -> None:
        for id in list(self._held):
            self.drop(id)

    def _put(self, id: int, name: str, rows: Any) -> None:
        (key_columns, read), held = self._shapes[name], self._held[id]
        for row in map(read, rows):
            place = name, _key(row, key_columns)
            self._latest[place] = row
            if place not in held:
                held.add(place)
                self._holders[place] = self._holders.get(place, 0) + 1

    def _let_go(self, place: tuple[str, Any]) -> None:
        self._holders[place] -= 1
        if not self._holders[place]:
            del self._holders[place]
            self._latest[place] = None

    def _announce(self, changes: list[Change]) -> None:
        for name, _, old, new in changes:
            table = self.cache._tables[name]
            listed: Sequence[Callable[..., object]] = (
                table._on_insert if old is None else table._on_delete if new is None else table._on_update
            )
            for callback in tuple(listed):
                self._callbacks.add(callback, *(row for row in (old, new) if row is not None))
        for callback in self.cache._on_changes if changes else ():
            self._callbacks.add(callback, list(changes))
        self._callbacks.run()


def _row_reader(columns: dict[str, Read]) -> Read:
    return lambda given: Row({name: columns[name](value) for name, value in given.items()})


def _key(row: Row, columns: list[str]) -> Any:
    return row[columns[0]] if len(columns) == 1 else tuple(row[name] for name in columns)
