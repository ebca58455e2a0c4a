"""Names beyond ASCII or like JavaScript's own, a key of each type, and rows that only some may see."""

from datetime import datetime, timedelta
from enum import Enum
from typing import Annotated

import worldstore as ws

Größe = Enum("Größe", ["大", "ÉTÉ_CHAUD", "_1d6"])


class Promise(ws.Record):
    pass


class 竜(ws.Table, primary_key=("blob", "rest", "größe", "single", "who", "at", "id"), public=True):
    blob: bytes
    rest: timedelta
    größe: Annotated[Größe, ws.Index]
    single: ws.f32
    who: ws.Identity
    at: datetime
    id: ws.u64
    名前: Annotated[str, ws.Index]
    a_1: int


class Constructor(ws.Table, primary_key="constructor", public=True):
    constructor: str
    a_1: int


class ToString(ws.Table, primary_key="at", public=True):
    at: datetime
    a_1: int


class Then(ws.Table, primary_key="who", public=True):
    who: ws.Identity
    a_1: int


class Member(ws.Table, primary_key=("club", "who")):
    club: int
    who: ws.Identity


class Note(ws.Table, primary_key="id", visible_to=("author", ws.Members(Member, on="club"))):
    id: int
    club: Annotated[int, ws.Index]
    author: ws.Identity
    stamp: int


class Pin(ws.Table, primary_key="id", public=True):
    id: int
    note: Annotated[int, ws.Index]
