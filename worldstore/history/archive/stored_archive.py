"""The folder `archive/`: its parts, its bases and its horizon. Failures of the disk are `OSError`s."""

import re
from contextlib import ExitStack
from pathlib import Path

import msgspec
import pyarrow as pa

from worldstore.errors import DamagedData
from worldstore.history.archive import parquet_files
from worldstore.history.archive.chapter import Chapter, Heading
from worldstore.storage import checkpoint, envelope
from worldstore.storage.checkpoint import Checkpoint, CheckpointInfo
from worldstore.storage.files import SCRATCH_SUFFIX, Files, make_durable_folder, write_atomically
from worldstore.storage.state import State

FOLDER = "archive"
TRANSACTIONS = ""
"""In place of a table's name."""

_PART_MAGIC, _HORIZON_MAGIC = b"WSPART\r\n", b"WSHORIZ\n"
_PART_FOLDER = re.compile(r"([0-9]{20})-([0-9]{20})")
_INDEX_SUFFIX = ".part"
_HINT = "Put the file back from a backup."


class PartFile(msgspec.Struct, frozen=True):
    name: str
    sha256: str
    bytes: int


class Part(msgspec.Struct, frozen=True):
    """The index of a stored chapter. It is written last, so a folder without one is unfinished."""

    world_id: str
    heading: Heading
    files: dict[str, PartFile]
    """By table."""

    @property
    def bytes(self) -> int:
        return sum(file.bytes for file in self.files.values())


class Horizon(msgspec.Struct, frozen=True):
    """The oldest moment that is kept. What came before it was given up on purpose."""

    tx: int = 0
    time: int = 0


