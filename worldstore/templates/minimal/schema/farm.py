"""What the world is made of. Each class is also a SQL table, under its name in snake case."""

from collections.abc import Iterator
from datetime import datetime

import worldstore as ws


class Crop(ws.StaticTable, source="crops.csv", public=True):
    """A row of static_data/crops.csv."""

    key: str
    grow_minutes: int
    coins: int


class Position(ws.Component, public=True, spatial=("x", "y", "z")):
    """`y` is up."""

    x: float = 0.0
    y: float = 0.0
    z: float = 0.0


class Plant(ws.Component, public=True):
    """A plant without `ripe_at` is ripe already."""

    crop: ws.Ref[Crop]
    ripe_at: datetime | None = None


class Harvested(ws.Event, public=True):
    crop: ws.Ref[Crop]
    coins: int


@ws.archetypes
def plants(data: ws.StaticData) -> Iterator[ws.Archetype]:
    for crop in data.table(Crop):
        yield ws.Archetype(f"game:{crop.key}", Position(), Plant(crop.key))
