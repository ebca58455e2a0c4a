"""The bank, in every region. This file is copied into a world folder, so it imports nothing of the benchmarks."""

import worldstore as ws


class Account(ws.Component):
    balance: int = 0


class Cargo(ws.Component, public=True):
    gold: int = 0


class Position(ws.Component, spatial=("x", "z")):
    x: float = 0.0
    z: float = 0.0


class Name(ws.Component):
    text: str = ""


@ws.reducer
def open_accounts(tx: ws.Transaction, count: int, balance: int) -> None:
    tx.spawn_many(None, count, Account(balance))


@ws.reducer
def credit(tx: ws.Transaction, target: ws.Entity, amount: int) -> None:
    tx.set(target, Account(tx.get(target, Account).balance + amount))


@ws.reducer(public=True)
def pay(tx: ws.Transaction, source: ws.Entity, target: ws.Entity, amount: int, by_caravan: bool = False) -> None:
    """A caravan takes the gold to the target's region, and keeps it."""
    balance, region = tx.get(source, Account).balance, target >> 56
    if not 0 < amount <= balance:
        raise ws.Rejected("invalid_payment")
    tx.set(source, Account(balance - amount))
    if by_caravan:
        tx.transfer(tx.spawn(Cargo(amount), Position(target % 1000, source % 1000), Name("caravan")), region)
    elif region == tx.region:
        tx.set(target, Account(tx.get(target, Account).balance + amount))
    else:
        tx.send(region, credit, {"target": target, "amount": amount})
