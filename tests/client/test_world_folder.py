"""Against a world that has what the arena lacks: a hook that refuses, a union as an argument, and typed events."""

import dataclasses
from datetime import datetime

import pytest

import worldstore as ws
from tests.cli.running import make_world, serving
from tests.client.watching import raises
from tests.server.process import wait_until
from worldstore.client import Client, Row

CODE = """\
from datetime import datetime

import worldstore as ws


class Ban(ws.Table, primary_key=("who", "door"), public=True):
    who: ws.Identity
    door: int


class Banned(ws.Event, public=True):
    guard: ws.Entity
    at: datetime


class Fine(ws.Record):
    coins: int


class Exile(ws.Record):
    pass


@ws.on_connect
def check(tx: ws.Transaction) -> None:
    if tx.table(Ban).find((tx.caller, 1)):
        raise ws.Rejected("banned", "Go away.")


@ws.reducer(public=True)
def ban_me(tx: ws.Transaction) -> ws.Entity:
    tx.table(Ban).insert(Ban(tx.caller, 1))
    tx.emit(Banned(guard := tx.spawn("game:wheat"), tx.now))
    return guard


@ws.reducer(public=True)
def judge(tx: ws.Transaction, sentences: list[Fine | Exile]) -> list[Fine | Exile]:
    return sentences
"""


@dataclasses.dataclass
class Fine:
    coins: int


class Exile(ws.Record):
    pass


@pytest.fixture(scope="module")
def farm(tmp_path_factory):
    world = make_world(tmp_path_factory.mktemp("client") / "farm")
    (world / "reducers/court.py").write_text(CODE)
    with serving(world) as running:
        yield running


def test_a_record_is_sent_as_the_case_of_its_name(farm):
    with Client(farm.url, new_identity=True) as client:
        found = client.call("judge", sentences=[Fine(2**60), Exile(), {"Fine": Fine(1)}])
    assert found == [{"Fine": Row(coins=2**60)}, {"Exile": Row()}, {"Fine": Row(coins=1)}]


def test_a_refusal_by_on_connect_ends_the_client(farm, relay, format):
    relay.port, heard = int(farm.url.rpartition(":")[2]), []
    with Client(relay.url, new_identity=True, format=format) as client:
        client.subscribe("from ban")
        client.subscribe_events(heard.append, kinds=["banned"])
        guard = client.call("ban_me")
        assert (guard > 2**63, heard[0].payload.guard, type(heard[0].payload.at)) == (True, guard, datetime)
        assert (client.identity, 1) in client.cache["ban"]
        relay.go_down()
        relay.come_back()
        for use in (client.wait, lambda: client.call("ban_me")):
            with raises("banned", ws.Rejected):
                use()


def test_a_token_that_is_no_longer_good_ends_the_client(server, farm, relay):
    with Client(relay.url, server.token) as client:
        relay.go_down()
        wait_until(lambda: not client.connected)
        waiting = client.submit("whoami")
        relay.port = int(farm.url.rpartition(":")[2])
        relay.come_back()
        with raises("invalid_token", ws.Unauthorized):
            client.wait()
    assert (waiting.exception().code, waiting.exception().__cause__.code) == ("not_sent", "invalid_token")
