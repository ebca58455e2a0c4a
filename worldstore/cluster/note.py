"""`cluster.json` in the data root: what `up` started, and on which Ray. `down` deletes it."""

from pathlib import Path

import msgspec

from worldstore.cluster.plan import Plan
from worldstore.errors import DamagedData
from worldstore.storage.data_folder import as_storage_error
from worldstore.storage.files import Files, write_atomically

NOTE_FILE = "cluster.json"


class Note(msgspec.Struct, frozen=True):
    plan: Plan
    address: str
    local: bool
    """Whether `up` started the Ray too."""


def read_note(root: Path) -> Note | None:
    """One that came with a copy of the folder is of another cluster, and does not count."""
    path = root / NOTE_FILE
    with as_storage_error(f"read {path}"):
        if not path.exists():
            return None
        try:
            note = msgspec.json.decode(path.read_bytes(), type=Note)
        except (msgspec.DecodeError, UnicodeError) as error:
            hint = "Delete it, and run `worldstore cluster up` as you did before."
            raise DamagedData(path, 0, str(error), hint) from None
    return note if note.plan.root == root else None


def write_note(note: Note) -> None:
    path = note.plan.root / NOTE_FILE
    with as_storage_error(f"write {path}"):
        write_atomically(Files(), path, msgspec.json.format(msgspec.json.encode(note)) + b"\n")


def delete_note(root: Path) -> None:
    with as_storage_error(f"delete {root / NOTE_FILE}"):
        (root / NOTE_FILE).unlink(missing_ok=True)
