"""Receiving request bodies, within limits."""

from starlette.types import Receive

from worldstore.errors import Busy, LimitExceeded
from worldstore.server.failures import BadRequest

MAX_UNFINISHED_BODIES = 32
"""All the bodies that are still arriving may take this many times `limits.body_bytes`."""


class Bodies:
    def __init__(self, limit_bytes: int) -> None:
        self._limit_bytes = limit_bytes
        self._held_bytes = 0

    def check_size(self, size: int) -> None:
        if size > self._limit_bytes:
            raise LimitExceeded("body_too_large", f"A body has at most {self._limit_bytes} bytes (limits.body_bytes).")

    async def read(self, receive: Receive) -> bytes:
        body = bytearray()
        try:
            while True:
                message = await receive()
                if message["type"] != "http.request":
                    raise BadRequest("invalid_http", "The connection ended before the body did.")
                part: bytes = message["body"]
                self.check_size(len(body) + len(part))
                if not message["more_body"]:
                    return b"".join((body, part)) if body else part
                if self._held_bytes + len(part) > self._limit_bytes * MAX_UNFINISHED_BODIES:
                    raise Busy("too_many_uploads", "Too many large bodies are arriving at once.", "Try again shortly.")
                body += part
                self._held_bytes += len(part)
        finally:
            self._held_bytes -= len(body)
