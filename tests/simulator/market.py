"""The simulated world's code, in each of its versions, and how its state is read."""

from typing import Annotated

import worldstore as ws
from tests.simulator.oracle import State
from worldstore.engine.transaction import Transaction

LAST_VERSION = 4
"""Versions 1 and 3 change `Receipt`, and migrate by themselves. Versions 2 and 4 each bring a file."""
_FILES = {2: ("0001_double.py", "gold * 2"), 4: ("0002_bonus.py", "gold + 1000")}


class Purse(ws.Component):
    gold: Annotated[int, ws.Index] = 0


class Paid(ws.Event):
    receipt: int
    gold: int


def _receipt_class(version):
    if version < 1:

        class Receipt(ws.Table, primary_key="id"):
            id: Annotated[int, ws.AutoIncrement] = 0
            gold: ws.i32 = 0

    elif version < 3:

        class Receipt(ws.Table, primary_key="id"):
            id: Annotated[int, ws.AutoIncrement] = 0
            gold: int = 0
            stamp: int = 7

    else:

        class Receipt(ws.Table, primary_key="id"):
            id: Annotated[int, ws.AutoIncrement] = 0
            gold: int = 0
            seal: Annotated[int, ws.RenamedFrom("stamp")] = 9

    return Receipt


def _new_receipt(tx, gold):
    table = tx.table("receipt")
    return table.insert(tx._work.state.by_name["receipt"].schema.cls(gold=gold)).id


@ws.reducer
def settle(tx, gold: int) -> int:
    return tx.spawn("game:trader", Purse(gold))


@ws.reducer
def settle_many(tx, count: int) -> list[int]:
    return tx.spawn_many("game:trader", count).tolist()


@ws.reducer
def pay(tx, payer: int, payee: int, gold: int) -> int:
    tx.patch(payer, Purse, gold=tx.get(payer, Purse).gold - gold)
    tx.patch(payee, Purse, gold=tx.get(payee, Purse).gold + gold)
    receipt = _new_receipt(tx, gold)
    tx.emit(Paid(receipt=receipt, gold=gold))
    return receipt


@ws.reducer
def tax(tx, gold: int) -> None:
    _, purses = tx.columns(Purse)
    purses.gold -= gold


@ws.reducer
def shred(tx, receipt: int) -> None:
    tx.table("receipt").delete(receipt)


@ws.reducer
def banish(tx, who: int) -> None:
    tx.despawn(who)


@ws.reducer
def archive(tx, who: int) -> None:
    tx.archive(who)


@ws.reducer
def revive(tx, who: int) -> None:
    tx.revive(who)


@ws.reducer
def cheat(tx) -> None:
    tx.emit(Paid(receipt=_new_receipt(tx, 1), gold=tx.spawn(Purse(1))))
    raise ws.Rejected("caught", "Nothing of this is kept.")


def market(version, scratch, **settings):
    """`scratch` is a folder to keep the migration files in."""
    folder = scratch / f"migrations-{version}"
    folder.mkdir(exist_ok=True)
    for name, expression in (file for since, file in _FILES.items() if since <= version):
        (folder / name).write_text(f"def migrate(m):\n    m.set('purse', 'gold', {expression!r})\n")
    reducers = (settle, settle_many, pay, tax, shred, banish, archive, revive, cheat)
    trader = ws.Archetype("game:trader", Purse())
    return ws.Module(Purse, _receipt_class(version), Paid, trader, *reducers, migrations=folder, **settings)


def observe(reader, version):
    """Of a world or a past one, in a transaction that never commits: it revives, and takes the next ids."""
    with reader._engine.viewing() as work:
        tx = Transaction(work)
        purses = {entity: purse.gold for entity, purse in tx.query(Purse)}
        receipts = {
            row.id: (row.gold, getattr(row, "seal", getattr(row, "stamp", None))) for row in tx.table("receipt")
        }
        revived = tx.revive_many(work.archived.entities()).tolist()
        archived = {entity: tx.get(entity, Purse).gold for entity in revived}
        return State(version, purses, archived, receipts, tx.spawn() - 1, _new_receipt(tx, 0) - 1)
