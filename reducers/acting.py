"""What every player's reducer checks first: who acts, whether they can, and what is within their reach."""

import math
from datetime import timedelta

import worldstore as ws
from schema.characters import CharacterState, ConditionState, HealthState, Life, TurnState
from schema.creatures import PetState
from schema.locations import LocationState

ROUND = timedelta(seconds=6)
TOUCH = 5.0
LINGER = timedelta(minutes=1)
INCAPACITATING = {"incapacitated", "paralyzed", "petrified", "stunned", "unconscious"}


def own_character(tx: ws.Transaction) -> ws.Entity:
    """No public reducer takes the actor as an argument, so nobody can act as another."""
    character = tx.find_player(tx.caller)
    if character is None or not tx.has(tx.player(tx.caller), CharacterState):
        raise ws.Rejected("no_character", "You have no character.", "Call create_character as a player.")
    return character


def able_character(tx: ws.Transaction) -> ws.Entity:
    character = own_character(tx)
    if not is_able(tx, character):
        raise ws.Rejected("incapacitated", "Your character is in no state to act.")
    return character


def is_able(tx: ws.Transaction, creature: ws.Entity) -> bool:
    return tx.get(creature, HealthState).life is Life.conscious and not conditions(tx, creature) & INCAPACITATING


def conditions(tx: ws.Transaction, creature: ws.Entity) -> set[str]:
    """Those that have not run out. Whoever is at 0 hit points is unconscious and prone."""
    state = tx.find(creature, ConditionState) or ConditionState()
    found = {each.condition for each in state.conditions if each.until is None or each.until > tx.now}
    return found if tx.get(creature, HealthState).life is Life.conscious else found | {"unconscious", "prone"}


def take_turn(tx: ws.Transaction, creature: ws.Entity, time: timedelta = ROUND) -> None:
    if (turn := tx.find(creature, TurnState)) and turn.ready_at > tx.now:
        seconds = (turn.ready_at - tx.now).total_seconds()
        raise ws.Rejected("too_soon", f"You can act again in {math.ceil(seconds)} s.")
    tx.set(creature, TurnState(tx.now + time))


def is_present(tx: ws.Transaction, entity: ws.Entity) -> bool:
    """A player who is away is out of harm's way, with their pet, from a minute after their last action."""
    if (pet := tx.find(entity, PetState)) and pet.master is not None:
        entity = pet.master
    owner = tx.owner(entity)
    if owner is None or tx.find_player(owner) != entity or tx.connections(owner):
        return True
    turn = tx.find(entity, TurnState)
    return turn is not None and tx.now < turn.ready_at + LINGER


def distance(tx: ws.Transaction, one: ws.Entity, other: ws.Entity) -> float:
    """Infinite between spaces, and to what has no place."""
    a, b = tx.find(one, LocationState), tx.find(other, LocationState)
    return math.dist((a.x, a.y, a.z), (b.x, b.y, b.z)) if a and b and a.space == b.space else math.inf


def creatures_near(tx: ws.Transaction, entity: ws.Entity, feet: float) -> list[ws.Entity]:
    """In id order, with the dead, and with `entity` if it is one."""
    place = tx.find(entity, LocationState)
    return (
        list(tx.within(LocationState, (place.x, place.y, place.z), feet, "creature", space=place.space))
        if place
        else []
    )


def check_reach(tx: ws.Transaction, actor: ws.Entity, target: ws.Entity, feet: float = TOUCH) -> None:
    if distance(tx, actor, target) > feet or not (target == actor or is_present(tx, target)):
        raise ws.Rejected("out_of_reach", f"There is no such thing within {feet:g} feet.")


def check_amount(amount: int, least: int = 0) -> None:
    if amount < least:
        raise ws.Rejected("invalid_amount", f"The amount must be {least} or more, not {amount}.")
