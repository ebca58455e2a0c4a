"""A world with roles. It imports only worldstore, so its text also serves as a folder's schema."""

from typing import Annotated

import worldstore as ws


class Spot(ws.Component, spatial=("x", "z"), read_by="npc"):
    x: float = 0.0
    z: float = 0.0


class Note(ws.Table, read_by=("npc", "clerk")):
    text: Annotated[str, ws.Unique]
    id: Annotated[ws.u64, ws.AutoIncrement] = 0


class Ledger(ws.Table, primary_key="text"):
    text: str


class Thought(ws.Event, read_by="npc"):
    text: str


@ws.archetypes
def kinds(data):
    yield ws.Archetype("game:visitor", Spot())


@ws.reducer(allow="npc")
def think(tx: ws.Transaction, text: str) -> None:
    tx.table(Note).insert(Note(text))
    tx.emit(Thought(text))


@ws.reducer(allow=("npc", "courier"))
def copy_note(tx: ws.Transaction, id: ws.u64) -> None:
    """Fails with an error that quotes the note."""
    tx.table(Note).insert(Note(tx.table(Note).get(id).text))


@ws.reducer(public=True)
def whoami(tx: ws.Transaction) -> ws.Identity:
    return tx.caller


@ws.reducer(public=True)
def my_entity(tx: ws.Transaction) -> ws.Entity:
    return tx.player(tx.caller)


@ws.reducer
def audit(tx: ws.Transaction, text: str) -> None:
    tx.table(Ledger).insert(Ledger(text))
