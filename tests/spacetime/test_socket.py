"""What the SDK cannot send, or does not show."""

import struct

import pytest
from websockets.exceptions import InvalidStatus

from tests.server.process import Server, wait_until
from tests.spacetime.wire import V2, V3, Wire, call, query, sized, subscribe, text, unsubscribe

ONE_ACCOUNT = "select * from account where id = 7"
REFUSED = b"\3\0"


def transfer(request, id, amount=1):
    return call(request, "transfer", text(id) + struct.pack("<qqi", 7, 8, amount))


def account(balance):
    """A list of that one row, of a fixed size."""
    return b"\0\x10\0" + sized(struct.pack("<qq", 7, balance))


def balance(server):
    return server.rows("select balance from account where id = 7")[0][0]


def test_messages_are_as_the_protocol_has_them(server):
    with Wire(server) as caller, Wire(server) as other:
        old = balance(server)
        rows = b"\1\0\0\0" + text("account") + account(old)
        assert caller.ask(query(4, ONE_ACCOUNT)) == b"\5\4\0\0\0\0" + rows
        assert caller.ask(query(4, "select * from nothing")).startswith(b"\5\4\0\0\0\1")
        for client in (caller, other):
            assert client.ask(subscribe(5, 6, ONE_ACCOUNT)) == b"\1\5\0\0\0\6\0\0\0" + rows
        changes = struct.pack("<III", 1, 6, 1) + text("account") + b"\1\0\0\0\0" + account(old - 1) + account(old)
        reply = caller.ask(transfer(9, "exact"))
        assert (reply[:5], reply[13:]) == (b"\6\x09\0\0\0", b"\0" + sized(struct.pack("<q", old - 1)) + changes)
        assert other.next() == b"\4" + changes
        assert other.ask(unsubscribe(1, 6, with_rows=False)) == b"\2\1\0\0\0\6\0\0\0\1"
        assert b"unknown_subscription" in other.ask(unsubscribe(1, 6))


def test_version_3_takes_and_sends_several_messages_in_a_frame(server):
    with Wire(server, V3) as client:
        reply = client.ask(call(1, "whoami") + call(2, "whoami"))
        while len(reply) < 108:
            reply += client.next()
        assert [(reply[at + 1], reply[at + 49 : at + 17 : -1].hex()) for at in (0, 54)] == [
            (1, client.identity),
            (2, client.identity),
        ]


@pytest.mark.parametrize(
    ("protocol", "frame", "code", "reason"),
    [
        (V3, transfer(1, "cut")[:-1], 1002, "invalid_frame"),
        (V3, transfer(1, "whole") + b"\3", 1002, "invalid_frame"),
        (V2, transfer(1, "one") + transfer(2, "two"), 1002, "invalid_frame"),
        (V3, b"", 1002, "invalid_frame"),
        (V3, b"\x09", 1002, "invalid_frame"),
        (V3, struct.pack("<BIII", 0, 1, 1, 2**32 - 1), 1002, "invalid_frame"),
        (V3, call(1, "worldstore bindings", b"\xff", procedure=True), 1002, "invalid_frame"),
        (V3, "text", 1002, "invalid_frame"),
        (V3, transfer(1, "large" * 1000), 1009, "4096 bytes"),
    ],
    ids=range(9),
)
def test_a_bad_frame_closes_its_connection_and_does_nothing_else(server, protocol, frame, code, reason):
    with Wire(server) as bystander, Wire(server, protocol) as client:
        before = balance(server)
        client.socket.send(frame)
        _, given_code, given_reason = client.ending()
        assert given_code == code and reason in given_reason
        assert bystander.ask(query(1, ONE_ACCOUNT)).endswith(account(before))


def test_a_subscriber_is_told_what_was_wrong_with_its_frame(server):
    with Wire(server) as client:
        client.ask(subscribe(1, 2, ONE_ACCOUNT))
        client.socket.send(b"\3\0")
        ((last,), _, _) = client.ending()
        assert last.startswith(REFUSED + b"\1\0\0\0\2\0\0\0") and b"the data ends too soon" in last


@pytest.mark.parametrize("arguments", [text("short"), text("long") + bytes(21), sized(b"\xff") + bytes(20)])
def test_bad_arguments_fail_only_their_call(server, arguments):
    with Wire(server) as client:
        reply = client.ask(call(1, "transfer", arguments))
        assert reply[13] == 2 and b"invalid_arguments: transfer()" in reply
        assert client.ask(call(2, "whoami"))[13] == 0


