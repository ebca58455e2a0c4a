"""A region's side of a query: some columns of some rows of several tables, all at one transaction."""

import threading
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import pyarrow as pa

from worldstore.engine.caller import Caller
from worldstore.engine.engine import Engine
from worldstore.engine.regions.deliveries import generation_of
from worldstore.errors import QueryError
from worldstore.sql.fetching import BATCH_ROWS
from worldstore.sql.plans import Plan
from worldstore.sql.queries import MAX_CACHED_CHARACTERS, Reloaded, SqlEngine
from worldstore.sql.regional.messages import Catalog, Scan, Scanned, Shape
from worldstore.sql.relations import Pins, Relation
from worldstore.sql.result import to_stream
from worldstore.sql.visibility import role_of


class Scanner:
    """It plans and pins through the region's own `SqlEngine`, so a caller sees what a query there would show."""

    def __init__(self, engine: Engine, sql: SqlEngine) -> None:
        self._engine, self._sql = engine, sql
        self._catalogs: dict[Caller, tuple[Mapping[str, Relation], Catalog]] = {}
        self._lock = threading.Lock()

    def catalog(self, caller: Caller) -> Catalog:
        sql = self._sql
        sql._sandbox.check_open()
        with self._lock:
            if sql._module is not self._engine.module:
                sql._follow_module()
            role = role_of(caller, sql._relations)
            relations = sql._relations[role]
            if role not in self._catalogs or self._catalogs[role][0] is not relations:
                static = [table for table in sql._module.tables if table.kind == "static"]
                names = {table.name for table in static} | {f"{table.name}_chunks" for table in static if table.spatial}
                shapes = [Shape(each.name, each.empty().schema, each.name in names) for each in relations.values()]
                self._catalogs[role] = relations, Catalog(shapes)
            return self._catalogs[role][1]

    def scan(self, caller: Caller, digest: str, scans: Sequence[Scan], max_bytes: int) -> Scanned | Catalog:
        """Gives its catalog instead, if that is not the one with `digest`."""
        while True:
            module = self._engine.module
            if (catalog := self.catalog(caller)).digest != digest:
                return catalog
            role = role_of(caller, self._sql._relations)
            plans = [self._plan(scan.query, role) for scan in scans]
            together = replace(plans[0], reads=[plan.reads[0] for plan in plans])
            parameters = {name: value for scan in scans for name, value in scan.parameters.items()}
            pins = Pins()
            try:
                with suppress(Reloaded):
                    restores = self._engine.restores
                    tx, pinned = self._sql._pin(together, parameters, pins, module, caller)
                    with self._engine.viewing() as work:
                        if self._engine.restores != restores:
                            continue
                        generation = generation_of(work)
                    tables = [
                        self._passing(role, read.relation, rows.to_arrow(), scan)
                        for read, rows, scan in zip(together.reads, pinned, scans, strict=True)
                    ]
                    size = sum(table.nbytes for table in tables)
                    return Scanned(tx, generation, size, list(map(to_stream, tables)) if size <= max_bytes else None)
            finally:
                pins.release()

    def _plan(self, query: str, role: Caller) -> Plan:
        return (self._sql._cached_plan if len(query) <= MAX_CACHED_CHARACTERS else self._sql._plan)(query, role)[0]

    def _passing(self, role: Caller, relation: Relation, rows: pa.Table, scan: Scan) -> pa.Table:
        """DuckDB only says which rows pass, so the values keep their exact types."""
        if scan.test is None or not len(rows):
            return rows
        self._plan(scan.test, role)  # It is checked as any query is.
        try:
            return rows.filter(self._mask(role, relation, rows, scan.test, scan.parameters))
        except QueryError as error:
            # The whole query may never apply the filter to the row that failed. If it does, it fails then.
            if error.code in ("query_failed", "invalid_query"):
                return rows
            raise

    def _mask(
        self, role: Caller, relation: Relation, rows: pa.Table, test: str, parameters: Mapping[str, Any]
    ) -> pa.ChunkedArray:
        with self._sql._connection(role, [relation]) as connection:
            self._sql._sandbox.register(connection, relation.name, rows)
            with connection.sql(test, params=dict(parameters) or None).to_arrow_reader(BATCH_ROWS) as reader:
                return reader.read_all().column(0)
