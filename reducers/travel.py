"""Crossing from one space to another, in a way that a crash does not undo."""

import math
from datetime import timedelta

import worldstore as ws
from reducers.acting import TOUCH, take_turn
from reducers.census import count_heads, note_arrival
from reducers.geography import Point, point_near, point_of
from reducers.loaders import founded
from reducers.movement import free_character
from schema.atlas import Place
from schema.creatures import PetState
from schema.locations import OUTDOORS, Exit, LocationState, MobileEntityState, WhereaboutsState

FIRST_TOWN = "alderford"
CROSSING_TIME = timedelta(seconds=1)
NEWCOMERS_SPREAD = 2.0
"""Those who start together are within reach of each other."""


@ws.reducer(public=True)
def travel(tx: ws.Transaction, exit: str) -> ws.Entity:
    """Go through the exit of this name, which must be within 5 feet. Returns the location that it leads to."""
    character = free_character(tx)
    way = next((each for each in tx.table(Exit).where(name=exit) if _is_at(tx, character, each)), None)
    if way is None:
        raise ws.Rejected("no_such_exit", f"There is no exit of that name within {TOUCH:g} feet.")
    take_turn(tx, character, CROSSING_TIME)
    back = tx.table(Exit).where(location=way.destination, destination=way.location)
    point = (back[0].x, back[0].z) if back else point_of(tx, way.destination)
    for traveller in (character, *(pet for pet, _ in tx.table(PetState).where(master=character))):
        carry(tx, traveller, tx.get(way.destination, LocationState).space, point)
    note_arrival(tx, character)
    count_heads(tx, way.location)
    count_heads(tx, way.destination)
    return way.destination


def _is_at(tx: ws.Transaction, character: ws.Entity, way: Exit) -> bool:
    if not (tx.exists(way.location) and tx.exists(way.destination)):
        return False
    same_space = tx.get(character, LocationState).space == tx.get(way.location, LocationState).space
    return same_space and math.dist(point_of(tx, character), (way.x, way.z)) <= TOUCH


def place_newcomer(tx: ws.Transaction, character: ws.Entity) -> None:
    """Put a character in the middle of the first town."""
    town = founded(tx, Place, FIRST_TOWN)
    center = point_of(tx, town) if town else (0.0, 0.0)
    carry(tx, character, OUTDOORS, point_near(tx, center, NEWCOMERS_SPREAD))


def carry(tx: ws.Transaction, traveller: ws.Entity, space: int, point: Point) -> None:
    before = tx.find(traveller, WhereaboutsState) or WhereaboutsState()
    tx.set(traveller, WhereaboutsState(space, *point, before.crossings + 1, before.location))
    _put_at_last_crossing(tx, traveller)


@ws.on_connect
def recover_on_connecting(tx: ws.Transaction) -> None:
    recover_crossings(tx)


@ws.on_disconnect
def recover_on_leaving(tx: ws.Transaction) -> None:
    """After a crash, this runs as the world opens."""
    recover_crossings(tx)


def recover_crossings(tx: ws.Transaction) -> None:
    """A crash takes `LocationState` back to the last checkpoint, which may be several rooms ago."""
    entities, logged, unlogged = tx.columns(WhereaboutsState, MobileEntityState)
    for traveller in entities[logged.crossings != unlogged.crossings].tolist():
        _put_at_last_crossing(tx, traveller)


def _put_at_last_crossing(tx: ws.Transaction, traveller: ws.Entity) -> None:
    last = tx.get(traveller, WhereaboutsState)
    mobile = tx.find(traveller, MobileEntityState) or MobileEntityState()
    tx.set(traveller, LocationState(last.x, 0.0, last.z, last.space))
    tx.set(traveller, MobileEntityState(last.x, last.z, mobile.speed, crossings=last.crossings))