def test_nothing_is_told_before_it_is_durable(server):
    with Wire(server) as caller, Wire(server) as other:
        other.ask(subscribe(1, 1, ONE_ACCOUNT))
        with server.disk_held():
            caller.socket.send(transfer(1, "held"))
            wait_until(lambda: server.metric("worldstore_calls_in_flight") == 1)
            for client in (caller, other):
                with pytest.raises(TimeoutError):
                    client.next(0.05)
        assert (caller.next()[13], other.next()[0]) == (0, 4)
    wait_until(lambda: server.metric("worldstore_subscribers") == 0)
    assert server.metric("worldstore_calls_in_flight") == 0


def test_a_failed_disk_acknowledges_nothing(tmp_path):
    with Server(tmp_path) as server, Wire(server) as caller, Wire(server) as other:
        other.ask(subscribe(1, 1, ONE_ACCOUNT))
        (tmp_path / "fail").touch()
        reply = caller.ask(transfer(1, "lost"))
        assert reply[13] == 3 and b"storage_failed" in reply
        ((last,), _, reason) = other.ending()
        assert last.startswith(REFUSED) and reason == "reset"


def test_a_set_of_queries_keeps_to_the_limits_and_starts_whole_or_not_at_all(server):
    some = "select * from account where id < 9"
    with Wire(server) as client:
        for queries, code in [
            ([ONE_ACCOUNT] * 5, b"too_many_subscriptions"),
            ([some] * 3, b"too_many_rows"),
            ([some, "select * from secret_lair"], b"unknown_table"),
            ([], b"invalid_message"),
        ]:
            reply = client.ask(subscribe(1, 1, *queries))
            assert reply.startswith(REFUSED) and code in reply
        assert server.metric("worldstore_subscriptions") == 0
        assert client.ask(subscribe(1, 1, some, some))[0] == 1
        assert b"duplicate_id" in client.ask(subscribe(2, 1, some))


def test_a_token_may_be_in_a_header_or_the_url_and_connections_are_counted(server):
    ticket = server.player.post("/v1/identity/websocket-token").json()["token"]
    path = "/v1/database/world/subscribe?compression=Gzip&token="
    with (
        Wire(server, additional_headers={"authorization": f"Bearer {server.token}"}) as first,
        Wire(server, path=path + server.token) as second,
        Wire(server, path=path + ticket, origin="https://game.example") as third,
    ):
        assert {first.identity, second.identity, third.identity} == {server.identity}
        assert third.token == ticket
        with pytest.raises(Exception, match="too_many_connections"), Wire(server, path=path + ticket):
            pass


@pytest.mark.parametrize(
    ("options", "status", "code"),
    [
        ({"path": "/v1/database/other/subscribe"}, 404, b"unknown_database"),
        ({"path": "/v1/database/world/x/subscribe"}, 404, b"unknown_route"),
        ({"path": "/v1/database/world/subscribe?token=%ff"}, 401, b"invalid_token"),
        ({"path": "/v1/database/world/subscribe?token="}, 401, b"invalid_token"),
        ({"protocol": "v1.json.spacetimedb"}, 400, b"unknown_protocol"),
        ({"protocol": None}, 400, b"unknown_protocol"),
        ({"origin": "https://other.example"}, 403, b"forbidden_origin"),
    ],
)
def test_refused_handshakes(server, options, status, code):
    with pytest.raises(InvalidStatus) as refused, Wire(server, **options):
        pass
    assert refused.value.response.status_code == status and code in refused.value.response.body


def test_a_subscription_too_large_to_drop_closes_its_connection(server):
    with Wire(server) as client:
        client.ask(subscribe(1, 1, "select * from receipt where id like 'many%'"))
        for number in range(21):
            assert client.ask(transfer(2, f"many{number}"))[13] == 0
        client.socket.send(unsubscribe(3, 1))
        ((last,), _, reason) = client.ending()
        assert last.startswith(REFUSED) and reason == "too_many_rows"


@pytest.mark.slow
def test_a_client_that_does_not_read_is_closed(tmp_path):
    with Server(tmp_path, limits={"client_queue_bytes": 1 << 16}) as server, Wire(server, max_queue=1) as client:
        client.ask(subscribe(1, 1, "select * from shouted"))
        for _ in range(200):
            server.call("shout", words="a" * 500_000)
            if server.metric("worldstore_subscribers") == 0:
                break
        frames, _, reason = client.ending()
        assert frames[-1].startswith(REFUSED) and reason == "too_slow"
