"""One model's two files, read and checked."""

import dataclasses
import hashlib
from dataclasses import dataclass
from pathlib import Path

from worldstore import ron
from worldstore.catalog.models.findings import Code, Fault, Findings
from worldstore.catalog.models.model import Model
from worldstore.catalog.models.recipe import RecipeReader
from worldstore.catalog.models.rig import read_rig
from worldstore.errors import Diagnostic
from worldstore.ron.source import MAX_BYTES as MAX_RECIPE_BYTES

MAX_GLB_BYTES = 64 << 20
GLB, RECIPE = ".glb", ".model.ron"


@dataclass(frozen=True)
class Download:
    """The bytes that were checked. The file on disk may have changed since."""

    data: bytes
    media_type: str
    sha256: str


@dataclass(frozen=True)
class Package:
    model: Model
    files: dict[str, Download]
    """By suffix."""
    recipe: str | None
    """Its values, written out again."""
    warnings: tuple[Diagnostic, ...]


def read_package(id: str, glb: Path, last: Package | None) -> tuple[Package | None, list[Diagnostic]]:
    """`None` if there is an error, and `last` itself if the bytes are the same."""
    findings, recipe_path = Findings(glb), glb.with_suffix(RECIPE)
    paths = {GLB: glb} | ({RECIPE: recipe_path} if recipe_path.is_symlink() or recipe_path.exists() else {})
    contents = {}
    for suffix, path in paths.items():
        unread = Findings(path)
        with unread.about(None):
            contents[suffix] = _read(path, MAX_GLB_BYTES if suffix == GLB else MAX_RECIPE_BYTES)
        if unread.errors:
            return None, unread.found
    if last is not None and contents == {suffix: file.data for suffix, file in last.files.items()}:
        return last, list(last.warnings)
    types = {GLB: "model/gltf-binary", RECIPE: "application/ron"}
    files = {key: Download(data, types[key], hashlib.sha256(data).hexdigest()) for key, data in contents.items()}
    rig = read_rig(contents[GLB], findings)
    tree = _parse(contents[RECIPE], recipe_path, findings) if RECIPE in contents else None
    recipe = None if tree is None else ron.write(tree)
    hash = hashlib.sha256(f"{files[GLB].sha256}{recipe or ''}".encode()).hexdigest()
    with findings.about(None):
        if model := RecipeReader(rig, findings).model(id, hash, tree):
            return Package(model, files, recipe, tuple(findings.found)), findings.found
    return None, findings.found


def _read(path: Path, limit_bytes: int) -> bytes:
    try:
        if not path.is_file():  # Opening a pipe would wait for ever.
            raise Fault(Code.UNREADABLE, "This is not a file, or is a link to none.", "Replace it with the file.")
        with path.open("rb") as file:
            data = file.read(limit_bytes + 1)
    except OSError as error:
        raise Fault(Code.UNREADABLE, f"The file cannot be read: {error.strerror}.", "Make it readable.") from None
    if len(data) > limit_bytes:
        raise Fault(Code.TOO_LARGE, f"The file has over {limit_bytes >> 20} MiB.", "Make it smaller, or split it.")
    return data


def _parse(data: bytes, path: Path, findings: Findings) -> ron.Node | None:
    try:
        return ron.parse(ron.Source.of_bytes(data, str(path)))
    except ron.RonError as error:
        repair = error.diagnostic.repair or "Correct the RON."
        findings.include(dataclasses.replace(error.diagnostic, code=Code.INVALID_RECIPE.value, repair=repair))
        return None
