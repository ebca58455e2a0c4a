"""Checks a world folder without opening its data."""

import os
from pathlib import Path
from typing import Any

from worldstore.catalog.catalog import Catalog
from worldstore.declare.loader import load_folder, relative_to
from worldstore.declare.migration_files import broken_migrations
from worldstore.errors import Diagnostic, InvalidWorld


def validate(folder: str | os.PathLike[str] = ".", *, model: str | None = None) -> list[Diagnostic]:
    """Every problem in the settings and declarations or, once those are sound, in the other files.

    A new world can be opened if none has the severity "error". With `model`, only that model's files are read, and
    `NotFound` is raised if there is none of that id.
    """
    if model is not None:
        return _validate_model(Path(folder).resolve(), model)
    broken: list[Diagnostic] = []
    try:
        module = load_folder(folder)
        broken = relative_to(Path(folder).resolve(), broken_migrations(module.migrations))
        return [*broken, *Catalog(module).warnings]
    except InvalidWorld as error:
        return [*broken, *error.diagnostics]


def _validate_model(root: Path, id: str) -> list[Diagnostic]:
    from worldstore.catalog.models.library import Library

    return relative_to(root, Library(root / "static_data", only=id).diagnostics)


def explain(folder: str | os.PathLike[str], archetype: str) -> dict[str, Any]:
    """`World.explain`, of the files as they are now."""
    return Catalog(load_folder(folder)).explain(archetype)
