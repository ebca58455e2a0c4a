"""Radius queries with about 30 hits, among entities that are scattered over level ground."""

import math
import sqlite3
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

import worldstore as ws
from benchmarks.measuring import BenchmarkFailed, Peer, PeerMissing, Round, Sample, Workload
from benchmarks.workloads.spawning import Position

ENTITIES = 1_000_000
GROUND_PER_ENTITY = 16
HEIGHT = 2
RADIUS = 12.4
CHUNK_SIZE = 16
STEPS = 20
"""Before the queries. In each, about one entity in 13 enters another chunk."""
BATCH = 500
CHECKED_PER_ROUND = 5

Points: TypeAlias = NDArray[np.float64]
Ask: TypeAlias = Callable[[list[list[float]]], Sequence[Sequence[int]]]
"""From centers to the ids around each. The entity at position `n` has the id `n + 1`."""

_CLOSE = "(x - ?1) * (x - ?1) + (y - ?2) * (y - ?2) + (z - ?3) * (z - ?3) <= ?4"
_STRIP = 1 << 24


def _edge(count: int) -> float:
    return math.sqrt(count * GROUND_PER_ENTITY)


def _scattered(random: np.random.Generator, count: int, edge: float) -> Points:
    return random.uniform(0, (edge, HEIGHT, edge), (count, 3))


def _journey(count: int) -> Iterator[Points]:
    """Where the entities are at first, and after each step. The ground wraps around, which keeps the density."""
    random, edge = np.random.default_rng(3), _edge(count)
    points, stride = _scattered(random, count, edge), random.uniform((-1.3, 0, -1.3), (1.3, 0, 1.3), (count, 3))
    yield points
    for _ in range(STEPS):
        points = points + stride
        points[points < 0] += edge
        points[points >= edge] -= edge
        yield points


def _final_points(count: int) -> Points:
    for points in _journey(count):
        last = points
    return last


def _rounds(side: str, ask: Ask, points: Points) -> Round:
    """No center is asked for twice, and every side gets the same ones."""
    random, edge = np.random.default_rng(4), _edge(len(points))
    x = points[:, 0].copy()

    def run(seconds: float) -> Sample:
        elapsed, queries = 0.0, 0
        while not queries or elapsed < seconds:
            centers = _scattered(random, BATCH, edge).tolist()
            started = time.perf_counter()
            answers = ask(centers)
            elapsed += time.perf_counter() - started
            queries += BATCH
        for center, found in zip(centers[:CHECKED_PER_ROUND], answers, strict=False):
            near = np.flatnonzero(abs(x - center[0]) <= 2 * RADIUS)
            expected = near[np.linalg.norm(points[near] - center, axis=1) <= RADIUS] + 1
            if sorted(np.ravel(found).tolist()) != expected.tolist():
                raise BenchmarkFailed(f"{side} gave the wrong entities around {center}.")
        return Sample(queries / elapsed)

    return run


@contextmanager
def _worldstore(share: int, folder: Path) -> Iterator[Round]:
    def ask(centers: list[list[float]]) -> Sequence[Sequence[int]]:
        with world.transaction() as tx:
            return [tx.within(Position, center, RADIUS) for center in centers]

    journey = _journey(ENTITIES // share)
    with ws.World.memory(ws.Module(Position, chunk_size=CHUNK_SIZE)) as world:
        points = next(journey)
        with world.transaction() as tx:
            tx.spawn_many(None, len(points), at=points)
        for points in journey:
            with world.transaction() as tx:
                _, position = tx.columns(Position)
                position.x, position.z = points[:, 0], points[:, 2]
        yield _rounds("worldstore", ask, points)


@contextmanager
def _sqlite_by_chunk(folder: Path) -> Iterator[Round]:
    """The table is clustered by chunk, and a statement reads one range of it for each strip of chunks."""

    def ask(centers: list[list[float]]) -> Sequence[Sequence[int]]:
        answers = []
        for x, y, z in centers:
            first, last = int((x - RADIUS) // CHUNK_SIZE), int((x + RADIUS) // CHUNK_SIZE)
            low, high = int((z - RADIUS) // CHUNK_SIZE), int((z + RADIUS) // CHUNK_SIZE)
            arguments = (x, y, z, RADIUS * RADIUS, first * _STRIP + low, first * _STRIP + high)
            answers.append(execute(statements[last - first], arguments).fetchall())
        return answers

    strips = [
        f"select id from position where chunk between ?5 + {n * _STRIP} and ?6 + {n * _STRIP} and {_CLOSE}"
        for n in range(math.ceil(2 * RADIUS / CHUNK_SIZE) + 1)
    ]
    statements = [" union all ".join(strips[: n + 1]) for n in range(len(strips))]
    points = _final_points(ENTITIES)
    chunks = (points[:, 0] // CHUNK_SIZE * _STRIP + points[:, 2] // CHUNK_SIZE).astype(np.int64)
    order = np.argsort(chunks, kind="stable")
    with closing(sqlite3.connect(":memory:")) as database:
        execute = database.cursor().execute
        execute(
            "create table position (chunk int, id int, x real, y real, z real, primary key (chunk, id)) without rowid"
        )
        rows = zip(chunks[order].tolist(), (order + 1).tolist(), *points[order].T.tolist(), strict=True)
        database.executemany("insert into position values (?, ?, ?, ?, ?)", rows)
        yield _rounds("SQLite's chunk index", ask, points)


@contextmanager
def _sqlite_rtree(folder: Path) -> Iterator[Round]:
    """The tree's boxes are of 32-bit floats, so the exact point is in auxiliary columns."""

    def ask(centers: list[list[float]]) -> Sequence[Sequence[int]]:
        return [execute(statement, (x, y, z, RADIUS * RADIUS, RADIUS)).fetchall() for x, y, z in centers]

    box = "x1 >= ?1 - ?5 and x0 <= ?1 + ?5 and z1 >= ?3 - ?5 and z0 <= ?3 + ?5"
    statement = f"select id from position where {box} and {_CLOSE}"
    points = _final_points(ENTITIES)
    with closing(sqlite3.connect(":memory:")) as database:
        execute = database.cursor().execute
        try:
            execute("create virtual table position using rtree(id, x0, x1, z0, z1, +x, +y, +z)")
        except sqlite3.OperationalError:
            raise PeerMissing("this SQLite has no R*Tree") from None
        rows = zip(range(1, len(points) + 1), *points.T.tolist(), strict=True)
        database.executemany("insert into position values (?1, ?2, ?2, ?4, ?4, ?2, ?3, ?4)", rows)
        yield _rounds("SQLite's R*Tree", ask, points)


WORKLOADS = [
    Workload(
        name="radius",
        description="Radius queries with about 30 hits, among a million entities that have moved",
        target_ratio=1.5,
        ours=partial(_worldstore, 1),
        peers=[
            Peer("SQLite, in memory, clustered by chunk", _sqlite_by_chunk),
            Peer("SQLite, in memory, R*Tree", _sqlite_rtree),
        ],
    ),
    Workload(
        name="radius-growth",
        description="Radius queries among a million entities, against a tenth of them at the same density",
        target_ratio=1 / 1.5,
        ours=partial(_worldstore, 1),
        peers=[Peer("worldstore, among 100,000", partial(_worldstore, 10))],
    ),
]
