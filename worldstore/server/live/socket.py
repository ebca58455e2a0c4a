"""One WebSocket: its handshake and frames, a bounded queue to the client, and noticing when that has gone."""

import asyncio
import logging
import time
from collections import deque
from collections.abc import Sequence
from typing import Any

from websockets.frames import CloseCode, Frame, Opcode
from websockets.http11 import Request, Response
from websockets.protocol import State
from websockets.server import ServerProtocol
from websockets.typing import Subprotocol

from worldstore.engine.caller import ANONYMOUS
from worldstore.errors import Busy, Error, printable
from worldstore.server import origins
from worldstore.server.adapters import Endpoint
from worldstore.server.failures import BadRequest, KeysPending, RequestTimeout, ShuttingDown, TooSlow, error_to_json
from worldstore.server.live.desk import Desk
from worldstore.server.live.session import TURN_SECONDS, Session
from worldstore.server.proxies import HEADER, Proxies
from worldstore.server.replies import encode_json

LAST_WORD_SECONDS = 0.25
"""How long a server that is stopping waits for a client to agree to close."""

_SILENT = logging.Logger("worldstore.frames", logging.CRITICAL + 1)
"""The library would log frames, and so tokens, for anyone who turns on debugging."""
_CLOSE_CODES = {
    400: CloseCode.PROTOCOL_ERROR,
    413: CloseCode.MESSAGE_TOO_BIG,
    429: CloseCode.TRY_AGAIN_LATER,
    500: CloseCode.INTERNAL_ERROR,
    503: CloseCode.GOING_AWAY,
}


