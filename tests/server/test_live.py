"""`WS /v1/live`."""

import signal

import pytest
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from tests.server.conftest import check_ends_cleanly
from tests.server.live_client import Live, call, subscribe
from tests.server.process import Server, failure, transfer, wait_until

PAGE = "https://game.example"


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    limits = {"frame_bytes": 100_000, "calls_per_connection": 50, "client_queue_bytes": 200_000, "cors_origins": [PAGE]}
    limits |= {"subscriptions_per_client": 3, "connections_per_identity": 3, "calls_in_flight": 120}
    with Server(tmp_path_factory.mktemp("live"), limits=limits) as running:
        yield running
        assert running.token not in running.log()
        check_ends_cleanly(running)


def player(server, format="json", **fields):
    return Live(server, format, token=server.token, **fields)


def types(messages):
    return [message["type"] for message in messages]


@pytest.mark.parametrize("format", ["json", "msgpack"])
def test_pipelined_calls_are_answered_in_order_after_their_own_changes(server, format):
    with player(server, format) as live, Live(server, format) as onlooker:
        schema = server.anonymous.get("/v1/schema").json()
        greeting = live.greeted().greeting
        assert [greeting[name] for name in ("identity", "schema_hash", "data_hash")] == [
            server.identity,
            schema["schema_hash"],
            schema["data_hash"],
        ]
        wanted = subscribe(1, "from serial where number = ?", params=[str(2**64 - 1)])
        assert onlooker.greeted().ask(wanted)[0]["tables"]["serial"]["key"] == ["entity_id"]
        found = live.ask(
            wanted,
            subscribe(2, events={"kinds": ["shouted"]}),
            call(3, "spawn", number=str(2**64 - 1)),
            call(4, "crash"),
            {"type": "call", "id": 5},
            call(6, "shout", words="<b>"),
            {"type": "unsubscribe", "id": 1},
            call(7, "spawn", number=str(2**64 - 1)),
        )
        assert types(found) == [
            *["subscribed"] * 2,
            "update",
            "result",
            *["error"] * 2,
            "update",
            "result",
            "unsubscribed",
            "result",
        ]
        inserts = [{"entity_id": found[3]["result"], "number": str(2**64 - 1)}]
        assert (found[2]["tx"], found[2]["changes"]) == (
            found[3]["tx"],
            [{"id": 1, "tables": {"serial": {"inserts": inserts}}}],
        )
        assert [(each["status"], each["error"]["code"]) for each in found[4:6]] == [
            (500, "reducer_failed"),
            (422, "invalid_message"),
        ]
        assert (found[6]["events"][0]["payload"], "secret" in str(found)) == ({"words": "<b>"}, False)
        assert onlooker.next() == found[2]
        assert onlooker.ask(call(1, "whoami"))[-1]["status"] == 401


def test_nothing_is_sent_before_it_is_durable_and_calls_in_flight_are_bounded(server):
    with player(server) as live, Live(server) as onlooker:
        onlooker.greeted().ask(subscribe(1, events={}))
        live.greeted()
        with server.disk_held():
            live.send(*(call(id, "shout", words="x") for id in range(52)))
            wait_until(lambda: server.metric("worldstore_calls_in_flight") == 50)
            for client in (live, onlooker):
                with pytest.raises(TimeoutError):
                    client.next(0.1)
        assert [(each["id"], each.get("status")) for each in (live.next() for _ in range(52))] == [
            (id, None if id < 50 else 429) for id in range(52)
        ]
        txs = [onlooker.next()["tx"] for _ in range(50)]
        assert txs == [*range(txs[0], txs[0] + 50)]
    assert server.metric("worldstore_calls_in_flight") == 0


def test_one_identity_leaves_room_for_the_calls_of_others(server):
    token = server.anonymous.post("/v1/identity").json()["token"]
    with Live(server, token=token) as first, Live(server, token=token) as second, player(server) as other:
        for live in (first, second, other):
            live.greeted()
        with server.disk_held():
            for live, count, in_flight in ((first, 50, 50), (second, 50, 61), (other, 1, 62)):
                live.send(*(call(id, "shout", words="x") for id in range(count)))
                wait_until(lambda in_flight=in_flight: server.metric("worldstore_calls_in_flight") == in_flight)
        assert ([second.next().get("status") for _ in range(50)].count(429), other.next()["type"]) == (39, "result")


