import os
import signal
import socket
import sys

import pytest

import worldstore as ws
from tests.server import arena
from tests.server.process import Server, failure, last_reply, transfer, wait_until
from worldstore.server import serve
from worldstore.server.listener import local_url
from worldstore.storage.lock import read_holder

pytestmark = pytest.mark.slow

ENDLESS = "select sum(hash(a.range + b.range)) from range(1000000) a, range(1000000) b"


def is_listening(server):
    try:
        server.connect().close()
    except ConnectionError:
        return False
    return True


def test_a_second_process_is_told_who_serves_the_folder(server):
    with pytest.raises(ws.FolderLocked, match=f"process {server.process.pid} .* serves it at {server.url}"):
        ws.World.open(arena.module(), server.data)


def test_a_port_in_use_is_a_clear_error(server):
    with ws.World.memory(arena.module()) as world, pytest.raises(ws.Error, match=f"Port {server.port} ") as caught:
        serve(world, port=server.port)
    assert caught.value.code == "port_in_use"


@pytest.mark.parametrize(("host", "port"), [("127.0.0.1", 65536), ("127.0.0.1", -1), ("a..b", 0)])
def test_an_impossible_address_is_a_clear_error(host, port):
    with ws.World.memory(arena.module()) as world, pytest.raises(ws.Error) as caught:
        serve(world, host, port)
    assert caught.value.code == "cannot_listen"


@pytest.mark.parametrize(
    ("bound", "url"), [("0.0.0.0", "http://127.0.0.1:80"), ("::", "http://[::1]:80"), ("::1", "http://[::1]:80")]
)
def test_the_url_is_one_that_a_local_client_can_reach(bound, url):
    class Bound:
        def getsockname(self):
            return bound, 80

    assert local_url(Bound()) == url


def test_serve_announces_before_it_is_ready_and_leaves_the_process_as_it_was(tmp_path):
    def on_ready(url):
        socket.create_connection(("127.0.0.1", int(url.rpartition(":")[2]))).close()
        announced.append(read_holder(tmp_path).url == url)
        os.kill(os.getpid(), signal.SIGINT)

    announced, before = [], (signal.getsignal(signal.SIGINT), sys.getswitchinterval())
    with ws.World.open(arena.module(), tmp_path) as world:
        serve(world, port=0, on_ready=on_ready)
        assert (announced, read_holder(tmp_path).url) == ([True], None)
        assert (signal.getsignal(signal.SIGINT), sys.getswitchinterval()) == before
        assert world.call("transfer", **transfer("after")) == 999


def test_a_signal_lets_calls_in_flight_be_answered(tmp_path):
    with Server(tmp_path) as server:
        with server.disk_held():
            waiting = [server.send("/v1/call/transfer", transfer(str(number))) for number in range(5)]
            wait_until(lambda: server.metric("worldstore_calls_in_flight") == 5)
            server.process.terminate()
            wait_until(lambda: not is_listening(server))
        assert [last_reply(connection).status_code for connection in waiting] == [200] * 5
        assert (server.process.wait(20), server.log()) == (0, "")
    with ws.World.open(arena.module(), server.data) as world:
        assert (len(world.sql("from receipt")), world.warnings) == (5, [])


def test_nothing_keeps_the_server_from_stopping(tmp_path):
    with Server(tmp_path, limits={"shutdown_seconds": 0.2, "sql_seconds": 60}) as server:
        assert server.rows("select 1") == [[1]]
        unfinished = server.connect()
        unfinished.sendall(server.request_bytes("/v1/call/spawn", b"{", "Content-Length: 2\r\n"))
        query = server.send("/v1/sql", {"sql": ENDLESS}, server.admin_token)
        wait_until(lambda: server.metric("worldstore_reads_in_flight") == 1)
        loop = server.send("/v1/call/secret_loop", {"started": str(tmp_path / "started")}, server.admin_token)
        wait_until((tmp_path / "started").exists)

        assert (server.stop(), server.log()) == (0, "")
        assert [failure(last_reply(each)) for each in (unfinished, query, loop)] == [(503, "shutting_down")] * 3
    with ws.World.open(arena.module(), server.data) as world:
        assert world.tx == 1
