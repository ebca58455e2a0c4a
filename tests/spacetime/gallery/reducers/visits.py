from datetime import datetime
from typing import Any

import worldstore as ws
from schema.exhibits import Cell, Door, Exhibit, Kit, Mood, Order, Rang, Said, Tally, Whispered


@ws.on_connect
def open_door(tx: ws.Transaction) -> None:
    if tx.table(Door).get().locked:
        raise ws.Rejected("locked", "The gallery is closed.")


@ws.reducer(public=True)
def lock(tx: ws.Transaction, locked: bool) -> None:
    tx.table(Door).patch(locked=locked)


@ws.reducer(public=True)
def show(tx: ws.Transaction, kit: Kit) -> Kit:
    return tx.get(tx.spawn(Exhibit(kit)), Exhibit).kit


@ws.reducer(public=True)
def new(tx: ws.Transaction, count: ws.u32, rows: str, at: datetime, weight: float, mood: Mood = Mood.calm) -> None:
    tx.table(Order).insert(Order(count, rows, -count, tx.caller, at, weight, count % 2 == 0, mood))


@ws.reducer(public=True)
def dig(tx: ws.Transaction, x: float, name: str, height: int) -> None:
    tx.table(Cell).upsert(Cell(x, name, height, 7)) if height else tx.table(Cell).delete((x, name))


@ws.reducer(public=True, name="mod:count.mood")
def count_mood(tx: ws.Transaction, mood: Mood, times: int) -> int:
    tx.table(Tally).upsert(Tally(mood, times))
    return times


@ws.reducer(public=True, name="echo_")
def echo(tx: ws.Transaction, value: Any) -> Any:
    return [value, type(value).__name__]


@ws.reducer(public=True)
def speak(tx: ws.Transaction, volumes: list[int], to: ws.Identity | None = None) -> None:
    tx.emit(Rang())
    for volume in volumes:
        tx.emit(Said("hello", volume))
    if to is not None:
        tx.emit(Whispered(to))


@ws.reducer(public=True)
def crash(tx: ws.Transaction) -> None:
    raise ValueError("a private detail")
