"""Townspeople: each acts when its `next_action_at` comes, and says when it will act next."""

import math
from datetime import timedelta

import worldstore as ws
from reducers.acting import TOUCH, distance, is_able
from reducers.chronicle import location_of, record_deed
from reducers.conditions import is_living
from reducers.geography import living_near, locations, point_near, point_of
from reducers.health import regain
from reducers.inventory import add_items, remove_items
from reducers.movement import approach, flee, is_walking, walk_to
from reducers.pursuit import is_foe_within, press_attack
from schema.characters import CharacterState, HealthState
from schema.config import Config
from schema.creatures import NpcState, Occupation
from schema.events import Deed, WorldEventLog
from schema.items import InventoryState
from schema.locations import LocationDescriptionState, LocationKind

MAX_NPCS_PER_RUN = 50
REMEMBERED_LOCATIONS = 5
HURRY = timedelta(seconds=2)
PAUSE_SECONDS = (20, 90)
EARSHOT = 150.0
BEAT = 350.0
"""A guard gives up the chase this far from home."""
SAFE_DISTANCE = 60.0
JOURNEY_CHANCE = 0.1
CALL_CHANCE = 0.3
STROLL = 0.5
"""Of its location's radius."""
GIFT_COPPER = 2
FIRST_AID_HIT_POINTS = 4


@ws.reducer
def run_npcs(tx: ws.Transaction) -> None:
    """Run the NPCs who have waited longest."""
    if not tx.table(Config).get().agents_enabled:
        return
    for npc, _ in tx.table(NpcState).range("next_action_at", until=tx.now, limit=MAX_NPCS_PER_RUN):
        pause = _act(tx, npc)
        tx.patch(npc, NpcState, next_action_at=tx.now + pause if is_living(tx, npc) else None)


def _act(tx: ws.Transaction, npc: ws.Entity) -> timedelta:
    if is_living(tx, npc) and is_able(tx, npc):
        if _face_foe(tx, npc):
            return HURRY
        if not is_walking(tx, npc):
            _go_about(tx, npc)
    return timedelta(seconds=tx.random.uniform(*PAUSE_SECONDS))


def _face_foe(tx: ws.Transaction, npc: ws.Entity) -> bool:
    state = tx.get(npc, NpcState)
    if state.foe is None:
        return False
    strayed = state.home is not None and distance(tx, npc, state.home) > BEAT
    if state.occupation is Occupation.guard and not strayed and is_foe_within(tx, npc, state.foe, EARSHOT * 2):
        press_attack(tx, npc, state.foe)
    elif state.occupation is not Occupation.guard and is_foe_within(tx, npc, state.foe, SAFE_DISTANCE):
        flee(tx, npc, state.foe)
    else:
        tx.patch(npc, NpcState, foe=None)
        return False
    return True


def _go_about(tx: ws.Transaction, npc: ws.Entity) -> None:
    regain(tx, npc, 1)
    state, here = tx.get(npc, NpcState), location_of(tx, npc)
    if here is None or tx.get(here, LocationDescriptionState).kind not in (LocationKind.town, LocationKind.room):
        if state.home is not None and tx.exists(state.home):
            _set_out(tx, npc, state.home)
        return
    _note_arrival(tx, npc, here)
    _do_a_kindness(tx, npc)
    radius = tx.get(here, LocationDescriptionState).radius
    if state.occupation is Occupation.merchant and tx.random.random() < JOURNEY_CHANCE:
        _set_out(tx, npc, _longest_unvisited_town(tx, npc) or here)
    elif tx.random.random() < CALL_CHANCE and (neighbours := living_near(tx, npc, radius, "npc")):
        approach(tx, npc, tx.random.choice(neighbours), TOUCH / 2)
    else:
        walk_to(tx, npc, point_near(tx, point_of(tx, here), radius * STROLL))


def _set_out(tx: ws.Transaction, npc: ws.Entity, location: ws.Entity) -> None:
    if math.isfinite(distance(tx, npc, location)):
        walk_to(tx, npc, point_of(tx, location))
        tx.patch(npc, NpcState, traveling=True)


def _longest_unvisited_town(tx: ws.Transaction, npc: ws.Entity) -> ws.Entity | None:
    recency = {location: order for order, location in enumerate(tx.get(npc, NpcState).previous_locations)}
    return min(locations(tx, LocationKind.town), key=lambda town: recency.get(town, -1), default=None)


def _note_arrival(tx: ws.Transaction, npc: ws.Entity, here: ws.Entity) -> None:
    state = tx.get(npc, NpcState)
    previous = state.previous_locations
    if previous[-1:] != [here]:
        tx.patch(npc, NpcState, previous_locations=[*previous, here][-REMEMBERED_LOCATIONS:])
    if state.traveling:
        tx.patch(npc, NpcState, traveling=False)
        record_deed(tx, Deed.arrived, npc, here)


def _do_a_kindness(tx: ws.Transaction, npc: ws.Entity) -> None:
    """A healer tends whoever is within reach. Anyone spares a coin or two for a poorer neighbour."""
    if tx.get(npc, NpcState).occupation is Occupation.healer:
        for patient in living_near(tx, npc, TOUCH, "npc") + living_near(tx, npc, TOUCH, "player"):
            if tx.get(patient, HealthState).current > 0 and regain(tx, patient, FIRST_AID_HIT_POINTS):
                record_deed(tx, Deed.healed, npc, patient)
                return
    for neighbour in living_near(tx, npc, TOUCH, "npc")[:1]:
        if _copper(tx, npc) >= _copper(tx, neighbour) + GIFT_COPPER:
            remove_items(tx, npc, [], GIFT_COPPER)
            add_items(tx, neighbour, [], GIFT_COPPER)
            record_deed(tx, Deed.gave, npc, neighbour)


def _copper(tx: ws.Transaction, npc: ws.Entity) -> int:
    return (tx.find(npc, InventoryState) or InventoryState()).copper


@ws.on_event(WorldEventLog)
def raise_the_alarm(tx: ws.Transaction, event: WorldEventLog) -> None:
    """When a person is attacked, the guards within earshot come. Any other NPC runs, if it is the victim."""
    attacker, victim = event.actor, event.target
    if event.deed is not Deed.attacked or victim == attacker or not tx.table(Config).get().agents_enabled:
        return
    if victim is None or not (tx.exists(victim) and tx.exists(attacker)) or tx.has(attacker, NpcState):
        return
    if tx.has(victim, NpcState) or tx.has(victim, CharacterState):
        for npc in (victim, *living_near(tx, victim, EARSHOT, "npc")):
            state = tx.find(npc, NpcState)
            if state and state.foe is None and (npc == victim or state.occupation is Occupation.guard):
                tx.patch(npc, NpcState, foe=attacker, next_action_at=tx.now)