class Archive:
    """Any number of readers, and one writer."""

    def __init__(self, files: Files, data_folder: Path, world_id: str) -> None:
        self.files = files
        self.path = data_folder / FOLDER
        self.world_id = world_id
        self._parts = self.path / "parts"

    def ranges(self) -> list[tuple[int, int]]:
        """The first and last transaction of each part, ascending."""
        stems = (name.removesuffix(_INDEX_SUFFIX) for name in self._names() if name.endswith(_INDEX_SUFFIX))
        return [(int(found[1]), int(found[2])) for found in filter(None, map(_PART_FOLDER.fullmatch, stems))]

    def _names(self) -> list[str]:
        return self.files.names(self._parts)

    def part(self, first_tx: int, last_tx: int) -> Part:
        path = self._index_path(first_tx, last_tx)
        part = envelope.unseal(_PART_MAGIC, Part, path, self.files.read(path), _HINT)[0]
        if (part.world_id, part.heading.first_tx, part.heading.last_tx) != (self.world_id, first_tx, last_tx):
            raise DamagedData(path, 0, "the part is of another world or of other transactions", _HINT)
        return part

    def path_of(self, part: Part, table: str) -> Path:
        return self._folder(part.heading.first_tx, part.heading.last_tx) / part.files[table].name

    def read(self, part: Part, table: str) -> pa.Table:
        return parquet_files.read_checked(self.files, self.path_of(part, table), part.files[table].sha256)

    def chapter(self, part: Part) -> Chapter:
        tables = {name: self.read(part, name) for name in part.files}
        return Chapter(part.heading, tables.pop(TRANSACTIONS), tables)

    def add(self, chapter: Chapter) -> int:
        """Durably, once every file has been read back. Gives its size."""
        first_tx, last_tx = chapter.heading.first_tx, chapter.heading.last_tx
        folder, ids = self._folder(first_tx, last_tx), {each.name: each.id for each in chapter.heading.schema.tables}
        self._remove_unfinished()
        self._make(folder)
        written = {}
        for table, rows in {TRANSACTIONS: chapter.transactions, **chapter.changes}.items():
            # By id, since a table's name need not suit a file system.
            path = folder / (f"table-{ids[table]}.parquet" if table else "transactions.parquet")
            written[table] = PartFile(
                path.name, parquet_files.write_verified(self.files, path, rows), self.files.size(path)
            )
        self.files.sync_folder(folder)
        index = envelope.seal(_PART_MAGIC, Part(self.world_id, chapter.heading, written))
        write_atomically(self.files, self._index_path(first_tx, last_tx), index)
        return self.part(first_tx, last_tx).bytes

    def remove_part(self, first_tx: int, last_tx: int) -> None:
        self.files.remove(self._index_path(first_tx, last_tx))
        self.files.sync_folder(self._parts)
        if self._folder(first_tx, last_tx).name in self._names():
            self._remove_folder(self._folder(first_tx, last_tx))

    def bases(self) -> list[Checkpoint]:
        """Newest first."""
        return checkpoint.list_checkpoints(self.files, self.path / checkpoint.BASES_FOLDER)

    def add_base(self, state: State) -> None:
        """Of a state that holds nothing with `history=False`. Events have files of their own."""
        folder = self.path / checkpoint.BASES_FOLDER
        self._make(folder)
        info = CheckpointInfo(self.world_id, 0, state.tx, state.time, state.schema)
        with ExitStack() as pins:
            tables = [rows for rows in state.pin(pins) if rows.schema.name != "_events"]
            written = checkpoint.write_checkpoint(
                self.files, folder, info, [*tables, state.by_name["_events"].pin(range(0))]
            )
        checkpoint.read_info(written.path)
        for other in self.bases():
            if other.tx == written.tx and other != written:  # of an attempt that was cut short
                self.files.remove(other.path)

    def horizon(self) -> Horizon:
        if "horizon" not in self.files.names(self.path):
            return Horizon()
        path = self.path / "horizon"
        return envelope.unseal(_HORIZON_MAGIC, Horizon, path, self.files.read(path), _HINT)[0]

    def set_horizon(self, state: State) -> None:
        self.add_base(state)
        write_atomically(
            self.files, self.path / "horizon", envelope.seal(_HORIZON_MAGIC, Horizon(state.tx, state.time))
        )

    def last_tx(self) -> int:
        """The log up to here need not be kept."""
        return max([self.horizon().tx, *(last_tx for _, last_tx in self.ranges()[-1:])])

    def missing(self, after_tx: int, last_tx: int) -> DamagedData:
        problem = f"transactions {after_tx + 1} to {last_tx} are neither in the archive nor in the log"
        hint = "Put the missing files back from a backup. If all of the archive is lost, a compaction starts it again."
        return DamagedData(self.path, 0, problem, hint)

    def make_durable(self) -> None:
        """A writer that was killed may have left names that a power cut would still take back."""
        for folder in (self._parts, self.path / checkpoint.BASES_FOLDER):
            self._make(folder)
            self.files.sync_folder(folder)

    def sweep(self) -> None:
        """Delete what is behind the horizon, and what a crash left unfinished."""
        horizon_tx, bases = self.horizon().tx, self.path / checkpoint.BASES_FOLDER
        for first_tx, last_tx in self.ranges():
            if last_tx <= horizon_tx:
                self.files.remove(self._index_path(first_tx, last_tx))
        for base in self.bases():
            if base.tx < horizon_tx:
                self.files.remove(base.path)
        for folder in (self._parts, bases):
            for name in self.files.names(folder):
                if SCRATCH_SUFFIX in name:
                    self.files.remove(folder / name)
        self._remove_unfinished()

    def _remove_unfinished(self) -> None:
        names, horizon_tx, last_tx = set(self._names()), self.horizon().tx, self.last_tx()
        for found in filter(None, map(_PART_FOLDER.fullmatch, sorted(names))):
            # Between those two, a folder without its index has lost that, and is the only copy of its history.
            if found[0] + _INDEX_SUFFIX not in names and not horizon_tx < int(found[2]) <= last_tx:
                self._remove_folder(self._parts / found[0])

    def _remove_folder(self, folder: Path) -> None:
        self.files.sync_folder(self._parts)  # Or a power cut could bring its index back, without its files.
        for name in self.files.names(folder):
            self.files.remove(folder / name)
        self.files.remove_folder(folder)

    def _make(self, folder: Path) -> None:
        for each in reversed([folder, *folder.parents[: len(folder.relative_to(self.path).parts)]]):
            make_durable_folder(self.files, each)

    def _folder(self, first_tx: int, last_tx: int) -> Path:
        return self._parts / f"{first_tx:020}-{last_tx:020}"

    def _index_path(self, first_tx: int, last_tx: int) -> Path:
        return self._folder(first_tx, last_tx).with_suffix(_INDEX_SUFFIX)
