"""What every creature has, and what a player's character has besides."""

from datetime import datetime
from enum import Enum, auto
from typing import Annotated

import worldstore as ws
from schema.classes import CharacterClass
from schema.rules import Condition, Skill
from schema.spells import Spell


class AbilityScoreState(ws.Component, public=True):
    strength: ws.i8 = 10
    dexterity: ws.i8 = 10
    constitution: ws.i8 = 10
    intelligence: ws.i8 = 10
    wisdom: ws.i8 = 10
    charisma: ws.i8 = 10


class Life(Enum):
    conscious = auto()
    dying = auto()
    stable = auto()
    dead = auto()


class HealthState(ws.Component, public=True, renamed_from="Health"):
    current: ws.i32 = 1
    maximum: ws.i32 = 1
    temporary: ws.i32 = 0
    life: Life = Life.conscious
    death_save_successes: ws.u8 = 0
    death_save_failures: ws.u8 = 0


class CharacterState(ws.Component, public=True):
    """A player's entity has this from `create_character` on."""

    name: Annotated[str, ws.Unique]
    character_class: ws.Ref[CharacterClass]
    level: ws.u8 = 1
    experience: int = 0
    hit_dice: ws.u8 = 1
    """How many are left to spend in a short rest."""
    skills: list[ws.Ref[Skill]] = []


class Affliction(ws.Record):
    condition: ws.Ref[Condition]
    until: datetime | None = None


class ConditionState(ws.Component, public=True):
    conditions: list[Affliction] = []


class SpellSlotState(ws.Component, public="owner"):
    slots: list[ws.u8] = []
    """How many are left, from the 1st level up."""
    spells: list[ws.Ref[Spell]] = []


class TurnState(ws.Component, public="owner"):
    """There is no initiative: each creature has one action in a round of the world's clock."""

    ready_at: datetime
