"""SpacetimeDB's protocol by hand, written apart from the server's encoders."""

import struct

from websockets.exceptions import ConnectionClosed
from websockets.sync.client import connect

from tests.server.process import WAIT_SECONDS

V2, V3 = "v2.bsatn.spacetimedb", "v3.bsatn.spacetimedb"


def sized(data):
    return struct.pack("<I", len(data)) + data


def text(words):
    return sized(words.encode())


def subscribe(request, query_set, *queries):
    return struct.pack("<BIII", 0, request, query_set, len(queries)) + b"".join(map(text, queries))


def unsubscribe(request, query_set, with_rows=True):
    return struct.pack("<BII?", 1, request, query_set, with_rows)


def query(request, sql):
    return struct.pack("<BI", 2, request) + text(sql)


def call(request, name, arguments=b"", procedure=False):
    return struct.pack("<BIB", 3 + procedure, request, 0) + text(name) + sized(arguments)


class Wire:
    """`next` gives a frame without its first byte. Over version 2, that is one message."""

    def __init__(self, server, protocol=V2, path="/v1/database/world/subscribe", **options):
        address = server.url.replace("http", "ws") + path
        self.socket = connect(address, subprotocols=protocol and [protocol], proxy=None, close_timeout=1, **options)

    def __enter__(self):
        self.socket = self.socket.__enter__()
        greeting = self.next()
        assert greeting[0] == 0
        self.identity, self.token = greeting[32:0:-1].hex(), greeting[53:].decode()
        return self

    def __exit__(self, *exception):
        self.socket.__exit__(*exception)

    def next(self, timeout=WAIT_SECONDS):
        frame = self.socket.recv(timeout)
        assert frame[0] == 0
        return frame[1:]

    def ask(self, message):
        self.socket.send(message)
        return self.next()

    def ending(self):
        """The frames that are left, and the close frame's code and reason."""
        frames = []
        try:
            while True:
                frames.append(self.next())
        except ConnectionClosed as closed:
            return frames, closed.rcvd.code, closed.rcvd.reason
