"""How a request names a place in a cluster, and the two routes that tell of places. Regions and gateways share them."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any
from urllib.parse import parse_qsl

from worldstore.declare.config import Config
from worldstore.engine.column_checks import as_entity
from worldstore.engine.regions.whereabouts import check_region, region_at
from worldstore.errors import InvalidArguments, quote, suggest
from worldstore.world.border import Directory, Target

REGIONS_PATH, LOCATE_PATH = "/v1/regions", "/v1/locate"
POINT = ("x", "y", "z", "space")
PLACE = ("region", "entity", *POINT)

_WHOLE = re.compile(r"-?[0-9]{1,40}")


@dataclass(frozen=True)
class Place:
    """At most one is set."""

    region: int | None = None
    target: Target | None = None


def read_query(query: bytes, names: Collection[str] | None = None) -> dict[str, str]:
    """Any name will do if there are no `names`."""
    found: dict[str, str] = {}
    for name, value in parse_qsl(query.decode("latin-1"), keep_blank_values=True):
        if names is not None and name not in names:
            hint = suggest(name, names) or (f"It takes {', '.join(names)}." if names else None)
            raise InvalidArguments("unknown_parameter", f"There is no query parameter {quote(name)}.", hint)
        if name in found:
            raise InvalidArguments("repeated_parameter", f"The query parameter {quote(name)} is given more than once.")
        found[name] = value
    return found


def read_place(config: Config, given: dict[str, str]) -> Place:
    has_point = not given.keys().isdisjoint(POINT)
    if has_point + ("region" in given) + ("entity" in given) > 1:
        raise InvalidArguments("invalid_place", "Give only one of a region, an entity and a point.")
    if "entity" in given:
        return Place(target=read_target(given["entity"]))
    if "region" in given:
        return Place(read_region(config, given["region"]))
    return Place(region_of_point(config, given)) if has_point else Place()


def read_region(config: Config, text: str) -> int:
    return check_region(config, read_whole("region", text))


def read_target(text: str) -> Target:
    return "player" if text == "player" else as_entity(read_whole("entity", text, " or 'player'"))


def read_whole(name: str, text: str, otherwise: str = "") -> int:
    if not _WHOLE.fullmatch(text):
        raise InvalidArguments("wrong_type", f"{name} is a whole number{otherwise}, not {quote(text)}.")
    return int(text)


def region_of_point(config: Config, given: dict[str, str]) -> int:
    second = "z" if "z" in given else "y"
    if "x" not in given or second not in given:
        raise InvalidArguments("missing_argument", "A point needs x and z, or x and y if it has two axes.")
    point = []
    for name in ("x", second):
        try:
            point.append(float(given[name]))
        except ValueError:
            raise InvalidArguments("wrong_type", f"{name} is a number, not {quote(given[name])}.") from None
    return region_at(config, point, read_whole("space", given.get("space", "0")))


def describe_regions(config: Config, directory: Directory) -> dict[str, Any]:
    areas = {region.id: [area.model_dump() for area in region.areas] for region in config.regions}
    regions = [{"id": id, "url": directory.get(id), "areas": areas.get(id, [])} for id in config.region_ids]
    return {"home": config.home_region, "chunk_size": config.chunk_size, "regions": regions}


def describe_place(directory: Directory, region: int, entity: int | None = None) -> dict[str, Any]:
    return {"region": region, "url": directory.get(region), "entity": None if entity is None else str(entity)}
