"""What a creature is made of, and an archetype for each monster."""

from collections.abc import Iterator
from typing import Annotated

import worldstore as ws
from schema.monsters import Monster


class Position(ws.Component, public=True, spatial=("x", "y", "z")):
    """`y` is up."""

    x: float = 0.0
    y: float = 0.0
    z: float = 0.0


class Health(ws.Component, public=True):
    """A creature is dead when `current` is 0."""

    current: ws.i32 = 1
    maximum: ws.i32 = 1


class Creature(ws.Component, public=True):
    monster: Annotated[ws.Ref[Monster], ws.Index]


class Brain(ws.Component, requires=(Position,)):
    """Not public, so only reducers and the admin see it."""

    herd: Annotated[ws.Entity | None, ws.Index, ws.OnDelete.CLEAR] = None


class Died(ws.Event, public=True):
    victim: ws.Entity


class DeathToll(ws.Table, primary_key="monster", public=True):
    """How many of each monster have died."""

    monster: ws.Ref[Monster]
    deaths: int = 0


@ws.archetypes
def monsters(data: ws.StaticData) -> Iterator[ws.Archetype]:
    for monster in data.table(Monster):
        health = Health(current=monster.hit_points, maximum=monster.hit_points)
        yield ws.Archetype(monster.archetype, Position(), health, Creature(monster.key), Brain())
