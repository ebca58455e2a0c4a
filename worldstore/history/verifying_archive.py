"""Checks the archive: every file against its hash, and that no transaction is missing."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial

from worldstore.engine.engine import Engine
from worldstore.errors import DamagedData
from worldstore.history.archive.event_files import EventFiles
from worldstore.history.archive.stored_archive import Archive
from worldstore.storage.data_folder import DataFolder, as_storage_error
from worldstore.storage.segment import list_segments, read_header

_HINT = "Put the file back from a backup."


def archive_checks(engine: Engine) -> list[Callable[[], Iterator[str]]]:
    """One for each part, so that a damaged one hides no other."""
    folder = engine.stored
    archive = Archive(folder.files, folder.path, folder.log.world_id)
    with as_storage_error("list the archive"):
        parts = [partial(_check_kept_part, folder, archive, *each) for each in archive.ranges()]
    return [partial(_check_chain, folder, archive), partial(_check_named_by_hash, folder, archive), *parts]


def check_part(archive: Archive, first_tx: int, last_tx: int) -> Iterator[DamagedData]:
    try:
        part = archive.part(first_tx, last_tx)
    except DamagedData as error:
        yield error
        return
    for table, file in part.files.items():
        path = archive.path_of(part, table)
        if path.name not in archive.files.names(path.parent):
            yield DamagedData(path, 0, "the file is missing", _HINT)
        elif archive.files.sha256(path) != file.sha256:
            yield DamagedData(path, 0, "the file does not match its hash", _HINT)
    bases = (base for base in archive.bases() if base.tx == first_tx)
    if part.heading.rebased and not any(archive.files.sha256(base.path) == base.sha256 for base in bases):
        yield DamagedData(archive.path, 0, f"the base of transaction {first_tx} is missing or damaged", _HINT)


def _check_kept_part(folder: DataFolder, archive: Archive, first_tx: int, last_tx: int) -> Iterator[str]:
    with folder.keeping_files():
        kept = last_tx > archive.horizon().tx
        return iter([error.message for error in check_part(archive, first_tx, last_tx)] if kept else [])


def _check_named_by_hash(folder: DataFolder, archive: Archive) -> Iterator[str]:
    with folder.keeping_files():
        named = [(each.path, each.sha256) for each in archive.bases()]
        EventFiles(folder.files, folder.path).last_expired()
        named += [(each.path, each.sha256) for each in EventFiles(folder.files, folder.path).list()]
        return iter([f"{path} does not match its hash." for path, sha in named if folder.files.sha256(path) != sha])


def _check_chain(folder: DataFolder, archive: Archive) -> Iterator[str]:
    """A file that cannot be read is left to its own check."""
    found = []
    with folder.keeping_files():
        tx = archive.horizon().tx
        if tx and tx not in [base.tx for base in archive.bases()]:
            found.append(f"The base of transaction {tx}, the oldest that is kept, is missing from the archive.")
        with suppress(DamagedData, OSError):
            for part in (archive.part(*each) for each in archive.ranges() if each[1] > tx):
                found += [archive.missing(tx, part.heading.previous_tx).message] * (part.heading.previous_tx > tx)
                tx = part.heading.last_tx
            for first_tx in list_segments(folder.files, folder.path)[:1]:
                if (previous_tx := read_header(folder.files, folder.path, first_tx).previous_tx) > tx:
                    found.append(archive.missing(tx, previous_tx).message)
    return iter(found)
