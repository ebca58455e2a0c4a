"""Finds who watches a row. The cost follows those who do, and not how many watches there are."""

from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from worldstore.declare import types as t
from worldstore.declare.arrow_form import Array
from worldstore.declare.codegen import compile_functions
from worldstore.engine.visibility import audience_of
from worldstore.engine.write_set import WriteSet
from worldstore.live.columns import CHUNK, KEY, getter, keys_with
from worldstore.tables.row_map import ABSENT
from worldstore.tables.table import Table

VIEWER, ADDRESSEE, ANY = -3, -4, -5
"""In place of a column: watches are found by who sees the row, or by an event's audience, or are told of every row."""


@dataclass(eq=False, slots=True)
class Watch:
    """`hit` is given a changed row that may matter: once as it was, before the commit, and once as it is after."""

    table: Table
    hit: Callable[[t.Cell, t.Cells], None]


class Link(NamedTuple):
    """From a row to those of `other` whose `other_column` equals its `column`."""

    column: int
    other: Table
    other_column: int


class WatchIndex:
    """Watches by what a row of one table must have."""

    def __init__(self, table: Table) -> None:
        self.table = table
        self.by_column: dict[int, dict[t.Cell, set[Watch]]] = {}
        self._getters = {at: getter(table, at) for at in (KEY, CHUNK, *range(len(table.schema.fields)))}

    def add(self, watch: Watch, column: int, cells: Iterable[t.Cell]) -> None:
        for cell in cells:
            self.by_column.setdefault(column, {}).setdefault(cell, set()).add(watch)

    def remove(self, watch: Watch, column: int, cells: Iterable[t.Cell]) -> None:
        for cell in cells:
            watches = self.by_column[column]
            watches[cell].discard(watch)
            if not watches[cell]:
                del watches[cell]
            if not watches:
                del self.by_column[column]

    def matching(self, work: WriteSet, key: t.Cell, cells: t.Cells) -> Iterator[Watch]:
        for column, watches in self.by_column.items():
            if column in (VIEWER, ADDRESSEE):
                found = cells[-1] if column == ADDRESSEE else audience_of(work, self.table.schema, key, cells)
                for identity in found or ():
                    yield from watches.get(identity, ())
            else:
                yield from watches.get(None if column == ANY else self._getters[column](key, cells), ())

    def may_match(self, entities: Array) -> Array:
        """Which of a component's entities, as they are now, `matching` may find a watch for."""
        if self.by_column.keys() == {KEY}:  # which needs no look at the rows of the others
            found = among(entities, self.by_column[KEY])
            found[found] = self.table.row_map.get_many(entities[found]) != ABSENT
            return found
        rows = self.table.row_map.get_many(entities)
        found = np.asarray(rows != ABSENT)
        if not self.by_column.keys() & {VIEWER, ADDRESSEE, ANY}:
            places, found = np.flatnonzero(found), np.zeros(len(rows), np.bool_)
            for column, watches in self.by_column.items():
                at = {KEY: 0, CHUNK: len(self.table.schema.columns) - 1}.get(column, column + 1)
                (cells,) = self.table.pages.gather(rows[places], [at])
                found[places] |= among(cells, watches)
        return found


def among(cells: Array, wanted: Collection[t.Cell]) -> Array:
    """`cell in wanted`, for each. With a few whole numbers wanted, it takes no step in Python for a cell."""
    if cells.dtype.kind in "iu" and len(wanted) * 8 < len(cells) and all(type(cell) is int for cell in wanted):
        limits = np.iinfo(cells.dtype)
        return np.isin(cells, np.array([cell for cell in wanted if limits.min <= cell <= limits.max], cells.dtype))
    return np.fromiter(map(wanted.__contains__, cells.tolist()), np.bool_, len(cells))


