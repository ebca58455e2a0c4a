"""A world of many five-component entities, at one density whatever their number.

`python -m benchmarks.crowd spawn|open DATA COUNT` does that in a fresh process, and prints its figures as JSON.
"""

import json
import math
import os
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from statistics import median
from time import perf_counter
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

import worldstore as ws
from benchmarks.measuring import BenchmarkFailed
from benchmarks.workloads.spawning import COMPONENTS, Health, Position

AREA_PER_ENTITY = 16.0
RADIUS = 12.5
"""It holds about 30 entities."""
REHEARSED_ENTITIES = 100
CALLS = 500
CHECKED_QUERIES = 3
STATUS = Path("/proc/self/statm")

T = TypeVar("T")
Points = NDArray[np.float64]


@ws.reducer
def look(tx: ws.Transaction, x: float, z: float) -> list[ws.Entity]:
    return tx.within(Position, (x, 0, z), RADIUS)


@ws.reducer
def heal(tx: ws.Transaction, entity: ws.Entity) -> None:
    health = tx.get(entity, Health)
    tx.set(entity, Health(health.current + 1, health.maximum + 1))


def open_crowd(data: Path) -> ws.World:
    boar = ws.Archetype("bench:boar", *(component() for component in COMPONENTS))
    return ws.World.open(ws.Module(COMPONENTS, boar, look, heal), data)


def points_of(count: int) -> Points:
    """On a square of flat ground. Entity `n` is at point `n - 1`."""
    edge = math.sqrt(count * AREA_PER_ENTITY) / 2
    points = np.random.default_rng(1).uniform(-edge, edge, (count, 3))
    points[:, 1] = 0
    return points


def spawn(world: ws.World, points: Points) -> None:
    with world.transaction() as tx:
        tx.spawn_many("bench:boar", len(points), at=points)


def check_hits(points: Points, x: float, z: float, hits: list[int]) -> None:
    near = np.flatnonzero(np.abs(points[:, 0] - x) <= RADIUS)
    if hits != (near[np.hypot(points[near, 0] - x, points[near, 2] - z) <= RADIUS] + 1).tolist():
        raise BenchmarkFailed("A radius query gave the wrong entities.")


def check_sums(world: ws.World, count: int, heals: int) -> None:
    """One query that reads all five tables."""
    parts = [("x + y + z = x + y + z", "position"), ("x + y + z = 0", "velocity"), ("asset = 'boar'", "sprite")]
    counts = [f'(select count(*) from "{table}" where {test})' for test, table in parts]
    sums = ["(select sum(number) from team)", '(select sum("current") from health)']
    (found,) = world.sql(f"select {', '.join([*counts, *sums])}").to_pylist()
    if list(found.values()) != [count, count, count, count, 10 * count + heals]:
        raise BenchmarkFailed("The world does not hold the rows that it was given.")


def resident_bytes() -> int:
    return int(STATUS.read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")


def _timed(work: Callable[[], T]) -> tuple[T, float]:
    started = perf_counter()
    return work(), perf_counter() - started


def run(step: str, data: Path, count: int) -> dict[str, float]:
    """Times are in seconds, and memory is the growth since the start. "open" needs the folder that "spawn" left."""
    points = points_of(count)
    chosen = np.random.default_rng(2).integers(count, size=min(CALLS, count))
    centers = points[chosen][:, ::2].tolist()
    before, started = resident_bytes(), perf_counter()
    with open_crowd(data) as world:
        if step == "spawn":
            started = perf_counter()
            spawn(world, points)
        hits = [world.call(look, x=centers[0][0], z=centers[0][1])]
        figures = {"ready": perf_counter() - started, "ready_bytes": resident_bytes() - before}
        looks = [_timed(lambda x=x, z=z: world.call(look, x=x, z=z)) for x, z in centers[1:]]  # type: ignore[misc]
        heals = [_timed(lambda at=at: world.call(heal, entity=at + 1)) for at in chosen.tolist()]  # type: ignore[misc]
        figures |= {"query": median(each for _, each in looks), "call": median(each for _, each in heals)}
        figures["checkpoint"] = _timed(world.checkpoint)[1]
        check_sums(world, count, len(chosen) * (1 if step == "spawn" else 2))
        figures["used_bytes"] = resident_bytes() - before
    for (x, z), found in zip(centers[:CHECKED_QUERIES], hits + [each for each, _ in looks], strict=False):
        check_hits(points, x, z, found)
    return figures


def main(step: str, data: Path, count: int) -> None:
    # A tiny world goes first, so that loading the libraries is not counted against the entities.
    with tempfile.TemporaryDirectory(dir=data.parent) as folder:
        for rehearsed in ("spawn", "open"):
            run(rehearsed, Path(folder), REHEARSED_ENTITIES)
    print(json.dumps(run(step, data, count)))


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]), int(sys.argv[3]))
