"""The shape of the map, and finding things on it."""

import math

import worldstore as ws
from reducers.conditions import is_living
from schema.characters import CharacterState
from schema.locations import OUTDOORS, LocationDescriptionState, LocationKind, LocationState

REGION_SIDE = 1024
"""A multiple of `chunk_size`, so that no chunk is in two regions."""
MAP_REGIONS = range(-6, 6)
MAP_EDGE = MAP_REGIONS.stop * REGION_SIDE
MAX_PLAYERS_PER_RUN = 200

Point = tuple[float, float]
"""`x` and `z`."""


def point_of(tx: ws.Transaction, entity: ws.Entity) -> Point:
    place = tx.get(entity, LocationState)
    return place.x, place.z


def point_near(tx: ws.Transaction, center: Point, farthest: float, nearest: float = 0.0) -> Point:
    angle, feet = tx.random.uniform(0, math.tau), tx.random.uniform(nearest, farthest)
    return center[0] + feet * math.cos(angle), center[1] + feet * math.sin(angle)


def towards(start: Point, goal: Point, feet: float) -> Point:
    """The point that far along the line. A negative distance leads away from the goal."""
    angle = math.atan2(goal[1] - start[1], goal[0] - start[0])
    return start[0] + feet * math.cos(angle), start[1] + feet * math.sin(angle)


def confined(tx: ws.Transaction, space: int, point: Point) -> Point:
    """The nearest point that is inside the space's room, or else on the map."""
    rooms = [] if space == OUTDOORS else tx.nearest(LocationState, (0, 0, 0), 1, "location", space=space)
    if not rooms:
        return min(max(point[0], -MAP_EDGE), MAP_EDGE), min(max(point[1], -MAP_EDGE), MAP_EDGE)
    center, radius = point_of(tx, rooms[0]), tx.get(rooms[0], LocationDescriptionState).radius
    # A foot from the wall, so that rounding never leaves anyone outside the room.
    return point if math.dist(center, point) < radius else towards(center, point, radius - 1)


def locations(tx: ws.Transaction, kind: LocationKind) -> list[ws.Entity]:
    return [entity for entity, _ in tx.table(LocationDescriptionState).where(kind=kind)]


def living_near(tx: ws.Transaction, entity: ws.Entity, feet: float, layer: str) -> list[ws.Entity]:
    """The other creatures of a layer: "player", "npc", "monster", "pet", or "creature" for them all."""
    place = tx.get(entity, LocationState)
    near = tx.within(LocationState, (place.x, place.y, place.z), feet, layer, space=place.space)
    return [each for each in near if each != entity and is_living(tx, each)]


def online_characters(tx: ws.Transaction) -> list[ws.Entity]:
    """Of a crowd, a different sample in each run."""
    online = tx.online()
    if len(online) > MAX_PLAYERS_PER_RUN:
        online = tx.random.sample(online, MAX_PLAYERS_PER_RUN)
    players = [player for player in map(tx.find_player, online) if player is not None and tx.exists(player)]
    return [player for player in players if tx.has(player, CharacterState) and tx.has(player, LocationState)]
