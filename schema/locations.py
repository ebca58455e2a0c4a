"""Where things are. Distances are in feet, and `y` is up."""

from enum import Enum, auto
from typing import Annotated

import worldstore as ws

OUTDOORS = 0
"""The space of the open map. Each room has a space of its own."""


class LocationState(
    ws.Component, public=True, spatial=("x", "y", "z"), space="space", durability="checkpoint", renamed_from="Position"
):
    """Steps are not logged, so a crash takes those who were walking back a little."""

    x: float = 0.0
    y: float = 0.0
    z: float = 0.0
    space: ws.u16 = OUTDOORS


class MobileEntityState(ws.Component, public=True, requires=(LocationState,), durability="checkpoint"):
    destination_x: float = 0.0
    destination_z: float = 0.0
    speed: float = 30.0
    """Feet in a round."""
    is_walking: bool = False
    crossings: int = 0
    """If it is behind that of `WhereaboutsState`, a crash has undone a crossing."""


class WhereaboutsState(ws.Component, public="owner"):
    """Where a traveller's last crossing between spaces ended. Unlike `LocationState`, this is logged."""

    space: ws.u16 = OUTDOORS
    x: float = 0.0
    z: float = 0.0
    crossings: int = 0
    location: ws.Entity | None = None
    """Where they are now, as of the last census."""


class LocationKind(Enum):
    town = auto()
    wilderness = auto()
    camp = auto()
    room = auto()


class LocationDescriptionState(ws.Component, public=True, requires=(LocationState,)):
    """A location is all that lies within `radius` of its point, in its space."""

    name: str = ""
    kind: Annotated[LocationKind, ws.Index] = LocationKind.wilderness
    radius: float = 100.0
    terrain: str = ""
    features: list[str] = []
    danger: ws.u8 = 0
    """The highest challenge rating to expect there."""


class LocationPopulationState(ws.Component, public=True):
    """Who is at a location now."""

    players: list[ws.Entity] = []
    npcs: list[ws.Entity] = []
    enemies: int = 0


class LocationOwnershipState(ws.Component, public=True):
    faction: Annotated[ws.Entity | None, ws.OnDelete.CLEAR] = None


class Exit(ws.Table, primary_key=("location", "name"), public=True):
    """One way from a location to another. It is at `x` and `z` in the first one's space."""

    location: Annotated[ws.Entity, ws.OnDelete.CASCADE]
    name: str
    destination: Annotated[ws.Entity, ws.OnDelete.CASCADE]
    x: float
    z: float
