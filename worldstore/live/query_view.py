"""The rows of one table that pass a filter and, in a join, have a match in another."""

from collections.abc import Callable, Collection, Iterable, Iterator
from itertools import chain
from time import perf_counter

from worldstore.declare import types as t
from worldstore.engine import visibility
from worldstore.engine.caller import Caller
from worldstore.errors import LimitExceeded
from worldstore.live.columns import KEY, getter, is_indexed, keys_with
from worldstore.live.deltas import Changes, Delta
from worldstore.live.filters import Terms
from worldstore.live.queries import Side
from worldstore.live.routing import ANY, VIEWER, Link, Routers, Watch
from worldstore.live.view import View, difference
from worldstore.tables.table import Table

SCANNED_PER_ROW = 5
"""The writer waits while a new subscription's rows are found, so it looks at no more than this times their limit."""

Test = Callable[[t.Cell, t.Cells], bool]


class QueryView(View):
    def __init__(self, routers: Routers, touched_views: dict[View, None], caller: Caller, sides: list[Side]) -> None:
        super().__init__(routers, touched_views, caller)
        self._sides = sides
        self._table = sides[0].table
        self._tests = list(map(self._test_of, sides))
        self._wanted = self._tests[0] if len(sides) == 1 else self._is_joined
        alone = len(sides) == 1 and visibility.sees_all(caller, self._table.schema)
        self._held: set[t.Cell] | None = None if alone else set()

    @property
    def tables(self) -> list[Table]:
        return [side.table for side in self._sides]

    @property
    def watched_keys(self) -> int:
        return len(self._sides) * sum(len(cells) for side in self._sides for _, cells in side.terms)

    def _test_of(self, side: Side) -> Test:
        work, caller, schema, conditions = self._work, self._caller, side.table.schema, side.conditions
        sees_all = visibility.sees_all(caller, schema)

        def passes(key: t.Cell, cells: t.Cells) -> bool:
            for condition in conditions:
                if not condition(key, cells):
                    return False
            return sees_all or visibility.sees(work, caller, schema, key, cells)

        return passes

    def _across(self, start: int, key: t.Cell, cells: t.Cells) -> list[t.Cell]:
        """The keys of the other side's rows that a row joins."""
        own, other = self._sides[start], self._sides[1 - start]
        return keys_with(
            self._work, other.table, other.joined_by or 0, getter(own.table, own.joined_by or 0)(key, cells)
        )

    def _is_joined(self, key: t.Cell, cells: t.Cells) -> bool:
        read, passes = self._sides[1].table.read, self._tests[1]
        return self._tests[0](key, cells) and any(passes(at, read(at) or ()) for at in self._across(0, key, cells))

    def open(self) -> None:
        if self._held is not None:
            self._held = set(self._find())
        touch = self._toucher(self._table)

        def touch_joined(key: t.Cell, cells: t.Cells) -> None:
            started = perf_counter()
            for found in self._across(1, key, cells) if self._tests[1](key, cells) else ():
                touch(found, cells)
            self.routing_seconds += perf_counter() - started
            self._touched_views[self] = None

        for at, (side, hit) in enumerate(zip(self._sides, (touch, touch_joined), strict=False)):
            watch = Watch(side.table, hit)
            self._place(watch, *self._place_for(side, self._sides[at - 1]))
            self._follow_sight(watch)

    def _place_for(self, side: Side, other: Side) -> tuple[Link | None, int, Iterable[t.Cell]]:
        if side.terms:
            return None, *_narrowest(side.terms)
        if other.terms:
            return Link(side.joined_by or 0, other.table, other.joined_by or 0), *_narrowest(other.terms)
        if not visibility.sees_all(self._caller, side.table.schema):
            return None, VIEWER, [self._caller.identity]
        return None, ANY, [None]

    def rows(self) -> dict[Table, Iterable[t.Cell]]:
        return {self._table: self._find() if self._held is None else self._held}

    def _find(self) -> list[t.Cell]:
        deadline = perf_counter() + self._work.module.config.limits.subscription_seconds
        keys = self._candidates(self._sides[0])
        if keys is None and len(self._sides) > 1 and (joined := self._candidates(self._sides[1])) is not None:
            rows = ((key, self._sides[1].table.read(key) or ()) for key in _until(deadline, joined))
            keys = {found for row in rows if self._tests[1](*row) for found in self._across(1, *row)}
        count = len(self._table) if keys is None else len(keys)
        if count > (most := self._work.module.config.limits.subscription_rows * SCANNED_PER_ROW):
            message = f"Starting the subscription would take a look at more than {most} rows."
            raise LimitExceeded("too_many_rows", message, "Narrow it by a key, an indexed column or chunk_index.")
        read, wanted = self._table.read, self._wanted
        keys = visibility.all_keys(self._work, self._table) if keys is None else keys
        found = [key for key in _until(deadline, keys) if wanted(key, read(key) or ())]
        self._check_size(len(found))
        return found

    def _candidates(self, side: Side) -> Collection[t.Cell] | None:
        """`None` if all rows are. Those that the caller cannot see never count, not even towards a limit."""
        if not visibility.sees_all(self._caller, side.table.schema):
            return visibility.keys_seen_by(self._work, side.table, self._caller.identity or "")
        if usable := [terms for terms in side.terms if is_indexed(side.table, terms[0])]:
            column, cells = _narrowest(usable)
            return list(chain.from_iterable(keys_with(self._work, side.table, column, cell) for cell in cells))
        return None

    def _settle(self, touched: dict[Table, set[t.Cell]], changes: Changes) -> Delta:
        return Delta([difference(changes, self._table, touched.get(self._table, ()), self._wanted, self._held)])


def _until(deadline: float, keys: Iterable[t.Cell]) -> Iterator[t.Cell]:
    for key in keys:
        if perf_counter() > deadline:
            message = "Finding the subscription's rows takes too long (limits.subscription_seconds)."
            raise LimitExceeded("too_costly", message, "Narrow it by a key, an indexed column or chunk_index.")
        yield key


def _narrowest(terms: list[Terms]) -> Terms:
    """At a guess. A boolean tells least."""
    return min(terms, key=lambda each: (each[0] != KEY, any(type(cell) is bool for cell in each[1]), len(each[1])))
