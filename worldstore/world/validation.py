"""Checks a world folder without opening its data."""

import os

from worldstore.catalog.catalog import Catalog
from worldstore.declare.loader import load_folder
from worldstore.errors import Diagnostic, InvalidWorld


def validate(folder: str | os.PathLike[str] = ".") -> list[Diagnostic]:
    """Every problem in the settings and declarations or, once those are sound, in the static data and archetypes."""
    try:
        Catalog(load_folder(folder))
    except InvalidWorld as error:
        return list(error.diagnostics)
    return []
