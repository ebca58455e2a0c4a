"""Orders of messages that a real server gives only by chance."""

from concurrent.futures import Future
from datetime import timedelta

import pytest

from tests.client.watching import raises
from worldstore.client import Row
from worldstore.client.frames import Format
from worldstore.client.protocol import Protocol
from worldstore.client.signatures import Signatures

HASHES = {"schema_hash": "", "data_hash": ""}
RESET = {"type": "reset", **HASHES}


def receive(protocol, *messages):
    """Gives what the client then sends."""
    for message in messages:
        protocol.receive(message)
        if protocol.is_renewed:
            protocol.apply_held({})
            protocol.resume()
    return [message for frame in protocol.frames() for message in protocol.format.decode(frame)]


def connect(protocol):
    protocol.hello(None, None)
    return receive(protocol, {"type": "greeting", "limits": {"frame_bytes": 1000, "calls_per_connection": 9}, **HASHES})


def rows(id, *keys):
    table = {"key": ["k"], "columns": [{"name": "k", "type": "i32"}], "rows": [{"k": key} for key in keys]}
    return {"type": "subscribed", "id": id, "tx": 1, "tables": {"t": table}}


def error(id, status, code):
    return {"type": "error", "id": id, "status": status, "error": {"code": code, "message": code}}


@pytest.fixture
def protocol():
    protocol = Protocol(Format("json"))
    connect(protocol)
    return protocol


def test_a_call_refused_at_shutdown_is_sent_again_under_its_number(protocol):
    first, second = Future(), Future()
    protocol.call("a", {}, first)
    protocol.call("b", {}, second)
    sent = receive(protocol)
    with raises("shutting_down"):
        receive(protocol, {"type": "result", "id": 1, "result": 5}, error(2, 503, "shutting_down"))
    assert (first.result(0), second.done(), connect(protocol)) == (5, False, [{**sent[1], "settled": 1}])
    with raises("too_many_calls"):
        receive(protocol, error(2, 429, "too_many_calls"))
    assert not second.done()


def test_a_repeat_gets_the_answer_that_the_server_gives_it(protocol):
    protocol.call("a", {}, future := Future())
    receive(protocol)
    connect(protocol)
    receive(protocol, {**RESET, "schema_hash": "another"}, error(1, 404, "unknown_reducer"))
    assert future.exception(0).code == "unknown_reducer"


def test_a_reply_that_overtakes_a_renewal_waits_for_the_cache(protocol):
    protocol.subscribe({}, None, protocol.unsubscribe)
    protocol.call("a", {}, future := Future())
    receive(protocol, rows(1, 7))
    receive(protocol, RESET, {"type": "result", "id": 2, "result": None})
    assert (future.done(), list(protocol.writer.cache["t"])) == (False, [7])
    receive(protocol, rows(1, 8))
    assert (future.done(), list(protocol.writer.cache["t"])) == (True, [8])


def test_a_second_reset_renews_only_what_the_first_had_renewed(protocol):
    for _ in range(2):
        protocol.subscribe({}, None, protocol.unsubscribe)
    receive(protocol, rows(1, 1), rows(2, 2))
    assert [each["id"] for each in receive(protocol, RESET)] == [1, 2]
    assert [each["id"] for each in receive(protocol, rows(1, 3), RESET)] == [1]
    receive(protocol, rows(2, 2), rows(1, 4))
    assert sorted(protocol.writer.cache["t"]) == [2, 4]


def test_a_subscription_that_cannot_be_renewed_ends_alone(protocol, caplog):
    lost, kept = (protocol.subscribe({}, None, protocol.unsubscribe) for _ in range(2))
    receive(protocol, rows(1, 1), rows(2, 2), RESET, error(1, 404, "unknown_table"), rows(2, 2))
    assert (lost.active, lost.error.code, kept.active) == (False, "unknown_table", True)
    assert list(protocol.writer.cache["t"]) == [2]
    assert "could not be renewed" in caplog.text


def test_payloads_are_read_by_the_names_of_their_types():
    fields = [{"name": "a", "type": "dict[str, tuple[list[entity | None], timedelta]] | None"}]
    signatures = Signatures({"events": [{"name": "hit", "fields": fields}]})
    assert signatures.payload("hit", {"a": {"k": [["7", None], "PT1S"]}}) == Row(a={"k": ([7, None], timedelta(0, 1))})
    assert signatures.payload("hit", {"a": "from an older schema"}) == Row(a="from an older schema")
