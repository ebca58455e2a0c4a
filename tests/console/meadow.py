"""The world of the map's and the inspector's tests. Its ids are above 2^53, and its space 0 is 200 wide."""

import shutil
from typing import Annotated

import worldstore as ws
from tests.server.process import Server

REGION = 200
EWE, LAMB, WOLF, MOLE, SPY = (str((REGION << 56) + number) for number in range(1, 6))


class Position(ws.Component, public=True, spatial=("x", "y", "z"), space="level"):
    x: float = 0.0
    y: float = 0.0
    z: float = 0.0
    level: ws.u16 = 0


class Burrow(ws.Component, spatial=("u", "v")):
    u: float = 0.0
    v: float = 0.0


class Body(ws.Component, public=True):
    health: ws.i32 = 10
    name: str = ""


class Scent(ws.Record):
    of: ws.Entity
    age: int = 0


class Hunt(ws.Component, public=True):
    prey: ws.Entity | None = None
    trails: dict[str, list[Scent]] = {}  # noqa: RUF012
    last: tuple[int, ws.Entity] | None = None


class Secret(ws.Component):
    about: ws.Entity | None = None


class Grudge(ws.Table, primary_key=("holder", "target"), public=True):
    holder: Annotated[ws.Entity, ws.OnDelete.CASCADE]
    target: Annotated[ws.Entity, ws.OnDelete.CASCADE]


class Bitten(ws.Event, public=True):
    victim: ws.Entity
    cry: str


@ws.archetypes
def animals(data: ws.StaticData):
    yield ws.Archetype("game:sheep", Position(), Body(10))
    yield ws.Archetype("game:wolf", Position(), Body(30), Hunt())


@ws.on_init
def populate(tx: ws.Transaction) -> None:
    ewe = tx.spawn("game:sheep", at=(-100, 0, -50))
    tx.spawn("game:sheep", at=(100, 0, 50), parent=ewe)
    wolf = tx.spawn("game:wolf", Hunt(ewe, {"north": [Scent(ewe)]}, (1, ewe)), at=(0, 0, 0))
    tx.spawn("game:sheep", at=(5000, 0, 5000), space=7)
    tx.spawn(Secret(ewe), Burrow(3, 4))
    tx.table(Grudge).insert(Grudge(wolf, ewe))


@ws.reducer(public=True)
def bite(tx: ws.Transaction, victim: ws.Entity, cry: str) -> None:
    tx.patch(victim, Body, health=tx.get(victim, Body).health - 1)
    tx.emit(Bitten(victim, cry))


@ws.reducer
def flock(tx: ws.Transaction, count: int, space: ws.u16) -> None:
    """One to a unit, in rows of 256."""
    tx.spawn_many("game:sheep", count, at=[(n % 256, 0, n // 256) for n in range(count)], space=space)


def serve_meadow(folder, settings="", **options):
    for name in ("schema", "reducers"):
        (folder / name).mkdir(exist_ok=True)
    shutil.copy(__file__, folder / "schema")
    (folder / "world.toml").write_text(f'name = "meadow"\nregion = {REGION}\n{settings}')
    return Server(folder, source="folder", **options)


def call(server, reducer, **arguments):
    response = server.admin.post(f"/v1/call/{reducer}", json=arguments)
    assert response.status_code == 200, response.text
    return response.json()["result"]
