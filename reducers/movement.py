"""Walking. Anyone may be given a destination, and one column system takes them all there."""

import math

import numpy as np

import worldstore as ws
from reducers.acting import ROUND, able_character, conditions, is_able
from reducers.geography import Point, confined, point_of, towards
from schema.characters import CharacterState, ConditionState, HealthState
from schema.config import Config
from schema.locations import LocationState, MobileEntityState

LONGEST_STEP_SECONDS = 1.5
HOLDING = {"grappled", "restrained"}


@ws.reducer(public=True)
def move(tx: ws.Transaction, x: float, z: float) -> float:
    """Start walking to a point of the map, or of the room that you are in. Returns how many feet away it is."""
    character = free_character(tx)
    space = tx.get(character, LocationState).space
    if not (math.isfinite(x) and math.isfinite(z)) or confined(tx, space, (x, z)) != (x, z):
        raise ws.Rejected("out_of_bounds", "That point is beyond the walls, or the edge of the map.")
    walk_to(tx, character, (x, z))
    return math.dist(point_of(tx, character), (x, z))


def free_character(tx: ws.Transaction) -> ws.Entity:
    character = able_character(tx)
    if conditions(tx, character) & HOLDING or not tx.has(character, MobileEntityState):
        raise ws.Rejected("held", "Your character is held fast.")
    if not tx.connections(tx.caller):
        raise ws.Rejected("away", "Your character goes nowhere while you are away.", "Keep a WebSocket open.")
    return character


def walk_to(tx: ws.Transaction, creature: ws.Entity, point: Point) -> None:
    x, z = confined(tx, tx.get(creature, LocationState).space, point)
    tx.patch(creature, MobileEntityState, destination_x=x, destination_z=z, is_walking=True)


def approach(tx: ws.Transaction, creature: ws.Entity, other: ws.Entity, gap: float) -> None:
    here, there = point_of(tx, creature), point_of(tx, other)
    if math.dist(here, there) > gap:
        walk_to(tx, creature, towards(there, here, gap))


def flee(tx: ws.Transaction, creature: ws.Entity, other: ws.Entity) -> None:
    speed = tx.get(creature, MobileEntityState).speed
    walk_to(tx, creature, towards(point_of(tx, creature), point_of(tx, other), -speed))


def halt(tx: ws.Transaction, creature: ws.Entity) -> None:
    if is_walking(tx, creature):
        tx.patch(creature, MobileEntityState, is_walking=False)


def is_walking(tx: ws.Transaction, creature: ws.Entity) -> bool:
    mobile = tx.find(creature, MobileEntityState)
    return mobile is not None and mobile.is_walking


@ws.reducer
def step(tx: ws.Transaction) -> None:
    """The movement tick: everyone who is walking goes straight towards their destination."""
    if not tx.table(Config).get().agents_enabled:
        return
    _halt_the_hindered(tx)
    _, place, mobile, health = tx.columns(LocationState, MobileEntityState, HealthState)
    walking = np.flatnonzero(mobile.is_walking)
    if not len(walking):
        return
    east, north = mobile.destination_x[walking] - place.x[walking], mobile.destination_z[walking] - place.z[walking]
    left = np.hypot(east, north)
    standing = health.current[walking] > 0
    stride = mobile.speed[walking] * standing * min(tx.dt, LONGEST_STEP_SECONDS) / ROUND.total_seconds()
    share = np.divide(stride, left, out=np.ones_like(left), where=left > stride)
    place.x[walking] += east * share
    place.z[walking] += north * share
    mobile.is_walking[walking] = standing & (left > stride)


def _halt_the_hindered(tx: ws.Transaction) -> None:
    """Few creatures have conditions or a player, so only those are looked at one by one."""
    for component in (ConditionState, CharacterState):
        entities, _, mobile = tx.columns(component, MobileEntityState)
        for walker in entities[mobile.is_walking].tolist():
            if _is_hindered(tx, walker):
                halt(tx, walker)


def _is_hindered(tx: ws.Transaction, walker: ws.Entity) -> bool:
    owner = tx.owner(walker)
    if owner is not None and not tx.connections(owner):
        return True
    return tx.has(walker, HealthState) and (not is_able(tx, walker) or bool(conditions(tx, walker) & HOLDING))
