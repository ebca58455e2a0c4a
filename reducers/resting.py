"""Rests. They take their time on the world's clock, and go on while the player is away."""

import math
from datetime import datetime, timedelta

import worldstore as ws
from reducers.acting import able_character, take_turn
from reducers.conditions import end_condition
from reducers.dice import roll
from reducers.health import regain
from reducers.levels import MAX_SPELLS, prepares_spells
from reducers.sheets import class_level, class_of, modifier
from reducers.travel import carry
from schema.advancement import AdvancementState, Rest, RestingState
from schema.characters import CharacterState, HealthState, Life, SpellSlotState, TurnState
from schema.events import Hurt
from schema.locations import LocationState

REST_TIMES = {Rest.short: timedelta(hours=1), Rest.long: timedelta(hours=8)}
BETWEEN_LONG_RESTS = timedelta(hours=24)
CAMP_FEET = 30.0


@ws.reducer(public=True)
def rest(tx: ws.Transaction, kind: Rest, hit_dice: ws.u8 = 0) -> datetime:
    """Begin a rest of 1 hour, spending up to `hit_dice`, or of 8. Damage, an action or leaving spoils it.

    Returns when it ends.
    """
    character = able_character(tx)
    until = tx.now + REST_TIMES[kind]
    most = tx.get(character, CharacterState).hit_dice if kind is Rest.short else 0
    if hit_dice > most:
        raise ws.Rejected("invalid_amount", f"You can spend {most} hit dice in this rest.")
    last = (tx.find(character, AdvancementState) or AdvancementState()).long_rest_ended_at
    if kind is Rest.long and last and until < last + BETWEEN_LONG_RESTS:
        start = last + BETWEEN_LONG_RESTS - REST_TIMES[kind]
        raise ws.Rejected("too_soon", f"Your next long rest can begin at {start.isoformat()}.")
    take_turn(tx, character)
    place, turn = tx.get(character, LocationState), tx.get(character, TurnState)
    carry(tx, character, place.space, (place.x, place.z))  # It stops here, and a crash cannot take it back from here.
    tx.set(character, RestingState(kind, until, hit_dice, place.x, place.z, place.space, turn.ready_at))
    tx.schedule(finish_rest, {"character": character}, at=until, key=f"rest:{character}")
    return until


@ws.on_event(Hurt)
def spoil_rest(tx: ws.Transaction, event: Hurt) -> None:
    if tx.has(event.victim, RestingState):
        tx.remove(event.victim, RestingState)
        tx.cancel(f"rest:{event.victim}")


@ws.reducer
def finish_rest(tx: ws.Transaction, character: ws.Entity) -> None:
    """Scheduled for the end of a rest."""
    if (resting := tx.find(character, RestingState)) is None:
        return
    tx.remove(character, RestingState)
    if not _was_quiet(tx, character, resting):
        return
    if resting.kind is Rest.long:
        _sleep(tx, character, resting.until)
    else:
        _spend_hit_dice(tx, character, resting.hit_dice)
    if resting.kind is Rest.long or class_of(tx, character).key == "warlock":
        magic = tx.find(character, SpellSlotState) or SpellSlotState()
        tx.set(character, ws.replace(magic, slots=class_level(tx, character).slots))


def _was_quiet(tx: ws.Transaction, character: ws.Entity, resting: RestingState) -> bool:
    place = tx.get(character, LocationState)
    stayed = place.space == resting.space and math.dist((place.x, place.z), (resting.x, resting.z)) <= CAMP_FEET
    idle = tx.get(character, TurnState).ready_at == resting.ready_at
    return stayed and idle and tx.get(character, HealthState).life is Life.conscious


def _spend_hit_dice(tx: ws.Transaction, character: ws.Entity, most: int) -> None:
    for _ in range(most):
        health, left = tx.get(character, HealthState), tx.get(character, CharacterState).hit_dice
        if left and health.current < health.maximum:
            tx.patch(character, CharacterState, hit_dice=left - 1)
            regain(tx, character, roll(tx, f"1d{class_of(tx, character).hit_die}") + modifier(tx, character, "con"))


def _sleep(tx: ws.Transaction, character: ws.Entity, until: datetime) -> None:
    sheet = tx.get(character, CharacterState)
    tx.patch(character, HealthState, current=tx.get(character, HealthState).maximum, temporary=0)
    tx.patch(character, CharacterState, hit_dice=min(sheet.level, sheet.hit_dice + max(1, sheet.level // 2)))
    end_condition(tx, character, "exhaustion")
    advancement = tx.find(character, AdvancementState) or AdvancementState()
    swaps = MAX_SPELLS if prepares_spells(tx, character) else advancement.spell_swaps
    tx.set(character, AdvancementState(until, swaps))
