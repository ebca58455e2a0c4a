"""The transfer workload's world. `python -m benchmarks.bank DATA` serves it, and prints its URL."""

import sys
from pathlib import Path

import worldstore as ws
from benchmarks.transfers import ACCOUNTS, OPENING_BALANCE
from worldstore.server import serve


class Account(ws.Component):
    balance: int = OPENING_BALANCE


@ws.on_init
def open_accounts(tx: ws.Transaction) -> None:
    tx.spawn_many(None, ACCOUNTS, Account())


@ws.reducer(public=True)
def transfer(tx: ws.Transaction, source: ws.Entity, target: ws.Entity, amount: int) -> None:
    if source == target or amount <= 0:
        raise ws.Rejected("invalid_transfer")
    paying, paid = tx.get(source, Account), tx.get(target, Account)
    if paying.balance < amount:
        raise ws.Rejected("insufficient_funds")
    tx.set(source, Account(paying.balance - amount))
    tx.set(target, Account(paid.balance + amount))


def open_bank(data: Path) -> ws.World:
    return ws.World.open(ws.Module(Account, open_accounts, transfer), data)


def read_bank(data: Path) -> tuple[list[int], int]:
    """The balances in a closed data folder, and how many transfers it has committed."""
    with open_bank(data) as world:
        return world.sql("select balance from account order by entity_id")["balance"].to_pylist(), world.tx - 1


if __name__ == "__main__":
    with open_bank(Path(sys.argv[1])) as bank:
        serve(bank, port=0, on_ready=lambda url: print(url, flush=True))