def test_a_session_repeats_no_call_and_forgets_those_that_are_settled(server):
    def numbered(seq, settled=0):
        return {**call(seq, "transfer", **transfer(f"live-{seq}")), "seq": seq, "settled": settled}

    with player(server, session="s") as first, first.greeted() and Live(server, hello=False) as second:
        before = first.ask(numbered(1), numbered(2))
        second.send({"type": "hello", "token": server.token, "session": "s"})
        assert first.ending() == ("replaced", 1013)
        after = second.greeted().ask(numbered(2), numbered(3, 2))
        assert (after[0], after[1]["result"]) == (before[1], before[1]["result"] - 1)
        assert server.rows("select rows from table_memory where name = '_idempotency'") == [[1]]
        assert second.ask(numbered(4, 4))[0]["error"]["code"] == "invalid_message"


def test_a_slow_client_is_told_why_it_is_dropped_and_holds_nobody_up(server):
    with Live(server) as slow, player(server) as live:
        slow.greeted().ask(subscribe(1, events={}))
        live.greeted()
        for id in range(2000):
            assert live.ask(call(id, "shout", words="x" * 90_000))[0]["type"] == "result"
            if id % 20 == 0 and 'reason="too_slow"' in server.anonymous.get("/metrics").text:
                break
        assert slow.ending() == ("too_slow", 1013)


def test_a_restore_tells_clients_to_subscribe_again(server):
    with player(server) as live:
        tx = live.greeted().ask(subscribe(1, "from health"))[0]["tx"]
        server.result("restore", to_tx=tx)
        assert (live.next()["reason"], live.ask(subscribe(1, "from health"))[0]["tx"]) == ("restored", server.tx())
        assert types(live.ask(call(2, "spawn"))) == ["update", "result"]


