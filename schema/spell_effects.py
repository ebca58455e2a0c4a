"""The spells that can be cast, and what the SRD's tables do not say of them."""

from enum import Enum, auto

import worldstore as ws
from schema.combat import Mark
from schema.rules import Condition


class Effect(Enum):
    harm = auto()
    """An attack on each target, or a saving throw by each."""
    blast = auto()
    """A saving throw by everyone in an area."""
    rays = auto()
    """An attack for each ray. Several may go to one creature."""
    darts = auto()
    """As rays, but they cannot miss."""
    heal = auto()
    ward = auto()
    """Temporary hit points."""
    stabilise = auto()


class SpellEffect(ws.StaticTable, source="spell_effects.csv", public=True):
    """A spell without a row here is not modelled. `dice`, `range_ft` and `area_size_ft` replace the spell's own."""

    key: str
    effect: Effect
    targets: int = 1
    more_targets: int = 0
    """For each slot level above the spell's own, or for each of a cantrip's steps."""
    spread_ft: int | None = None
    """How far the other targets may be from the first."""
    leaps: bool = False
    """Only the first target has to be within range."""
    dice: str | None = None
    range_ft: int | None = None
    area_size_ft: int | None = None
    height_ft: int = 0
    mark: Mark | None = None
    ends: list[ws.Ref[Condition]] = []
    spares: list[str] = []
    """The types of monster that it does nothing to."""
    omits: str = ""
    """The part of the spell that is not modelled."""


class Point(ws.Record):
    x: float
    z: float
    y: float = 0.0
