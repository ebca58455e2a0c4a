"""Spawning entities of five components, each at a point of its own. Every round fills a new world."""

import gc
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

import worldstore as ws
from benchmarks.measuring import BenchmarkFailed, Peer, PeerMissing, Round, Sample, Workload

ENTITIES = 1_000_000
MAP_EDGE = 2000


class Position(ws.Component, spatial=("x", "y", "z")):
    x: float = 0.0
    y: float = 0.0
    z: float = 0.0


class Velocity(ws.Component):
    x: float = 0.0
    y: float = 0.0
    z: float = 0.0


class Health(ws.Component):
    current: ws.i32 = 10
    maximum: ws.i32 = 10


class Team(ws.Component):
    number: ws.u8 = 1


class Sprite(ws.Component):
    asset: str = "boar"


COMPONENTS = (Position, Velocity, Health, Team, Sprite)


@dataclass(slots=True)
class PlainPosition:
    x: float
    y: float
    z: float


@dataclass(slots=True)
class PlainVelocity:
    x: float
    y: float
    z: float


@dataclass(slots=True)
class PlainHealth:
    current: int
    maximum: int


@dataclass(slots=True)
class PlainTeam:
    number: int


@dataclass(slots=True)
class PlainSprite:
    asset: str


def scattered_points() -> NDArray[np.float64]:
    return np.random.default_rng(1).uniform(-MAP_EDGE, MAP_EDGE, (ENTITIES, 3))


@contextmanager
def _worldstore(folder: Path) -> Iterator[Round]:
    module = ws.Module(COMPONENTS, ws.Archetype("bench:boar", *(component() for component in COMPONENTS)))
    points = scattered_points()

    def run(seconds: float) -> Sample:
        with ws.World.open(module, folder / "world") as world:
            started = time.perf_counter()
            with world.transaction() as tx:
                tx.spawn_many("bench:boar", len(points), at=points)
            elapsed = time.perf_counter() - started
            # Without its checkpoints, a copy of the open folder has only what was logged.
            shutil.copytree(folder / "world", folder / "crashed", ignore=shutil.ignore_patterns("checkpoints"))
        with ws.World.open(module, folder / "crashed") as world, world.transaction() as tx:
            _, position, *_ = tx.columns(*COMPONENTS)
            if not np.array_equal(np.stack([position.x, position.y, position.z], axis=1), points):
                raise BenchmarkFailed("worldstore's log does not have every entity at its point.")
        for name in ("world", "crashed"):
            shutil.rmtree(folder / name)
        return Sample(len(points) / elapsed)

    yield run


@contextmanager
def _esper(folder: Path) -> Iterator[Round]:
    try:
        import esper
    except ImportError:
        raise PeerMissing("esper is not installed") from None
    points = scattered_points().tolist()

    def run(seconds: float) -> Sample:
        create = esper.create_entity
        started = time.perf_counter()
        for x, y, z in points:
            create(
                PlainPosition(x, y, z), PlainVelocity(0, 0, 0), PlainHealth(10, 10), PlainTeam(1), PlainSprite("boar")
            )
        elapsed = time.perf_counter() - started
        if len(esper.get_component(PlainSprite)) != len(points):
            raise BenchmarkFailed("esper does not have every entity.")
        esper.clear_database()
        gc.collect()
        return Sample(len(points) / elapsed)

    yield run


WORKLOADS = [
    Workload(
        name="spawning",
        description="A million entities of five components: one durable spawn_many, with the chunk index",
        target_ratio=15,
        ours=_worldstore,
        peers=[Peer("esper, in memory, a create_entity loop", _esper)],
    )
]
