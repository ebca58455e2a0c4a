"""One movement step over the spawning workload's entities, each with a velocity of its own."""

import gc
import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

import worldstore as ws
from benchmarks.measuring import BenchmarkFailed, Peer, PeerMissing, Round, Sample, Workload
from benchmarks.workloads import spawning
from benchmarks.workloads.spawning import COMPONENTS, PlainPosition, PlainVelocity, Position, Velocity

STEP_SECONDS = 0.05
SPEED = 5.0
"""With chunks of 32, about one entity in 130 enters another at each step."""
MAX_STEPS_PER_ROUND = 10
"""Each step logs 24 MB, all of which the check replays."""


@ws.reducer
def step(tx: ws.Transaction, dt: float) -> None:
    _, position, velocity = tx.columns(Position, Velocity)
    position.x += velocity.x * dt
    position.y += velocity.y * dt
    position.z += velocity.z * dt


def velocities() -> NDArray[np.float64]:
    directions = np.random.default_rng(2).normal(size=(spawning.ENTITIES, 3))
    return np.asarray(SPEED * directions / np.linalg.norm(directions, axis=1, keepdims=True))


class _Stepper:
    def __init__(self, one_step: Callable[[], object]) -> None:
        self._one_step = one_step
        self.steps = 0

    def run(self, seconds: float) -> Sample:
        started, steps = time.perf_counter(), 0
        while not steps or (steps < MAX_STEPS_PER_ROUND and time.perf_counter() - started < seconds):
            self._one_step()
            steps += 1
        self.steps += steps
        return Sample(steps * spawning.ENTITIES / (time.perf_counter() - started))

    def check(self, side: str, points: NDArray[np.float64]) -> None:
        expected, stride = spawning.scattered_points(), velocities() * STEP_SECONDS
        for _ in range(self.steps):
            expected += stride
        if not np.array_equal(points, expected):
            raise BenchmarkFailed(f"{side} does not have every entity where {self.steps} steps take it.")


def _check_chunks(tx: ws.Transaction, entities: NDArray[np.uint64], points: NDArray[np.float64]) -> None:
    for center in points[:: len(points) // 20 + 1]:
        if tx.within(Position, center, 200) != entities[np.linalg.norm(points - center, axis=1) <= 200].tolist():
            raise BenchmarkFailed("worldstore's chunk index has not kept up.")


def _points(tx: ws.Transaction) -> tuple[NDArray[np.uint64], NDArray[np.float64]]:
    entities, position = tx.columns(Position)
    return entities, np.stack([position.x, position.y, position.z], axis=1)


@contextmanager
def _worldstore(folder: Path) -> Iterator[Round]:
    def run(seconds: float) -> Sample:
        sample = stepper.run(seconds)
        world.checkpoint()  # Checkpoints run beside the steps. The last must not run beside the peer's.
        return sample

    module = ws.Module(COMPONENTS, step, history={"compact_bytes": 1 << 40})  # The check needs the whole log.
    with ws.World.open(module, folder / "world") as world:
        with world.transaction() as tx:
            velocity = ws.patch(Velocity, **dict(zip("xyz", velocities().T, strict=True)))
            parts = (component() for component in COMPONENTS)
            tx.spawn_many(None, spawning.ENTITIES, *parts, velocity, at=spawning.scattered_points())
        stepper = _Stepper(lambda: world.call(step, dt=STEP_SECONDS))
        yield run
        with world.transaction() as tx:
            entities, points = _points(tx)
        with world.transaction() as tx:
            _check_chunks(tx, entities, points)
        # Without its checkpoints, a copy of the open folder has only what was logged.
        shutil.copytree(folder / "world", folder / "crashed", ignore=shutil.ignore_patterns("checkpoints"))
    with ws.World.open(module, folder / "crashed") as world, world.transaction() as tx:
        stepper.check("worldstore's log", _points(tx)[1])


@contextmanager
def _esper(folder: Path) -> Iterator[Round]:
    try:
        import esper
    except ImportError:
        raise PeerMissing("esper is not installed") from None

    def one_step(dt: float = STEP_SECONDS) -> None:
        for _, (position, velocity) in esper.get_components(PlainPosition, PlainVelocity):
            position.x += velocity.x * dt
            position.y += velocity.y * dt
            position.z += velocity.z * dt

    try:
        gc.disable()  # Only to set up sooner.
        for point, velocity in zip(spawning.scattered_points().tolist(), velocities().tolist(), strict=True):
            esper.create_entity(PlainPosition(*point), PlainVelocity(*velocity))
        esper.get_components(PlainPosition, PlainVelocity)
        gc.freeze()  # Neither side pays for collecting among these objects.
        gc.enable()
        stepper = _Stepper(one_step)
        yield stepper.run
        found = sorted(esper.get_component(PlainPosition), key=lambda pair: pair[0])
        stepper.check("esper", np.array([(position.x, position.y, position.z) for _, position in found]))
    finally:
        esper.clear_database()
        gc.unfreeze()
        gc.enable()


WORKLOADS = [
    Workload(
        name="movement",
        description="Entities moved: one durable step over a million, fully logged, with the chunk index",
        target_ratio=5,
        ours=_worldstore,
        peers=[Peer("esper, in memory, a warm get_components loop", _esper)],
    )
]