class Router:
    """The watches of one table. One whose own rows give no index is found through the rows that they join."""

    concerns: Callable[[t.Cell, t.Cells | None], bool]
    """Whether the change of a row to these cells, which is yet to be applied, may matter to any watch."""

    def __init__(self, work: WriteSet, table: Table) -> None:
        self.table = table
        self._work = work
        self._direct = WatchIndex(table)
        self._linked: dict[Link, WatchIndex] = {}
        self._outdate()

    def __bool__(self) -> bool:
        return bool(self._direct.by_column or self._linked)

    def add(self, watch: Watch, link: Link | None, column: int, cells: Iterable[t.Cell]) -> None:
        """With a `link`, `column` is of its other table."""
        if link is not None and link not in self._linked:
            self._linked[link] = WatchIndex(link.other)
            self._outdate()
        elif link is None and column not in self._direct.by_column:
            self._outdate()
        (self._direct if link is None else self._linked[link]).add(watch, column, cells)

    def remove(self, watch: Watch, link: Link | None, column: int, cells: Iterable[t.Cell]) -> None:
        index = self._direct if link is None else self._linked.get(link)
        if index is not None:
            index.remove(watch, column, cells)
            if link is not None and not index.by_column:
                del self._linked[link]
            if column not in index.by_column:
                self._outdate()

    def watching(self, key: t.Cell, cells: t.Cells) -> Iterator[Watch]:
        yield from self._direct.matching(self._work, key, cells)
        for (column, other, other_column), index in self._linked.items():
            for found in keys_with(self._work, other, other_column, getter(self.table, column)(key, cells)):
                yield from index.matching(self._work, found, other.read(found) or ())

    def may_be_watched(self, entities: Array) -> Array:
        """Those of a component's entities for which `watching` may find something now."""
        found = self._direct.may_match(entities)
        for link, index in self._linked.items():
            by_entity = (link.column, link.other_column) == (KEY, KEY) and link.other.first_field
            found |= index.may_match(entities) if by_entity else True
        return np.asarray(entities[found])

    def _outdate(self) -> None:
        self.concerns = self._compile_at_first_use
        self.table.sift(None)

    def _compile_at_first_use(self, key: t.Cell, cells: t.Cells | None) -> bool:
        """Most commits end at this test, so it is compiled for the columns that are watched."""
        by_column = self._direct.by_column
        if not self._linked and all(column >= 0 or column == KEY for column in by_column):
            self.table.sift({None if column == KEY else column: watches for column, watches in by_column.items()})
        scope: dict[str, Any] = {f"by{column - ANY}": watches for column, watches in by_column.items()}
        scope |= {"read": self.table.read, "place": self.table.place, "watching": self.watching}
        tests = [
            f"{'place(row)[1]' if column == CHUNK else f'row[{column}]'} in by{column - ANY}"
            for column in by_column
            if column >= 0 or column == CHUNK
        ]
        if self._linked or by_column.keys() & {VIEWER, ADDRESSEE}:
            tests = ["any(watching(key, row))"]
        lines = ["def concerns(key, row):"]
        lines += (
            [" return True"] if ANY in by_column else [f" if key in by{KEY - ANY}: return True"] * (KEY in by_column)
        )
        if tests:
            test = f" if row is not None and ({' or '.join(tests)}): return True"
            lines += [test, " row = read(key)", test]
        self.concerns = compile_functions("a router", "\n".join([*lines, " return False"]), scope)["concerns"]
        return bool(self.concerns(key, cells))


class Routers(dict[int, Router]):
    """By table id, for the tables that are watched. Static tables, which no commit changes, share the id 0."""

    def __init__(self, work: WriteSet) -> None:
        super().__init__()
        self.work = work

    def add(self, watch: Watch, link: Link | None, column: int, cells: Iterable[t.Cell]) -> None:
        if watch.table.id:
            router = self.get(watch.table.id)
            router = Router(self.work, watch.table) if router is None else router
            router.add(watch, link, column, cells)
            if router:
                self[watch.table.id] = router

    def remove(self, watch: Watch, link: Link | None, column: int, cells: Iterable[t.Cell]) -> None:
        if (router := self.get(watch.table.id)) is not None:
            router.remove(watch, link, column, cells)
            if not router:
                del self[watch.table.id]
                watch.table.sift({})
