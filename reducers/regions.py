"""The wild goes to disk where nobody goes, and comes back before anybody can see that it was gone."""

import itertools
import math
from datetime import timedelta

import worldstore as ws
from reducers.geography import REGION_SIDE, Point, locations, online_characters, point_of
from schema.config import Config
from schema.locations import OUTDOORS, LocationKind, LocationState
from schema.upkeep import Expiry, Region

WILD_LAYERS = ("monster", "herd")
PLAYER_RANGE = 700.0
"""Beyond the longest shot."""
TOWN_RANGE = 900.0
"""It covers the camps."""
FORGOTTEN_AFTER = timedelta(days=1)
VISIT_PRECISION = timedelta(minutes=10)
MAX_ARCHIVED_PER_RUN = 2
MAX_REVIVED_PER_RUN = 4
BYTES_PER_MONSTER = 600
MAX_ARCHIVED_PER_POLICY = 32


@ws.reducer
def visit_regions(tx: ws.Transaction) -> None:
    """Note which regions have a player or a town near, and bring back those that are archived."""
    if not tx.table(Config).get().agents_enabled:
        return
    regions = [region for key in sorted(_in_use(tx)) if (region := tx.table(Region).find(*key))]
    for region in regions:
        if region.visited_at is not None and region.visited_at + VISIT_PRECISION <= tx.now:
            tx.table(Region).patch(region.x, region.z, visited_at=tx.now)
    for region in [each for each in regions if each.visited_at is None][:MAX_REVIVED_PER_RUN]:
        _revive(tx, region)


@ws.reducer
def archive_regions(tx: ws.Transaction) -> None:
    """Archive the monsters of regions that nobody has been near for a day."""
    if tx.table(Config).get().agents_enabled:
        for region in _least_visited(tx, FORGOTTEN_AFTER)[:MAX_ARCHIVED_PER_RUN]:
            _archive(tx, region)


@ws.archive_policy
def make_room(tx: ws.Transaction, excess_bytes: int) -> None:
    """Near `limits.memory_bytes`, regions do not wait for their day."""
    for region in _least_visited(tx, timedelta(0))[:MAX_ARCHIVED_PER_POLICY]:
        if excess_bytes > 0:
            excess_bytes -= _archive(tx, region) * BYTES_PER_MONSTER


def _least_visited(tx: ws.Transaction, absence: timedelta) -> list[Region]:
    in_use = _in_use(tx)
    stale = tx.table(Region).range("visited_at", until=tx.now - absence)
    return [region for region in stale if (region.x, region.z) not in in_use]


def _in_use(tx: ws.Transaction) -> set[tuple[int, int]]:
    outdoors = [each for each in online_characters(tx) if tx.get(each, LocationState).space == OUTDOORS]
    near = [_around(point_of(tx, character), PLAYER_RANGE) for character in outdoors]
    near += [_around(point_of(tx, town), TOWN_RANGE) for town in locations(tx, LocationKind.town)]
    return set(itertools.chain(*near))


def _around(point: Point, feet: float) -> list[tuple[int, int]]:
    xs, zs = (range(int((each - feet) // REGION_SIDE), int((each + feet) // REGION_SIDE) + 1) for each in point)
    return list(itertools.product(xs, zs))


def _archive(tx: ws.Transaction, region: Region) -> int:
    """Locations, people and things stay. Returns how many entities went."""
    low = (region.x * REGION_SIDE, -math.inf, region.z * REGION_SIDE)
    high = (math.nextafter(low[0] + REGION_SIDE, -math.inf), math.inf, math.nextafter(low[2] + REGION_SIDE, -math.inf))
    wild = [tx.get(each, LocationState) for layer in WILD_LAYERS for each in tx.in_box(LocationState, low, high, layer)]
    chunks = sorted({tx.chunk_index(LocationState, (place.x, place.y, place.z)) for place in wild})
    tx.table(Region).upsert(Region(region.x, region.z, None, chunks))
    return sum(len(tx.unload_chunk(LocationState, chunk, layer)) for chunk in chunks for layer in WILD_LAYERS)


def _revive(tx: ws.Transaction, region: Region) -> None:
    """`tx.load_chunk` would bring back the archived corpses too."""
    archived = [each for chunk in region.unloaded_chunks for each in tx.archived_in_chunk(LocationState, chunk)]
    tx.revive_many([each for each in archived if each not in tx.table(Expiry)])
    tx.table(Region).upsert(Region(region.x, region.z, tx.now))
