"""Joining and leaving factions, and claiming locations for them."""

from datetime import timedelta

import worldstore as ws
from reducers.acting import able_character, creatures_near, distance, is_able, own_character, take_turn
from reducers.chronicle import record_deed
from reducers.consequences import Weight, change_reputation, shifted
from schema.creatures import EnemyState
from schema.events import Deed
from schema.locations import LocationDescriptionState, LocationOwnershipState
from schema.society import ClaimState, FactionMembershipState, FactionRelationshipState, FactionState, ReputationState

EARSHOT = 30.0
MAX_FACTIONS = 3
LEAST_REPUTATION = -9
HOSTILE = -50
CONQUEST = Weight(0, 20)
LOSS = Weight(0, -40)
CLAIM_HOLDS = timedelta(days=1)
"""Or else two friends could earn any reputation by taking a place from each other in turn."""


@ws.reducer(public=True)
def join_faction(tx: ws.Transaction, faction: ws.Entity) -> None:
    """Join a faction, in its territory or within 30 feet of a member."""
    character, members = able_character(tx), tx.table(FactionMembershipState)
    name = tx.get(faction, FactionState).name
    joined = [each.faction for each in members.where(character=character)]
    if faction in joined:
        raise ws.Rejected("already_member", f"You are in {name} already.")
    if len(joined) >= MAX_FACTIONS:
        raise ws.Rejected("too_many_factions", f"A character is in at most {MAX_FACTIONS} factions.")
    if not is_represented(tx, faction, character):
        raise ws.Rejected("out_of_reach", f"Nobody here speaks for {name}.")
    if (known := tx.table(ReputationState).find(character, faction)) and known.score < LEAST_REPUTATION:
        raise ws.Rejected("bad_reputation", f"{name} will not have you.")
    if any(min(standing(tx, faction, other), standing(tx, other, faction)) <= HOSTILE for other in joined):
        raise ws.Rejected("rival_faction", f"{name} is at odds with a faction of yours.")
    take_turn(tx, character)
    members.insert(FactionMembershipState(character, faction))
    record_deed(tx, Deed.joined, character, faction)


@ws.reducer(public=True)
def leave_faction(tx: ws.Transaction, faction: ws.Entity) -> None:
    """Leave a faction, from anywhere. Your standing in it is lost, and your reputation stays."""
    character = own_character(tx)
    check_member(tx, character, faction)
    tx.table(FactionMembershipState).delete(character, faction)
    record_deed(tx, Deed.left, character, faction)


@ws.reducer(public=True)
def claim_location(tx: ws.Transaction, location: ws.Entity, faction: ws.Entity) -> None:
    """Take the location that you stand in for a faction of yours, once no monster or owner there can fight."""
    character = able_character(tx)
    check_member(tx, character, faction)
    if not is_inside(tx, character, location):
        raise ws.Rejected("out_of_reach", "You must be in a location to claim it.")
    owner = (tx.find(location, LocationOwnershipState) or LocationOwnershipState()).faction
    if is_member(tx, character, owner):
        raise ws.Rejected("already_owned", "A faction of yours owns it already.")
    if (claim := tx.find(location, ClaimState)) and claim.safe_until > tx.now:
        raise ws.Rejected("newly_claimed", f"It cannot change hands again before {claim.safe_until.isoformat()}.")
    radius = tx.get(location, LocationDescriptionState).radius
    if any(defends(tx, each, owner) for each in creatures_near(tx, location, radius)):
        raise ws.Rejected("defended", "It cannot be claimed while it is defended.")
    take_turn(tx, character)
    tx.set(location, LocationOwnershipState(faction))
    tx.set(location, ClaimState(tx.now + CLAIM_HOLDS))
    if owner is not None:
        change_reputation(tx, character, owner, LOSS)
        grudge = shifted(standing(tx, owner, faction), LOSS.feeling)
        tx.table(FactionRelationshipState).upsert(FactionRelationshipState(owner, faction, grudge))
    change_reputation(tx, character, faction, CONQUEST)
    record_deed(tx, Deed.claimed, character, location)


def check_member(tx: ws.Transaction, character: ws.Entity, faction: ws.Entity) -> None:
    if not is_member(tx, character, faction):
        raise ws.Rejected("not_member", "You are not in that faction.")


def is_member(tx: ws.Transaction, character: ws.Entity, faction: ws.Entity | None) -> bool:
    return faction is not None and (character, faction) in tx.table(FactionMembershipState)


def standing(tx: ws.Transaction, faction: ws.Entity, other: ws.Entity) -> int:
    found = tx.table(FactionRelationshipState).find(faction, other)
    return found.standing if found else 0


def is_inside(tx: ws.Transaction, character: ws.Entity, location: ws.Entity) -> bool:
    return distance(tx, character, location) <= tx.get(location, LocationDescriptionState).radius


def is_represented(tx: ws.Transaction, faction: ws.Entity, character: ws.Entity) -> bool:
    territory = tx.table(LocationOwnershipState).where(faction=faction)
    return any(is_inside(tx, character, location) for location, _ in territory) or any(
        is_member(tx, each, faction) and is_able(tx, each) for each in creatures_near(tx, character, EARSHOT)
    )


def defends(tx: ws.Transaction, creature: ws.Entity, owner: ws.Entity | None) -> bool:
    return (tx.has(creature, EnemyState) or is_member(tx, creature, owner)) and is_able(tx, creature)
