"""The areas workload's world. `python -m benchmarks.plain DATA STILL MOVING` serves it, and prints its URL."""

import math
import sys
from datetime import datetime
from pathlib import Path

import numpy as np

import worldstore as ws
from worldstore.server import serve

TICK_SECONDS = 0.1
GROUND_PER_ENTITY = 80
SPEED = 5


class Position(ws.Component, public=True, spatial=("x", "z")):
    x: float = 0.0
    z: float = 0.0


class Health(ws.Component, public=True):
    current: ws.i32 = 10


class Velocity(ws.Component):
    x: float = 0.0
    z: float = 0.0


def open_plain(data: Path, still: int, moving: int) -> ws.World:
    """A square whose edges wrap around. Players, who move too, come on top of these."""
    side, random = math.sqrt((still + moving) * GROUND_PER_ENTITY), np.random.default_rng(0)

    def set_off(tx: ws.Transaction, entity: ws.Entity) -> None:
        heading = random.uniform(0, math.tau)
        tx.set(entity, Position(random.uniform(0, side), random.uniform(0, side)))
        tx.set(entity, Velocity(SPEED * math.cos(heading), SPEED * math.sin(heading)))

    @ws.on_init
    def populate(tx: ws.Transaction) -> None:
        tx.spawn_many(None, still, Health(), at=random.uniform(0, side, (still, 2)))
        for _ in range(moving):
            set_off(tx, tx.spawn(Health()))

    @ws.reducer(public=True)
    def enter(tx: ws.Transaction) -> ws.Entity:
        player = tx.player(tx.caller)
        set_off(tx, player)
        return player

    @ws.reducer
    def tick(tx: ws.Transaction) -> None:
        _, position, velocity = tx.columns(Position, Velocity)
        position.x = (position.x + velocity.x * tx.dt) % side
        position.z = (position.z + velocity.z * tx.dt) % side

    @ws.reducer(public=True)
    def start(tx: ws.Transaction) -> datetime:
        """Gives the origin of the ticks' grid."""
        tx.schedule(tick, every=TICK_SECONDS, key="tick")
        return tx.now

    @ws.reducer(public=True)
    def stop(tx: ws.Transaction) -> None:
        tx.cancel("tick")

    walker = ws.Archetype("game:walker", Position(), Health(), Velocity())
    declared = (Position, Health, Velocity, walker, populate, enter, tick, start, stop)
    return ws.World.open(ws.Module(*declared, player_archetype="game:walker"), data)


if __name__ == "__main__":
    with open_plain(Path(sys.argv[1]), int(sys.argv[2]), int(sys.argv[3])) as plain:
        serve(plain, port=0, on_ready=lambda url: print(url, flush=True))
