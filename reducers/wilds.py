"""The wild monsters: how many of each there are, where their herds live, and how their dead are replaced."""

import itertools
from datetime import timedelta

import numpy as np
from numpy.typing import NDArray

import worldstore as ws
from reducers.geography import MAP_EDGE, REGION_SIDE, Point, locations, point_near, point_of
from schema.config import Config
from schema.creatures import EnemyState, HerdState
from schema.locations import OUTDOORS, LocationKind, LocationState
from schema.monsters import Monster

WILD_MONSTERS = 10_000
HERD_SPREAD = 15.0
TOWN_CLEARANCE = 450.0
CLEARANCE_PER_CHALLENGE = 250.0
WIDEST_CLEARANCE = 4000.0
ROAD_CLEARANCE = 100.0
SITES = 50_000
REFILL_TIME = timedelta(minutes=30)
MAX_REFILLS_PER_RUN = 50
WILD_ARCHETYPES = {"boar": "srd:wild-boar"}

Floats = NDArray[np.float64]


def populate_wilds(tx: ws.Transaction) -> None:
    random = np.random.default_rng(tx.random.getrandbits(64))
    monsters = list(tx.table(Monster))
    rarity = 1 / (1 + np.array([monster.challenge_rating for monster in monsters])) ** 2
    counts = 1 + random.multinomial(WILD_MONSTERS - len(monsters), rarity / rarity.sum())
    sites, clearances = _sites(tx, random)
    _drive_out_strays(tx, sites)
    for monster, count in zip(monsters, counts.tolist(), strict=True):
        clearance = min(TOWN_CLEARANCE + CLEARANCE_PER_CHALLENGE * monster.challenge_rating, WIDEST_CLEARANCE)
        nearest = min(int(np.searchsorted(clearances, clearance)), len(sites) - 1)
        herd_of = np.arange(count) // _herd_size(monster)
        homes = sites[random.integers(nearest, len(sites), herd_of[-1] + 1)]
        herds = tx.spawn_many("srd:herd", len(homes), HerdState(monster.key), at=homes)
        points = homes[herd_of] + random.uniform(-HERD_SPREAD, HERD_SPREAD, (count, 3)) * (0.7, 0, 0.7)
        tx.spawn_many(_archetype(monster), count, ws.patch(EnemyState, herd=herds[herd_of]), at=points)


def _herd_size(monster: Monster) -> int:
    return 6 if monster.challenge_rating < 1 else 3 if monster.challenge_rating < 5 else 1


def _archetype(monster: Monster) -> str:
    return WILD_ARCHETYPES.get(monster.key, monster.archetype)


def _sites(tx: ws.Transaction, random: np.random.Generator) -> tuple[Floats, Floats]:
    """Points where a herd may live, and how far each is from the nearest town, in that order."""
    towns = np.array([point_of(tx, town) for town in locations(tx, LocationKind.town)])
    points = random.uniform(-MAP_EDGE, MAP_EDGE, (SITES, 2))
    # A herd is archived with its region, so it must not straddle two.
    suitable = (np.abs(points % REGION_SIDE - REGION_SIDE / 2) < REGION_SIDE / 2 - HERD_SPREAD).all(axis=1)
    for start, end in itertools.combinations(towns, 2):
        along = np.clip((points - start) @ (end - start) / np.sum((end - start) ** 2), 0, 1)
        suitable &= np.linalg.norm(points - start - np.outer(along, end - start), axis=1) > ROAD_CLEARANCE
    points = points[suitable]
    clearances = np.linalg.norm(points[:, None] - towns, axis=2).min(axis=1)
    order = np.argsort(clearances)
    return np.insert(points[order], 1, 0.0, axis=1), clearances[order]


def _drive_out_strays(tx: ws.Transaction, sites: Floats) -> None:
    """An older save has monsters where the towns now stand. They go to the far half of the map."""
    for town in locations(tx, LocationKind.town):
        x, z = point_of(tx, town)
        for stray in tx.within(LocationState, (x, 0, z), TOWN_CLEARANCE, "monster"):
            tx.set(stray, LocationState(*sites[tx.random.randrange(len(sites) // 2, len(sites))]))


def spawn_herd(tx: ws.Transaction, monster: str, count: int, home: Point, space: int = OUTDOORS) -> ws.Entity:
    herd = tx.spawn("srd:herd", HerdState(monster), at=(home[0], 0, home[1]), space=space)
    spawn_members(tx, herd, monster, count)
    return herd


def spawn_members(tx: ws.Transaction, herd: ws.Entity, monster: str, count: int) -> list[ws.Entity]:
    archetype, space = _archetype(tx.table(Monster).get(monster)), tx.get(herd, LocationState).space
    points = [point_near(tx, point_of(tx, herd), HERD_SPREAD) for _ in range(count)]
    return [tx.spawn(archetype, EnemyState(herd), at=(x, 0, z), space=space) for x, z in points]


def note_vacancy(tx: ws.Transaction, herd: ws.Entity) -> None:
    state = tx.get(herd, HerdState)
    if state.monster is not None:
        tx.patch(herd, HerdState, vacancies=state.vacancies + 1, refill_at=tx.now + REFILL_TIME)


@ws.reducer
def refill_herds(tx: ws.Transaction) -> None:
    """Bring herds back to their first size, half an hour after their last death."""
    if not tx.table(Config).get().agents_enabled:
        return
    for herd, state in tx.table(HerdState).range("refill_at", until=tx.now, limit=MAX_REFILLS_PER_RUN):
        if state.monster is not None:
            spawn_members(tx, herd, state.monster, state.vacancies)
        tx.patch(herd, HerdState, vacancies=0, refill_at=None)
