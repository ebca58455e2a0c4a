"""Just enough of a WebSocket client for `/v1/live` on this machine. A library's would cost as much as the server."""

import selectors
import socket
import struct
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager

import httpx

from benchmarks.measuring import BenchmarkFailed

REPLY_SECONDS = 30

_TEXT, _PING, _PONG = 0x81, 0x89, 0x8A
"""The first byte of a frame that is a whole message."""
_HANDSHAKE = (
    b"GET /v1/live HTTP/1.1\r\nHost: 127.0.0.1\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n"
    b"Sec-WebSocket-Version: 13\r\nSec-WebSocket-Key: d29ybGRzdG9yZS1iZW5jaA==\r\n\r\n"
)


class LiveSocket:
    def __init__(self, connection: socket.socket) -> None:
        self.connection = connection
        self._unread = b""

    def greet(self, token: str) -> None:
        self.connection.sendall(_HANDSHAKE)
        head = b""
        while not head.endswith(b"\r\n\r\n") and head[:12] in b"HTTP/1.1 101":
            head += self._read()
        if not head.startswith(b"HTTP/1.1 101"):
            raise BenchmarkFailed(f"The server refused the handshake: {head.decode(errors='replace')}")
        self.ask(b'{"type":"hello","token":"%b"}' % token.encode(), "greeting")

    def ask(self, message: bytes, answer_type: str) -> bytes:
        """The frame that answers a message, while nothing else is on its way."""
        self.send(message)
        _, frame = next(arrivals([self]))
        if not frame.startswith(b'[{"type":"%b"' % answer_type.encode()):
            raise BenchmarkFailed(f"The server replied: {frame.decode()}")
        return frame

    def send(self, payload: bytes, kind: int = _TEXT) -> None:
        """The mask is zero, which spares the client the masking. The server unmasks all the same."""
        size = len(payload)
        head = struct.pack("!BB4x", kind, 0x80 | size) if size < 126 else struct.pack("!BBH4x", kind, 0xFE, size)
        self.connection.sendall(head + payload)

    def receive(self) -> list[bytes]:
        """Read once, and give the text frames that this completes."""
        data, frames = self._unread + self._read(), []
        while len(data) >= 2:
            start = {126: 4, 127: 10}.get(data[1], 2)
            end = start + (int.from_bytes(data[2:start]) if start > 2 else data[1])
            if len(data) < end:
                break
            kind, payload, data = data[0], data[start:end], data[end:]
            if kind == _TEXT:
                frames.append(payload)
            elif kind == _PING:
                self.send(payload, _PONG)
            else:
                raise BenchmarkFailed(f"The server closed a connection: {b' '.join([*frames[-1:], payload[2:]])!r}")
        self._unread = data
        return frames

    def _read(self) -> bytes:
        data = self.connection.recv(65536)
        if not data:
            raise BenchmarkFailed("The server closed a connection.")
        return data


@contextmanager
def connected_players(port: int, count: int) -> Iterator[list[LiveSocket]]:
    """Each has an identity of its own, and has been greeted."""
    with httpx.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False) as http:
        tokens = [http.post("/v1/identity").json()["token"] for _ in range(count)]
    with ExitStack() as stack:
        players = []
        for token in tokens:
            connection = stack.enter_context(socket.create_connection(("127.0.0.1", port), REPLY_SECONDS))
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            players.append(LiveSocket(connection))
            players[-1].greet(token)
        yield players


def arrivals(sockets: Sequence[LiveSocket]) -> Iterator[tuple[LiveSocket, bytes]]:
    """Their frames as they come, for as long as the caller goes on."""
    with selectors.DefaultSelector() as selector:
        for each in sockets:
            selector.register(each.connection, selectors.EVENT_READ, each)
        heard_at = time.monotonic()  # Not of a ping, which would keep a stalled run waiting for ever.
        while time.monotonic() < heard_at + REPLY_SECONDS:
            for key, _ in selector.select(1):
                for frame in key.data.receive():
                    heard_at = time.monotonic()
                    yield key.data, frame
    raise BenchmarkFailed(f"The server sent nothing for {REPLY_SECONDS} seconds.")
