"""The world that the server tests use. Everything private has "secret" in its name."""

import time
from datetime import datetime, timedelta
from enum import Enum
from pathlib import Path
from typing import Any

import worldstore as ws

ACCOUNTS = 20
OPENING_BALANCE = 1000


class Position(ws.Component, public=True, spatial=("x", "y", "z")):
    x: float = 0.0
    y: float = 0.0
    z: float = 0.0


class Health(ws.Component, public=True):
    current: ws.i32 = 10


class Serial(ws.Component, public=True):
    number: ws.u64 = 0


class SecretLair(ws.Component, spatial=("x", "z")):
    x: float = 0.0
    z: float = 0.0


class Account(ws.Table, primary_key="id", public=True):
    id: int
    balance: int


class Receipt(ws.Table, primary_key="id", public=True):
    id: str
    source: int
    target: int
    amount: int


class Shouted(ws.Event, public=True):
    words: str


class SecretWhisper(ws.Event):
    words: str


class Mood(Enum):
    calm = 1
    angry = 2


class Sword(ws.Record):
    edge: ws.f32 = 1.0


class Fists(ws.Record):
    pass


class Kit(ws.Record):
    weapon: Sword | Fists
    mood: Mood
    seen: datetime
    rest: timedelta
    mark: bytes
    wide: int
    pair: tuple[ws.u8, bool]
    notes: dict[str, list[float | None]]


@ws.on_init
def populate(tx: ws.Transaction) -> None:
    for id in range(ACCOUNTS):
        tx.table(Account).insert(Account(id, OPENING_BALANCE))
    tx.spawn("game:boar", SecretLair(5, 5))
    tx.spawn(SecretLair(1, 2))
    tx.emit(Shouted("hello"), tags=["greeting"])
    tx.emit(SecretWhisper("psst"), tags=["greeting"])


@ws.reducer(public=True)
def transfer(tx: ws.Transaction, id: str, source: int, target: int, amount: ws.i32) -> int:
    """Move money, and keep a receipt."""
    accounts = tx.table(Account)
    left = accounts.patch(source, balance=accounts.get(source).balance - amount).balance
    if left < 0:
        raise ws.Rejected("too_poor", "The account has too little.", "Ask for less.")
    accounts.patch(target, balance=accounts.get(target).balance + amount)
    tx.table(Receipt).insert(Receipt(id, source, target, amount))
    return left


@ws.reducer(public=True)
def spawn(tx: ws.Transaction, x: float = 100.0, y: float = 0.0, z: float = 100.0, number: ws.u64 = 0) -> ws.Entity:
    return tx.spawn("game:boar", Serial(number), at=(x, y, z))


@ws.reducer(public=True)
def hurt(tx: ws.Transaction, target: ws.Entity, amount: int) -> int:
    left = tx.get(target, Health).current - amount
    tx.patch(target, Health, current=left)
    return left


@ws.reducer(public=True)
def shout(tx: ws.Transaction, words: str) -> None:
    tx.emit(Shouted(words))


@ws.reducer(public=True)
def whoami(tx: ws.Transaction) -> ws.Identity:
    return tx.caller


@ws.reducer(public=True)
def echo(tx: ws.Transaction, value: Any) -> Any:
    return value


@ws.reducer(public=True)
def inspect(tx: ws.Transaction, kit: Kit) -> Kit:
    return kit


@ws.reducer(public=True)
def crash(tx: ws.Transaction) -> None:
    tx.table(Account).patch(0, balance=-1)
    raise ValueError("the secret ingredient")


@ws.reducer(public=True)
def write_wrong_type(tx: ws.Transaction) -> None:
    tx.table(Account).patch(0, balance=-1)
    tx.set(1, SecretLair("secret", 0))


@ws.reducer
def secret_loop(tx: ws.Transaction, started: str) -> None:
    tx.table(Account).patch(0, balance=-1)
    Path(started).touch()
    stop_at = time.monotonic() + 60
    while time.monotonic() < stop_at:
        pass


def module(**settings):
    declared = [Position, Health, Serial, SecretLair, Account, Receipt, Shouted, SecretWhisper, populate]
    reducers = [transfer, spawn, hurt, shout, whoami, echo, inspect, crash, write_wrong_type, secret_loop]
    archetypes = [ws.Archetype("game:boar", Position(), Health()), ws.Archetype("game:secret_den", SecretLair())]
    return ws.Module(*declared, *reducers, *archetypes, **settings)
