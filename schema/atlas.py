"""The hand-written tables in static_data/realm/, from which the realm is founded."""

from typing import Annotated

import worldstore as ws
from schema.monsters import Monster
from schema.society import Role


class Charter(ws.StaticTable, source="realm/charters.csv", public=True):
    """A faction as it starts."""

    key: str
    name: Annotated[str, ws.Unique]
    goals: list[str]
    copper: int


class Standing(ws.StaticTable, source="realm/standings.csv", public=True):
    key: str
    faction: ws.Ref[Charter]
    other: ws.Ref[Charter]
    standing: ws.i8


class Place(ws.StaticTable, source="realm/places.csv", public=True):
    key: str
    archetype: str
    name: str
    space: ws.u16
    x: float
    z: float
    radius: float
    terrain: str
    features: list[str]
    danger: ws.u8
    faction: ws.Ref[Charter] | None
    monster: ws.Ref[Monster] | None
    monsters: ws.u8
    """How many of them have their lair there."""
    treasure: ws.u32
    """The most copper in a reward there. With 0, it gets none."""


class Passage(ws.StaticTable, source="realm/passages.csv", public=True):
    """An exit. `x` and `z` count from the middle of its place."""

    key: str
    place: ws.Ref[Place]
    name: str
    destination: ws.Ref[Place]
    x: float
    z: float


class Person(ws.StaticTable, source="realm/people.csv", public=True):
    key: str
    name: str
    archetype: str
    place: ws.Ref[Place]
    faction: ws.Ref[Charter] | None
    role: Role = Role.member


class Founded(ws.Table, primary_key=("kind", "key"), public=True):
    """The entity that a row of these tables became. `kind` is the name of the row's class."""

    kind: str
    key: str
    entity: Annotated[ws.Entity, ws.OnDelete.CASCADE]
