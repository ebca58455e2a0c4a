"""Runs the protocol over one socket after another, on an event loop."""

import asyncio
import random
import threading
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from contextlib import suppress
from typing import Any, TypeVar

from websockets.asyncio.client import ClientConnection
from websockets.exceptions import ConnectionClosed

from worldstore.client.atlas import Atlas, Leaving
from worldstore.client.callbacks import logger
from worldstore.client.calls import Call
from worldstore.client.events import Listener
from worldstore.client.failures import Unavailable, is_transient
from worldstore.client.forwarding import MAX_REGIONS, Forwarder
from worldstore.client.protocol import Protocol
from worldstore.client.routes import Routes
from worldstore.client.subscription import Subscription
from worldstore.client.trail import SPARE_HOPS
from worldstore.errors import Error, UsageError

FIRST_PAUSE_SECONDS = 0.05
MAX_PAUSE_SECONDS = 5.0

T = TypeVar("T")


def closed() -> Error:
    return UsageError("client_closed", "The client is closed.")


def _longer(pause_seconds: float) -> float:
    return min(MAX_PAUSE_SECONDS, max(FIRST_PAUSE_SECONDS, 2 * pause_seconds))


async def _sleep_up_to(seconds: float) -> None:
    """The jitter keeps a restarted server's clients from all coming back at once."""
    await asyncio.sleep(random.SystemRandom().uniform(seconds / 2, seconds))


