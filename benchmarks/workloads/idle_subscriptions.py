"""Embedded transfers beside subscriptions to the same table that they do not affect, against none."""

from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, nullcontext
from functools import partial
from pathlib import Path

import worldstore as ws
from benchmarks.bank import Account, open_bank, read_bank
from benchmarks.measuring import BenchmarkFailed, Peer, Round, Workload
from benchmarks.transfers import ACCOUNTS, OPENING_BALANCE, check_balances
from benchmarks.workloads.embedded_transfers import Driver, run_in_worldstore
from worldstore.engine.caller import ADMIN_CALLER
from worldstore.live.hub import Hub, Query
from worldstore.live.subscriber import Subscriber, Update

SUBSCRIPTIONS = 1000
_OUT_OF_REACH = ACCOUNTS * OPENING_BALANCE + 1
"""A balance that no transfer can give an account."""


@contextmanager
def _bank(subscribed: bool, folder: Path) -> Iterator[Round]:
    data = folder / ("subscribed" if subscribed else "plain")
    with open_bank(data) as world:
        with world.transaction() as tx:
            idle = [tx.spawn(Account(_OUT_OF_REACH + number)) for number in range(SUBSCRIPTIONS)]
        with _subscriptions(world, idle) if subscribed else nullcontext():
            driver, first_tx = Driver(partial(run_in_worldstore, world)), world.tx
            yield driver.run
            committed = world.tx - first_tx
    check_balances("worldstore", read_bank(data)[0][:ACCOUNTS], driver.done, committed)


@contextmanager
def _subscriptions(world: ws.World, idle: Sequence[ws.Entity]) -> Iterator[None]:
    """One subscriber to each account, on the hub that a server would have. Accounts are private, hence the admin."""
    with closing(Hub(world._engine, lambda subscriber: None)) as hub:
        subscribers = [Subscriber(ADMIN_CALLER) for _ in idle]
        for number, (subscriber, account) in enumerate(zip(subscribers, idle, strict=True)):
            column, value = ("balance", _OUT_OF_REACH + number) if number % 2 else ("entity_id", account)
            hub.join(subscriber)
            hub.subscribe(subscriber, 1, Query(f"select * from account where {column} = ?", [value]))
            subscriber.outbox.clear()
        yield
        for subscriber, account in zip(subscribers, idle, strict=True):
            _check_idle_and_alive(world, subscriber, account)


def _check_idle_and_alive(world: ws.World, subscriber: Subscriber, account: ws.Entity) -> None:
    if subscriber.outbox:
        raise BenchmarkFailed(f"The subscription to account {account} was told of a change to another.")
    with world.transaction() as tx:
        tx.set(account, Account(0))
    if [(item.tx, item.rows) for _, item in subscriber.outbox if isinstance(item, Update)] != [(world.tx, 1)]:
        raise BenchmarkFailed(f"The subscription to account {account} was not told of its change.")


WORKLOADS = [
    Workload(
        name="idle-subscriptions",
        description=f"Embedded transfers beside {SUBSCRIPTIONS:,} subscriptions that they do not affect",
        target_ratio=1 / 1.1,
        ours=partial(_bank, True),
        peers=[Peer("worldstore, with none", partial(_bank, False))],
    )
]
