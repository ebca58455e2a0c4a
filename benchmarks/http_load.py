"""A load generator for a server on this machine. It sends prepared bytes and parses next to nothing, to stay cheap."""

import re
import selectors
import socket
import time
from collections.abc import Iterable
from contextlib import ExitStack
from itertools import cycle

from benchmarks.measuring import BenchmarkFailed, Sample

REPLY_SECONDS = 30

_CONTENT_LENGTH = re.compile(rb"\r\ncontent-length: *([0-9]+)\r\n(?:[^\r]+\r\n)*\r\n", re.IGNORECASE)


class HttpLoad:
    """Each connection has one POST in flight. The bodies are sent in order, round and round, and all must get 200."""

    def __init__(self, port: int, path: str, token: str, bodies: Iterable[bytes], connections: int) -> None:
        self.acknowledged = 0
        self._port = port
        self._connections = connections
        head = f"POST {path} HTTP/1.1\r\nHost: 127.0.0.1:{port}\r\nAuthorization: Bearer {token}\r\n".encode()
        head += b"Content-Type: application/json\r\nContent-Length: "
        self._requests = cycle([b"%b%d\r\n\r\n%b" % (head, len(body), body) for body in bodies])

    def run(self, seconds: float) -> Sample:
        """Send for `seconds`, and then wait for the last replies."""
        with ExitStack() as stack:
            selector = stack.enter_context(selectors.DefaultSelector())
            for _ in range(self._connections):
                connection = stack.enter_context(socket.create_connection(("127.0.0.1", self._port), REPLY_SECONDS))
                connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                connection.setblocking(False)  # With a timeout, Python would poll before each send and receive.
                selector.register(connection, selectors.EVENT_READ, (connection, bytearray()))
            before, started, cpu_before = self.acknowledged, time.perf_counter(), time.thread_time()
            self._exchange(selector, started + seconds)
            elapsed = time.perf_counter() - started
            return Sample((self.acknowledged - before) / elapsed, (time.thread_time() - cpu_before) / elapsed)

    def _exchange(self, selector: selectors.BaseSelector, stop_at: float) -> None:
        for key in selector.get_map().values():
            key.data[0].sendall(next(self._requests))
        while selector.get_map():
            ready = selector.select(REPLY_SECONDS)
            if not ready:
                raise BenchmarkFailed(f"The server did not reply within {REPLY_SECONDS} seconds.")
            sending = time.perf_counter() < stop_at
            for key, _ in ready:
                connection, reply = key.data
                if _receive(connection, reply):
                    self.acknowledged += 1
                    if sending:
                        connection.sendall(next(self._requests))
                    else:
                        selector.unregister(connection)


def _receive(connection: socket.socket, reply: bytearray) -> bool:
    """Add to `reply` what has arrived. If that completes it, check it and empty it."""
    data = connection.recv(4096)
    if not data:
        raise BenchmarkFailed("The server closed a connection.")
    reply += data
    head = _CONTENT_LENGTH.search(reply)
    if head is None or len(reply) < head.end() + int(head[1]):
        return False
    if not reply.startswith(b"HTTP/1.1 200"):
        raise BenchmarkFailed(f"The server replied: {reply.decode(errors='replace')}")
    reply.clear()
    return True
