"""The client for ordinary code: an `AsyncClient` on a thread of its own."""

import asyncio
import threading
from collections.abc import Callable, Coroutine, Iterable, Sequence
from concurrent.futures import CancelledError, Future
from contextlib import suppress
from datetime import datetime
from functools import partial
from typing import Any, Literal, Self, TypeVar

import pyarrow as pa

from worldstore.client.async_client import (
    RECONNECT_SECONDS,
    TIMEOUT_SECONDS,
    AsyncClient,
    Connected,
    Follow,
    Parameters,
)
from worldstore.client.calls import not_sent, unanswered
from worldstore.client.link import closed
from worldstore.client.subscription import Event, Subscription
from worldstore.errors import Busy, UsageError

T = TypeVar("T")


class Client(Connected):
    """It connects when it is made, with the options of `AsyncClient`. Any thread may use it.

    Callbacks run on the client's own thread, one at a time.
    """

    def __init__(
        self,
        url: str,
        token: str | None = None,
        *,
        new_identity: bool = False,
        schema_hash: str | None = None,
        format: Literal["msgpack", "json"] = "msgpack",
        timeout_seconds: float = TIMEOUT_SECONDS,
        reconnect_seconds: float = RECONNECT_SECONDS,
        follow: Follow = "player",
        region: int | None = None,
    ) -> None:
        self._client = AsyncClient(
            url,
            token,
            new_identity=new_identity,
            schema_hash=schema_hash,
            format=format,
            timeout_seconds=timeout_seconds,
            reconnect_seconds=reconnect_seconds,
            follow=follow,
            region=region,
        )
        self._timeout_seconds = timeout_seconds
        self._loop, self._closing, self._lock = asyncio.new_event_loop(), False, threading.Lock()
        self._stop = asyncio.Event()
        self._thread = threading.Thread(target=self._work, name="worldstore client", daemon=True)
        self._thread.start()
        try:
            self._run(self._client.connect)
        except BaseException:
            self.close()
            raise
        self._opened = self._client._link
        self._room = threading.Semaphore(self._link.protocol.greeting["limits"]["calls_per_connection"])

    def _work(self) -> None:
        with asyncio.Runner(loop_factory=lambda: self._loop) as runner:
            try:
                runner.run(self._stop.wait())
            finally:
                with self._lock:
                    self._closing = True
                runner.run(self._client.close())

    def close(self) -> None:
        """Calls that have no answer yet fail, as `not_sent` or `outcome_unknown`. A callback may call it."""
        with self._lock:
            if not self._closing:
                self._closing = True
                self._loop.call_soon_threadsafe(self._stop.set)
        if threading.current_thread() is not self._thread:
            self._thread.join(self._timeout_seconds)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def wait(self) -> None:
        """Until the client is closed. If it ends for another reason, that is raised."""
        try:
            self._run(self._client.wait)
        except UsageError as error:
            if error.code != "client_closed":
                raise

    def call(self, reducer: str, /, **arguments: Any) -> Any:
        """Run a reducer. Its result comes once it is durable, and its changes are in the cache."""
        _check_may_wait(self._thread)
        future = self.submit(reducer, **arguments)
        try:
            return future.result(self._timeout_seconds)
        except TimeoutError:
            future.cancel()
            raise unanswered(future, f"{self._timeout_seconds:g} seconds have passed.") from None
        except KeyboardInterrupt:
            future.cancel()
            raise

    def submit(self, reducer: str, /, **arguments: Any) -> Future[Any]:
        """Queue a call, and give the future of its result. It waits only while too many have no answer."""
        self._link.check_open()
        if threading.current_thread() is self._thread:
            if not self._room.acquire(blocking=False):
                raise Busy("too_many_calls", "Too many calls have no answer yet, and a callback cannot wait for one.")
        elif not self._room.acquire(timeout=self._timeout_seconds):
            raise not_sent(f"no earlier call was answered in {self._timeout_seconds:g} seconds.")
        future = _Reply(self._thread)
        future.add_done_callback(lambda _: self._room.release())
        try:
            self._link.call(reducer, arguments, future)
        except BaseException:
            future.cancel()
            raise
        return future

    def sql(
        self, query: str, params: Parameters = None, *, as_of: int | datetime | str | None = None, history: bool = False
    ) -> pa.Table:
        """Run one read-only statement on the server. `as_of` and `history` are for the admin."""
        return self._run(partial(self._client.sql, query, params, as_of=as_of, history=history))

    def subscribe(self, query: str, params: Parameters = None) -> Subscription:
        """Keep a query's rows in the cache. They are there when this returns."""
        return self._run(partial(self._client.subscribe, query, params))

    def subscribe_area(
        self,
        components: Iterable[str],
        *,
        center: Sequence[float] | None = None,
        follow: int | None = None,
        radius: float | None = None,
        chunks: int | None = None,
        space: int | None = None,
        spatial: str | None = None,
    ) -> Subscription:
        """Keep in the cache those components of the entities near `center`, or near the entity to `follow`."""
        subscribe = partial(self._client.subscribe_area, components, center=center, follow=follow, radius=radius)
        return self._run(partial(subscribe, chunks=chunks, space=space, spatial=spatial))

    def subscribe_events(
        self, callback: Callable[[Event], object], *, kinds: Iterable[str] = (), tags: Iterable[str] = ()
    ) -> Subscription:
        """Have `callback(event)` run for each event from now on that has one of `kinds` and one of `tags`, if given."""
        return self._run(partial(self._client.subscribe_events, callback, kinds=kinds, tags=tags))

    def _run(self, work: Callable[[], Coroutine[Any, Any, T]]) -> T:
        _check_may_wait(self._thread)
        with self._lock:
            if self._closing:
                raise closed()
            future = asyncio.run_coroutine_threadsafe(work(), self._loop)
        try:
            return future.result()
        except CancelledError:
            raise closed() from None
        finally:
            with suppress(RuntimeError):  # The loop has closed.
                future.cancel()


class _Reply(Future[Any]):
    def __init__(self, client_thread: threading.Thread) -> None:
        super().__init__()
        self._client_thread = client_thread

    def result(self, timeout: float | None = None) -> Any:
        if not self.done():
            _check_may_wait(self._client_thread)
        return super().result(timeout)

    def exception(self, timeout: float | None = None) -> BaseException | None:
        if not self.done():
            _check_may_wait(self._client_thread)
        return super().exception(timeout)


def _check_may_wait(client_thread: threading.Thread) -> None:
    if threading.current_thread() is client_thread:
        message = "A callback cannot wait for the server, whose answer its own thread would have to read."
        raise UsageError("wait_in_callback", message, "Use submit(), or hand the work to another thread.")
