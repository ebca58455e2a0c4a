"""Which region has a point or an entity, as far as this one knows."""

from typing import Any

from worldstore.declare.config import Config
from worldstore.declare.regions import region_of
from worldstore.declare.schema import SPACE_COUNT
from worldstore.engine.read_options import is_whole
from worldstore.engine.references import is_despawned
from worldstore.engine.spawning import as_point
from worldstore.engine.write_set import WriteSet, unknown_entity
from worldstore.errors import InvalidArguments, NotFound, quote
from worldstore.tables.grid import chunk_coordinate


def region_at(config: Config, at: Any, space: Any) -> int:
    """By the map alone."""
    point = as_point(at)
    if point is None or not all(abs(coordinate) < 1e300 for coordinate in point):
        raise InvalidArguments("invalid_coordinate", f"A point is two or three finite numbers, not {quote(at)}.")
    if not (is_whole(space) and 0 <= space < SPACE_COUNT):
        raise InvalidArguments("out_of_range", f"A space is a whole number below {SPACE_COUNT}, not {quote(space)}.")
    x, z = (chunk_coordinate(coordinate, config.chunk_size) for coordinate in (point[0], point[-1]))
    return region_of(config.regions, space, x, z) if config.regions else config.region


def check_region(config: Config, region: Any) -> int:
    if not is_whole(region):
        raise InvalidArguments("wrong_type", f"A region is given by its number, not {quote(region)}.")
    if region not in (known := config.region_ids):
        hint = f"The regions are {', '.join(map(str, known))}." if config.regions else "List [[regions]] in world.toml."
        raise NotFound("unknown_region", f"There is no region {quote(int(region))}.", hint)
    return int(region)


def locate(work: WriteSet, entity: int) -> int:
    if (region := work.elsewhere(entity)) is not None:
        return region
    if is_despawned(work, entity):
        raise unknown_entity(entity)
    return work.module.config.region
