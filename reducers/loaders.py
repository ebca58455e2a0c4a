"""Spawn loaders. Each goes through a static table, and spawns by name whatever the world lacks of it."""

import worldstore as ws
from reducers.chronicle import MAX_LOCATION_RADIUS
from reducers.geography import point_near
from reducers.wilds import spawn_herd
from schema.atlas import Charter, Founded, Passage, Person, Place, Standing
from schema.creatures import NpcState
from schema.locations import Exit, LocationDescriptionState, LocationOwnershipState
from schema.society import FactionMembershipState, FactionRelationshipState, FactionState, Role

STANDINGS = {Role.member: 20, Role.leader: 80}


def founded(tx: ws.Transaction, kind: type[ws.StaticTable], key: str | None) -> ws.Entity | None:
    """The live entity that a row became."""
    row = None if key is None else tx.table(Founded).find(kind.__name__, key)
    return row.entity if row and tx.exists(row.entity) else None


def load_factions(tx: ws.Transaction) -> None:
    for charter in tx.table(Charter):
        if (Charter.__name__, charter.key) not in tx.table(Founded):
            faction = tx.spawn(FactionState(charter.name, charter.goals, charter.copper))
            tx.table(Founded).insert(Founded(Charter.__name__, charter.key, faction))


def load_standings(tx: ws.Transaction) -> None:
    standings = tx.table(FactionRelationshipState)
    for row in tx.table(Standing):
        faction, other = founded(tx, Charter, row.faction), founded(tx, Charter, row.other)
        if faction and other and (faction, other) not in standings:
            standings.insert(FactionRelationshipState(faction, other, row.standing))


def load_places(tx: ws.Transaction) -> None:
    for place in tx.table(Place):
        if (Place.__name__, place.key) not in tx.table(Founded):
            tx.table(Founded).insert(Founded(Place.__name__, place.key, _spawn_place(tx, place)))


def _spawn_place(tx: ws.Transaction, place: Place) -> ws.Entity:
    if not 0 < place.radius <= MAX_LOCATION_RADIUS:
        raise ws.Rejected("invalid_place", f"The radius of {place.key} must be up to {MAX_LOCATION_RADIUS:g} feet.")
    if place.monster is not None:
        spawn_herd(tx, place.monster, place.monsters, (place.x, place.z), place.space)
    description = ws.patch(
        LocationDescriptionState,
        name=place.name,
        radius=place.radius,
        terrain=place.terrain,
        features=place.features,
        danger=place.danger,
    )
    ownership = LocationOwnershipState(founded(tx, Charter, place.faction))
    return tx.spawn(place.archetype, description, ownership, at=(place.x, 0, place.z), space=place.space)


def load_exits(tx: ws.Transaction) -> None:
    for passage in tx.table(Passage):
        place = tx.table(Place).get(passage.place)
        start, end = founded(tx, Place, passage.place), founded(tx, Place, passage.destination)
        if start and end and (start, passage.name) not in tx.table(Exit):
            tx.table(Exit).insert(Exit(start, passage.name, end, place.x + passage.x, place.z + passage.z))


def load_people(tx: ws.Transaction) -> None:
    """Once a corpse is archived, a successor takes up the name and the post, with no memories."""
    for person in tx.table(Person):
        home = founded(tx, Place, person.place)
        if home and not founded(tx, Person, person.key):
            tx.table(Founded).upsert(Founded(Person.__name__, person.key, _spawn_person(tx, person, home)))


def _spawn_person(tx: ws.Transaction, person: Person, home: ws.Entity) -> ws.Entity:
    place = tx.table(Place).get(person.place)
    x, z = point_near(tx, (place.x, place.z), place.radius / 3)
    npc = tx.spawn(person.archetype, ws.patch(NpcState, name=person.name, home=home), at=(x, 0, z), space=place.space)
    if faction := founded(tx, Charter, person.faction):
        tx.table(FactionMembershipState).insert(
            FactionMembershipState(npc, faction, person.role, STANDINGS[person.role])
        )
    return npc
