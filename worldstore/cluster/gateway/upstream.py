"""A gateway's connections to the regions. Only worldstore errors come out."""

import asyncio
import io
import ssl
from collections import Counter, defaultdict
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass

import aiohttp
import httpx
from aiohttp.http import HttpProcessingError
from yarl import URL

from worldstore.client.failures import Unavailable
from worldstore.declare.config import Limits
from worldstore.errors import Busy
from worldstore.server.failures import BadRequest, RegionDown
from worldstore.server.replies import Header
from worldstore.world.border import Directory

CONNECTIONS_PER_LANE = 32
CONNECT_SECONDS = 3.0
IDLE_SECONDS = 5.0
MAX_HEADER_BYTES = 100 << 10
LARGE_BODY_BYTES = 1 << 16
"""A larger one is written in parts, between which other requests go on."""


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


class Reply:
    """A region's. Its body can be read only inside `Upstream.ask`."""

    def __init__(self, response: aiohttp.ClientResponse) -> None:
        self.status, self.headers, self._body = response.status, response.raw_headers, response.content
        self.is_success = 200 <= self.status < 300

    async def read(self) -> bytes:
        return await self._body.read()

    async def read_part(self) -> tuple[bytes, bool]:
        """With whether there is more."""
        return await self._body.readany(), not self._body.at_eof()


class Upstream:
    """Each region has its own connections and queue, so one that hangs holds up no other."""

    def __init__(self, directory: Directory, limits: Limits) -> None:
        self._directory, self._limits = directory, limits
        self._session: aiohttp.ClientSession | None = None  # It can be made only on the event loop.
        self._turns: defaultdict[tuple[int, bool], asyncio.Semaphore] = defaultdict(
            lambda: asyncio.Semaphore(CONNECTIONS_PER_LANE)
        )
        self._waiting: Counter[int] = Counter()
        self._certificates = httpx.create_ssl_context(trust_env=False)

    @asynccontextmanager
    async def ask(self, region: int, errand: Errand) -> AsyncIterator[Reply]:
        """The reply's body is yet to be read. `RegionDown` means that nothing was sent."""
        turn = self._turns[region, errand.is_brief]
        await self._wait_for(turn, region)
        try:
            async with await self._send(region, errand) as response:
                yield Reply(response)
        except (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError):
            raise RegionDown(region, "it takes no connections") from None
        except (aiohttp.ClientError, HttpProcessingError) as cause:
            what = "did not answer in time" if isinstance(cause, TimeoutError) else "went away"
            hint = "A call may have taken effect. Repeat it only if it has an Idempotency-Key."
            raise Unavailable("outcome_unknown", f"Region {region} was asked, and {what}.", hint) from None
        finally:
            turn.release()

    async def _wait_for(self, turn: asyncio.Semaphore, region: int) -> None:
        if self._waiting[region] >= max(1, self._limits.calls_in_flight // 2):
            message = f"Half of the gateway's requests wait for region {region} (limits.calls_in_flight)."
            raise Busy("too_many_calls", message, "Try again shortly.")
        self._waiting[region] += 1
        try:
            async with asyncio.timeout(self._limits.request_seconds if turn.locked() else None):
                await turn.acquire()
        except TimeoutError:
            raise RegionDown(region, "it has not answered earlier requests") from None
        finally:
            self._waiting[region] -= 1

    async def _send(self, region: int, errand: Errand) -> aiohttp.ClientResponse:
        if (address := self._directory.get(region)) is None:
            raise RegionDown(region, "it has no address")
        self._session = self._session or _open_session(self._certificates, self._limits.request_seconds)
        try:
            base = URL(address)
            url = URL.build(
                scheme=base.scheme,
                authority=base.raw_authority,
                path=base.raw_path.rstrip("/") + errand.path.decode("ascii"),
                query_string=errand.query.decode("ascii"),
                encoded=True,  # Or `..` would be resolved, and the region would see another route than we did.
            )
            headers = [(name.decode(), value.decode()) for name, value in errand.headers]
            body = io.BytesIO(errand.body) if len(errand.body) > LARGE_BODY_BYTES else errand.body or None
            # The session's own limit begins once the body is sent, and a region that hangs may never take that.
            async with asyncio.timeout(CONNECT_SECONDS + self._limits.request_seconds if body else None):
                return await self._session.request(
                    errand.method, url, headers=headers, data=body, allow_redirects=False
                )
        except aiohttp.ClientError:
            raise
        except TimeoutError:
            raise aiohttp.SocketTimeoutError from None
        except ValueError:
            raise BadRequest("invalid_http", "The request's path or a header cannot be passed on.") from None

    async def aclose(self) -> None:
        if self._session is not None:
            await self._session.close()


def _open_session(certificates: ssl.SSLContext, seconds: float) -> aiohttp.ClientSession:
    """It adds nothing to a request, and keeps nothing from a reply."""
    return aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(ssl=certificates, limit=0, keepalive_timeout=IDLE_SECONDS, use_dns_cache=False),
        timeout=aiohttp.ClientTimeout(connect=CONNECT_SECONDS, sock_read=seconds),
        middlewares=(_only_once,),
        cookie_jar=aiohttp.DummyCookieJar(),
        skip_auto_headers=("Accept", "Accept-Encoding", "Content-Type", "User-Agent"),
        auto_decompress=False,
        trust_env=False,
        max_field_size=MAX_HEADER_BYTES,
    )


async def _only_once(request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType) -> aiohttp.ClientResponse:
    """After these errors aiohttp would send a GET, PUT or DELETE again, and it has no setting against that."""
    try:
        return await send(request)
    except aiohttp.ClientConnectorError:
        raise
    except (aiohttp.ClientOSError, aiohttp.ServerDisconnectedError) as cause:
        raise aiohttp.ClientConnectionError from cause
