"""Snapshots as files outside a data folder: checking one, saving one, and restoring from one."""

import os
import tempfile
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Any

import msgspec

from worldstore.cli.connecting import Connection
from worldstore.cli.local import Local
from worldstore.cli.reporting import Refusal
from worldstore.errors import Error, NotFound, quote, suggest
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


def choose(connection: Connection, name: str | None) -> dict[str, Any]:
    """Without a name, the one that was taken last."""
    known: dict[str, dict[str, Any]] = {
        each["name"]: each for each in msgspec.json.decode(connection.snapshots())["snapshots"]
    }
    if name is not None:
        if name not in known:
            raise NotFound("unknown_snapshot", f"There is no snapshot {quote(name)}.", suggest(name, known))
        return known[name]
    # After a restore into an empty folder the newest is of the empty world, which must not pass for a backup.
    known = {name: each for name, each in known.items() if not name.startswith("before-restore-")}
    if damaged := [name for name, each in known.items() if each["created"] is None]:
        # It may be the newest, and a backup job that passed over it would go on copying an old one unnoticed.
        raise Error("damaged_data", f"The snapshot {damaged[0]} is damaged.", "Delete it, or name another.")
    if not known:
        hint = "Take one with `snapshot create`, or set snapshot_seconds under [history]."
        raise NotFound("unknown_snapshot", "There is no snapshot of the present world.", hint)
    return max(known.values(), key=lambda each: (datetime.fromisoformat(each["created"]), each["tx"]))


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
