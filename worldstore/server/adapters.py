"""What another protocol gives the server, to be served on the same port with the same limits."""

from collections.abc import Sequence
from typing import Protocol

from starlette.types import Receive, Scope, Send
from websockets.http11 import Request as Handshake

from worldstore.server.live.session import Session, Socket


class Endpoint(Protocol):
    """Where WebSockets of one protocol connect."""

    @property
    def subprotocols(self) -> Sequence[str]: ...

    def takes(self, path: str) -> bool:
        """The path is as it was sent, without its query."""

    def open(self, handshake: Handshake, subprotocol: str | None, socket: Socket) -> Session:
        """An `Error` refuses the handshake."""


class Adapter(Endpoint, Protocol):
    prefixes: tuple[str, ...]
    """Of the paths of its HTTP routes."""
    exposed_headers: tuple[str, ...]
    """Those of its replies that a page of another origin may read."""

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        """It names the caller and sends errors by itself."""
