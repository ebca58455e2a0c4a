"""What a fight leaves on a creature for a while, and what its reducers answer with."""

from datetime import datetime
from enum import Enum, auto

import worldstore as ws


class Mark(Enum):
    """What a spell leaves on its victim."""

    chilled = auto()
    """It regains no hit points."""
    lit = auto()
    """The next attack against it has advantage."""
    mocked = auto()
    """Its next attack has disadvantage."""


class MarkState(ws.Component, public=True):
    until: dict[str, datetime] = {}
    """By the name of the `Mark`."""


class SpentBreathState(ws.Component, public=True):
    """Its breath weapon has yet to recharge."""


class Check(ws.Record):
    """A saving throw or an ability check. `die` is the d20 that counted, or 0 for a failure without a roll."""

    die: int
    total: int
    success: bool


class Outcome(ws.Record):
    """What one attack, or one spell, did to one creature."""

    target: ws.Entity
    amount: int = 0
    """The damage after its defenses, or the hit points that it gained."""
    attack: Check | None = None
    critical: bool = False
    save: Check | None = None
