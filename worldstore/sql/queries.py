"""The steps of a query, in order: plan, check parameters, pin, wait for durability, run, release."""

from collections.abc import Hashable, Mapping, Sequence
from contextlib import AbstractContextManager, suppress
from functools import cache, lru_cache
from typing import TYPE_CHECKING, Any, TypeAlias

import pyarrow as pa

from worldstore.declare.module import Module
from worldstore.declare.roles import ANALYTICS
from worldstore.engine.caller import ADMIN_CALLER, ANONYMOUS, Caller
from worldstore.errors import StorageFailed
from worldstore.sql import parsing
from worldstore.sql.bounds import bind
from worldstore.sql.checked_sandbox import CheckedSandbox
from worldstore.sql.fetching import Fetcher, check_size, fetch
from worldstore.sql.parameters import check_parameters
from worldstore.sql.plans import Plan, Planner, gives_one_row
from worldstore.sql.relations import Pinned, Pins, Relation
from worldstore.sql.result import QueryResult, SqlType
from worldstore.sql.visibility import role_of, roles, visible_relations

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

    from worldstore.engine.engine import Engine

MAX_CACHED_PLANS = 512
MAX_CACHED_CHARACTERS = 8192

Params: TypeAlias = Sequence[Any] | Mapping[str, Any] | None


class Reloaded(Exception):
    """The world's code was replaced after the query was planned."""


class SqlEngine:
    """Any number of threads may query at once."""

    _keeps_connections = True
    """Not for a subclass whose `_register` leaves more on a connection than the sandbox can empty."""

    def __init__(self, engine: "Engine") -> None:
        self._engine = engine
        self._limits = engine.module.config.limits
        self._sandbox = CheckedSandbox(self._limits)
        self._follow_module()

    def _follow_module(self) -> None:
        module = self._engine.module
        self._relations = self._find_relations()
        self._cached_plan = lru_cache(MAX_CACHED_PLANS)(self._plan)
        self._output_types = cache(self._find_output_types)
        self._module = module

    def _find_relations(self) -> dict[Caller, dict[str, Relation]]:
        return {role: visible_relations(self._engine, role) for role in roles(self._engine)}

    def query(self, sql: str, params: Params = None, *, caller: Caller = ANONYMOUS, admin: bool = False) -> QueryResult:
        """Run one read over one committed, durable state. Raises `QueryError`, or `NotFound` for an unknown table.

        `admin=True` is short for the admin as `caller`.
        """
        self._sandbox.check_open()
        parsing.check_text(sql, self._limits.sql_characters)
        while True:
            if self._module is not self._engine.module:
                self._follow_module()
            with suppress(Reloaded):
                return self._query(sql, params, ADMIN_CALLER if admin else caller, self._module)

    def _query(self, sql: str, params: Params, caller: Caller, module: Module) -> QueryResult:
        role = role_of(caller, self._relations)
        plan, fetcher = (self._cached_plan if len(sql) <= MAX_CACHED_CHARACTERS else self._plan)(sql, role)
        parameters = check_parameters(plan, params)
        pins = Pins()
        try:
            try:
                tx, pinned = self._pin(plan, parameters, pins, module, caller)
            except StorageFailed:
                # The world has gone back to its last durable state.
                pins.release()
                tx, pinned = self._pin(plan, parameters, pins, module, caller)
            if plan.projection and pinned[0].exact:
                return self._project(tx, plan.reads[0].relation, pinned[0].to_arrow(), plan.projection)
            keeps = self._keeps_connections and fetcher.is_familiar and not plan.listed
            key = (fetcher, caller.identity) if keeps else None
            with self._connection(role, [read.relation for read in plan.reads], key) as connection:
                for read, rows in zip(plan.reads, pinned, strict=True):
                    self._register(connection, read.relation, rows.to_arrow(), tx)
                for relation in plan.listed:
                    connection.register(relation.name, relation.empty())
                return QueryResult(tx, *fetcher.fetch(connection, parameters, self._limits))
        finally:
            pins.release()

    def describe(self, caller: Caller) -> dict[str, list[tuple[str, str]]]:
        """The name and SQL type of each column, for each table and view that the caller can query."""
        return {
            relation.name: [(name, kind.text) for name, (_, kind) in self._output_types(relation).items()]
            for relation in self._relations[role_of(caller, self._relations)].values()
        }

    def close(self) -> None:
        """Interrupt the running queries, and refuse new ones."""
        self._sandbox.close()

    def _register(self, connection: "DuckDBPyConnection", relation: Relation, rows: pa.Table, tx: int) -> None:
        self._sandbox.register(connection, relation.name, rows)

    def _plan(self, sql: str, role: Caller) -> tuple[Plan, Fetcher]:
        places, as_written = self._sandbox.inspect(sql, self._relations[role], admin=role.admin)
        plan = Planner(places, self._relations[role], admin=role.admin).plan(as_written=as_written)
        return plan, Fetcher(sql, plain_select=as_written, one_row=gives_one_row(places[0].node))

    def _pin(
        self, plan: Plan, parameters: Mapping[str, Any], pins: Pins, module: Module, caller: Caller
    ) -> tuple[int, list[Pinned]]:
        filters = [[bind(each, read.relation.kinds, parameters) for each in read.conditions] for read in plan.reads]
        with self._engine.viewing() as work:
            if self._engine.module is not module:
                raise Reloaded
            tx = work.state.tx
            pinned = [
                read.relation.pin(work.state.by_name, read.columns, wanted, pins)
                if caller.admin or caller.role == ANALYTICS
                else read.relation.pin_for(work, caller, read.columns, wanted, pins)
                for read, wanted in zip(plan.reads, filters, strict=True)
            ]
        self._engine.wait_durable(tx)
        return tx, pinned

    def _project(self, tx: int, relation: Relation, rows: pa.Table, outputs: Sequence[tuple[str, str]]) -> QueryResult:
        """The rows of a look-up are already the answer, and DuckDB would take many times longer to pass them on."""
        known = self._output_types(relation)
        columns, types = [], []
        for _, name in outputs:
            column, (arrow_type, kind) = rows[name], known[name]
            columns.append(column if column.type == arrow_type else column.cast(arrow_type))
            types.append(kind)
        table = pa.Table.from_arrays(columns, [name for name, _ in outputs])
        check_size(len(table), sum(column.get_total_buffer_size() for column in columns), self._limits)
        return QueryResult(tx, table, tuple(types))

    def _find_output_types(self, relation: Relation) -> dict[str, tuple[pa.DataType, SqlType]]:
        with self._connection(ADMIN_CALLER) as connection:
            connection.register("described", relation.empty())
            table, types = fetch(connection, "FROM described", {}, self._limits)
        return {field.name: (field.type, kind) for field, kind in zip(table.schema, types, strict=True)}

    def _connection(
        self, role: Caller, read: Sequence[Relation] = (), key: Hashable = None
    ) -> AbstractContextManager["DuckDBPyConnection"]:
        return self._sandbox.translating(self._relations[role], read, key)
