"""Every type, every kind of key, and names that are awkward in TypeScript or SQL."""

from datetime import datetime, timedelta
from enum import Enum
from typing import Annotated

import worldstore as ws

Mood = Enum("Mood", ["calm", "VERY_ANGRY"])
Answer = Enum("Answer", ["some", "none"])
Shade = Enum("Shade", [f"shade{number}" for number in range(300)])


class Map(ws.Record):
    constructor: str


class DbConnection(ws.Record):
    pass


class Hunting(ws.Record):
    prey: ws.Entity | None


class Kit(ws.Record):
    flag: bool
    small: tuple[ws.i8, ws.u8, ws.i16, ws.u16, ws.i32, ws.u32]
    wide: int
    unsigned: ws.u64
    single: ws.f32
    double: float
    text: str
    blob: bytes
    octets: list[ws.u8]
    seen_at: datetime
    rest: timedelta
    who: ws.Identity
    mood: Mood
    answer: Answer
    shade: Shade
    notes: dict[str, list[float | None]]
    states: list[Hunting | DbConnection | None]
    map: Map | None


class Exhibit(ws.Component, public=True):
    kit: Kit


class Order(ws.Table, primary_key="count", public=True):
    count: ws.u32
    rows: Annotated[str, ws.Index]
    delete: Annotated[int, ws.Unique]
    by: ws.Identity
    at: datetime
    weight: float
    paid: bool
    mood: Mood


class Cell(ws.Table, primary_key=("x", "name"), public=True):
    x: float
    name: str
    height: int
    depth: int


class Tally(ws.Table, primary_key="mood", public=True):
    mood: Mood
    times: int


class Door(ws.Singleton, public=True):
    locked: bool = False


class Secret(ws.Table, primary_key="word"):
    word: str


class Rang(ws.Event, public=True):
    pass


class Said(ws.Event, public=True):
    text: str
    volume: int


class Whispered(ws.Event, visible_to="to"):
    to: ws.Identity
