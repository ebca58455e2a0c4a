"""A small file that says how far the log must reach, so that a lost or shortened segment is noticed."""

from pathlib import Path

import msgspec

from worldstore.storage import envelope
from worldstore.storage.files import Files, write_atomically

NAME = "manifest"
_MAGIC = b"WSMANIF\n"


class Manifest(msgspec.Struct, frozen=True):
    """Written when a segment starts and at a clean shutdown."""

    world_id: str
    epoch: int
    newest_segment: int
    """That segment's first transaction."""
    durable_tx: int


def read_manifest(files: Files, folder: Path) -> Manifest | None:
    if NAME not in files.names(folder):
        return None
    hint = "Restore it from a backup, or move it aside to open from the log alone."
    return envelope.unseal(_MAGIC, Manifest, folder / NAME, files.read(folder / NAME), hint)[0]


def write_manifest(files: Files, folder: Path, manifest: Manifest) -> None:
    write_atomically(files, folder / NAME, envelope.seal(_MAGIC, manifest))
