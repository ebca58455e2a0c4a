"""A sandbox whose errors are ours, and that checks a query before it runs."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache
from typing import TYPE_CHECKING

import pyarrow as pa

from worldstore.declare.config import Limits
from worldstore.errors import QueryError
from worldstore.sql import failures, parsing, policy
from worldstore.sql.relations import Relation
from worldstore.sql.sandbox import Sandbox
from worldstore.sql.tree import Place, fold, walk

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection


class CheckedSandbox(Sandbox):
    def __init__(self, limits: Limits) -> None:
        super().__init__(limits)
        self._function_names = cache(self._find_function_names)

    def inspect(self, sql: str, relations: Mapping[str, Relation], *, admin: bool) -> tuple[list[Place], bool]:
        """The tree of a query that may run, root first, and whether it is that of `sql` as written."""
        with self.translating(relations) as connection:
            tree, as_written = parsing.parse(connection, sql)
        places = list(walk(tree))
        policy.check_read_only(places)
        policy.check_functions(places, self._function_names, admin=admin)
        return places, as_written

    @contextmanager
    def translating(
        self, relations: Mapping[str, Relation], read: Sequence[Relation] = (), key: Hashable = None
    ) -> Iterator["DuckDBPyConnection"]:
        """A connection. `relations` are all that the caller sees, and `read` those that the query names."""
        import duckdb

        try:
            with self.connection(key) as connection:
                yield connection
        except (duckdb.Error, pa.ArrowException, OSError, MemoryError, UnicodeDecodeError) as error:
            if self.closed:
                raise QueryError("query_interrupted", "The world was closed while the query ran.") from None
            raise failures.translate(error, self._limits, relations, read) from None

    def _find_function_names(self) -> frozenset[str]:
        with self.translating({}) as connection:
            rows = connection.sql("SELECT DISTINCT function_name FROM duckdb_functions()").fetchall()
        return frozenset(fold(name) for (name,) in rows)
