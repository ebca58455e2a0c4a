"""The static tables that a world with model assets gains, and the column type that names a model."""

import os
from pathlib import Path
from typing import Annotated

from worldstore.declare.marks import Index, RefTarget, u32
from worldstore.declare.rows import StaticTable

ASSETS = "assets"


class Models(StaticTable, public=True, source=ASSETS):
    key: str
    hash: str
    url: str
    recipe_url: str | None
    size_bytes: u32
    scale: float
    nodes: u32
    skins: u32
    joints: u32
    bounds_low: tuple[float, float, float] | None
    bounds_high: tuple[float, float, float] | None
    states: list[str]
    recipe: str | None
    """Every field of the recipe, as RON without comments."""


class ModelClips(StaticTable, public=True, source=ASSETS):
    key: str
    model: Annotated[str, Index]
    name: str
    duration: float
    channels: u32
    aliases: list[str]
    events: list[str]


class ModelSockets(StaticTable, public=True, source=ASSETS):
    key: str
    model: Annotated[str, Index]
    name: str
    node: str
    translation: tuple[float, float, float]
    rotation: tuple[float, float, float, float]
    scale: tuple[float, float, float]


MODEL_TABLES = (Models, ModelClips, ModelSockets)

ModelId = Annotated[str, RefTarget(Models)]
"""A `str` that must be the id of a model: `namespace:path`."""


def model_folders(static_data: Path | None) -> list[Path]:
    """Each `assets/<namespace>/models`. Raises `OSError` for a folder that is there and cannot be read."""
    if static_data is None or not os.path.isdir(static_data / ASSETS):  # noqa: PTH112
        return []
    namespaces = sorted(path for path in (static_data.absolute() / ASSETS).iterdir() if path.name[0] != ".")
    return [path / "models" for path in namespaces if (path / "models").is_dir()]


def has_model_folders(static_data: Path | None) -> bool:
    try:
        return bool(model_folders(static_data))
    except OSError:
        return True  # so that loading them reports it