class Link:
    """Make it on its loop. Any thread may `call`, and unsubscribe."""

    def __init__(
        self,
        routes: Routes,
        protocol: Protocol,
        schema_hash: str | None,
        timeout_seconds: float,
        reconnect_seconds: float,
        region: int | None = None,
    ) -> None:
        self.atlas, self.protocol = Atlas(routes, region), protocol
        self._forwarder = Forwarder(self.atlas, max(timeout_seconds, reconnect_seconds), self._result_of)
        protocol.forward = self._forward
        self._leaving: Leaving | None = None
        self._listening_in: int | None = None
        """The region whose events the listeners count."""
        self.connected = False
        self.reason: Error | None = None
        """Why it has ended."""
        self._schema_hash = schema_hash
        self._timeout_seconds, self._reconnect_seconds = timeout_seconds, reconnect_seconds
        self._loop, self._thread = asyncio.get_running_loop(), threading.get_ident()
        self._to_send, self._waking = asyncio.Event(), False
        self._opened = asyncio.Event()
        self._task: asyncio.Task[None] | None = None

    @property
    def routes(self) -> Routes:
        """Of the server that it is connected to."""
        return self.atlas.here

    async def open(self, *, new_identity: bool = False) -> None:
        """The first connection is tried once, so that a wrong address shows at once."""
        self._task = asyncio.create_task(self._run(new_identity), name="worldstore client")
        try:
            await self._opened.wait()
            self.check_open()
        except BaseException:
            await self.close()
            raise

    async def close(self) -> None:
        if self._task is not None:
            if self.reason is None and not self._task.cancelling():
                self._task.cancel()
            await asyncio.wait([self._task])
        self._end(closed())
        await self._forwarder.wait_closed()
        await self.routes.close()

    async def wait(self) -> None:
        if self._task is not None:
            await asyncio.wait([self._task])
        if self.reason is not None and self.reason.code != "client_closed":
            self.check_open()

    def check_open(self) -> None:
        if self.reason is not None:
            raise self.reason.with_traceback(None)

    def call(self, reducer: str, arguments: dict[str, Any], future: Future[Any]) -> None:
        self.protocol.call(reducer, arguments, future)
        if not self._waking:
            self._waking = True
            with suppress(RuntimeError):  # The loop has closed since, and has failed the call.
                self._loop.call_soon_threadsafe(self._to_send.set)

    def _forward(self, call: Call, refusal: dict[str, Any]) -> None:
        body = self.protocol.format.as_json(call.arguments)
        self._forwarder.add(call, body, self.protocol.greeting["region"], {**refusal, "by_reducer": True})

    def _result_of(self, reducer: str, given: Any) -> Any:
        return self.protocol.signatures.result(reducer, given)

    async def last_sequence(self) -> int:
        """In the region whose events the listeners count now. A later move starts them over."""
        while True:
            routes, region = self.routes, self._listening_in
            after = await self.read(lambda: self.routes.last_sequence())
            if region == self._listening_in and routes.url == self.routes.url:
                return after

    async def subscribe(
        self,
        request: dict[str, Any],
        listener: Listener | None = None,
        started: Callable[[Subscription], None] | None = None,
    ) -> Subscription:
        """`started` runs when the cache has the first rows, and no later change."""
        self.check_open()
        subscription = self.protocol.subscribe(request, listener, self._unsubscribe)
        if started is not None:
            subscription._started.add_done_callback(
                lambda first: None if first.cancelled() or first.exception() else started(subscription)
            )
        self._to_send.set()
        try:
            await self._in_time(asyncio.wrap_future(subscription._started))
        except BaseException:
            subscription.unsubscribe()
            raise
        return subscription

    def _unsubscribe(self, subscription: Subscription) -> None:
        done = threading.Event()

        def unsubscribe() -> None:
            self.protocol.unsubscribe(subscription)
            self._to_send.set()
            done.set()

        if threading.get_ident() == self._thread:
            unsubscribe()
        elif subscription.active:
            with suppress(RuntimeError):  # The loop has closed, which has ended it.
                self._loop.call_soon_threadsafe(unsubscribe)
                done.wait(self._timeout_seconds)

    async def read(self, request: Callable[[], Awaitable[T]]) -> T:
        """A read changes nothing, so it is tried until the server answers."""

        async def until_answered() -> T:
            pause_seconds = 0.0
            while True:
                self.check_open()
                with suppress(Unavailable):
                    return await request()
                await _sleep_up_to(pause_seconds := _longer(pause_seconds))

        return await self._in_time(until_answered())

    async def _in_time(self, waiting: Awaitable[T]) -> T:
        try:
            async with asyncio.timeout(self._timeout_seconds):
                return await waiting
        except TimeoutError:
            raise Error("timeout", f"The server did not answer within {self._timeout_seconds:g} seconds.") from None

    async def _run(self, new_identity: bool) -> None:
        try:
            if new_identity:
                await self.routes.take_new_identity()
            await self._stay_connected()
        except Error as error:
            self._end(error)
        except Exception as cause:
            failure = Error("client_failed", f"The client raised {type(cause).__name__}: {cause}.")
            failure.__cause__ = cause
            self._end(failure)
        finally:
            self._end(closed())

    def _end(self, reason: Error) -> None:
        if self.reason is None:
            if self._opened.is_set() and reason.code != "client_closed":
                logger.error("The client of %s has ended: %s", self.routes.url, reason)
            self.reason, self.connected = reason, False
            self.protocol.end(reason)
            self._forwarder.end(reason)
            self._opened.set()

    async def _stay_connected(self) -> None:
        pause_seconds, lost_at, hops, now = 0.0, 0.0, 0, self._loop.time
        while True:
            began_at, answers = now(), self.protocol.answers
            try:
                await self._connection()
            except Leaving as leaving:
                if self.connected:
                    self.connected, lost_at, pause_seconds, hops = False, now(), 0.0, 0
                self._leaving, hops = leaving, hops + 1
                self.protocol.disconnected()
                if hops <= SPARE_HOPS:
                    continue
                if hops > MAX_REGIONS + SPARE_HOPS:
                    raise Unavailable("too_many_hops", f"The client was sent on {hops} times in a row.") from None
                await _sleep_up_to(FIRST_PAUSE_SECONDS)
                continue
            except Error as error:
                if not (self._opened.is_set() and is_transient(error) and self._reconnect_seconds):
                    raise
                if self.connected:
                    logger.warning("Reconnecting to %s: %s", self.routes.url, error.message)
                    self.connected, lost_at = False, now()
                    # A server that accepts connections only to drop them must not be hammered.
                    if self.protocol.answers > answers or now() - began_at > MAX_PAUSE_SECONDS:
                        pause_seconds = 0.0
                elif now() - lost_at >= self._reconnect_seconds:
                    raise
            self.protocol.disconnected()
            await _sleep_up_to(pause_seconds := _longer(pause_seconds))
            await self.atlas.look_again()

    async def _socket(self) -> ClientConnection:
        atlas, listeners = self.atlas, self.protocol.listeners
        if self._leaving is not None:
            await atlas.go(self._leaving)
            self._leaving = None
        if self._listening_in != atlas.region and atlas.is_cluster:
            listeners.start_over(await self.routes.last_sequence() if listeners.by_id else 0)
            self._listening_in = atlas.region
        try:
            return await self.routes.socket(self.protocol.format.subprotocol)
        except Error as error:
            if error.code != "ask_a_region" or self.routes is not atlas.entry:
                raise
        raise await atlas.first_region(self.protocol.follow)

    async def _connection(self) -> None:
        """Raises why it ended."""
        socket = await self._socket()
        sending = asyncio.create_task(self._send(socket, self.protocol.hello(self.routes.token, self._schema_hash)))
        try:
            await self._receive(socket)
        except TimeoutError:
            raise Unavailable("timeout", f"No greeting came within {self._timeout_seconds:g} seconds.") from None
        except ConnectionClosed:
            raise Unavailable("connection_lost", "The connection was lost.") from None
        finally:
            sending.cancel()
            await socket.close()
            if sending.done() and not sending.cancelled():
                sending.result()

    async def _send(self, socket: ClientConnection, hello: bytes) -> None:
        frames = [hello]
        try:
            while True:
                for frame in frames:
                    await socket.send(frame, text=self.protocol.format.is_text)
                await self._to_send.wait()
                self._to_send.clear()
                self._waking = False
                frames = self.protocol.frames()
        except ConnectionClosed:
            pass  # The receiver finds the reason.
        except Exception:
            await socket.close()
            raise

    async def _receive(self, socket: ClientConnection) -> None:
        async with asyncio.timeout(self._timeout_seconds):
            frame = await socket.recv(decode=False)
        while True:
            for message in self.protocol.format.decode(frame):
                if message["type"] == "greeting":
                    self.atlas.greeted(message)
                    self._listening_in = message.get("region")
                self.protocol.receive(message)
                self._to_send.set()
                if self.protocol.is_renewed and self.protocol.destination is None:
                    await self._catch_up()
                if (place := self.protocol.destination) is not None:
                    raise Leaving(place["region"], place["url"])
            frame = await socket.recv(decode=False)

    async def _catch_up(self) -> None:
        protocol = self.protocol
        protocol.apply_held(await self.routes.schema())
        while (query := protocol.listeners.feed_query()) is not None:
            protocol.listeners.take_page(await self.routes.events(query), protocol.signatures)
        self.connected = True
        protocol.resume()
        self._to_send.set()
        self._opened.set()
