"""Factions, and what characters know and think of each other."""

from datetime import datetime
from enum import Enum, auto
from typing import Annotated

import worldstore as ws
from schema.events import Deed


class FactionState(ws.Component, public=True):
    """Its territory is the locations whose `LocationOwnershipState` names it."""

    name: Annotated[str, ws.Unique]
    goals: list[str] = []
    copper: int = 0


class FactionRelationshipState(ws.Table, primary_key=("faction", "other"), public=True):
    """What `faction` thinks of `other`, from -100 to 100."""

    faction: Annotated[ws.Entity, ws.OnDelete.CASCADE]
    other: Annotated[ws.Entity, ws.OnDelete.CASCADE]
    standing: ws.i8 = 0


class ClaimState(ws.Component, public=True):
    """The location has changed hands, and cannot do so again before this time."""

    safe_until: datetime


class Role(Enum):
    member = auto()
    leader = auto()


class FactionMembershipState(ws.Table, primary_key=("character", "faction"), public=True):
    character: Annotated[ws.Entity, ws.OnDelete.CASCADE]
    faction: Annotated[ws.Entity, ws.OnDelete.CASCADE]
    role: Role = Role.member
    standing: ws.i8 = 0
    """Within the faction, from -100 to 100."""


class ReputationState(ws.Table, primary_key=("character", "faction"), public=True):
    """What a faction thinks of a character, from -100 to 100."""

    character: Annotated[ws.Entity, ws.OnDelete.CASCADE]
    faction: Annotated[ws.Entity, ws.OnDelete.CASCADE]
    score: ws.i8 = 0


class Bond(Enum):
    acquaintance = auto()
    ally = auto()
    enemy = auto()
    debtor = auto()


class RelationshipState(ws.Table, primary_key=("character", "other"), public=True):
    """What `character` feels for `other`, from -100 to 100. A weak feeling fades unless deeds renew it."""

    character: Annotated[ws.Entity, ws.OnDelete.CASCADE]
    other: Annotated[ws.Entity, ws.OnDelete.CASCADE]
    bond: Bond
    affinity: ws.i8
    fades_at: Annotated[datetime | None, ws.Index]


class MemoryState(ws.Table, visible_to="owner"):
    """Something that a character saw, or a summary of `count` such things. Only its player may read it."""

    character: Annotated[ws.Entity, ws.OnDelete.CASCADE]
    owner: ws.Identity | None
    time: datetime
    deed: Deed
    actor: ws.Entity | None
    text: str
    importance: ws.u8
    count: int = 1
    id: Annotated[ws.u64, ws.AutoIncrement] = 0


class MemoryLoad(ws.Component):
    """How many memories a character has, so that those with too many are found at once."""

    count: Annotated[int, ws.Index] = 0
