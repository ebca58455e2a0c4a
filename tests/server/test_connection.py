"""What a client library would not send, or would hide."""

import contextlib
import json
import re
import socket

import pytest

from tests.server.process import failure, last_reply, read_reply, read_to_end, wait_until

ECHO = "/v1/call/echo"
CHUNKED = "Transfer-Encoding: chunked\r\n"


def chunk(data):
    return b"%x\r\n%b\r\n" % (len(data), data)


def results(stream):
    return [int(found) for found in re.findall(rb'"result":([0-9]+)', stream)]


@pytest.mark.parametrize(
    "request_bytes",
    [
        b"hello\r\n\r\n",
        b"GET /\xff HTTP/1.1\r\n\r\n",
        b"GET /v1/ping HTTP/1.1\r\nno colon\r\n\r\n",
        b"POST /v1/sql HTTP/1.1\r\nContent-Length: -1\r\n\r\n",
        b"POST /v1/sql HTTP/1.1\r\nContent-Length: 1\r\nTransfer-Encoding: chunked\r\n\r\n",
        b"POST /v1/sql HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\nnot a size\r\n",
        b"CONNECT 127.0.0.1:1 HTTP/1.1\r\n\r\n",
        b"GET http://127.0.0.1 HTTP/1.1\r\n\r\n",
    ],
)
def test_malformed_http_gets_an_error_in_json(server, request_bytes):
    assert failure(server.exchange(request_bytes)) == (400, "invalid_http")


@pytest.mark.parametrize(
    "request_bytes",
    [
        b"GET /v1/ping HTTP/1.1\r\nX: %b\r\n\r\n" % (b"x" * 17_000),
        b"GET /v1/ping HTTP/1.1\r\n%b\r\n" % (b"X: x\r\n" * 5000),
        b"GET /%b HTTP/1.1\r\n\r\n" % (b"x" * 17_000),
        b"GET /v1/ping HTTP/1.1\r\nNever-Ends: %b" % (b"x" * 1_000_000),
        b"POST /v1/sql HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n0\r\nTrailer: %b" % (b"x" * 1_000_000),
    ],
    ids=["one", "many", "url", "unfinished", "trailer"],
)
def test_headers_are_bounded(server, request_bytes):
    assert failure(server.exchange(request_bytes)) == (431, "headers_too_large")


@pytest.mark.parametrize("path", [ECHO, "/v1/sql"])
def test_a_large_body_is_refused_before_it_has_arrived(tight, path):
    declared = tight.request_bytes(path, headers=f"Content-Length: {2**60}\r\nExpect: 100-continue\r\n")
    chunked = tight.request_bytes(path, chunk(b" " * 3000) * 2, CHUNKED)
    assert failure(tight.exchange(declared)) == failure(tight.exchange(chunked)) == (413, "body_too_large")


def test_a_body_of_exactly_the_limit_is_taken(tight):
    assert tight.player.post(ECHO, content=b'{"value": 1}'.ljust(4096)).json()["result"] == 1


def test_a_request_may_arrive_in_pieces(server):
    request = server.request_bytes(ECHO, chunk(b'{"val') + chunk(b'ue": 5}') + chunk(b""), CHUNKED)
    with server.connect() as connection:
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        for byte in request:
            connection.sendall(bytes([byte]))
        assert read_reply(connection).json()["result"] == 5


def test_a_large_body_and_reply_pass_whole(server):
    assert server.call("echo", value="ab" * 2_000_000) == "ab" * 2_000_000


def test_an_offer_to_upgrade_is_declined_and_the_body_kept(server):
    request = server.request_bytes(ECHO, b'{"value": 5}', "Connection: Upgrade\r\nUpgrade: h2c\r\n")
    with server.connect() as connection:
        for _ in range(2):
            connection.sendall(request)
            assert read_reply(connection).json()["result"] == 5


def test_the_quick_reply_equals_the_plain_one(server):
    quick, plain = (
        server.exchange(server.request_bytes(ECHO, b'{"value": 5}', h)) for h in ("", "Connection: close\r\n")
    )
    assert quick.content == plain.content
    assert dict(plain.headers) == {**quick.headers, "connection": "close", "date": plain.headers["date"]}


@pytest.mark.parametrize("ending", ["close", "garbage", "bad chunk"])
def test_pipelined_calls_are_answered_in_order(server, ending):
    requests = [server.request_bytes(ECHO, b'{"value": %d}' % number) for number in range(200)]
    endings = {
        "close": b"GET /v1/ping HTTP/1.1\r\nConnection: close\r\n\r\n",
        "garbage": b"garbage\r\n",
        "bad chunk": server.request_bytes(ECHO, b"not a size\r\n", CHUNKED),
    }
    with server.connect() as connection:
        connection.sendall(b"".join(requests) + endings[ending])
        assert results(read_to_end(connection)) == list(range(200))


def test_a_body_that_is_cut_short_is_not_a_call_without_arguments(server):
    before = server.tx()
    with server.connect() as connection:
        connection.sendall(server.request_bytes("/v1/call/spawn", headers="Content-Length: 10\r\n"))
        connection.shutdown(socket.SHUT_WR)
        assert read_to_end(connection) == b""
    assert server.player.post("/v1/call/whoami").json()["tx"] == before


def test_a_client_that_leaves_does_not_undo_its_call(server):
    request = server.request_bytes("/v1/call/shout", json.dumps({"words": "bye"}).encode())
    before = server.tx()
    with server.disk_held(), server.connect() as connection:
        connection.sendall(request * 2)
        wait_until(lambda: server.metric("worldstore_calls_in_flight") == 1)
    wait_until(lambda: server.metric("worldstore_calls_in_flight") == 0)
    assert server.player.post("/v1/call/whoami").json()["tx"] > before


def test_slow_and_silent_clients_are_dropped(tight):
    with tight.connect() as silent, tight.connect() as slow_head, tight.connect() as slow_body:
        slow_head.sendall(b"GET /v1/ping HTTP/1.1\r\n")
        slow_body.sendall(tight.request_bytes(ECHO, b"{", "Content-Length: 10\r\n"))
        assert failure(last_reply(slow_head)) == failure(last_reply(slow_body)) == (408, "request_timeout")
        assert read_to_end(silent) == b""


@pytest.mark.slow
def test_a_client_that_stops_reading_is_dropped(tight):
    query = tight.request_bytes("/v1/sql", b"select repeat('x', 30000000)", token=tight.admin_token)
    with tight.connect() as connection:
        connection.sendall(query)
        assert connection.recv(12) == b"HTTP/1.1 200"

        def is_reset():
            # A close sits behind the unread reply, and shows only when something is sent.
            with contextlib.suppress(ConnectionError):
                connection.sendall(b"\r\n")
                return False
            return True

        wait_until(is_reset)
        assert tight.call("echo", value=1) == 1
