"""The named snapshots in a data folder."""

import os
import re
import threading
import uuid
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from worldstore.declare.values import from_micros, to_micros
from worldstore.engine.engine import Engine
from worldstore.errors import ConstraintViolation, DamagedData, Error, InvalidArguments, NotFound, quote, suggest
from worldstore.history.progress import Progress, stepping, unwatched
from worldstore.storage import snapshot_file
from worldstore.storage.data_folder import as_storage_error
from worldstore.storage.files import SCRATCH_SUFFIX, publish, sync_file
from worldstore.storage.snapshot_file import Label

FOLDER = "snapshots"
SUFFIX = ".duckdb"
_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,99}")
CLUSTER_PART = re.compile(r"cluster-[0-9a-f]{32}")
"""The name of a region's part of a snapshot of the whole cluster."""


@dataclass(frozen=True)
class Snapshot:
    """`time` is that of the transaction `tx`. A file too damaged to say has `None` for those, and for `created`."""

    name: str
    path: Path
    bytes: int
    tx: int | None
    time: datetime | None
    created: datetime | None
    timed: bool


class Snapshots:
    """A name is 1 to 100 letters, digits and `_.-`, so it never leads out of the folder."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._files = engine.stored.files
        self._folder = engine.stored.path / FOLDER
        self._being_written: set[str] = set()
        self._idle = threading.Condition()
        self._created: dict[str, int | None] = {}
        with suppress(OSError):  # What a crash left half written only takes room.
            for name in self._files.names(self._folder):
                if name.endswith((SUFFIX + SCRATCH_SUFFIX, f"{SUFFIX}{SCRATCH_SUFFIX}.wal")):
                    self._files.remove(self._folder / name)

    def create(self, name: str, *, out: str | os.PathLike[str] | None = None) -> Snapshot:
        """Keep the present state, while calls go on. `out` is a new file to copy it to as well."""
        if out is not None:
            check_out(Path(out))
        snapshot = self._create(lambda tx: name)
        if out is not None:
            with as_storage_error(f"copy the snapshot to {out}"):
                self._copy(snapshot.path, Path(out).absolute())
        return snapshot

    def list(self) -> list[Snapshot]:
        """Oldest first."""
        found = []
        for name in self._names():
            with as_storage_error("list the snapshots"), suppress(FileNotFoundError):
                found.append(self._describe(name))
        return sorted(found, key=lambda snapshot: (snapshot.tx or 0, snapshot.name))

    def get(self, name: str) -> Snapshot:
        if name not in self._names():
            raise NotFound("unknown_snapshot", f"There is no snapshot {quote(name)}.", suggest(name, self._names()))
        with as_storage_error(f"read the snapshot {name}"):
            return self._describe(name)

    def verify(self, name: str) -> Snapshot:
        """Raises `DamagedData` unless the whole file matches its checksum."""
        snapshot = self.get(name)
        with as_storage_error(f"read the snapshot {name}"):
            snapshot_file.verify_snapshot(self._files, snapshot.path)
        return snapshot

    def delete(self, name: str) -> None:
        if self._engine.module.is_region and CLUSTER_PART.fullmatch(self.get(name).name):
            message = f"{name} is this region's part of a snapshot of the whole cluster."
            raise ConstraintViolation("cluster_snapshot", message, "Use `worldstore cluster snapshot delete`.")
        self._delete(name)

    def _delete(self, name: str) -> None:
        self._engine.check_usable()
        path = self.get(name).path
        with as_storage_error(f"delete the snapshot {name}"):
            self._files.remove(path)
            self._files.sync_folder(self._folder)

    def _newest_time(self) -> int | None:
        """When the newest that can be read was taken. It is asked often, so each file is read once."""
        known, found = self._created, {}
        with suppress(Error):
            for name in self._names():
                if name in known:
                    found[name] = known[name]
                else:
                    with suppress(OSError):
                        created = self._describe(name).created
                        found[name] = None if created is None else to_micros(created)
        self._created = found
        return max(filter(None, found.values()), default=None)

    def _create(
        self, name_for: Callable[[int], str], progress: Progress = unwatched, *, timed: bool = False
    ) -> Snapshot:
        """The writer waits only while the pages are pinned."""
        with ExitStack() as held:
            with self._engine.reading() as live:
                state = self._engine.outdated or live
                name, tables = name_for(state.tx), state.pin(held)
                self._reserve(name, held)
                info, created = self._engine.stored.info(state.tx, state.time), self._engine.now()
            self._engine.wait_durable(info.tx)
            label = Label(info.world_id, info.tx, info.time, created, timed)
            with as_storage_error(f"write the snapshot {name}"):
                steps = stepping(progress, "Writing the snapshot", tables, len)
                snapshot_file.write_snapshot(self._files, self._folder / (name + SUFFIX), info, label, steps)
                self._created[name] = created
                return self._describe(name)

    def _copy(self, source: Path, target: Path) -> None:
        """The folder is the user's, so no other file in it is touched, and none is left behind."""
        scratch = target.with_name(uuid.uuid4().hex + SCRATCH_SUFFIX)
        try:
            sync_file(self._files, scratch, self._files.chunks(source))
            publish(self._files, scratch, target)
        finally:
            self._files.remove(scratch)

    def _reserve(self, name: str, held: ExitStack) -> None:
        check_name(name, "a snapshot")
        with self._idle:
            if not self._is_free(name):
                raise ConstraintViolation(
                    "snapshot_exists", f"There is already a snapshot {name!r}.", "Delete it first."
                )
            self._being_written.add(name)
        held.callback(self._release, name)

    def _release(self, name: str) -> None:
        with self._idle:
            self._being_written.discard(name)
            self._idle.notify_all()

    def _wait_until_idle(self) -> None:
        with self._idle:
            self._idle.wait_for(lambda: not self._being_written)

    def _free_name(self, stem: str) -> str:
        candidates = (stem if number == 1 else f"{stem}.{number}" for number in range(1, 2**31))
        return next(filter(self._is_free, candidates))

    def _is_free(self, name: str) -> bool:
        """Some file systems ignore case."""
        return name.lower() not in {taken.lower() for taken in (*self._names(), *self._being_written)}

    def _names(self) -> "tuple[str, ...]":
        with as_storage_error("list the snapshots"):
            stems = (name.removesuffix(SUFFIX) for name in self._files.names(self._folder) if name.endswith(SUFFIX))
            return tuple(filter(_NAME.fullmatch, stems))

    def _describe(self, name: str) -> Snapshot:
        path = self._folder / (name + SUFFIX)
        try:
            label = snapshot_file.read_label(self._files, path)
            times = from_micros(label.time), from_micros(label.created)
        except (DamagedData, OverflowError, OSError):
            return Snapshot(name, path, self._files.size(path), None, None, None, timed=False)
        # One that was renamed, or brought from another world, is there because somebody wants it.
        own = label.world_id == self._engine.stored.log.world_id and name.partition(".")[0] == timed_name(label.tx)
        return Snapshot(name, path, self._files.size(path), label.tx, *times, label.timed and own)


def check_name(name: object, what: str) -> None:
    if not isinstance(name, str) or not _NAME.fullmatch(name):
        hint = "Use 1 to 100 letters, digits and _.- and start with a letter or a digit."
        raise InvalidArguments("invalid_name", f"{quote(name)} cannot name {what}.", hint)


def timed_name(tx: int) -> str:
    return f"timed-{tx}"


def check_out(path: Path) -> None:
    """A copy never takes the place of a file."""
    if os.path.lexists(path) or not path.absolute().parent.is_dir():
        problem = "exists already" if os.path.lexists(path) else "is in no folder that exists"
        raise InvalidArguments("invalid_path", f"{path} {problem}.", "Name a new file in a folder that exists.")
