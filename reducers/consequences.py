"""What a deed does to those who see it: to their memories, their feelings and their factions' regard."""

from datetime import datetime, timedelta
from typing import NamedTuple

import worldstore as ws
from reducers.acting import conditions, creatures_near, distance
from reducers.conditions import is_living
from reducers.memories import remember
from schema.characters import CharacterState
from schema.config import Config
from schema.creatures import EnemyState, NpcState
from schema.events import Deed, WorldEventLog
from schema.locations import LocationOwnershipState
from schema.society import Bond, FactionMembershipState, RelationshipState, ReputationState


class Weight(NamedTuple):
    importance: int
    feeling: int = 0
    """What it changes in its target's feeling for the actor. Witnesses and factions take half."""
    ceiling: int = 100
    """It raises nothing above this, so that friends cannot be bought a coin at a time."""
    floor: int = -100
    """It changes nothing that is below this, so that a pardon cannot be bought either."""

    def applied(self, value: int, by: int) -> int:
        return value if value < self.floor else shifted(value, by, self.ceiling)


WEIGHTS = {
    Deed.attacked: Weight(5, -20),
    Deed.killed: Weight(9, -80),
    Deed.healed: Weight(5, 10, ceiling=60),
    Deed.gave: Weight(3, 4, ceiling=20, floor=0),
    Deed.traded: Weight(2, 2, ceiling=20, floor=0),
    Deed.claimed: Weight(6),
    Deed.joined: Weight(3),
    Deed.left: Weight(3),
}
TRIFLE = Weight(1)
SLAYING = Weight(4, 4)
"""Killing a monster is a favour to all who are near."""

SIGHT = 60.0
MAX_WITNESSES = 20
STRONG = 30
"""From this affinity on, either way, a relationship does not fade."""
FADE_AFTER = timedelta(days=1)
FADE_BY = 5
FADED_PER_RUN = 5000


@ws.on_event(WorldEventLog)
def take_effect(tx: ws.Transaction, event: WorldEventLog) -> None:
    actor, target = event.actor, event.target
    slaying = event.deed is Deed.killed and target is not None and tx.has(target, EnemyState)
    weight = SLAYING if slaying else WEIGHTS.get(event.deed, TRIFLE)
    onlookers = witnesses(tx, event)
    for character in onlookers + ([actor] if is_person(tx, actor) else []):
        remember(tx, character, event, weight.importance)
    if not weight.feeling or target is None or target == actor or not is_person(tx, actor):
        return
    if slaying:
        owned = tx.find(event.location, LocationOwnershipState) if event.location else None
        factions = [owned.faction] if owned and owned.faction else []
    elif is_person(tx, target):
        factions = [each.faction for each in tx.table(FactionMembershipState).where(character=target)]
    else:
        return
    for character in onlookers:
        change_feeling(tx, character, actor, weight, event.deed if character == target else None)
    for faction in factions if onlookers else ():  # What nobody lives to tell changes no reputation.
        change_reputation(tx, actor, faction, weight)


def is_person(tx: ws.Transaction, entity: ws.Entity) -> bool:
    return tx.has(entity, CharacterState) or tx.has(entity, NpcState)


def witnesses(tx: ws.Transaction, event: WorldEventLog) -> list[ws.Entity]:
    """The target, if it lives, and the nearest people who can see the actor."""
    found = []
    if event.target and event.target != event.actor and is_person(tx, event.target) and is_living(tx, event.target):
        found.append(event.target)
    near = creatures_near(tx, event.actor, SIGHT)
    people = [each for each in near if each not in (event.actor, event.target) and is_person(tx, each)]
    seeing = [each for each in people if not conditions(tx, each) & {"unconscious", "blinded", "petrified"}]
    return found + sorted(seeing, key=lambda each: distance(tx, event.actor, each))[:MAX_WITNESSES]


def shifted(value: int, by: int, ceiling: int = 100) -> int:
    return max(-100, min(value + by, max(value, ceiling)))


def change_feeling(
    tx: ws.Transaction, character: ws.Entity, other: ws.Entity, weight: Weight, suffered: Deed | None
) -> None:
    """`suffered` is the deed, if it was done to `character`."""
    known = tx.table(RelationshipState).find(character, other)
    by = weight.feeling if suffered else weight.feeling // 2
    affinity = weight.applied(known.affinity if known else 0, by)
    if abs(affinity) >= STRONG:
        bond = Bond.ally if affinity > 0 else Bond.enemy
    else:
        owes = suffered in (Deed.gave, Deed.healed) or (known is not None and known.bond is Bond.debtor)
        bond = Bond.debtor if owes and affinity > 0 else Bond.acquaintance
    tx.table(RelationshipState).upsert(RelationshipState(character, other, bond, affinity, fades_at(tx, affinity)))


def fades_at(tx: ws.Transaction, affinity: int) -> datetime | None:
    return tx.now + FADE_AFTER if abs(affinity) < STRONG else None


def change_reputation(tx: ws.Transaction, character: ws.Entity, faction: ws.Entity, weight: Weight) -> None:
    known = tx.table(ReputationState).find(character, faction) or ReputationState(character, faction)
    score = weight.applied(known.score, weight.feeling // 2)
    tx.table(ReputationState).upsert(ReputationState(character, faction, score))
    if member := tx.table(FactionMembershipState).find(character, faction):
        standing = weight.applied(member.standing, weight.feeling // 2)
        tx.table(FactionMembershipState).patch(character, faction, standing=standing)


@ws.reducer
def fade_relationships(tx: ws.Transaction) -> None:
    """A weak relationship loses a little for each day that nothing renews it, and ends at nothing."""
    if not tx.table(Config).get().agents_enabled:
        return
    relationships = tx.table(RelationshipState)
    for each in relationships.range("fades_at", until=tx.now, limit=FADED_PER_RUN):
        if abs(each.affinity) <= FADE_BY:
            relationships.delete(each)
        else:
            affinity = each.affinity - FADE_BY if each.affinity > 0 else each.affinity + FADE_BY
            relationships.patch(each.character, each.other, affinity=affinity, fades_at=fades_at(tx, affinity))
