"""What a region gets from the gateway, byte for byte. A socket stands in for the region."""

import http.client
import json
import socket
from contextlib import closing

import pytest

from tests.server.process import WAIT_SECONDS

EMPTY = b"HTTP/1.1 200 OK\r\ncontent-length: 0\r\n\r\n"


@pytest.fixture
def region():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.settimeout(WAIT_SECONDS)
        yield listener


def connect(land, region, **limits):
    url = land.new_gateway({0: f"http://localhost:{region.getsockname()[1]}"}, **limits)
    return closing(http.client.HTTPConnection(url.removeprefix("http://"), timeout=WAIT_SECONDS))


def outcome(client):
    reply = client.getresponse()
    return reply.status, json.load(reply)["error"]["code"]


def test_nothing_is_added_changed_followed_or_kept(land, region, monkeypatch):
    monkeypatch.setenv("http_proxy", land.url)
    monkeypatch.setenv("no_proxy", "")
    with connect(land, region) as client:
        client.request("GET", "/regions/0/a/../%7e%2f%zz//[b]|")
        with region.accept()[0] as connection:
            first = connection.recv(4096)
            line, *headers = first.strip().split(b"\r\n")
            assert line == b"GET /a/../%7e%2f%zz//[b]| HTTP/1.1"
            assert {header.split(b":")[0].lower() for header in headers} == {b"host", b"x-forwarded-for"}
            given = b"location: /c\r\nset-cookie: a=b; Path=/\r\ncontent-encoding: gzip\r\ncontent-length: 2"
            connection.sendall(b"HTTP/1.1 307 Elsewhere\r\n" + given + b"\r\n\r\nhi")
            reply = client.getresponse()
            assert (reply.status, reply.headers["location"], reply.read()) == (307, "/regions/0/c", b"hi")
            client.request("GET", "/regions/0/a/../%7e%2f%zz//[b]|")
            assert connection.recv(4096) == first


@pytest.mark.parametrize("method", ["GET", "DELETE", "POST"])
def test_a_request_on_a_kept_connection_is_not_sent_again(land, region, method):
    with connect(land, region) as client:
        client.request(method, "/regions/0/a")
        with region.accept()[0] as connection:
            connection.recv(4096)
            connection.sendall(EMPTY)
            client.getresponse().read()
            client.request(method, "/regions/0/b")
            assert connection.recv(4096).startswith(f"{method} /b ".encode())
        assert outcome(client) == (503, "outcome_unknown")
        region.setblocking(False)
        with pytest.raises(BlockingIOError):
            region.accept()


def test_half_a_reply_does_not_pass_for_all_of_it(land, region):
    with connect(land, region) as client:
        client.request("GET", "/regions/0/a")
        with region.accept()[0] as connection:
            connection.recv(4096)
            connection.sendall(b"HTTP/1.1 200 OK\r\ntransfer-encoding: chunked\r\n\r\n2\r\nhi\r\n")
            reply = client.getresponse()
            assert reply.read(2) == b"hi"
        with pytest.raises(http.client.IncompleteRead):
            reply.read()


@pytest.mark.parametrize("size", [0, pytest.param(16 << 20, marks=pytest.mark.slow)])
def test_a_silent_region_is_given_up_on_even_if_it_takes_no_body(land, region, size):
    with connect(land, region, request_seconds=2 if size else 0.2, body_bytes=32 << 20) as client:
        client.request("POST", "/regions/0/a", b"a" * size)
        assert outcome(client) == (503, "outcome_unknown")


def test_a_large_body_arrives_whole(land, region):
    body = bytes(range(256)) * 8192
    with connect(land, region, body_bytes=len(body)) as client:
        client.request("POST", "/regions/0/a", body)
        with region.accept()[0] as connection, connection.makefile("rb") as stream:
            stream.readline()
            assert http.client.parse_headers(stream)["content-length"] == str(len(body))
            assert stream.read(len(body)) == body


def test_a_header_that_is_not_text_is_refused(land, region):
    with connect(land, region) as client:
        client.request("POST", "/v1/call/where", headers={"idempotency-key": b"\xff"})
        assert outcome(client) == (400, "invalid_http")
