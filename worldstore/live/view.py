"""What every kind of subscription has: its subscribers, its watches, and the rows that a commit has touched."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING

from worldstore.declare import types as t
from worldstore.engine.caller import Caller
from worldstore.errors import LimitExceeded
from worldstore.live.deltas import Changes, Delta, TableDelta
from worldstore.live.routing import Link, Routers, Watch
from worldstore.live.sight import Placed, sight_watches
from worldstore.tables.table import Table

if TYPE_CHECKING:
    from worldstore.live.subscriber import Subscriber


class View(ABC):
    """It is only ever used under the writer's lock. `touched_views` is the hub's, of those with something to settle."""

    def __init__(self, routers: Routers, touched_views: dict["View", None], caller: Caller) -> None:
        self.subscribers: dict[tuple[Subscriber, int], None] = {}
        """With the id that each gave its subscription."""
        self.key: object = None
        self.size = 0
        """What it counts as towards `limits.subscription_keys`."""
        self.routing_seconds = 0.0
        """What its watches have spent on the commit that is yet to be settled, if that can be much."""
        self._routers = routers
        self._work = routers.work
        self._caller = caller
        self._touched_views = touched_views
        self._touched: dict[Table, set[t.Cell]] = {}
        self._placed: list[Placed] = []

    @property
    @abstractmethod
    def tables(self) -> list[Table]:
        """Those that it reads."""

    @property
    def is_personal(self) -> bool:
        """Whether what it holds depends on who is looking."""
        return any(table.schema.audience for table in self.tables)

    @property
    def watched_keys(self) -> int:
        """At most how many places it takes in the routers, apart from the few that any view does."""
        return 0

    @abstractmethod
    def open(self) -> None:
        """Find its rows and place its watches, or raise and leave none."""

    @abstractmethod
    def rows(self) -> dict[Table, Iterable[t.Cell]]:
        """The keys of its rows now."""

    @abstractmethod
    def _settle(self, touched: dict[Table, set[t.Cell]], changes: Changes) -> Delta: ...

    def settle(self, changes: Changes) -> Delta:
        """After a commit that touched it."""
        touched, self._touched, self.routing_seconds = self._touched, {}, 0.0
        return self._settle(touched, changes)

    def close(self) -> None:
        while self._placed:
            self._routers.remove(*self._placed.pop())

    def _toucher(self, table: Table) -> Callable[[t.Cell, t.Cells], None]:
        def touch(key: t.Cell, cells: t.Cells) -> None:
            if table in self._touched:
                self._touched[table].add(key)
            else:
                self._touched[table], self._touched_views[self] = {key}, None

        return touch

    def _place(self, watch: Watch, link: Link | None, column: int, cells: Iterable[t.Cell]) -> None:
        self._placed.append(placed := (watch, link, column, tuple(cells)))
        self._routers.add(*placed)

    def _follow_sight(self, watch: Watch) -> None:
        identity = self._caller.identity
        for placed in sight_watches(self._work, watch, identity) if identity and not self._caller.admin else ():
            self._place(*placed)

    def _check_size(self, rows: int) -> None:
        if rows > (limit := self._work.module.config.limits.subscription_rows):
            message = f"A subscription starts with at most {limit} rows (limits.subscription_rows)."
            raise LimitExceeded("too_many_rows", message, "Narrow it.")


def difference(
    changes: Changes,
    table: Table,
    keys: Iterable[t.Cell],
    wanted: Callable[[t.Cell, t.Cells], bool],
    held: set[t.Cell] | None,
) -> TableDelta:
    """Brings `held` up to date. Without it, what is `wanted` depends on the row alone, so its old cells tell."""
    before = changes.before.get(table, {})
    delta = TableDelta(changes.shape_of(table), before=before)
    for key in sorted(keys):
        cells = table.read(key)
        old = before.get(key, cells)
        was = key in held if held is not None else old is not None and wanted(key, old)
        if cells is not None and wanted(key, cells):
            if not was or key in before:
                (delta.updates if was else delta.inserts).append(changes.row(table, key, cells))
            if held is not None:
                held.add(key)
        elif was:
            delta.deletes.append(changes.row(table, key, old or (), old=True))
            if held is not None:
                held.discard(key)
    return delta
