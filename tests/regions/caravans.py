"""Three regions, with traders who carry gold between them."""

from typing import Annotated

import worldstore as ws

REGIONS = [{"id": 0}, {"id": 1, "areas": [{"x": [0, 9]}]}, {"id": 2, "areas": [{"x": [10, 19]}, {"space": 5}]}]


class Position(ws.Component, public=True, spatial=("x", "z")):
    x: float = -1.0
    z: float = 0.0


class Purse(ws.Component, public=True):
    gold: int = 0


class Banner(ws.Component):
    name: Annotated[str, ws.Unique]


class Friend(ws.Component):
    of: Annotated[ws.Entity | None, ws.OnDelete.CLEAR] = None


class Outlaw(ws.Component):
    wanted_in: int


class Note(ws.Table):
    text: str
    id: Annotated[ws.u64, ws.AutoIncrement] = 0


@ws.reducer
def note(tx, text: str) -> None:
    if text == "bad":
        raise ws.Rejected("bad_note")
    tx.table(Note).insert(Note(text))


@ws.reducer
def turned_back(tx, entity: ws.Entity, region: int, error: str) -> None:
    note(tx, f"{tx.get(entity, Purse).gold} {region} {error}")


@ws.reducer(public=True)
def travel(tx, who: ws.Entity, region: int) -> bool:
    return tx.transfer(who, region, otherwise=turned_back)


@ws.reducer
def receive(tx, payer: ws.Entity, to: ws.Entity, gold: int) -> None:
    purse = tx.get(to, Purse)
    if gold == 13:
        raise ws.Rejected("unlucky")
    tx.patch(to, Purse, gold=purse.gold + gold)


@ws.reducer
def refund(tx, payer: ws.Entity, gold: int) -> None:
    tx.patch(payer, Purse, gold=tx.get(payer, Purse).gold + gold)


@ws.reducer(public=True)
def pay(tx, payer: ws.Entity, to: ws.Entity, gold: int) -> None:
    refund(tx, payer, -gold)
    tx.send(tx.locate(to), receive, {"payer": payer, "to": to, "gold": gold}, otherwise=refund)


@ws.reducer(public=True)
def me(tx) -> ws.Entity:
    tx.get(player := tx.player(tx.caller), Purse)
    return player


@ws.on_arrive
def check_papers(tx, entity, source):
    if (outlaw := tx.find(entity, Outlaw)) and outlaw.wanted_in == tx.region:
        raise ws.Rejected("outlaw", f"Wanted, and came from {source}.")


DECLARATIONS = [
    *(Position, Purse, Banner, Friend, Outlaw, Note),
    *(note, turned_back, travel, receive, refund, pay, me, check_papers),
    ws.Archetype("game:trader", Position(), Purse(100), tags=["trader"]),
]


def module(*more, **settings):
    return ws.Module(DECLARATIONS, *more, **{"regions": REGIONS, "player_archetype": "game:trader", **settings})


def spawn(world, *parts, **options):
    with world.transaction() as tx:
        return tx.spawn("game:trader", *parts, **options)


def notes(world):
    with world.transaction() as tx:
        return [row.text for row in tx.table(Note)]


def holders(regions, entity):
    return [id for id, world in regions.items() if world.find(entity, Purse)]
