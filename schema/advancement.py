"""How a character rests, and when they may change their spells."""

from datetime import datetime
from enum import Enum, auto

import worldstore as ws


class Rest(Enum):
    short = auto()
    long = auto()


class RestingState(ws.Component, public=True):
    kind: Rest
    until: datetime
    hit_dice: ws.u8
    x: float
    z: float
    space: ws.u16
    ready_at: datetime
    """Of its `TurnState` as the rest began. If that has changed, it has acted."""


class AdvancementState(ws.Component, public="owner"):
    long_rest_ended_at: datetime | None = None
    spell_swaps: ws.u8 = 0
    """How many of its spells it may give up, the next time that it chooses them."""
