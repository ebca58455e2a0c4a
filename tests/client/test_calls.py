"""Calls, SQL, values and errors."""

import asyncio
import logging
import math
import re
from datetime import UTC, datetime, timedelta

import numpy as np
import pyarrow as pa
import pytest

import worldstore as ws
from tests.client.watching import pay, raises, receipts
from tests.server.arena import Fists, Kit, Mood, Sword
from tests.server.process import ROOT, wait_until
from worldstore.client import AsyncClient, Client, Row
from worldstore.client.failures import CONSTRAINT_CODES
from worldstore.client.frames import Format

NOON = datetime(2030, 1, 2, 12, 0, 0, 5, tzinfo=UTC)


def test_a_new_identity_is_kept_by_its_token(server):
    with Client(server.url, new_identity=True) as first, Client(server.url, first.token) as again:
        assert again.call("whoami") == first.identity != server.identity
        assert type(again.call("whoami")) is ws.Identity


def test_without_a_token_it_only_reads(server):
    with Client(server.url) as nobody:
        nobody.subscribe("from account where id = 19")
        assert (nobody.identity, dict(nobody.cache["account"][19])) == (None, {"id": 19, "balance": 1000})
        with raises("missing_token", ws.Unauthorized):
            nobody.call("whoami")


def test_python_values_go_and_come_back(client):
    rest, notes = timedelta(days=-1, microseconds=7), {"a": [math.inf, None, np.float32(0.5)]}
    kit = Kit(Sword(2.0), Mood.angry, NOON, rest, b"\x00\xff", -(2**63), (np.uint8(7), np.True_), notes)
    found = client.call("inspect", kit=kit)
    plain = {"mood": "angry", "seen": NOON, "rest": rest, "mark": b"\x00\xff", "wide": -(2**63), "pair": (7, True)}
    assert found == Row(weapon={"Sword": Row(edge=2.0)}, notes=notes, **plain)
    assert client.call("inspect", kit=found) == found
    changed = {**dict(found), "weapon": Fists(), "wide": np.int64(2**53 + 1)}
    assert client.call("inspect", kit=changed) == Row(changed, weapon={"Fists": Row()})


@pytest.mark.parametrize("number", [2**53 + 1, 2**64 - 1])
def test_wide_integers_stay_exact(client, number):
    client.subscribe("from serial where number = ?", [number])
    entity = client.call("spawn", number=np.uint64(number))
    assert client.cache["serial"][entity] == Row(entity_id=entity, number=number)
    found = client.sql("select number from serial where entity_id = $e and number in $n", {"e": entity, "n": [number]})
    assert found.to_pylist() == [{"number": number}]
    with raises("out_of_range", ws.InvalidArguments):
        client.call("spawn", number=2**64)


def test_sql_gives_arrow_and_takes_python_parameters(admin):
    query = r"select ? = '\x00a'::blob, ? = timestamptz '2030-01-02 12:00:00.000005Z', ? = interval 90 second"
    table = admin.sql(query, [b"\x00a", NOON, timedelta(seconds=90)])
    assert isinstance(table, pa.Table)
    assert [column[0].as_py() for column in table.columns] == [True] * 3


def test_sql_reaches_the_past(server, admin):
    entity = admin.call("spawn")
    tx = server.tx()
    admin.call("hurt", target=entity, amount=4)
    query = "select current from health where entity_id = ?"
    assert [admin.sql(query, [entity], as_of=moment)[0][0].as_py() for moment in (tx, None)] == [10, 6]
    assert len(admin.sql("from health_changes where entity_id = ?", [entity], history=True)) == 2


def test_errors_have_the_class_and_code_of_an_embedded_world(client, format):
    pay(client, f"twice-{format}").result()
    with raises("duplicate_key", ws.ConstraintViolation):
        pay(client, f"twice-{format}").result()
    with raises("too_poor", ws.Rejected) as raised:
        client.call("transfer", id="", source=2, target=3, amount=10**6)
    assert raised.value.hint == "Ask for less."
    with raises("unknown_reducer", ws.NotFound):
        client.call("hrut")
    with pytest.raises(ws.ReducerFailed):
        client.call("crash")
    with pytest.raises(ws.QueryError):
        client.sql("selec")
    with raises("cannot_subscribe", ws.QueryError):
        client.subscribe("from health limit 1")


