"""What a server answers only as a region of a cluster."""

from typing import Any

from worldstore.declare.config import Config
from worldstore.engine.caller import Caller
from worldstore.engine.regions.whereabouts import locate
from worldstore.engine.write_set import WriteSet
from worldstore.errors import InvalidArguments
from worldstore.server import whereabouts
from worldstore.server.failures import RegionDown, WrongMethod
from worldstore.server.services import Services
from worldstore.server.tokens import check_may_read
from worldstore.world.border import Directory, Hop, check_here
from worldstore.world.calls import check_identified
from worldstore.world.reads import read_durably

PATHS = (whereabouts.REGIONS_PATH, whereabouts.LOCATE_PATH)
MAX_HOP = 9999


def read_hop(config: Config, query: bytes) -> Hop:
    """The query of a call. `region` is who the sender takes this server for."""
    given = whereabouts.read_query(query, ("region", "entity", "hop"))
    if "region" in given and (meant := whereabouts.read_region(config, given["region"])) != config.region:
        raise RegionDown(meant, f"this address is region {config.region}'s")
    number = whereabouts.read_whole("hop", given["hop"]) if "hop" in given else None
    if number is not None and not 0 <= number <= MAX_HOP:
        raise InvalidArguments("out_of_range", f"hop is from 0 to {MAX_HOP}, not {number}.")
    return Hop(number, whereabouts.read_target(given["entity"]) if "entity" in given else None)


async def answer(services: Services, directory: Directory, caller: Caller, scope: Any) -> dict[str, Any]:
    config = services.gateway.config
    if scope["method"] not in ("GET", "HEAD"):
        raise WrongMethod(scope["method"], "GET, HEAD")
    check_may_read(caller, config.limits)
    if scope["path"] == whereabouts.REGIONS_PATH:
        whereabouts.read_query(scope["query_string"], ())
        return whereabouts.describe_regions(config, directory)
    place = whereabouts.read_place(config, whereabouts.read_query(scope["query_string"], whereabouts.PLACE))
    if place.region is not None:
        return whereabouts.describe_place(directory, place.region)
    if place.target == "player":
        check_identified(caller)

    def find(work: WriteSet) -> int | None:
        entity = check_here(work, caller, "player" if place.target is None else place.target)
        if entity is not None and caller.admin:  # Anyone else would learn which hidden entities exist.
            locate(work, entity)
        return entity

    entity = await services.reads.run(lambda: read_durably(services.gateway.world._engine, find))
    return whereabouts.describe_place(directory, config.region, entity)
