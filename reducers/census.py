"""Who is where."""

import worldstore as ws
from reducers.chronicle import location_of, record_deed
from reducers.geography import living_near, online_characters
from schema.config import Config
from schema.events import Deed
from schema.locations import LocationDescriptionState, LocationPopulationState, WhereaboutsState

MAX_LISTED = 200


@ws.reducer
def take_census(tx: ws.Transaction) -> None:
    """Count who is at each location, and record the players who have walked into one."""
    if not tx.table(Config).get().agents_enabled:
        return
    for location, *_ in tx.query(LocationDescriptionState, LocationPopulationState):
        count_heads(tx, location)
    for character in online_characters(tx):
        note_arrival(tx, character)


def count_heads(tx: ws.Transaction, location: ws.Entity) -> None:
    radius = tx.get(location, LocationDescriptionState).radius
    players, npcs, monsters = (living_near(tx, location, radius, layer) for layer in ("player", "npc", "monster"))
    population = LocationPopulationState(players[:MAX_LISTED], npcs[:MAX_LISTED], len(monsters))
    if population != tx.find(location, LocationPopulationState):
        tx.set(location, population)


def note_arrival(tx: ws.Transaction, character: ws.Entity) -> None:
    whereabouts, here = tx.find(character, WhereaboutsState), location_of(tx, character)
    if whereabouts is not None and whereabouts.location != here:
        tx.patch(character, WhereaboutsState, location=here)
        if here is not None:
            record_deed(tx, Deed.arrived, character, here)
