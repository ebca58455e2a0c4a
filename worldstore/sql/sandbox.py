"""A DuckDB instance that has no files, extensions or settings to change, and lends each query a connection."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from worldstore.declare.config import Limits
from worldstore.errors import UsageError

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

INTERRUPT_INTERVAL_SECONDS = 0.01
MAX_TIMEOUT_MS = 2**31 - 1


class Sandbox:
    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self._changed = threading.Condition()
        self._database: DuckDBPyConnection | None = None
        self._lent: set[DuckDBPyConnection] = set()
        self.closed = False

    @contextmanager
    def connection(self) -> Iterator["DuckDBPyConnection"]:
        """A new connection. What is registered on it, and the types that a PIVOT makes, are its own and end with it."""
        import duckdb

        with self._changed:
            self.check_open()
            database = self._database = self._database or _open(self._limits)
            self._lent.add(connection := database.cursor())
        try:
            yield connection
        except (duckdb.FatalException, duckdb.InternalException):
            # DuckDB refuses all further work after these, so the next query gets a new instance.
            with self._changed:
                if self._database is database:
                    self._database = None
            raise
        finally:
            with self._changed:
                self._lent.remove(connection)
                connection.close()
                self._changed.notify_all()

    def check_open(self) -> None:
        if self.closed:
            raise UsageError("world_closed", "The world is closed.")

    def close(self) -> None:
        """Interrupt the running queries, and wait for them to end."""
        with self._changed:
            self.closed = True
            # An interrupt that comes before its query has started is lost, so it is repeated.
            while self._lent:
                for connection in self._lent:
                    connection.interrupt()
                self._changed.wait(INTERRUPT_INTERVAL_SECONDS)
            if self._database is not None:
                self._database.close()
                self._database = None


def _open(limits: Limits) -> "DuckDBPyConnection":
    import duckdb

    database = duckdb.connect(
        ":memory:",
        config={
            "memory_limit": f"{limits.sql_memory_bytes}B",
            "temp_directory": "",
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
            "allow_community_extensions": False,
            "allow_persistent_secrets": False,
        },
    )
    # In this order: the last two forbid some of the others.
    for setting in (
        "TimeZone = 'UTC'",
        "Calendar = 'gregorian'",
        f"max_execution_time = {min(MAX_TIMEOUT_MS, max(1, round(limits.sql_seconds * 1000)))}",
        "python_enable_replacements = false",
        "enable_external_access = false",
        "lock_configuration = true",
    ):
        database.execute(f"SET GLOBAL {setting}").fetchall()
    return database
