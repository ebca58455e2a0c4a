"""Reads of one state, live or past, on behalf of one caller."""

import math
import threading
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeVar

from worldstore.declare.rows import Component, Event
from worldstore.engine.caller import Caller
from worldstore.engine.engine import Engine
from worldstore.engine.spatial_queries import Named
from worldstore.engine.transaction import Transaction
from worldstore.history.archive.event_files import EventFiles
from worldstore.world import reads
from worldstore.world.feed import read_feed

if TYPE_CHECKING:
    import pyarrow as pa

    from worldstore.sql import SqlEngine

C = TypeVar("C", bound=Component)


class LazySql:
    """Made at the first query: importing DuckDB takes longer than most unit tests."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._sql: SqlEngine | None = None
        self._lock = threading.Lock()

    def __call__(self) -> "SqlEngine":
        with self._lock:
            if self._sql is None:
                from worldstore.sql import SqlEngine

                self._sql = SqlEngine(self._engine)
            return self._sql

    def close(self) -> None:
        if self._sql is not None:
            self._sql.close()


class Reader:
    def __init__(self, engine: Engine, sql: LazySql, caller: Caller, event_files: EventFiles | None) -> None:
        self._event_files = event_files
        self._engine = engine
        self._sql = sql
        self._caller = caller

    def _reader(self) -> Caller:
        """Raises if the caller may no longer read."""
        return self._caller

    def sql(self, query: str, params: Sequence[Any] | Mapping[str, Any] | None = None) -> "pa.Table":
        """Run one read-only statement over one committed state."""
        return self._sql().query(query, params, caller=self._reader()).table

    def entity(self, entity: int | str) -> dict[str, Any]:
        """What `GET /v1/entities/{id}` gives. The id may be a decimal string, as these reads give it."""
        caller = self._reader()
        return reads.read_durably(self._engine, lambda work: reads.entity(work, caller, entity))

    def near(
        self,
        center: Sequence[float],
        radius: float = math.inf,
        *,
        component: Named | None = None,
        layer: str | None = None,
        tag: str | None = None,
        space: int = 0,
        limit: int = 100,
    ) -> dict[str, Any]:
        """What `GET /v1/near` gives: the nearest entities within `radius`."""
        options = (self._reader(), center, radius, component, layer, space, limit, tag)
        return reads.read_durably(self._engine, lambda work: reads.near(work, *options))

    def events(
        self, *, after: int = 0, limit: int = 100, kind: str | type[Event] | None = None, tag: str | None = None
    ) -> dict[str, Any]:
        """What `GET /v1/events` gives: a page of events, oldest first. Pass its `next` as `after` to go on."""
        return read_feed(self._engine, self._event_files, self._reader(), after, limit, kind, tag)


class AdminReader(Reader):
    def get(self, entity: int, component: type[C]) -> C:
        """`tx.get`, outside a transaction."""
        return reads.read_durably(self._engine, lambda work: Transaction(work).get(entity, component))

    def find(self, entity: int, component: type[C]) -> C | None:
        """`tx.find`, outside a transaction."""
        return reads.read_durably(self._engine, lambda work: Transaction(work).find(entity, component))
