"""A world with players, which writes down what its hooks saw."""

from typing import Annotated

import worldstore as ws

ANN, BOB = ws.Identity("a" * 64), ws.Identity("b" * 64)


class Position(ws.Component, public=True, spatial=("x", "z")):
    x: float = 0.0
    z: float = 0.0


class Purse(ws.Component):
    gold: int = 0


class Friends(ws.Component):
    best: Annotated[ws.Entity | None, ws.OnDelete.CLEAR] = None
    all: list[ws.Entity] = ws.field(default_factory=list)


class Visit(ws.Table, primary_key="id"):
    what: str
    id: Annotated[int, ws.AutoIncrement] = 0


@ws.on_connect
def greet(tx: ws.Transaction) -> None:
    tx.table(Visit).insert(Visit(f"{tx.caller[0]} in {tx.connections(tx.caller)}"))


@ws.on_disconnect
def wave(tx: ws.Transaction) -> None:
    tx.table(Visit).insert(Visit(f"{tx.caller[0]} out {tx.connections(tx.caller)}"))


@ws.reducer(public=True)
def me(tx: ws.Transaction) -> ws.Entity:
    return tx.player(tx.caller)


HERO = ws.Archetype("game:hero", Position(), Purse(5), children={"lamp": ws.Child("game:lamp")})
LAMP = ws.Archetype("game:lamp", Position())


def module(*more):
    return ws.Module(Position, Purse, Friends, Visit, greet, wave, me, HERO, LAMP, *more, player_archetype="game:hero")


def visits(world):
    with world.transaction() as tx:
        return [visit.what for visit in tx.table(Visit)]


def around(world):
    with world.transaction() as tx:
        return tx.within(Position, (0, 0), 100)


def online(world):
    with world.transaction() as tx:
        return tx.online()
