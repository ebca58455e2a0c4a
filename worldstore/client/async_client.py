"""The client for asyncio."""

import asyncio
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import Future
from datetime import datetime
from functools import partial
from numbers import Integral
from typing import Any, Literal, Self, TypeAlias

import pyarrow as pa

from worldstore.client.arguments import parameters_to_json, to_json
from worldstore.client.cache import Cache
from worldstore.client.callbacks import checked
from worldstore.client.calls import not_sent, unanswered
from worldstore.client.events import Listener
from worldstore.client.frames import Format
from worldstore.client.link import Link
from worldstore.client.protocol import Protocol
from worldstore.client.routes import Routes
from worldstore.client.subscription import Event, Subscription
from worldstore.declare.identity import Identity
from worldstore.errors import UsageError, quote

TIMEOUT_SECONDS = 30.0
RECONNECT_SECONDS = 300.0

Parameters: TypeAlias = Sequence[Any] | Mapping[str, Any] | None
Follow: TypeAlias = int | Literal["player"] | None


class Connected:
    """What both clients tell about themselves."""

    _opened: Link | None = None

    @property
    def _link(self) -> Link:
        if self._opened is None:
            raise UsageError("not_connected", "The client has not connected.", "Use `async with`, or await connect().")
        return self._opened

    @property
    def cache(self) -> Cache:
        """The rows of all subscriptions."""
        return self._link.protocol.writer.cache

    @property
    def token(self) -> str | None:
        """Keep a new identity's, to come back as the same player."""
        return self._link.routes.token

    @property
    def identity(self) -> Identity | None:
        given = self._link.protocol.greeting["identity"]
        return None if given is None else Identity(given)

    @property
    def schema_hash(self) -> str:
        return str(self._link.protocol.greeting["schema_hash"])

    @property
    def region(self) -> int | None:
        """In a cluster, the region that it is connected to, or is connecting to."""
        return self._link.atlas.region if self._link.atlas.is_cluster else None

    @property
    def connected(self) -> bool:
        """False while it reconnects, when the cache may be behind, and once it has ended."""
        return self._opened is not None and self._opened.connected

    def __repr__(self) -> str:
        state = f"connected to {self._link.routes.url}" if self.connected else "not connected"
        return f"<{type(self).__name__}, {state}>"


