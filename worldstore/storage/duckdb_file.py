"""Opening a DuckDB file at any path. DuckDB's failures become `OSError`s, like those of any other file."""

import os
import shutil
import tempfile
from collections import deque
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

STORAGE_VERSION = "v1.4.0"
"""DuckDB's default is `latest`, which an upgrade of DuckDB would change under us."""
_SMALL_BYTES = 4 << 20
_MAX_SPARES = 2
_spares: dict[int, deque["DuckDBPyConnection"]] = {}
"""By process, so that a forked child leaves its parent's alone."""


def wal_path(path: Path) -> Path:
    return path.with_name(f"{path.name}.wal")


@contextmanager
def creating(path: Path) -> Iterator["DuckDBPyConnection"]:
    """A new database, in one transaction. Afterwards `path` holds all of it, not yet synced."""
    with _os_errors(), ExitStack() as stack:
        target = path if _is_plain(path) else _stand_in(stack)
        with _attached(target, read_only=False) as database:
            database.execute("begin")
            yield database
            database.execute("commit")
            database.execute("checkpoint")  # Closing does this too, but would hide a failure.
        if target != path:
            shutil.copyfile(target, path)


@contextmanager
def reading(path: Path) -> Iterator["DuckDBPyConnection"]:
    """The file's own bytes. Someone who opened it with plain DuckDB may hold its lock, or have left changes by it."""
    import duckdb

    with _os_errors(), ExitStack() as stack:
        database = None
        if _is_plain(path) and not wal_path(path).exists():
            with suppress(duckdb.Error):
                database = stack.enter_context(_attached(path, read_only=True))
        yield database or stack.enter_context(_attached(shutil.copyfile(path, _stand_in(stack)), read_only=True))


def _is_plain(path: Path) -> bool:
    """DuckDB takes `?` for the start of a query string and a backslash for a separator, and needs valid Unicode."""
    names = [name for form in (path.absolute(), path.resolve()) for name in form.parts[1:]]
    return all(name.isprintable() and "?" not in name and "\\" not in name for name in names)


def _stand_in(stack: ExitStack) -> Path:
    return Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="worldstore-"))) / "stand-in.duckdb"


@contextmanager
def _os_errors() -> Iterator[None]:
    import duckdb

    try:
        yield
    except duckdb.Error as error:
        raise OSError(str(error).rstrip(".")) from error


@contextmanager
def _attached(path: Path, *, read_only: bool) -> Iterator["DuckDBPyConnection"]:
    """Starting DuckDB takes far longer than a small file does, so one that has only had such files is used again."""
    spares = _spares.setdefault(os.getpid(), deque(maxlen=_MAX_SPARES))
    try:
        database = spares.pop()
    except IndexError:
        database = _start()
    with ExitStack() as stack:
        stack.callback(database.close)
        if large := read_only and path.stat().st_size > _SMALL_BYTES:
            database.execute("reset threads")
        # Small blocks keep a small world's file small.
        options = "read_only" if read_only else f"storage_version '{STORAGE_VERSION}', block_size 65536"
        name = str(path.absolute()).replace("'", "''")
        database.execute(f"attach '{name}' as _file (type duckdb, {options}); use _file")
        yield database
        database.execute("use memory; detach _file")
        if not large and (read_only or path.stat().st_size <= _SMALL_BYTES):
            stack.pop_all()
            spares.append(database)


def _start() -> "DuckDBPyConnection":
    import duckdb

    settings: dict[str, str | bool | int | float | list[str]] = {
        "autoinstall_known_extensions": False,
        "python_enable_replacements": False,
        "arrow_large_buffer_size": True,
        "temp_directory": "",
        "threads": 1,  # which leaves the other cores to the writer
    }
    return duckdb.connect(":memory:", config=settings)
