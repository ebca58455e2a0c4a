"""The world that every format fixture holds."""

import shutil
from datetime import UTC, datetime, timedelta
from enum import Enum
from typing import Annotated

import numpy as np

import worldstore as ws
from worldstore.engine.caller import ADMIN_CALLER
from worldstore.world.gateway import Gateway

OWNER = ws.Identity("ab" * 32)
OPENING = datetime(2030, 1, 1, tzinfo=UTC)


class Era(Enum):
    BRONZE = 1
    IRON = 2


class Loaned(ws.Record):
    until: datetime
    notice: timedelta


class Owned(ws.Record):
    pass


class Position(ws.Component, spatial=("x", "z")):
    x: float = 0.0
    z: ws.f32 = 0.0


class Exhibit(ws.Component):
    era: Era = Era.BRONZE
    terms: Loaned | Owned = Owned()
    sizes: dict[str, tuple[ws.u8, float]] = ws.field(default_factory=dict)
    seal: bytes = b""
    number: ws.u64 = 0
    twin: Annotated[ws.Entity | None, ws.OnDelete.CLEAR] = None


class Visit(ws.Table):
    id: Annotated[int, ws.AutoIncrement] = 0
    guest: Annotated[str, ws.Unique] = ""


class Doors(ws.Singleton):
    open: bool = False


class Arrived(ws.Event):
    guest: str


@ws.reducer
def visit(tx, guest: str) -> int:
    tx.emit(Arrived(guest), tags=["door"])
    return tx.table(Visit).insert(Visit(guest=guest)).id


HELMET = Exhibit(Era.IRON, Loaned(OPENING, timedelta(days=3)), {"höhe": (3, -0.0)}, b"\0\xff", 2**64 - 1)
CASE = ws.Archetype("game:case", Position(), children={"vase": ws.Child("game:vase", offset=(1, 0))})
VASE = ws.Archetype("game:vase", Position(), Exhibit(), tags=["fragile"], variants=[ws.Variant("blue")])
GHOST = ws.Archetype("game:ghost", Exhibit(number=7))


def open_museum(data, *archetypes):
    module = ws.Module(Position, Exhibit, Visit, Doors, Arrived, visit, CASE, VASE, archetypes, region=3)
    return ws.World.open(module, data, clock=ws.ManualClock(OPENING))


def fill(folder):
    """A restore, a checkpoint, and after those a log that was never sealed."""
    with open_museum(folder / "live", GHOST) as world, world.transaction() as tx:
        tx.spawn("game:case", at=(5, 5), owner=OWNER)
        tx.spawn("game:ghost")
        tx.spawn(HELMET)
    with open_museum(folder / "live") as world:
        Gateway(world).call(ADMIN_CALLER, "visit", {"guest": "first"}, "ticket")
        world.snapshots.create("opening")
        world.call(visit, guest="rewound")
        world.snapshots.delete(world.restore("opening").undo)
        world.call(visit, guest="second")
        world.checkpoint()
        with world.transaction() as tx:
            crowd = tx.spawn_many(None, 400, ws.replace(HELMET, twin=3 << 56 | 4), at=np.arange(800).reshape(400, 2))
            tx.table(Doors).patch(open=True)
        with world.transaction() as tx:
            tx.columns(Position)[1].x += 0.5
            tx.despawn_many(crowd[:200])
            tx.spawn(HELMET)
        shutil.copytree(folder / "live", folder / "data", ignore=shutil.ignore_patterns("lock", "holder.json"))
