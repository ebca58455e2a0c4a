"""A gateway's connections to the regions. Only worldstore errors come out."""

import asyncio
from collections import Counter, defaultdict
from collections.abc import AsyncIterator, Sequence
from contextlib import aclosing, asynccontextmanager
from dataclasses import dataclass

import httpx

from worldstore.client.failures import Unavailable
from worldstore.declare.config import Limits
from worldstore.errors import Busy
from worldstore.server.failures import BadRequest, RegionDown
from worldstore.server.replies import Header
from worldstore.world.border import Directory

CONNECTIONS_PER_LANE = 32
CONNECT_SECONDS = 3.0


@dataclass(frozen=True)
class Errand:
    """A request as a region is to get it. The `path` is still percent-encoded."""

    method: str
    path: bytes
    query: bytes = b""
    headers: Sequence[Header] = ()
    body: bytes = b""
    is_brief: bool = False
    """Such requests have a lane of their own, and do not wait behind queries and downloads."""


class Upstream:
    """Each region has its own connections and queue, so one that hangs holds up no other."""

    def __init__(self, directory: Directory, limits: Limits) -> None:
        self._directory, self._limits = directory, limits
        self._timeout = {"timeout": httpx.Timeout(limits.request_seconds, connect=CONNECT_SECONDS).as_dict()}
        self._idle: defaultdict[int, list[httpx.AsyncHTTPTransport]] = defaultdict(list)
        self._turns: defaultdict[tuple[int, bool], asyncio.Semaphore] = defaultdict(
            lambda: asyncio.Semaphore(CONNECTIONS_PER_LANE)
        )
        self._waiting: Counter[int] = Counter()
        self._certificates = httpx.create_ssl_context(trust_env=False)

    @asynccontextmanager
    async def ask(self, region: int, errand: Errand) -> AsyncIterator[httpx.Response]:
        """The reply's body is yet to be read. `RegionDown` means that nothing was sent."""
        async with self._connection(region, errand.is_brief) as transport:
            if (url := self._directory.get(region)) is None:
                raise RegionDown(region, "it has no address")
            try:
                base = httpx.URL(url)
                target = base.raw_path.rstrip(b"/") + errand.path + (b"?" + errand.query if errand.query else b"")
                request = httpx.Request(
                    errand.method,
                    base,
                    headers=errand.headers,
                    content=errand.body,
                    # In a URL, httpx would resolve `..`, and the region would see another route than we did.
                    extensions={**self._timeout, "target": target},
                )
                async with aclosing(await transport.handle_async_request(request)) as response:
                    yield response
            except (httpx.InvalidURL, httpx.LocalProtocolError, UnicodeDecodeError):
                raise BadRequest("invalid_http", "The request's path or a header cannot be passed on.") from None
            except (httpx.ConnectError, httpx.ConnectTimeout):
                raise RegionDown(region, "it takes no connections") from None
            except httpx.TransportError as cause:
                what = "did not answer in time" if isinstance(cause, httpx.TimeoutException) else "went away"
                hint = "A call may have taken effect. Repeat it only if it has an Idempotency-Key."
                raise Unavailable("outcome_unknown", f"Region {region} was asked, and {what}.", hint) from None

    @asynccontextmanager
    async def _connection(self, region: int, is_brief: bool) -> AsyncIterator[httpx.AsyncHTTPTransport]:
        """A transport has one connection, since httpx looks over a whole pool for each request."""
        turn, idle = self._turns[region, is_brief], self._idle[region]
        if self._waiting[region] >= max(1, self._limits.calls_in_flight // 2):
            message = f"Half of the gateway's requests wait for region {region} (limits.calls_in_flight)."
            raise Busy("too_many_calls", message, "Try again shortly.")
        self._waiting[region] += 1
        try:
            async with asyncio.timeout(self._limits.request_seconds):
                await turn.acquire()
        except TimeoutError:
            raise RegionDown(region, "it has not answered earlier requests") from None
        finally:
            self._waiting[region] -= 1
        transport = idle.pop() if idle else httpx.AsyncHTTPTransport(self._certificates)
        try:
            yield transport
        finally:
            idle.append(transport)
            turn.release()

    async def aclose(self) -> None:
        for idle in self._idle.values():
            while idle:
                await idle.pop().aclose()