def test_every_constraints_code_is_known():
    source = "".join(path.read_text() for path in (ROOT / "worldstore").rglob("*.py"))
    assert set(re.findall(r'ConstraintViolation\(\s*"(\w+)"', source)) <= CONSTRAINT_CODES


def test_what_cannot_be_sent_fails_alone(client, caplog):
    endless = []
    endless.append(endless)
    for value in (object(), "\ud800", endless, datetime(2030, 1, 1)):  # noqa: DTZ001
        with pytest.raises(ws.InvalidArguments):
            client.call("echo", value=value)
    with raises("frame_too_large", ws.LimitExceeded):
        client.call("echo", value="x" * 20_000)
    with raises("frame_too_large", ws.LimitExceeded):
        client.subscribe("from receipt where id = ?", ["x" * 20_000])
    assert (client.call("echo", value=1), caplog.messages) == (1, [])


def test_calls_made_together_share_frames_within_the_servers_limits(server, format, monkeypatch, caplog):
    sizes, pack = [], Format.pack

    def counting(self, requests, frame_bytes):
        for frame in pack(self, requests, frame_bytes):
            sizes.append(len(self.decode(frame)))
            yield frame

    async def main():
        async with AsyncClient(server.url, server.token, format=format) as client:
            futures = [await client.submit("echo", value=value) for value in range(10)]
            assert (await asyncio.gather(*futures), sizes) == (list(range(10)), [10])
            values = [f"{number:3000}" for number in range(100)]
            assert await asyncio.gather(*(client.call("echo", value=value) for value in values)) == values

    monkeypatch.setattr(Format, "pack", counting)
    asyncio.run(main())
    assert (max(sizes[1:]), caplog.messages) == (6, [])


def test_a_timeout_says_whether_the_call_was_sent(server, relay):
    with Client(relay.url, server.token) as client:
        with server.disk_held():
            client._timeout_seconds = 0.3
            with raises("outcome_unknown"):
                client.call("transfer", id="late-sent", source=0, target=1, amount=0)
            relay.go_down()
            wait_until(lambda: not client.connected)
            with raises("not_sent"):
                client.call("transfer", id="late-unsent", source=0, target=1, amount=0)
            assert pay(client, "late-cancelled").cancel()
            client._timeout_seconds = 30
        relay.come_back()
        client.call("whoami")
    assert server.rows("select id from receipt where id like 'late-%'") == [["late-sent"]]


def test_cancelling_withdraws_only_a_call_that_is_not_yet_sent(server):
    async def main():
        async with AsyncClient(server.url, server.token) as client:
            with server.disk_held():
                (await pay(client, "cancel-unsent")).cancel()
                sent = await pay(client, "cancel-sent")
                while not client._link.protocol.calls.sent:
                    await asyncio.sleep(0)
                sent.cancel()
            await client.call("whoami")

    asyncio.run(main())
    assert (receipts(server, "cancel-sent"), receipts(server, "cancel-unsent")) == (1, 0)


def test_closing_fails_what_is_unanswered(server):
    client = Client(server.url, server.token)
    with server.disk_held():
        future = pay(client, "closing")
        wait_until(future.running)
        client.close()
    assert future.exception().code == "outcome_unknown"
    for use in (lambda: client.call("whoami"), lambda: client.sql("select 1")):
        with raises("client_closed", ws.UsageError):
            use()
    client.wait()


def test_the_token_is_in_no_log_repr_or_error(server, format, caplog):
    caplog.set_level(logging.DEBUG)
    with Client(server.url, server.token, format=format) as client:
        shown = [client, client.cache, client.subscribe("from account"), client.sql("select 1")]
    for url, token in [(server.url, f"{server.token}x"), (server.url, f"{server.token}\né"), (server.token, None)]:
        with pytest.raises(ws.Error) as raised:
            Client(url, token)
        shown.append(raised.value)
    assert caplog.text
    assert not any(part in caplog.text + repr(shown) for part in (server.token[:12], server.token[-12:]))