@pytest.mark.parametrize(
    ("hello", "frame", "ending"),
    [
        ({"token": "wrong"}, None, ("invalid_token", 1008)),
        ({"schema_hash": "0" * 64}, None, ("outdated_client", 1008)),
        ({"session": "a b"}, None, ("invalid_message", 1008)),
        (None, '{"type": "unsubscribe", "id": 1}', ("invalid_message", 1002)),
        ({}, '{"type": "hello"}', ("invalid_message", 1002)),
        ({}, "[{", ("invalid_json", 1002)),
        ({}, "[" * 500, ("json_too_deep", 1002)),
        ({}, "[5]", ("invalid_message", 1008)),
        ({}, b"[]", ("invalid_frame", 1002)),
        ({}, ['{"type": "unsub', 'scribe"}'], ("invalid_message", 1008)),
        ({}, " " * 100_001, (None, 1009)),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_connection_that_goes_wrong_ends_with_the_reason(server, hello, frame, ending):
    with Live(server, hello=hello is not None, **hello or {}) as live:
        if frame is not None:
            live.socket.send(frame)
        assert live.ending() == ending


def test_a_broken_msgpack_frame_and_odd_values(server):
    with player(server, "msgpack") as live:
        odd = [{**call(1, "echo", value={1: b"x"}), "key": "k"}, {**call(2, "echo"), "args": [1]}]
        assert [each.get("status", 200) < 500 for each in live.greeted().ask(*odd)] == [True, True]
        live.socket.send(b"\x91" * 50_000)
        assert live.ending() == ("invalid_msgpack", 1002)


def test_limits_on_subscriptions_and_connections(server):
    wait_until(lambda: server.metric("worldstore_subscribers") == 0)
    with player(server) as live, Live(server, headers={"authorization": f"Bearer {server.token}"}) as second:
        found = live.greeted().ask(
            *(subscribe(id, "from health") for id in (1, 1, 2, 3, 4)), {"type": "unsubscribe", "id": 9}
        )
        codes = [each.get("error", {}).get("code") for each in found]
        assert codes == [None, "duplicate_id", None, None, "too_many_subscriptions", "unknown_subscription"]
        assert (second.greeted().greeting["identity"], server.metric("worldstore_subscriptions")) == (
            server.identity,
            3,
        )
        with player(server) as third, third.greeted() and player(server) as fourth:
            assert fourth.ending() == ("too_many_connections", 1013)


def test_only_the_configured_pages_may_use_the_server(server):
    url = server.url.replace("http", "ws") + "/v1/live"
    for options, status in (
        ({"origin": "https://other.example"}, 403),
        ({"subprotocols": ["worldstore.v9.json"]}, 400),
    ):
        with pytest.raises(InvalidStatus) as raised, connect(url, proxy=None, **options):
            pass
        assert raised.value.response.status_code == status
    for origin in (PAGE, server.url):
        with Live(server, headers={"origin": origin}) as live:
            live.greeted()
    allowed = "access-control-allow-origin"
    assert server.player.post("/v1/call/whoami", headers={"origin": PAGE}).headers[allowed] == PAGE
    assert allowed not in server.player.get("/v1/schema", headers={"origin": "https://other.example"}).headers
    asking = {
        "origin": PAGE,
        "access-control-request-method": "POST",
        "access-control-request-headers": "authorization",
    }
    assert server.anonymous.options("/v1/call/whoami", headers=asking).headers[allowed] == PAGE
    assert failure(server.anonymous.get("/v1/live")) == (400, "invalid_handshake")


@pytest.mark.slow
def test_a_closed_server_limits_rates_and_drops_the_silent(tmp_path):
    limits = {"anonymous_reads": False, "calls_per_second": 0.01, "identities_per_second": 0.01, "request_seconds": 1}
    with Server(tmp_path, limits=limits) as server, Live(server, hello=False) as silent, player(server) as live:
        assert (
            failure(server.anonymous.get("/v1/schema"))
            == failure(server.anonymous.get("/metrics"))
            == (401, "missing_token")
        )
        assert "access-control-allow-origin" not in server.player.get("/v1/schema", headers={"origin": PAGE}).headers
        with Live(server) as anonymous:
            assert anonymous.ending() == ("missing_token", 1008)
        assert [each.get("status") for each in live.greeted().ask(call(1, "whoami"), call(2, "whoami"))] == [None, 429]
        assert failure(server.player.post("/v1/call/whoami")) == (429, "too_many_calls")
        assert failure(server.anonymous.post("/v1/identity")) == (429, "too_many_identities")
        assert {server.admin.post(path).status_code for path in ("/v1/call/whoami", "/v1/identity") * 3} == {200}
        assert silent.ending()[0] == "request_timeout"
        with player(server) as frozen:
            frozen.greeted().socket.protocol.send_frame = lambda frame: None  # so that it answers no ping
            assert frozen.next()["error"]["code"] == "ping_timeout"
        wait_until(lambda: server.rows("select count(*) from connections") == [[1]])
        assert server.stop(signal.SIGTERM) == 0
        assert live.ending() == ("shutting_down", 1001)


@pytest.mark.slow
def test_calls_without_a_token_are_answered_beyond_the_rate_too(tmp_path):
    with Server(tmp_path, limits={"calls_per_second": 0.01}) as server, Live(server) as live:
        found = live.greeted().ask(*(call(id, "whoami") for id in range(1, 4)))
        assert [each["status"] for each in found] == [401, 429, 429]
        check_ends_cleanly(server)


@pytest.mark.slow
def test_a_failed_fsync_sends_nothing_that_was_lost(tmp_path):
    with Server(tmp_path) as server, player(server) as live:
        rows = live.greeted().ask(subscribe(1, "from health"))[0]["tables"]
        (tmp_path / "fail").touch()
        assert [(each["type"], each["status"]) for each in live.ask(call(2, "spawn"))] == [("error", 503)]
        assert live.next()["type"] == "reset"
        assert live.ask(subscribe(1, "from health"))[0]["tables"] == rows