class AsyncClient(Connected):
    """Use it in `async with`, or await `connect` and `close`. Callbacks run on the event loop.

    With neither `token` nor `new_identity`, it can only read what is public. `timeout_seconds` bounds each wait, and
    after `reconnect_seconds` without a connection the client ends. In a cluster it goes wherever the entity to
    `follow` does, or else stays in `region`.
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
        if new_identity and token is not None:
            raise UsageError("invalid_options", "Give a token or new_identity=True, not both.")
        if not (timeout_seconds > 0 and reconnect_seconds >= 0):
            raise UsageError("invalid_options", "timeout_seconds is above 0, and reconnect_seconds is at least 0.")
        self._new_identity, self._timeout_seconds, self._stays = new_identity, timeout_seconds, region is not None
        routes, protocol = Routes(url, token, timeout_seconds), Protocol(Format(format))
        protocol.follow = _checked_follow(follow, region)
        self._make_link = partial(Link, routes, protocol, schema_hash, timeout_seconds, reconnect_seconds, region)

    async def connect(self) -> Self:
        if self._opened is not None:
            raise UsageError("already_connected", "A client connects once.", "It reconnects by itself.")
        self._opened = link = self._make_link()
        await link.open(new_identity=self._new_identity)
        self._room = asyncio.Semaphore(link.protocol.greeting["limits"]["calls_per_connection"])
        return self

    async def close(self) -> None:
        """Calls that have no answer yet fail, as `not_sent` or `outcome_unknown`."""
        if self._opened is not None:
            await self._opened.close()

    async def __aenter__(self) -> Self:
        return await self.connect()

    async def __aexit__(self, *exception: object) -> None:
        await self.close()

    async def wait(self) -> None:
        """Until the client is closed. If it ends for another reason, that is raised."""
        await self._link.wait()

    async def call(self, reducer: str, /, **arguments: Any) -> Any:
        """Run a reducer. Its result comes once it is durable, and its changes are in the cache."""
        future: Future[Any] = Future()
        try:
            async with asyncio.timeout(self._timeout_seconds):
                return await (await self._start(reducer, arguments, future))
        except TimeoutError:
            future.cancel()
            raise unanswered(future, f"{self._timeout_seconds:g} seconds have passed.") from None

    async def submit(self, reducer: str, /, **arguments: Any) -> asyncio.Future[Any]:
        """Queue a call, and give the future of its result. It waits only while too many have no answer."""
        try:
            async with asyncio.timeout(self._timeout_seconds):
                return await self._start(reducer, arguments, Future())
        except TimeoutError:
            raise not_sent(f"no earlier call was answered in {self._timeout_seconds:g} seconds.") from None

    async def _start(self, reducer: str, arguments: dict[str, Any], future: Future[Any]) -> asyncio.Future[Any]:
        self._link.check_open()
        await self._room.acquire()
        try:
            self._link.call(reducer, arguments, future)
        except BaseException:
            self._room.release()
            raise
        awaited = asyncio.get_running_loop().create_future()
        awaited.add_done_callback(lambda _: future.cancel())
        future.add_done_callback(partial(self._finish, awaited))
        return awaited

    def _finish(self, awaited: asyncio.Future[Any], future: Future[Any]) -> None:
        """On the loop, which spares each call the wake-up that `asyncio.wrap_future` would send."""
        self._room.release()
        if awaited.done() or future.cancelled():
            awaited.cancel()
        elif (error := future.exception()) is not None:
            awaited.set_exception(error)
        else:
            awaited.set_result(future.result())

    async def sql(
        self, query: str, params: Parameters = None, *, as_of: int | datetime | str | None = None, history: bool = False
    ) -> pa.Table:
        """Run one read-only statement on the server. `as_of` and `history` are for the admin."""
        request = {**to_json({"sql": query, "as_of": as_of, "history": history}), "params": parameters_to_json(params)}
        atlas = self._link.atlas
        everywhere = atlas.has_gateway and not self._stays
        return await self._link.read(lambda: (atlas.entry if everywhere else atlas.here).sql(request))

    async def subscribe(self, query: str, params: Parameters = None) -> Subscription:
        """Keep a query's rows in the cache. They are there when this returns."""
        return await self._link.subscribe({"sql": to_json(query), "params": parameters_to_json(params)})

    async def subscribe_area(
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
        place = {"center": center, "follow": follow, "space": space, "spatial": spatial}
        area = {"components": _names(components), "radius": radius, "chunks": chunks, **place}
        return await self._link.subscribe({"area": to_json(area)})

    async def subscribe_events(
        self, callback: Callable[[Event], object], *, kinds: Iterable[str] = (), tags: Iterable[str] = ()
    ) -> Subscription:
        """Have `callback(event)` run for each event from now on that has one of `kinds` and one of `tags`, if given."""
        link, wanted = self._link, to_json({"kinds": _names(kinds), "tags": _names(tags)})
        listener = Listener(checked(callback), after=await link.last_sequence(), **wanted)
        return await link.subscribe({"events": wanted}, listener)


def _checked_follow(follow: Any, region: Any) -> int | str | None:
    is_entity = isinstance(follow, Integral) and not isinstance(follow, bool) and 0 < int(follow) < 2**64
    if not (is_entity or follow is None or follow == "player"):
        raise UsageError("invalid_options", f"follow is an entity, 'player' or None, not {quote(follow)}.")
    if region is None:
        return int(follow) if is_entity else follow
    if type(region) is not int or is_entity:
        raise UsageError("invalid_options", "region is a number, and is not given with an entity to follow.")
    return None


def _names(given: Iterable[str]) -> list[str]:
    return [given] if isinstance(given, str) else list(given)
