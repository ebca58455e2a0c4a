"""Merging an exporter's fragment into a recipe on disk. No world is loaded."""

import secrets
import shutil
from dataclasses import dataclass
from pathlib import Path

from worldstore.catalog.models.merging import merge
from worldstore.catalog.models.merging_fragment import Fragment
from worldstore.errors import Diagnostic, Error, quote
from worldstore.ron.source import MAX_BYTES, encoding_of
from worldstore.storage.files import SCRATCH_SUFFIX, Files, make_durable_folder, publish, sync_file

_RECIPE_SUFFIX = ".model.ron"


@dataclass(frozen=True)
class MergeReport:
    before: str | None
    """None if there was no recipe."""
    text: str
    diagnostics: list[Diagnostic]

    @property
    def changed(self) -> bool:
        return self.text != self.before


def merge_into_file(path: Path, fragment: Fragment, *, dry_run: bool, files: Files | None = None) -> MergeReport:
    """Writes only if the text changes. Raises `MergeRefused`, `Error` or `OSError`."""
    files = files or Files()
    old = _read(files, path)
    merged = merge(old, fragment, str(path))
    if merged.data != old and not dry_run:
        _write(files, path.resolve(), old, merged.data)  # A symbolic link stays one.
    encoding = encoding_of(merged.data)
    before = None if old is None else old.decode(encoding)
    return MergeReport(before, merged.data.decode(encoding), _other_model(path, fragment) + merged.diagnostics)


def _read(files: Files, path: Path) -> bytes | None:
    try:
        return files.read(path, MAX_BYTES + 1)
    except FileNotFoundError:
        return None


def _write(files: Files, path: Path, old: bytes | None, new: bytes) -> None:
    if old is None:
        make_durable_folder(files, path.parent)
    elif not path.stat().st_mode & 0o222:  # A rename would get past that, and version control uses it as a lock.
        raise Error("recipe_read_only", f"{path} is read-only.", "Make it writable, and merge again.")
    # A name of its own, so that two merges at once cannot publish each other's half-written text.
    scratch = path.with_name(f".{secrets.token_hex(8)}{SCRATCH_SUFFIX}")
    try:
        sync_file(files, scratch, [new])
        if _read(files, path) != old:
            raise Error("recipe_changed", f"{path} was saved by something else during the merge.", "Merge again.")
        if old is not None:
            shutil.copymode(path, scratch)
        publish(files, scratch, path)
    finally:
        files.remove(scratch)


def _other_model(path: Path, fragment: Fragment) -> list[Diagnostic]:
    """A warning if the recipe is in a folder of assets, and is not that of the fragment's model."""
    place = (path.parent.resolve() / path.name).as_posix()
    if fragment.id is None or "/models/" not in place.partition("/assets/")[2]:
        return []
    expected = "{}/models/{}".format(*fragment.id.partition(":")[::2]) + _RECIPE_SUFFIX
    if place.endswith(f"/{expected}"):
        return []
    message = f"The fragment is for the model {quote(fragment.id)}, whose recipe is {expected}."
    return [Diagnostic(severity="warning", code="other_model", file=str(path), message=message)]
