"""A DuckDB instance that has no files, extensions or settings to change, and lends each query a connection."""

import os
import sys
import threading
from collections.abc import Hashable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from worldstore.declare.config import Limits
from worldstore.errors import UsageError

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

INTERRUPT_INTERVAL_SECONDS = 0.01
MAX_TIMEOUT_MS = 2**31 - 1
MAX_IDLE_CONNECTIONS = 32
WORKER_NICENESS = 10


def knows_internals() -> bool:
    """Repeated queries use parts of DuckDB's client that are not public, so only in releases known to work."""
    import duckdb

    return duckdb.__version__.startswith("2.0.")


class _Session:
    """A connection, whose views, if it is `lasting`, can be pointed at other rows."""

    def __init__(self, connection: "DuckDBPyConnection", *, lasting: bool) -> None:
        self.connection = connection
        self._sources: dict[str, tuple[Any, pa.Table]] | None = {} if lasting else None
        """By view: DuckDB's adapter, and the empty table that it holds between queries."""

    def register(self, name: str, rows: pa.Table) -> None:
        if self._sources is None:
            self.connection.register(name, rows)
            return
        if name not in self._sources or self._sources[name][1].schema != rows.schema:
            from duckdb._sources import adapt

            source = adapt(empty := pa.Table.from_batches([], rows.schema))
            self.connection._register_arrow_source(name, source)
            self._sources[name] = source, empty
        self._sources[name][0].obj = rows

    def drop_rows(self) -> None:
        for source, empty in (self._sources or {}).values():
            source.obj = empty


class Sandbox:
    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self._changed = threading.Condition()
        self._database: DuckDBPyConnection | None = None
        self._lent: dict[DuckDBPyConnection, _Session] = {}
        self._idle: dict[Hashable, _Session] = {}
        """Oldest first."""
        self.closed = False

    @contextmanager
    def connection(self, key: Hashable = None) -> Iterator["DuckDBPyConnection"]:
        """A new connection. What is registered on it, and the types that a PIVOT makes, are its own and end with it.

        Making a view costs as much as a small query. So with a `key`, which stands for one caller's one SELECT, the
        connection is kept after a success, with its views emptied, and lent again only for that key.
        """
        import duckdb

        with self._changed:
            self.check_open()
            database = self._database = self._database or _open(self._limits)
            session = self._idle.pop(key, None) or _Session(database.cursor(), lasting=key is not None)
            self._lent[session.connection] = session
        keep = False
        try:
            yield session.connection
            keep = key is not None
        except (duckdb.FatalException, duckdb.InternalException):
            # DuckDB refuses all further work after these, so the next query gets a new instance.
            with self._changed:
                if self._database is database:
                    self._database = None
                    self._close_idle(0)
            raise
        finally:
            with self._changed:
                del self._lent[session.connection]
                session.drop_rows()
                if keep and self._database is database and key not in self._idle:
                    self._idle[key] = session
                    self._close_idle(MAX_IDLE_CONNECTIONS)
                else:
                    session.connection.close()
                self._changed.notify_all()

    def register(self, connection: "DuckDBPyConnection", name: str, rows: pa.Table) -> None:
        """Make `rows` a view, until the connection is given back."""
        self._lent[connection].register(name, rows)

    def _close_idle(self, kept: int) -> None:
        while len(self._idle) > kept:
            self._idle.pop(next(iter(self._idle))).connection.close()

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
            self._close_idle(0)
            if self._database is not None:
                self._database.close()
                self._database = None


def _open(limits: Limits) -> "DuckDBPyConnection":
    """DuckDB starts a thread for each core, which would crowd out the writer. So on Linux they give way to it.

    There, a thread has the niceness of the one that started it, and cannot lower it again.
    """
    if sys.platform != "linux":
        return _connect(limits)
    outcome: Future[DuckDBPyConnection] = Future()

    def connect() -> None:
        with suppress(OSError):
            os.nice(WORKER_NICENESS)
        try:
            outcome.set_result(_connect(limits))
        except BaseException as error:
            outcome.set_exception(error)

    try:
        threading.Thread(target=connect, name="worldstore-sql", daemon=True).start()
    except RuntimeError:  # Python is exiting, or out of threads.
        return _connect(limits)
    return outcome.result()


def _connect(limits: Limits) -> "DuckDBPyConnection":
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