class LiveSocket(asyncio.Protocol):
    """uvicorn hands it the transport, and then the request again. The server calls `check_deadline` now and then."""

    transport: asyncio.Transport
    address: str

    def __init__(
        self, desk: Desk, endpoints: Sequence[Endpoint], proxies: Proxies, server_state: Any, **uvicorn_options: Any
    ) -> None:
        self._desk, self._limits, self._endpoints = desk, desk.limits, endpoints
        self._proxies = proxies
        self._subprotocol: Subprotocol | None = None
        self._all = server_state.connections
        self._protocol = ServerProtocol(
            select_subprotocol=lambda *_: self._subprotocol, max_size=self._limits.frame_bytes, logger=_SILENT
        )
        self._session: Session | None = None
        self._binary = self._paused = self._pinged = False
        self._reading = True
        self._message, self._message_is_binary = bytearray(), False
        self._queue: deque[bytes] = deque()
        """Frames that the transport has no room for. Held here, they can be dropped to tell a slow client why."""
        self.queued_bytes = self._pong_bytes = 0
        self._heard_at = self._made_at = time.monotonic()
        self._closed_at: float | None = None

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = transport  # type: ignore[assignment]
        self.address = str((transport.get_extra_info("peername") or ("",))[0])
        self._all.add(self)
        self._desk.sockets += 1

    def connection_lost(self, exc: Exception | None) -> None:
        self._all.discard(self)
        self._desk.sockets -= 1
        if self._session is not None:
            self._session.end()

    def data_received(self, data: bytes) -> None:
        self._heard_at, self._pinged = time.monotonic(), False
        started = time.perf_counter()
        self._protocol.receive_data(data)
        for event in self._protocol.events_received():
            if isinstance(event, Request):
                self.address = self._proxies.client(self.address, event.headers.get_all(HEADER))
                self._shake_hands(event)
            elif isinstance(event, Frame) and event.opcode in (Opcode.TEXT, Opcode.BINARY, Opcode.CONT):
                self._take_frame(event)
        if self._session is not None:
            if self._protocol.state is State.OPEN:
                self._session.charge(started, free_seconds=TURN_SECONDS)
                self._session.work()
            else:  # The client has closed, or the library has, with its reason, for a broken or oversized frame.
                self._session.end()
        before = self.transport.get_write_buffer_size()
        self._write()
        # Pongs do not go through the queue, and a client that pings without reading must not grow the buffer for ever.
        self._pong_bytes = self._pong_bytes + self.transport.get_write_buffer_size() - before if self._paused else 0
        if self._pong_bytes > self._limits.client_queue_bytes:
            self.transport.abort()

    def _shake_hands(self, request: Request, *, may_wait: bool = True) -> None:
        endpoint = next(each for each in self._endpoints if each.takes(request.path.partition("?")[0]))
        try:
            self._check_request(request)
            self._subprotocol = _choose(request, endpoint.subprotocols)
            response = self._protocol.accept(request)
            if response.status_code != 101:
                raise BadRequest(
                    "invalid_handshake", printable(f"The handshake failed: {self._protocol.handshake_exc}.")
                )
            self._session = endpoint.open(request, self._subprotocol, self)
        except Error as error:
            if may_wait and isinstance(error, KeysPending):
                asyncio.wrap_future(error.fetched).add_done_callback(lambda _: self._shake_hands_again(request))
            else:
                self._protocol.send_response(self._rejection(error))
            return
        self._protocol.send_response(response)
        self._binary = self._session.binary

    def _shake_hands_again(self, request: Request) -> None:
        if not self.transport.is_closing() and self._protocol.state is State.CONNECTING:
            self._shake_hands(request, may_wait=False)
            self._write()
            if self._session is not None:
                self._session.work()

    def _check_request(self, request: Request) -> None:
        origin, host = (next(iter(request.headers.get_all(name)), None) for name in ("origin", "host"))
        origins.check_allowed(origin, host, self._limits.cors_origins)
        if self._desk.sockets > self._limits.connections:
            raise Busy("too_many_connections", f"The server has {self._limits.connections} (limits.connections).")

    def _rejection(self, error: Error) -> Response:
        response = self._protocol.reject(error.status, encode_json({"error": error_to_json(error, ANONYMOUS)}).decode())
        del response.headers["Content-Type"]
        response.headers["Content-Type"] = "application/json"
        return response

    def _take_frame(self, frame: Frame) -> None:
        if frame.opcode is not Opcode.CONT:
            self._message_is_binary = frame.opcode is Opcode.BINARY
        if not frame.fin or frame.opcode is Opcode.CONT:
            self._message += frame.data
        if frame.fin and self._session is not None:
            whole = bytes(self._message if frame.opcode is Opcode.CONT else frame.data)
            self._message.clear()
            self._session.receive(whole, binary=self._message_is_binary)

    def set_reading(self, wanted: bool) -> None:
        if wanted != self._reading and not self.transport.is_closing():
            self._reading, self._heard_at = wanted, time.monotonic()
            (self.transport.resume_reading if wanted else self.transport.pause_reading)()

    def send(self, frame: bytes) -> None:
        if not self._paused:
            self._send_now(frame)
        elif self.queued_bytes <= self._limits.client_queue_bytes:
            self._queue.append(frame)
            self.queued_bytes += len(frame)
        elif self._session is not None:
            self._session.close(TooSlow(self._limits.client_queue_bytes))

    def _send_now(self, frame: bytes) -> None:
        if self._protocol.state is State.OPEN:
            (self._protocol.send_binary if self._binary else self._protocol.send_text)(frame)
            self._write()

    def pause_writing(self) -> None:
        self._paused = True

    def resume_writing(self) -> None:
        self._paused = False
        while self._queue and not self._paused:
            self.queued_bytes -= len(frame := self._queue.popleft())
            self._send_now(frame)

    def close(self, last_frames: Sequence[bytes], error: Error) -> None:
        queued, self._queue, self.queued_bytes = self._queue, deque(), 0
        for frame in last_frames if isinstance(error, TooSlow) else (*queued, *last_frames):
            self._send_now(frame)
        if self._protocol.state is State.OPEN:
            reason = printable(str(error.code)).encode()[:120].decode(errors="ignore")
            self._protocol.send_close(_CLOSE_CODES.get(error.status, CloseCode.POLICY_VIOLATION), reason)
        self._closed_at = self._closed_at or time.monotonic()
        self.set_reading(True)
        self._write()

    def _write(self) -> None:
        for data in self._protocol.data_to_send():
            if self.transport.is_closing():
                return
            if data:
                self.transport.write(data)
            else:  # Closing under a client that is still sending would reset the connection, and lose the reason.
                self._closed_at = self._closed_at or time.monotonic()
                self.transport.write_eof()

    def check_deadline(self, now: float) -> None:
        patience, session = self._limits.request_seconds, self._session
        if self._closed_at is not None or session is None:
            if now - (self._closed_at or self._made_at) > patience:
                self.transport.abort()
        elif not session.admitted and now - self._made_at > patience:
            session.close(RequestTimeout("request_timeout", f"A hello must come within {patience:g} seconds."))
        elif self._reading and now - self._heard_at > patience:
            session.close(RequestTimeout("ping_timeout", f"The client has been silent for {patience:g} seconds."))
        elif now - self._heard_at > patience / 3 and not self._pinged and self._protocol.state is State.OPEN:
            self._pinged = True
            self._protocol.send_ping(b"")
            self._write()

    def shutdown(self) -> None:
        if self._session is not None and self._closed_at is None:
            self._session.finish(ShuttingDown())
        elif time.monotonic() - (self._closed_at or 0) > LAST_WORD_SECONDS:
            self.transport.close()


def _choose(request: Request, spoken: Sequence[str]) -> Subprotocol | None:
    """The first that the client offers. It may offer none."""
    offered = [name.strip() for value in request.headers.get_all("sec-websocket-protocol") for name in value.split(",")]
    chosen = next((Subprotocol(name) for name in offered if name in spoken), None)
    if offered and chosen is None:
        hint = f"Offer {' or '.join(spoken)}."
        raise BadRequest("unknown_protocol", "The server speaks none of those subprotocols.", hint)
    return chosen
