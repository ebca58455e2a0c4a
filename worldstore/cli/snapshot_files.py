"""Snapshots as files outside a data folder: checking one, saving one, and restoring from one."""

import os
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Any

from worldstore.cli.connecting import Connection
from worldstore.cli.local import Local
from worldstore.cli.reporting import Refusal
from worldstore.errors import Error, NotFound
from worldstore.history import Moment, Progress
from worldstore.history.shipped import shipped_snapshot
from worldstore.history.snapshots import FOLDER, SUFFIX
from worldstore.storage.files import Files, write_atomically
from worldstore.storage.registry import Registry
from worldstore.storage.snapshot_file import Label, verify_snapshot


def as_file(source: str) -> Path | None:
    """`None` if `source` is to be taken for a snapshot's name."""
    has_folder = "/" in source or os.sep in source
    return Path(source) if has_folder or os.path.isfile(source) else None  # noqa: PTH113 (Path raises if it is too long)


def verify_file(file: Path) -> Label:
    if not file.is_file():
        raise NotFound("unknown_snapshot", f"There is no file {file}.")
    return verify_snapshot(Files(), file)


def save(connection: Connection, snapshot: dict[str, Any], out: Path, progress: Progress) -> None:
    """`out` must be new, and is left only if it matches its checksum."""
    with out.open("xb") as file:

        def write(chunk: bytes) -> None:
            file.write(chunk)
            progress("Copying the snapshot", file.tell() / snapshot["bytes"])

        try:
            connection.download(snapshot["name"], write)
            file.flush()
            os.fsync(file.fileno())
            Files().sync_folder(out.absolute().parent)
            progress("Verifying the copy", 1)
            verify_file(out)
        except BaseException:
            with suppress(OSError):
                file.close()
            out.unlink()
            raise


def restore_file(connection: Connection, file: Path, data: Path, progress: Progress) -> dict[str, Any]:
    """A server takes only names, so it finds a copy among its snapshots."""
    if isinstance(connection, Local):
        return connection.restore_file(file, progress)
    connection.bans()  # Whoever may not restore is refused before anything is copied.
    progress("Copying the snapshot", 0)
    files = Files()
    name = f"imported-{files.sha256(file)[:12]}"
    copy = data / FOLDER / (name + SUFFIX)
    is_new = not copy.exists()
    files.make_folder(copy.parent)
    write_atomically(files, copy, files.chunks(file))
    try:
        return connection.run_job({"kind": "restore", "snapshot": name}, progress)
    except Refusal:
        if is_new:
            with suppress(Error):
                connection.delete_snapshot(name)
        raise


def restore_shipped(
    connection: Connection, source: str, to: Moment | None, data: Path, progress: Progress
) -> dict[str, Any]:
    """A server takes no URI from a request, so it is given the state as a snapshot."""
    if isinstance(connection, Local):
        return connection.restore_shipped(source, to, progress)
    connection.bans()  # Whoever may not restore is refused before anything is downloaded.
    with tempfile.TemporaryDirectory(prefix="worldstore-") as scratch:
        return restore_file(
            connection, shipped_snapshot(source, to, Path(scratch), Registry(Files(), data), progress), data, progress
        )
