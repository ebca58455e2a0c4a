"""Opening a DuckDB file at any path. DuckDB's failures become `OSError`s, like those of any other file."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

STORAGE_VERSION = "v1.4.0"
"""DuckDB's default is `latest`, which an upgrade of DuckDB would change under us."""


def wal_path(path: Path) -> Path:
    return path.with_name(f"{path.name}.wal")


@contextmanager
def creating(path: Path) -> Iterator["DuckDBPyConnection"]:
    """A new database, in one transaction. Afterwards `path` holds all of it, not yet synced."""
    with _os_errors(), ExitStack() as stack:
        target = path if _is_plain(path) else _stand_in(stack)
        with _connect(target, read_only=False) as database:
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
        try:
            database = _connect(path, read_only=True) if _is_plain(path) and not wal_path(path).exists() else None
        except duckdb.Error:
            database = None
        yield stack.enter_context(database or _connect(shutil.copyfile(path, _stand_in(stack)), read_only=True))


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


def _connect(path: Path, *, read_only: bool) -> "DuckDBPyConnection":
    import duckdb

    settings: dict[str, str | bool | int | float | list[str]] = {
        "autoinstall_known_extensions": False,
        "python_enable_replacements": False,
        "arrow_large_buffer_size": True,
        "temp_directory": "",
    }
    if not read_only:
        # One thread leaves the other cores to the writer, and small blocks keep a small world's file small.
        settings |= {"threads": 1, "storage_compatibility_version": STORAGE_VERSION, "default_block_size": 65536}
    return duckdb.connect(str(path), read_only=read_only, config=settings)
