"""All the models of a world, and the rows of their static tables."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from worldstore.catalog.models.findings import Code
from worldstore.catalog.models.package import GLB, RECIPE, Download, Package, read_package
from worldstore.declare import types as t
from worldstore.declare.model_tables import ASSETS, model_folders
from worldstore.errors import Diagnostic, NotFound, Severity, quote, suggest

MAX_MODELS = 10_000
MAX_TOTAL_BYTES = 1 << 30
MAX_ID_CHARACTERS = 200
URL_PREFIX = f"/v1/{ASSETS}/"

_NAME = re.compile(r"[A-Za-z0-9_][A-Za-z0-9_.-]*")
_EMPTY_MODEL = ("", "", None, 0, 1.0, 0, 0, 0, None, None, (), None)


class Library:
    """Each model loads or fails by itself. One that fails keeps the version that it has in `last`."""

    def __init__(self, static_data: Path | None, last: "Library | None" = None, *, only: str | None = None) -> None:
        self.diagnostics: list[Diagnostic] = []
        self.packages: dict[str, Package] = {}
        self._walked_all = True
        before = last.packages if last else {}
        paths = dict(sorted(self._find(static_data)))
        self.ids = list(paths)
        """Of those that failed, too."""
        if only is not None:
            if only not in paths and self._walked_all:
                raise NotFound("unknown_model", f"There is no model {quote(only)}.", suggest(only, paths))
            paths = {id: path for id, path in paths.items() if id == only}
            self.diagnostics = [] if paths else self.diagnostics
        total_bytes = 0
        for count, (id, path) in enumerate(paths.items(), 1):
            package, found = read_package(id, path, before.get(id))
            self.diagnostics += found
            if package := package or before.get(id):
                self.packages[id] = package
                total_bytes += sum(len(file.data) for file in package.files.values())
            if count > MAX_MODELS or total_bytes > MAX_TOTAL_BYTES:
                message = f"A world has at most {MAX_MODELS:,} models, of {MAX_TOTAL_BYTES >> 20:,} MiB in all."
                self._report(path, Code.TOO_LARGE, message, "Remove some, or shrink their textures.")
                self._walked_all = False
                break
        if not self._walked_all:  # What was not seen may still be there.
            self.packages = dict(before)
        self._downloads = {
            _path(id, suffix): file for id, package in self.packages.items() for suffix, file in package.files.items()
        }

    def download(self, path: str) -> Download | None:
        """By its path below `assets/`."""
        return self._downloads.get(path)

    def tables(self, *, with_failed: bool) -> dict[str, dict[str, t.Cells]]:
        """The rows of `declare.model_tables`. `with_failed` adds an empty row for each model that did not load."""
        failed = [(id, *_EMPTY_MODEL) for id in self.ids if with_failed and id not in self.packages]
        packages = self.packages.values()
        rows = {
            "models": [_model_row(package) for package in packages] + failed,
            "model_clips": [row for package in packages for row in _clip_rows(package)],
            "model_sockets": [row for package in packages for row in _socket_rows(package)],
        }
        return {table: {row[0]: row for row in each} for table, each in rows.items()}

    def _find(self, static_data: Path | None) -> Iterator[tuple[str, Path]]:
        try:
            roots = model_folders(static_data)
        except OSError as error:
            self._unreadable(error)
            return
        for root in roots:
            for path in self._files(root, ()):
                parts = (root.parent.name, *path.relative_to(root).with_suffix("").parts)
                id = f"{parts[0]}:{'/'.join(parts[1:])}"
                if path.suffix != GLB:
                    self._check_stray(path)
                elif all(map(_NAME.fullmatch, parts)) and len(id) <= MAX_ID_CHARACTERS:
                    yield id, path
                else:
                    repair = f"Name its folders and file with A-Z, a-z, 0-9, _, - and ., {MAX_ID_CHARACTERS} in all."
                    self._report(path, Code.INVALID_ID, f"{quote(id)} cannot be a model's id.", repair)

    def _files(self, folder: Path, above: tuple[str, ...]) -> Iterator[Path]:
        """Links are followed, since a mod is often one. A name that starts with a dot is an editor's own."""
        if (real := os.path.realpath(folder)) in above:
            return
        try:
            for path in sorted(path for path in folder.iterdir() if path.name[0] != "."):
                yield from self._files(path, (*above, real)) if path.is_dir() else [path]
        except OSError as error:
            self._unreadable(error)

    def _check_stray(self, path: Path) -> None:
        name = path.name.lower()
        if path.name.endswith(RECIPE):
            if not os.path.lexists(glb := path.with_name(path.name.removesuffix(RECIPE) + GLB)):
                message = f"The recipe is not used, since there is no {quote(glb.name)} beside it."
                self._report(path, Code.STRAY_FILE, message, "Export the model, or rename the recipe.", "warning")
        elif name.endswith((GLB, ".gltf", ".ron")):
            repair = f"A model is <name>{GLB} and its recipe <name>{RECIPE}, with the endings in lower case."
            self._report(path, Code.STRAY_FILE, "The file is not loaded.", repair, "warning")

    def _unreadable(self, error: OSError) -> None:
        self._walked_all = False
        message = f"The folder cannot be read: {error.strerror}."
        self._report(error.filename, Code.UNREADABLE, message, "Make it a readable folder.")

    def _report(self, path: Path, code: Code, message: str, repair: str, severity: Severity = "error") -> None:
        found = Diagnostic(severity=severity, code=code.value, file=str(path), message=message, repair=repair)
        self.diagnostics.append(found)


def _path(id: str, suffix: str) -> str:
    return id.replace(":", "/models/", 1) + suffix


def _model_row(package: Package) -> t.Cells:
    model = package.model
    urls = [URL_PREFIX + _path(model.id, suffix) if suffix in package.files else None for suffix in (GLB, RECIPE)]
    counts = (len(model.nodes), len(model.skins), len({joint for skin in model.skins for joint in skin.joints}))
    bounds = (model.bounds.low, model.bounds.high) if model.bounds else (None, None)
    states = tuple(model.graph.states if model.graph else ())
    size_bytes = len(package.files[GLB].data)
    return model.id, model.hash, *urls, size_bytes, model.scale, *counts, *bounds, states, package.recipe


def _clip_rows(package: Package) -> Iterator[t.Cells]:
    model = package.model
    for name, clip in model.clips.items():
        aliases = tuple(alias for alias, target in model.aliases.items() if target == name)
        events = tuple(event.name for event in model.events if event.clip == name)
        yield f"{model.id}#{name}", model.id, name, clip.duration, len(clip.channels), aliases, events


def _socket_rows(package: Package) -> Iterator[t.Cells]:
    model = package.model
    for name, socket in model.sockets.items():
        node, offset = model.nodes[socket.node].name, socket.offset
        yield f"{model.id}#{name}", model.id, name, node, offset.translation, offset.rotation, offset.scale
