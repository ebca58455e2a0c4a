"""One HTTP connection: uvicorn's, with the limits that it lacks, and with our errors in place of its plain text."""

import asyncio
import time
from collections.abc import Sequence, Sized
from typing import Any

import httptools
from uvicorn.protocols.http.flow_control import FlowControl
from uvicorn.protocols.http.httptools_impl import STATUS_LINE, HttpToolsProtocol, RequestResponseCycle

from worldstore.declare.config import Limits
from worldstore.engine.caller import ANONYMOUS
from worldstore.errors import Error
from worldstore.server.adapters import Endpoint
from worldstore.server.failures import BadRequest, HeadersTooLarge, RequestTimeout, error_to_json
from worldstore.server.replies import SEND_AT_ONCE, encode_json
from worldstore.server.tokens import Tokens, bearer_token

IDLE_SECONDS = 75
"""Longer than most clients keep an idle connection, so that it is seldom closed under a request."""
LINGER_SECONDS = 2
"""How long a refused client may go on sending. Closing under it would reset the connection and lose the reply."""

_SUCCESS = b"HTTP/1.1 200 OK\r\n%bcontent-type: application/json\r\ncontent-length: %d\r\n\r\n%b"


class Connection(HttpToolsProtocol):
    """The server calls `check_deadline` now and then, which costs a request less than a timer of its own."""

    def __init__(self, limits: Limits, endpoints: Sequence[Endpoint], **uvicorn_options: Any) -> None:
        super().__init__(**uvicorn_options)
        self._limits, self._endpoints = limits, endpoints
        self._close_at = time.monotonic() + limits.request_seconds
        self._receiving = False
        self._refused = False
        self._upgrade_declined = False
        self._unplaced_bytes = 0
        """Received since the parser last finished a head or gave a piece of a body."""
        self._answering: RequestResponseCycle | None = None
        """The request whose turn it is. `cycle` is the last that arrived."""
        self._unsent_bytes = 0
        self._last_sent_at = 0.0

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self.flow = _PipelineFlow(transport, self.pipeline)

    def connection_lost(self, exc: Exception | None) -> None:
        if self._answering is not None:
            self._answering.disconnected = True
        super().connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        while data and not self._refused:
            self._unplaced_bytes += len(data)
            try:
                self.parser.feed_data(data)
            except httptools.HttpParserUpgrade as upgrade:
                data = self._after_upgrade(data[upgrade.args[0] :])
                continue
            except httptools.HttpParserError as error:
                cause = error.__context__
                malformed = BadRequest("invalid_http", "The request is not valid HTTP/1.1.")
                self._refuse(cause if isinstance(cause, Error) else malformed)
            if self._unplaced_bytes > self._limits.header_bytes and not self._refused:
                self._refuse(self._headers_too_large())
            return

    def on_message_begin(self) -> None:
        self._receiving = True
        self._close_at = time.monotonic() + self._limits.request_seconds
        super().on_message_begin()

    def on_headers_complete(self) -> None:
        # The parser may have been given the start of this head along with the request before it.
        self._unplaced_bytes = 0
        if (
            len(self.url) + sum([len(name) + len(value) + 4 for name, value in self.headers])
            > self._limits.header_bytes
        ):
            raise self._headers_too_large()
        self._upgrade_declined = self.parser.should_upgrade() and not self._should_upgrade()
        if not self._upgrade_declined:
            super().on_headers_complete()

    def _should_upgrade(self) -> bool:
        """Anything else is answered as HTTP."""
        path = self.url.partition(b"?")[0].decode("latin-1")
        wanted = any(each.takes(path) for each in self._endpoints) and self.parser.get_method() == b"GET"
        return wanted and super()._should_upgrade() and not self._owes_a_reply()

    def on_body(self, body: bytes) -> None:
        self._unplaced_bytes = 0
        super().on_body(body)

    def on_message_complete(self) -> None:
        self._receiving = False
        if not self._upgrade_declined:
            super().on_message_complete()

    def _start_asgi_task(self, cycle: RequestResponseCycle, app: Any) -> None:
        self._answering = cycle
        cycle.scope[SEND_AT_ONCE] = self.send_at_once  # type: ignore[literal-required]
        super()._start_asgi_task(cycle, app)

    def check_token(self, tokens: Tokens) -> None:
        """After a revocation or a ban. A token is read with its request's head, and the body may be yet to come."""
        if (cycle := self._answering) is None or cycle.response_complete:
            return
        try:
            if authorization := dict(cycle.scope["headers"]).get(b"authorization"):
                tokens.caller(bearer_token(authorization), fetch=False)
        except Error as error:
            # A request that has arrived whole may have taken effect, and is owed its answer.
            if error.code in ("token_revoked", "banned") and (cycle.more_body or cycle.response_started):
                self.transport.abort()

    def send_at_once(self, body: bytes) -> bool:
        """Send a 200 with this JSON, unless that needs more than a write. ASGI's two writes cost more than a call."""
        cycle = self._answering
        if cycle is None or not cycle.keep_alive or self.flow.write_paused or self.transport.is_closing():
            return False
        headers = b"".join([b"%b: %b\r\n" % header for header in cycle.default_headers])
        self.transport.write(_SUCCESS % (headers, len(body), body))
        cycle.response_started = cycle.response_complete = True
        self.on_response_complete()
        return True

    def on_response_complete(self) -> None:
        if self.transport.is_closing():
            return
        if self.pipeline:
            self._start_asgi_task(*self.pipeline.pop())
        if not self._receiving:
            self._close_at = time.monotonic() + IDLE_SECONDS
        self.flow.resume_reading()

    def check_deadline(self, now: float) -> None:
        unsent_bytes = self.transport.get_write_buffer_size()
        if unsent_bytes != self._unsent_bytes or not unsent_bytes:
            self._unsent_bytes, self._last_sent_at = unsent_bytes, now
        elif now - self._last_sent_at > self._limits.request_seconds:
            self.transport.abort()  # The client has stopped reading.
        if now < self._close_at or unsent_bytes or self._owes_a_reply():
            return
        if self._receiving and not self._refused:
            message = f"A request must arrive within {self._limits.request_seconds:g} seconds (limits.request_seconds)."
            self._refuse(RequestTimeout("request_timeout", message))
        else:
            self.transport.close()

    def _owes_a_reply(self) -> bool:
        """To a request that has arrived whole."""
        cycle = self._answering
        return cycle is not None and not cycle.response_complete and not cycle.more_body

    def _after_upgrade(self, rest: bytes) -> bytes:
        """What to parse next. Java's client offers HTTP/2 with every request, and the parser then skips the body."""
        if not self._upgrade_declined:
            self.handle_websocket_upgrade()
            return b""
        method, version = self.parser.get_method(), self.parser.get_http_version().encode()
        if method == b"CONNECT":
            self._refuse(BadRequest("invalid_http", "This server is not a proxy."))
        headers = [b"%b: %b\r\n" % header for header in self.headers if header[0] != b"upgrade"]
        self.parser = httptools.HttpRequestParser(self)
        return b"".join([b"%b %b HTTP/%b\r\n" % (method, self.url, version), *headers, b"\r\n", rest])

    def _headers_too_large(self) -> Error:
        message = f"The URL and headers have at most {self._limits.header_bytes} bytes (limits.header_bytes)."
        return HeadersTooLarge("headers_too_large", message)

    def _refuse(self, error: Error) -> None:
        """End the connection. The error is sent only where it cannot be taken for the reply to another request."""
        self._refused = True
        self._close_at = time.monotonic() + LINGER_SECONDS
        cycle = self.cycle
        if self._owes_a_reply():
            self._finish_with_whole_requests()
            return
        answered = cycle is not None and cycle.response_started and cycle.scope is self.scope and self._receiving
        if cycle is not None:
            cycle.disconnected = True
            cycle.message_event.set()
        if not answered:
            body = encode_json({"error": error_to_json(error, ANONYMOUS)})
            head = b"content-type: application/json\r\ncontent-length: %d\r\nconnection: close\r\n\r\n" % len(body)
            self.transport.write(STATUS_LINE[error.status] + head + body)
        self.flow.resume_reading()
        self.transport.write_eof()

    def _finish_with_whole_requests(self) -> None:
        if self.cycle.more_body:
            self.pipeline.popleft()
        last = self.pipeline[0][0] if self.pipeline else self._answering
        if last is not None:
            self.cycle, last.keep_alive = last, False


class _PipelineFlow(FlowControl):
    """Reads no more while pipelined requests are waiting, so that a client cannot queue them without end."""

    def __init__(self, transport: asyncio.Transport, pipeline: Sized) -> None:
        super().__init__(transport)
        self._pipeline = pipeline

    def resume_reading(self) -> None:
        if self.read_paused and not self._pipeline:
            super().resume_reading()
