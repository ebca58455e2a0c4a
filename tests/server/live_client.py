"""The live protocol by hand, over a real socket."""

from collections import deque

import msgspec
from websockets.exceptions import ConnectionClosed
from websockets.sync.client import connect

from tests.server.process import WAIT_SECONDS


class Live:
    def __init__(self, server, format="json", hello=True, headers=None, **fields):
        self.codec = getattr(msgspec, format)
        self.socket = connect(
            server.url.replace("http", "ws") + "/v1/live",
            subprotocols=[f"worldstore.v1.{format}"],
            additional_headers=headers,
            proxy=None,
            max_size=None,
            close_timeout=1,
        ).__enter__()
        self.waiting = deque()
        if hello:
            self.send({"type": "hello", **fields})

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.socket.__exit__(*exception)

    def send(self, *messages):
        self.socket.send(self.codec.encode(messages), text=self.codec is msgspec.json)

    def next(self, timeout=WAIT_SECONDS):
        while not self.waiting:
            self.waiting += self.codec.decode(self.socket.recv(timeout))
        return self.waiting.popleft()

    def greeted(self):
        self.greeting = self.next()
        assert self.greeting["type"] == "greeting", self.greeting
        return self

    def ask(self, *messages):
        """All that arrives, up to the last one's answer."""
        self.send(*messages)
        found = [self.next()]
        while found[-1].get("id") != messages[-1]["id"]:
            found.append(self.next())
        return found

    def ending(self):
        """The code of the `closed` message, if there is one, and the close frame's."""
        last = {}
        try:
            while True:
                last = self.next()
        except ConnectionClosed as closed:
            return last["error"]["code"] if last.get("type") == "closed" else None, closed.rcvd and closed.rcvd.code


def call(id, reducer, /, **arguments):
    return {"type": "call", "id": id, "reducer": reducer, "args": arguments}


def subscribe(id, sql=None, **fields):
    return {"type": "subscribe", "id": id, **({"sql": sql} if sql else {}), **fields}
