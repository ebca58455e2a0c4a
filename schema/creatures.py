"""Monsters and the people who are not players, with an archetype for each stat block."""

from collections.abc import Iterator
from datetime import UTC, datetime
from enum import Enum, auto
from typing import Annotated

import worldstore as ws
from schema.characters import AbilityScoreState, HealthState
from schema.locations import LocationState, MobileEntityState
from schema.monsters import Monster

AT_ONCE = datetime(1970, 1, 1, tzinfo=UTC)


class Creature(ws.Component, public=True):
    """It fights by this stat block."""

    monster: Annotated[ws.Ref[Monster], ws.Index]


class Appearance(ws.Component, public=True):
    """What a client draws for it."""

    model: ws.ModelId


class Occupation(Enum):
    villager = auto()
    guard = auto()
    healer = auto()
    merchant = auto()
    kennel_keeper = auto()


class NpcState(ws.Component, public=True):
    name: str = ""
    occupation: Occupation = Occupation.villager
    home: Annotated[ws.Entity | None, ws.OnDelete.CLEAR] = None
    next_action_at: Annotated[datetime | None, ws.Index] = AT_ONCE
    """`None` for the dead, which leaves them out of the index."""
    previous_locations: list[ws.Entity] = []
    traveling: bool = False
    foe: Annotated[ws.Entity | None, ws.OnDelete.CLEAR] = None


class EnemyStatus(Enum):
    inactive = auto()
    idle = auto()
    returning_to_idle = auto()
    evasive = auto()
    investigating = auto()
    fighting = auto()
    retreating = auto()


class EnemyState(ws.Component, public=True):
    herd: Annotated[ws.Entity | None, ws.OnDelete.CLEAR] = None
    status: EnemyStatus = EnemyStatus.inactive
    target: Annotated[ws.Entity | None, ws.OnDelete.CLEAR] = None


class HerdState(ws.Component, public=True, requires=(LocationState,)):
    """Its point is the home of the monsters whose `EnemyState` names it."""

    monster: ws.Ref[Monster] | None = None
    """What takes the place of its dead, if anything does."""
    vacancies: ws.u16 = 0
    refill_at: Annotated[datetime | None, ws.Index] = None
    next_action_at: Annotated[datetime | None, ws.Index] = None
    """`None` while it sleeps, so that a herd with nobody near costs nothing."""


class PetState(ws.Component, public=True):
    master: Annotated[ws.Entity | None, ws.OnDelete.CLEAR] = None


class DeathToll(ws.Table, primary_key="monster", public=True):
    """How many of each monster have died."""

    monster: ws.Ref[Monster]
    deaths: int = 0


@ws.archetypes
def monsters(data: ws.StaticData) -> Iterator[ws.Archetype]:
    for each in data.table(Monster):
        speeds = (each.speed_walk, each.speed_fly, each.speed_swim)
        yield ws.Archetype(
            each.archetype,
            Creature(each.key),
            AbilityScoreState(
                each.strength, each.dexterity, each.constitution, each.intelligence, each.wisdom, each.charisma
            ),
            HealthState(each.hit_points, each.hit_points),
            LocationState(),
            MobileEntityState(speed=max(speed or 0 for speed in speeds)),
            EnemyState(),
            spatial_layers=["creature", "monster"],
        )
