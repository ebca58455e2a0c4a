"""The cluster's own files, in `snapshots/` beside the regions' folders.

`NAME.ID.manifest` is a snapshot, whose part in each region is called `cluster-ID`. `NAME.ID.discarded` says that such
parts may exist, and are to be deleted. A rename turns either into the other, so no crash leaves half a snapshot.
`restoring` is there from before a restore changes any region until it has changed all.
"""

import re
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import NamedTuple, Self

import filelock
import msgspec

from worldstore.declare.values import from_micros
from worldstore.errors import Busy, ConstraintViolation, DamagedData, NotFound, quote, suggest
from worldstore.storage import envelope
from worldstore.storage.data_folder import as_storage_error
from worldstore.storage.files import Files, make_durable_folder, publish, write_atomically
from worldstore.world.cluster_data.desk import Part

FOLDER = "snapshots"

_MANIFEST_MAGIC, _MARKER_MAGIC = b"WSCLSN\r\n", b"WSCLRS\r\n"
_FILE = re.compile(r"(.+)\.([0-9a-f]{32})\.(manifest|discarded)")


class Key(NamedTuple):
    name: str
    id: str

    @classmethod
    def new(cls, name: str) -> Self:
        return cls(name, uuid.uuid4().hex)

    @property
    def part(self) -> str:
        return f"cluster-{self.id}"


class Manifest(msgspec.Struct, frozen=True):
    created: int
    parts: dict[int, Part]


class Marker(msgspec.Struct, frozen=True):
    snapshot: Key
    generation: str
    created: int
    origin: str | None
    """The generation that every region had before, if they had the same."""
    undo: Key


@dataclass(frozen=True)
class ClusterSnapshot:
    """A manifest too damaged to say has no `created` and no `regions`."""

    name: str
    created: datetime | None
    regions: dict[int, int]
    """Each region's transaction."""
    bytes: int
    part: str
    """What each region calls its file."""


class Manifests:
    def __init__(self, files: Files, data: Path) -> None:
        self._files, self._folder = files, data / FOLDER
        self._marker = self._folder / "restoring"

    @contextmanager
    def alone(self) -> Iterator[None]:
        """Around every change. The lock ends with its process."""
        lock = filelock.FileLock(self._folder / "lock", thread_local=False)
        with as_storage_error("change the cluster's snapshots"):
            make_durable_folder(self._files, self._folder)
            try:
                lock.acquire(blocking=False)
            except filelock.Timeout:
                message = "A snapshot of the cluster is being taken, restored or deleted."
                raise Busy("cluster_busy", message, "Try again when that has ended.") from None
            try:
                self._files.sync_folder(self._folder)  # What the last holder left is acted on, so it must last.
                yield
            finally:
                lock.release()

    def listed(self, state: str = "manifest") -> list[Key]:
        with as_storage_error("list the cluster's snapshots"):
            found = map(_FILE.fullmatch, self._files.names(self._folder))
        return [Key(each[1], each[2]) for each in found if each and each[3] == state]

    def find(self, name: str) -> Key:
        keys = {key.name: key for key in self.listed()}
        if not isinstance(name, str) or name not in keys:
            raise NotFound("unknown_snapshot", f"The cluster has no snapshot {quote(name)}.", suggest(name, keys))
        return keys[name]

    def is_free(self, name: str) -> bool:
        return name.lower() not in {key.name.lower() for key in self.listed()}

    def read(self, key: Key) -> Manifest:
        path = self._path(key, "manifest")
        return envelope.unseal(_MANIFEST_MAGIC, Manifest, path, self._files.read(path), "Use another snapshot.")[0]

    def describe(self, key: Key) -> ClusterSnapshot:
        try:
            manifest = self.read(key)
        except DamagedData:
            return ClusterSnapshot(key.name, None, {}, 0, key.part)
        regions = {region: part.tx for region, part in manifest.parts.items()}
        size = sum(part.bytes for part in manifest.parts.values())
        return ClusterSnapshot(key.name, from_micros(manifest.created), regions, size, key.part)

    def all(self) -> list[ClusterSnapshot]:
        """Oldest first."""
        found = []
        for key in self.listed():
            with as_storage_error("list the cluster's snapshots"), suppress(FileNotFoundError):
                found.append(self.describe(key))
        return sorted(found, key=lambda each: (each.created or from_micros(0), each.name))

    def begin(self, key: Key) -> None:
        write_atomically(self._files, self._path(key, "discarded"), b"")

    def accept(self, key: Key, created: int, parts: Mapping[int, Part]) -> None:
        draft = self._path(key, "discarded")
        write_atomically(self._files, draft, envelope.seal(_MANIFEST_MAGIC, Manifest(created, dict(parts))))
        publish(self._files, draft, self._path(key, "manifest"))

    def discard(self, key: Key) -> None:
        publish(self._files, self._path(key, "manifest"), self._path(key, "discarded"))

    def forget(self, key: Key) -> None:
        self._files.remove(self._path(key, "discarded"))

    def marker(self) -> Marker | None:
        with as_storage_error("read the cluster's snapshots"):
            try:
                data = self._files.read(self._marker)
            except FileNotFoundError:
                return None
        hint = "A restore was cut short. Delete this file, and restore a snapshot."
        return envelope.unseal(_MARKER_MAGIC, Marker, self._marker, data, hint)[0]

    def being_restored(self) -> str | None:
        """The snapshot whose restore is under way, or was cut short."""
        try:
            marker = self.marker()
        except DamagedData:
            return "(unknown)"
        return None if marker is None else marker.snapshot.name

    def check_not_restoring(self) -> None:
        if (marker := self.marker()) is not None:
            message = f"The restore of the snapshot {marker.snapshot.name} is not finished."
            raise ConstraintViolation("restore_unfinished", message, "Run it again.")

    def mark(self, marker: Marker) -> None:
        write_atomically(self._files, self._marker, envelope.seal(_MARKER_MAGIC, marker))

    def unmark(self) -> None:
        self._files.remove(self._marker)
        self._files.sync_folder(self._folder)

    def _path(self, key: Key, state: str) -> Path:
        return self._folder / f"{key.name}.{key.id}.{state}"
