"""Checks a world folder without opening its data."""

import os
from typing import Any

from worldstore.catalog.catalog import Catalog
from worldstore.declare.loader import load_folder
from worldstore.errors import Diagnostic, InvalidWorld


def validate(folder: str | os.PathLike[str] = ".") -> list[Diagnostic]:
    """Every problem in the settings and declarations or, once those are sound, in the static data and archetypes.

    The world can be opened if none has the severity "error".
    """
    try:
        return Catalog(load_folder(folder)).warnings
    except InvalidWorld as error:
        return list(error.diagnostics)


def explain(folder: str | os.PathLike[str], archetype: str) -> dict[str, Any]:
    """`World.explain`, of the files as they are now."""
    return Catalog(load_folder(folder)).explain(archetype)
