"""Who is in a spell's area. The spatial index finds those near enough, and the shape then picks among them."""

import math

import worldstore as ws
from schema.locations import LocationState

LINE_WIDTH = 5.0
ROUNDING_FEET = 1e-6

Vector = tuple[float, float, float]


def position(tx: ws.Transaction, entity: ws.Entity) -> Vector:
    place = tx.get(entity, LocationState)
    return place.x, place.y, place.z


def around(tx: ws.Transaction, space: int, center: Vector, radius: float, height: float = 0) -> list[ws.Entity]:
    """A sphere, or with a `height`, a cylinder that stands on `center`."""
    if not height:
        return tx.within(LocationState, center, radius, "creature", space=space)
    x, y, z = center
    box = tx.in_box(
        LocationState, (x - radius, y, z - radius), (x + radius, y + height, z + radius), "creature", space=space
    )
    return [each for each in box if math.dist(position(tx, each)[::2], (x, z)) <= radius]


def ahead(tx: ws.Transaction, space: int, origin: Vector, aim: Vector, shape: str, size: float) -> list[ws.Entity]:
    """A cone, a line or a cube that starts at `origin`, and runs towards `aim`."""
    near = tx.within(LocationState, origin, size * math.sqrt(1.5) + LINE_WIDTH, "creature", space=space)
    return [each for each in near if _is_inside(shape, size, _as_seen(origin, aim, position(tx, each)))]


def _as_seen(origin: Vector, aim: Vector, point: Vector) -> Vector:
    """How far the point is ahead, to the side and above, for one who stands at `origin` and looks at `aim`."""
    aim_x, aim_y, aim_z = (to - start for start, to in zip(origin, aim, strict=True))
    x, y, z = (to - start for start, to in zip(origin, point, strict=True))
    yaw, pitch = math.atan2(aim_z, aim_x), math.atan2(aim_y, math.hypot(aim_x, aim_z))
    level, side = x * math.cos(yaw) + z * math.sin(yaw), z * math.cos(yaw) - x * math.sin(yaw)
    return level * math.cos(pitch) + y * math.sin(pitch), side, y * math.cos(pitch) - level * math.sin(pitch)


def _is_inside(shape: str, size: float, seen: Vector) -> bool:
    forward, side, above = seen
    width = {"cone": forward, "line": LINE_WIDTH, "cube": size}[shape]
    off_axis = max(abs(side), abs(above)) if shape == "cube" else math.hypot(side, above)
    return -ROUNDING_FEET <= forward <= size + ROUNDING_FEET and off_axis <= width / 2 + ROUNDING_FEET
