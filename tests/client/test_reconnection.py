"""Lost connections, restarts, resets and final reasons."""

import random
import signal
from contextlib import ExitStack

import pytest

import worldstore as ws
from tests.client.relay import Relay
from tests.client.watching import pay, raises, receipts, record
from tests.server.process import Server, wait_until
from worldstore.client import Client, calls

pytestmark = pytest.mark.slow

ONE = "from health where entity_id = ?"


@pytest.mark.parametrize("seed", range(2))
def test_no_call_or_event_is_lost_or_repeated_wherever_the_connection_is_cut(server, relay, client, seed):
    entity, chance, heard = client.call("spawn"), random.Random(seed), []
    client.subscribe(ONE, [entity])
    client.subscribe_events(lambda event: heard.append(int(event.payload.words)), kinds=["shouted"])
    seen = record(client.cache["health"])
    relay.cut = lambda direction, data: chance.randrange(len(data)) if chance.random() < 0.12 else None
    hurts = []
    while len(hurts) < 100 or min(relay.cuts.values()) < 3:
        client.submit("shout", words=str(len(hurts)))
        hurts.append(client.submit("hurt", target=entity, amount=1))
    assert [future.result(20) for future in hurts] == [9 - n for n in range(len(hurts))]
    assert server.rows(ONE, entity)[0][1] == client.cache["health"][entity].current == 10 - len(hurts)
    assert heard == list(range(len(hurts)))
    assert [("update", entity, old) for old in (10, *(new for *_, new in seen[:-1]))] == [each[:3] for each in seen]


def test_a_call_whose_reply_was_lost_gets_its_first_result(server, relay, client, format):
    relay.cut = lambda direction, data: 0 if b"result" in data and not relay.cuts["down"] else None
    assert pay(client, f"reply-{format}").result(20) == 1000
    assert (relay.cuts["down"], receipts(server, f"reply-{format}")) == (1, 1)


def test_after_a_gap_the_cache_changes_by_the_difference(relay, client, admin):
    ids = same, moved, gone, new = [client.call("spawn") for _ in range(4)]
    admin.call("hurt", target=new, amount=-10)
    for condition in ("current = 10", "current < 10"):
        client.subscribe(f"from health where entity_id in ? and {condition}", [ids])
    seen = record(client.cache["health"])
    relay.go_down()
    for target, amount in [(same, 1), (same, -1), (moved, 1), (moved, 2), (gone, -5), (new, 19)]:
        admin.call("hurt", target=target, amount=amount)
    relay.come_back()
    client.call("whoami")
    assert sorted(seen) == [("delete", gone, 10), ("insert", new, 1), ("update", moved, 10, 7)]


def test_missed_events_come_once_each_in_order_to_those_who_want_them(server, relay, client, admin):
    early, late, tagged = [], [], []
    admin.call("shout", words="before")
    client.subscribe_events(lambda event: early.append(event.payload.words))
    client.subscribe_events(tagged.append, tags=["greeting"])
    relay.go_down()
    missed = [str(number) for number in range(150)]
    for future in [admin.submit("shout", words=words) for words in missed]:
        future.result()
    relay.come_back()
    client.call("whoami")
    client.subscribe_events(lambda event: late.append(event.payload.words), kinds="shouted")
    client.call("shout", words="after")
    assert (early, late, tagged) == ([*missed, "after"], ["after"], [])


def test_a_restore_is_followed_on_the_same_connection(server, client, caplog):
    entity, heard = client.call("spawn"), []
    tx = server.tx()
    client.subscribe(ONE, [entity])
    client.subscribe_events(lambda event: heard.append(event.payload.words))
    client.call("hurt", target=entity, amount=4)
    client.call("shout", words="before")
    seen = record(client.cache["health"])
    server.result("restore", to_tx=tx)
    client.call("shout", words="after")
    assert (seen, heard, caplog.messages) == ([("update", entity, 6, 10)], ["before", "after"], [])


def test_a_session_that_has_used_its_numbers_is_replaced(server, client, monkeypatch, format):
    monkeypatch.setattr(calls, "MAX_SEQ", 5)
    first = client._link.protocol.calls.session
    for future in [pay(client, f"numbers-{format}{number}") for number in range(12)]:
        future.result(20)
    assert (receipts(server, f"numbers-{format}"), client._link.protocol.calls.session != first) == (12, True)


def test_calls_outlive_a_shutdown_and_a_kill(tmp_path):
    def restart(how):
        servers[-1].stop(how)
        servers.append(stack.enter_context(Server(tmp_path)))
        relay.port, relay.cut = servers[-1].port, lambda direction, data: None
        relay.come_back()
        assert [future.result(20) for future in hurts] == [9 - n for n in range(len(hurts))]
        assert servers[-1].rows(ONE, entity)[0][1] == client.cache["health"][entity].current == 10 - len(hurts)

    def lose_replies(direction, data):
        if direction == "up":
            return None
        wait_until(lambda: servers[-1].rows(ONE, entity)[0][1] < 10 - 300)
        relay.refusing = True
        return 0

    with ExitStack() as stack:
        servers = [stack.enter_context(Server(tmp_path))]
        relay = stack.enter_context(Relay(servers[0].port))
        client = stack.enter_context(Client(relay.url, servers[0].token))
        entity = client.call("spawn")
        client.subscribe(ONE, [entity])
        hurts = [client.submit("hurt", target=entity, amount=1) for _ in range(300)]
        restart(signal.SIGTERM)
        client.call("spawn")  # If every reply came before the stop, it may not have reconnected yet.
        relay.cut = lose_replies
        hurts += [client.submit("hurt", target=entity, amount=1) for _ in range(50)]
        wait_until(lambda: relay.refusing)
        restart(signal.SIGKILL)


def test_the_first_connection_fails_at_once_with_its_reason(server, relay):
    with raises("outdated_client"):
        Client(server.url, schema_hash="0" * 64)
    with raises("unknown_route", ws.NotFound):
        Client(f"{server.url}/elsewhere", new_identity=True)
    relay.go_down()
    with raises("unreachable"):
        Client(relay.url)


def test_it_gives_up_after_reconnect_seconds(server, relay):
    with Client(relay.url, server.token, reconnect_seconds=0.05) as client:
        subscription = client.subscribe("from account")
        relay.go_down()
        with raises("unreachable"):
            client.wait()
        assert (subscription.active, len(client.cache["account"])) == (False, 20)
