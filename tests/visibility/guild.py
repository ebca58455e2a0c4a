"""A world with every kind of visibility. It imports only worldstore, so its text also serves as a folder's schema."""

from typing import Annotated

import worldstore as ws


class Position(ws.Component, public=True, spatial=("x", "z")):
    x: float = 0.0
    z: float = 0.0


class Brain(ws.Component, read_by="seer"):
    text: str = ""


class Purse(ws.Component, public="owner"):
    text: str = ""


class Member(ws.Table, primary_key=("party", "who"), visible_to=ws.Members("Member", on="party")):
    party: int
    who: ws.Identity
    text: str = ""


class Chat(ws.Table, visible_to=ws.Members(Member, on="party")):
    party: int | None
    text: str
    id: Annotated[ws.u64, ws.AutoIncrement] = 0


class Trade(ws.Table, visible_to=("seller", "buyer"), read_by=("seer", "warden")):
    seller: ws.Identity
    buyer: ws.Identity | None
    text: Annotated[str, ws.Unique]
    id: Annotated[ws.u64, ws.AutoIncrement] = 0


class Letter(ws.Table, primary_key=("box", "slot"), visible_to="readers"):
    box: str
    slot: int
    readers: list[ws.Identity] | None
    text: str


class Throne(ws.Singleton, visible_to=("ruler", "court")):
    ruler: ws.Identity | None = None
    court: list[ws.Identity] = []  # noqa: RUF012
    text: str = ""


class Enlisted(ws.Component):
    """Private, and it lists its entity's owner."""

    number: int = 0


class Beacon(
    ws.Component,
    spatial=("x", "z"),
    space="floor",
    read_by="warden",
    public="owner",
    visible_to=("spies", ws.Members(Enlisted, on=("squad", "number"))),
):
    x: float = 0.0
    z: float = 0.0
    floor: int = 0
    squad: int | None = None
    spies: list[ws.Identity] = []  # noqa: RUF012
    text: str = ""


class Rang(ws.Event, public=True):
    text: str


class Plotted(ws.Event, read_by="seer"):
    text: str


class Said(ws.Event, visible_to=ws.Members(Member, on="party"), read_by="warden"):
    party: int
    text: str


class Whispered(ws.Event, visible_to="to"):
    to: ws.Identity | None
    text: str


@ws.archetypes
def kinds(data):
    yield ws.Archetype("game:rock", Position())
    yield ws.Archetype("game:chest", Purse())
    yield ws.Archetype("game:ghost", Brain())


@ws.reducer(public=True)
def join(tx: ws.Transaction, party: int) -> None:
    tx.table(Member).insert(Member(party, tx.caller))


@ws.reducer(public=True)
def leave(tx: ws.Transaction, party: int) -> None:
    tx.table(Member).delete((party, tx.caller))


@ws.reducer(public=True)
def say(tx: ws.Transaction, party: int, text: str) -> None:
    tx.table(Chat).insert(Chat(party, text))
    tx.emit(Said(party, text))


@ws.reducer(public=True)
def offer(tx: ws.Transaction, buyer: ws.Identity | None, text: str) -> int:
    return tx.table(Trade).insert(Trade(tx.caller, buyer, text)).id


@ws.reducer(public=True)
def repeat_offer(tx: ws.Transaction, id: ws.u64) -> None:
    """Fails with an error that quotes the trade."""
    tx.table(Trade).insert(ws.replace(tx.table(Trade).get(id), id=0))


@ws.reducer(public=True)
def plant(tx: ws.Transaction, text: str) -> list[ws.Entity]:
    """Puts `text` in every class that is not public, for the caller's eyes only. Gives a hidden entity and a rock."""
    tx.table(Member).upsert(Member(7, tx.caller, text))
    say(tx, 7, text)
    offer(tx, None, text)
    tx.table(Letter).insert(Letter(text, 0, [tx.caller], text))
    tx.table(Throne).upsert(Throne(tx.caller, [], text))
    tx.emit(Plotted(text), tags=[text])
    tx.emit(Whispered(tx.caller, text), tags=[text])
    tx.emit(Rang("noon"))
    parts = Brain(text), Purse(text), Enlisted(7), Beacon(squad=7, text=text)
    hidden = tx.spawn(None, *parts, owner=tx.caller)
    tx.set_tags(hidden, [text])
    return [hidden, tx.spawn("game:rock", *parts, owner=tx.caller, parent=hidden)]
