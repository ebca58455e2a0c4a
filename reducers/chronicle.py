"""Writing deeds into the world's event log, and counting the dead."""

import worldstore as ws
from reducers.acting import distance
from schema.characters import CharacterState
from schema.creatures import Creature, DeathToll, NpcState
from schema.events import Deed, Died, WorldEventLog
from schema.locations import LocationDescriptionState, LocationState
from schema.monsters import Monster
from schema.society import FactionState

MAX_LOCATION_RADIUS = 300.0
PHRASES = {Deed.arrived: "arrived at", Deed.gave: "gave a gift to", Deed.traded: "traded with"}


def record_deed(tx: ws.Transaction, deed: Deed, actor: ws.Entity, target: ws.Entity) -> None:
    location = location_of(tx, actor)
    text = f"{name_of(tx, actor)} {PHRASES.get(deed, deed.name)} {name_of(tx, target)}."
    tags = [deed.name] if location is None else [deed.name, f"location:{location}"]
    tx.emit(WorldEventLog(deed, actor, target, location, text[0].upper() + text[1:]), tags=tags)


@ws.on_event(Died)
def count_death(tx: ws.Transaction, event: Died) -> None:
    if creature := tx.find(event.victim, Creature):
        toll = tx.table(DeathToll).find(creature.monster) or DeathToll(creature.monster)
        tx.table(DeathToll).upsert(DeathToll(toll.monster, toll.deaths + 1))


def location_of(tx: ws.Transaction, entity: ws.Entity) -> ws.Entity | None:
    """The smallest location that it is in."""
    if (place := tx.find(entity, LocationState)) is None:
        return None
    near = tx.within(LocationState, (place.x, place.y, place.z), MAX_LOCATION_RADIUS, "location", space=place.space)
    radii = {each: tx.get(each, LocationDescriptionState).radius for each in near}
    inside = [each for each in near if distance(tx, entity, each) <= radii[each]]
    return min(inside, key=radii.__getitem__, default=None)


def name_of(tx: ws.Transaction, entity: ws.Entity) -> str:
    for component in (CharacterState, NpcState, FactionState, LocationDescriptionState):
        if (named := tx.find(entity, component)) and named.name:
            return named.name
    creature = tx.find(entity, Creature)
    return f"the {tx.table(Monster).get(creature.monster).name.lower()}" if creature else "something"
