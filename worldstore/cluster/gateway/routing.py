"""Finding the region that answers a request."""

import asyncio
import hashlib
from collections import OrderedDict
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import replace
from urllib.parse import urlencode

import msgspec

from worldstore.client.trail import Trail
from worldstore.cluster.gateway.upstream import Errand, Reply, Upstream
from worldstore.declare.config import Config
from worldstore.declare.marks import REGION_SHIFT
from worldstore.errors import Moved
from worldstore.server.failures import RegionDown
from worldstore.server.whereabouts import Place
from worldstore.world.border import Target

TRANSIT_SECONDS = 10.0
"""How long a request waits for entities that are between regions."""
MAX_SIGHTINGS = 65_536

Answer = tuple[int, Reply]
"""With the region that gave it."""


class Router:
    """It remembers where it last found an entity. That only saves hops: any region knows whom to ask next."""

    def __init__(self, config: Config, upstream: Upstream) -> None:
        self._config, self._upstream = config, upstream
        self._regions = config.region_ids
        self._sightings: OrderedDict[int | bytes, int] = OrderedDict()

    @asynccontextmanager
    async def to_region(self, region: int, errand: Errand) -> AsyncIterator[Answer]:
        async with self._upstream.ask(region, errand) as response:
            yield region, response

    @asynccontextmanager
    async def to_any(self, errand: Errand, regions: Sequence[int] = ()) -> AsyncIterator[Answer]:
        """The first of them that is up."""
        *earlier, last = regions or self._regions
        for region in (*earlier, last):
            try:
                async with self._upstream.ask(region, errand) as response:
                    yield region, response
                return
            except RegionDown:
                if region == last:
                    raise

    @asynccontextmanager
    async def following(self, place: Place, errand: Errand, *, is_call: bool) -> AsyncIterator[Answer]:
        """Without a place, it starts where the caller's player is."""
        target = "player" if place == Place() else place.target
        headers = dict(errand.headers)
        name = hashlib.sha256(headers.get(b"authorization", b"")).digest() if target == "player" else target
        first = self._origin(target) if place.region is None else place.region
        # A key holds only if every try starts from the same region.
        name = None if b"idempotency-key" in headers else name
        start = first if name is None else self._sightings.get(name, first)
        trail = Trail(start, len(self._regions), TRANSIT_SECONDS, target, firm=place.target is not None)
        errand = replace(errand, is_brief=True)
        while True:
            asked = replace(errand, query=urlencode(trail.query()).encode()) if is_call else errand
            try:
                async with self._upstream.ask(trail.region, asked) as response:
                    if response.status != Moved.status:
                        if name is not None and trail.target is not None and response.is_success:
                            self._remember(name, trail.region)
                        yield trail.region, response
                        return
                    refusal = msgspec.json.decode(await response.read())["error"]
            except RegionDown:
                if trail.region != start or start == first:
                    raise
                trail.region = start = first  # It may have left the region that is down.
                continue
            if refusal["region"] not in self._regions:
                raise RegionDown(refusal["region"], "the gateway's world.toml does not list it")
            await asyncio.sleep(trail.turn(refusal))

    def _origin(self, target: Target | None) -> int:
        born = target >> REGION_SHIFT if isinstance(target, int) else None
        return born if born in self._regions else self._config.home_region

    def _remember(self, name: int | bytes, region: int) -> None:
        self._sightings[name] = region
        self._sightings.move_to_end(name)
        if len(self._sightings) > MAX_SIGHTINGS:
            self._sightings.popitem(last=False)
