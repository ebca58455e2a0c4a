"""Subscriptions, the cache and callbacks."""

import threading

import pytest

import worldstore as ws
from tests.client.watching import raises, record
from tests.server.process import wait_until
from worldstore.client import Change, Row

ONE = "from health where entity_id = ?"


def test_a_row_that_two_subscriptions_have_is_there_once_until_the_last_lets_go(client):
    entity, seen = client.call("spawn"), record(client.cache["health"])
    first, second = client.subscribe(ONE, [entity]), client.subscribe(f"{ONE} and current > 0", [entity])
    client.call("hurt", target=entity, amount=1)
    first.unsubscribe()
    client.call("hurt", target=entity, amount=1)
    assert dict(client.cache["health"]) == {entity: Row(entity_id=entity, current=8)}
    second.unsubscribe()
    client.call("hurt", target=entity, amount=1)
    assert seen == [("insert", entity, 10), ("update", entity, 10, 9), ("update", entity, 9, 8), ("delete", entity, 8)]
    assert client.cache.snapshot() == {}


@pytest.mark.parametrize("amount", [6, -6])
def test_a_row_that_moves_between_subscriptions_is_updated(client, amount):
    entity = client.call("spawn")
    for condition in ("current < 10", "current = 10", "current > 10"):
        client.subscribe(f"{ONE} and {condition}", [entity])
    seen, transactions = record(client.cache["health"]), []
    client.cache.on_changes(transactions.append)
    client.call("hurt", target=entity, amount=amount)
    client.cache.remove_callback(transactions.append)
    assert seen == [("update", entity, 10, 10 - amount)]
    client.call("hurt", target=entity, amount=1)
    old, new = (Row(entity_id=entity, current=current) for current in (10, 10 - amount))
    assert transactions == [[Change("health", entity, old, new)]]


def test_entities_enter_and_leave_an_area(client, admin, format):
    x = 5000 if format == "json" else 6000
    me, other = client.call("spawn", x=x), client.call("spawn", x=x + 50)
    client.subscribe_area(["health", "entities"], follow=me, radius=10)
    seen = record(client.cache["health"])
    for step in (5, 50):
        admin.call("world.patch", entity=other, patch={"position": {"x": x + step}})
    client.call("whoami")
    assert seen == [("insert", other, 10), ("delete", other, 10)]
    assert [row.archetype for row in client.cache["entities"].values()] == ["game:boar"]


def test_neither_a_callback_nor_another_thread_sees_half_a_transaction(client, format):
    client.subscribe("from account where id in (4, 5)")
    accounts, totals, done = client.cache["account"], set(), threading.Event()

    def look(*rows):
        totals.add(sum(row.balance for row in accounts.values()))

    def keep_looking():
        while not done.wait(0.0001):
            look()

    accounts.on_update(look)
    (thread := threading.Thread(target=keep_looking)).start()
    futures = [client.submit("transfer", id=f"half-{format}{n}", source=4, target=5, amount=1) for n in range(200)]
    left = futures[-1].result()
    done.set()
    thread.join()
    assert (totals, accounts[4].balance) == ({2000}, left)


def test_a_callback_that_raises_or_waits_is_logged_and_breaks_nothing(client, caplog):
    entity, health, later = client.call("spawn"), client.cache["health"], []
    health.on_insert(lambda row: 1 / 0)
    health.on_insert(lambda row: client.call("whoami"))
    health.on_insert(lambda row: client.sql("select 1"))
    health.on_insert(lambda row: client.submit("whoami").result())
    health.on_insert(lambda row: later.append(client.submit("hurt", target=entity, amount=3)))
    client.subscribe(ONE, [entity])
    assert (later[0].result(), health[entity].current) == (7, 7)
    errors = [entry.exc_info[1] for entry in caplog.records]
    assert [getattr(error, "code", type(error)) for error in errors] == [ZeroDivisionError, *["wait_in_callback"] * 3]


def test_a_callback_may_unsubscribe_and_close(client):
    entity, health = client.call("spawn"), client.cache["health"]
    subscription = client.subscribe(ONE, [entity])
    health.on_update(lambda old, new: subscription.unsubscribe())
    seen = record(health)
    health.on_delete(lambda row: client.close())
    client.submit("hurt", target=entity, amount=1)
    client.wait()
    assert seen == [("update", entity, 10, 9), ("delete", entity, 9)]
    wait_until(lambda: not client.connected)


def test_mistakes_are_named(admin):
    async def callback(row): ...

    with raises("invalid_callback", ws.UsageError):
        admin.cache["health"].on_insert(callback)
    with pytest.raises(ws.NotFound, match="Did you mean 'health'"):
        admin.cache["helth"]
    with pytest.raises(AttributeError, match="It has: items"):
        _ = Row(items=[]).item
