"""Crashes on disk, a file each. They are beside the log, so they take no transaction and a restore leaves them."""

import logging
import re
from pathlib import Path
from typing import Literal, TypeAlias

import msgspec

from worldstore.errors import Error
from worldstore.storage import envelope
from worldstore.storage.files import SCRATCH_SUFFIX, Files, make_durable_folder, write_atomically

FOLDER = "failures"
ID_CHARACTERS = 12
_ID = re.compile(rf"[0-9a-f]{{{ID_CHARACTERS}}}")
_MAGIC = b"WSFAILED"

Kind: TypeAlias = Literal["call", "batch", "schedule", "task", "message", "connect", "disconnect", "archive_policy"]

logger = logging.getLogger("worldstore")


class Failure(msgspec.Struct, frozen=True, kw_only=True):
    """The first run that crashed in one way, and how many have. Times are microseconds since 1970."""

    id: str
    kind: Kind
    reducer: str
    arguments: str | None
    """As JSON."""
    omitted: Literal["private", "too_large"] | None
    """Why there are no arguments."""
    subject: int
    """The id of the schedule, the task or the connection."""
    caller: str
    role: str | None = None
    region: int = 0
    base_tx: int
    base_time: int
    base_is_lost: bool = False
    """The disk failed before it was durable, so its number may have gone to another transaction."""
    time: int
    dt: float | None
    seed: str | None
    code_hash: str
    data_hash: str
    code: str
    message: str
    traceback: str
    log: str
    """The last lines of `tx.log`, as JSON."""
    count: int = 1
    last_time: int


class FailureFiles:
    """Failures of the disk are `OSError`s. Any process may read."""

    def __init__(self, files: Files, data: Path) -> None:
        self._files, self._folder = files, data / FOLDER

    def ids(self) -> list[str]:
        return list(filter(_ID.fullmatch, self._files.names(self._folder)))

    def read(self, id: str) -> Failure:
        """One of `ids`. Raises `DamagedData`."""
        path = self._folder / id
        return envelope.unseal(_MAGIC, Failure, path, self._files.read(path), "Delete the file.")[0]

    def read_all(self) -> list[Failure]:
        """The least recent first. One that is damaged, or of a newer release, is left out."""
        found = []
        for id in self.ids():
            try:
                found.append(self.read(id))
            except (Error, OSError, msgspec.DecodeError) as error:
                logger.warning("Failure %s cannot be read: %s", id, error)
        return sorted(found, key=lambda failure: failure.last_time)

    def write(self, failure: Failure) -> None:
        make_durable_folder(self._files, self._folder)
        write_atomically(self._files, self._folder / failure.id, envelope.seal(_MAGIC, failure))

    def keep_only(self, ids: set[str]) -> None:
        for name in self._files.names(self._folder):
            if name not in ids and _ID.fullmatch(name.removesuffix(SCRATCH_SUFFIX)):
                self._files.remove(self._folder / name)
