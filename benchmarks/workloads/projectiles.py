"""A 20 Hz tick in which projectiles are fired, fly, hit targets and are despawned."""

import math
import time
from pathlib import Path

import numpy as np

import worldstore as ws
from benchmarks.measuring import BenchmarkFailed, Findings, Plan, Study

PROJECTILES = 5000
TARGETS = 1000
GROUND_PER_TARGET = 250
TICK_SECONDS = 0.05
SPEED = 30
LIFE_TICKS = 40
HIT_RADIUS = 1.0
FULL_HEALTH = 1_000_000


class Position(ws.Component, spatial=("x", "z")):
    x: float = 0.0
    z: float = 0.0


class Projectile(ws.Component):
    speed_x: float = 0.0
    speed_z: float = 0.0
    ticks_left: ws.i32 = LIFE_TICKS


class Health(ws.Component):
    current: ws.i32 = FULL_HEALTH


def _module() -> ws.Module:
    edge, random = math.sqrt(TARGETS * GROUND_PER_TARGET), np.random.default_rng(5)

    @ws.on_init
    def populate(tx: ws.Transaction) -> None:
        tx.spawn_many("bench:target", TARGETS, at=random.uniform(0, edge, (TARGETS, 2)))

    @ws.reducer
    def tick(tx: ws.Transaction) -> list[int]:
        """Gives how many hits there were, and how many projectiles took the place of spent ones."""
        flying, position, projectile = tx.columns(Position, Projectile)
        position.x += projectile.speed_x * TICK_SECONDS
        position.z += projectile.speed_z * TICK_SECONDS
        projectile.ticks_left -= 1
        hitting, struck = tx.within_many(Position, np.stack([position.x, position.z], axis=1), HIT_RADIUS, "target")
        targets, health = tx.columns(Health)
        np.subtract.at(health.current, targets.searchsorted(struck), 1)
        spent = projectile.ticks_left == 0
        spent[hitting] = True
        tx.despawn_many(flying[spent])
        count = PROJECTILES - len(flying) + int(spent.sum())
        heading = random.uniform(0, math.tau, count)
        fired = ws.patch(
            Projectile,
            speed_x=SPEED * np.cos(heading),
            speed_z=SPEED * np.sin(heading),
            ticks_left=random.integers(LIFE_TICKS // 2, LIFE_TICKS, count),
        )
        tx.spawn_many("bench:bolt", count, fired, at=random.uniform(0, edge, (count, 2)))
        return [len(struck), count]

    target = ws.Archetype("bench:target", Position(), Health(), spatial_layers=["target"])
    bolt = ws.Archetype("bench:bolt", Position(), Projectile())
    return ws.Module(Position, Projectile, Health, target, bolt, populate, tick)


def _log_bytes(data: Path) -> int:
    return sum(path.stat().st_size for path in (data / "log").iterdir())


def check(world: ws.World, hits: int) -> None:
    with world.transaction() as tx:
        damage = TARGETS * FULL_HEALTH - int(tx.columns(Health)[1].current.sum())
        found = damage, len(tx.columns(Projectile)[0]), len(tx.columns(Position)[0])
    if not hits or found != (hits, PROJECTILES, PROJECTILES + TARGETS) or world.verify():
        raise BenchmarkFailed("The reopened world does not have the damage and the projectiles of its ticks.")


def _run(plan: Plan, folder: Path) -> Findings:
    module, data = _module(), folder / "world"
    ticks = max(3, round(plan.rounds * plan.round_seconds / TICK_SECONDS))
    with ws.World.open(module, data) as world:
        results = [world.call("tick") for _ in range(LIFE_TICKS)]
        bytes_before, first_due, durations = _log_bytes(data), time.perf_counter(), []
        for number in range(ticks):
            time.sleep(max(0, first_due + number * TICK_SECONDS - time.perf_counter()))
            started = time.perf_counter()
            results.append(world.call("tick"))
            durations.append(time.perf_counter() - started)
        logged = _log_bytes(data) - bytes_before
    with ws.World.open(module, data) as world:
        check(world, sum(hits for hits, _ in results))
    p50, p99 = np.percentile(durations, [50, 99]).tolist()
    hits, replaced = np.mean(results[-ticks:], axis=0).tolist()
    figures: dict[str, float | None] = {
        "tick p50 (ms)": 1000 * p50,
        "tick p99 (ms)": 1000 * p99,
        "p99 as a share of the tick (%)": 100 * p99 / TICK_SECONDS,
        "log bytes per tick": logged / ticks,
        "hits per tick": hits,
        "spawned and despawned per tick": replaced,
    }
    return Findings(figures, met=None)


WORKLOADS = [
    Study(
        name="projectiles",
        description=f"A durable 20 Hz tick of {PROJECTILES:,} projectiles that spawn, move, collide and despawn",
        target=None,
        run=_run,
    )
]
