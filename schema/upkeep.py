"""What the realm keeps track of in order to renew itself, and to stay the same size."""

from datetime import datetime
from enum import Enum, auto
from typing import Annotated

import worldstore as ws


class GenerateEnemyCamps(ws.Event, public=True):
    """It is time for new camps. A mod may listen, and spawn its own."""


class GenerateRewards(ws.Event, public=True):
    """It is time for new treasure. A mod may listen, and spawn its own."""


class RewardState(ws.Component):
    location: Annotated[ws.Entity, ws.OnDelete.CASCADE]


class Fate(Enum):
    archive = auto()
    discard = auto()


class Expiry(ws.Table, primary_key="entity"):
    """This is no component, as it has to stay in memory while its entity is archived."""

    entity: Annotated[ws.Entity, ws.OnDelete.CASCADE]
    fate: Fate
    due: Annotated[datetime, ws.Index]


class Region(ws.Table, primary_key=("x", "z")):
    """A square of the open map, counted from the origin."""

    x: ws.i16
    z: ws.i16
    visited_at: Annotated[datetime | None, ws.Index]
    """`None` while it is archived."""
    unloaded_chunks: list[ws.u64] = []
