"""The server's address, its socket, and the HTTP routes that a client needs. Only worldstore errors come out."""

import copy
import logging
import re
from typing import Any, Self
from urllib.parse import quote as percent_encode

import httpx
import msgspec
import pyarrow as pa
from websockets.asyncio.client import ClientConnection, connect
from websockets.exceptions import InvalidStatus, WebSocketException
from websockets.typing import Subprotocol

from worldstore.client import failures
from worldstore.errors import InvalidArguments, Moved, Unauthorized, UsageError

PING_SECONDS = 15
"""A connection is taken for lost when a ping, sent this often, has no answer for as long."""
CLOSE_SECONDS = 1
FEED_PAGE_EVENTS = 1000

_LOOPBACK = re.compile(r"localhost|127\.[0-9.]+|::1")
_SILENT = logging.Logger("worldstore.client.frames", logging.CRITICAL + 1)
"""The library would log frames, and so the token, for anyone who turns on debugging."""


class _Connect(connect):
    def process_redirect(self, exc: Exception) -> Exception:
        return exc  # The hello would take the token wherever a redirect led.


class Routes:
    def __init__(self, url: str, token: str | None, timeout_seconds: float, *, direct: bool = False) -> None:
        """`direct` ignores proxy variables, as is always done for a loopback address."""
        self._base = _parse_url(url)
        if token is not None and not (isinstance(token, str) and re.fullmatch(r"[ -~]+", token.strip())):
            raise Unauthorized("invalid_token", "A token is one line of printable ASCII.")
        self.url, self.token = str(self._base).rstrip("/"), token and token.strip()
        self._timeout_seconds = timeout_seconds
        self._direct = direct or bool(_LOOPBACK.fullmatch(self._base.host))
        self._page_events = FEED_PAGE_EVENTS
        self._http = httpx.AsyncClient(
            timeout=timeout_seconds,
            verify=self._base.scheme == "https",  # Certificates are slow to load, and no redirect is followed.
            trust_env=not self._direct,
        )

    def at(self, url: str) -> Self:
        """Those of another server of the cluster, with this token. They share connections, and close with these."""
        if (base := _parse_url(url)).scheme != self._base.scheme:
            message = f"A region is served at {url}, and the client was given an {self._base.scheme} address."
            raise UsageError("invalid_url", message, "Every address of a cluster needs the same scheme.")
        other = copy.copy(self)
        other.url = str(base).rstrip("/")
        return other

    async def close(self) -> None:
        await self._http.aclose()

    async def socket(self, subprotocol: str) -> ClientConnection:
        try:
            return await _Connect(
                f"ws{self.url.removeprefix('http')}/v1/live",
                subprotocols=[Subprotocol(subprotocol)],
                compression=None,
                proxy=None if self._direct else True,
                open_timeout=self._timeout_seconds,
                ping_interval=PING_SECONDS,
                ping_timeout=PING_SECONDS,
                close_timeout=CLOSE_SECONDS,
                max_size=None,  # The server bounds a subscription's rows.
                logger=_SILENT,
            )
        except InvalidStatus as refusal:
            raise failures.from_response(self.url, refusal.response.status_code, bytes(refusal.response.body)) from None
        except (OSError, EOFError, WebSocketException) as cause:
            raise failures.unreachable(self.url, cause) from None

    async def take_new_identity(self) -> None:
        self.token = (await self._json("POST", "/v1/identity", "token"))["token"]

    async def schema(self) -> dict[str, Any]:
        return await self._json("GET", "/v1/schema", "reducers")

    async def regions(self) -> list[dict[str, Any]]:
        return list((await self._json("GET", "/v1/regions", "regions"))["regions"])

    async def locate(self, query: dict[str, Any]) -> dict[str, Any]:
        return await self._json("GET", "/v1/locate", "region", query)

    async def call(self, reducer: str, body: bytes, query: dict[str, Any], key: str) -> dict[str, Any]:
        """The reply, which has an `error` only if it is a 421."""
        path, headers = f"/v1/call/{percent_encode(reducer, safe='')}", {"idempotency-key": key}
        reply = await self._send("POST", path, headers, may_move=True, params=query, content=body)
        try:
            return msgspec.json.decode(reply, type=dict[str, Any])
        except ValueError:
            raise failures.unexpected_reply(self.url) from None

    async def last_sequence(self) -> int:
        """The feed brings an `after` beyond its end back to that end."""
        return int((await self._json("GET", "/v1/events", "next", {"after": 2**53, "limit": 1}))["next"])

    async def events(self, query: dict[str, Any]) -> dict[str, Any]:
        while True:
            try:
                return await self._json("GET", "/v1/events", "events", {**query, "limit": self._page_events})
            except InvalidArguments:  # `limits.page_rows` is lower, and the greeting does not have it.
                if self._page_events == 1:
                    raise
                self._page_events //= 10

    async def sql(self, request: dict[str, Any]) -> pa.Table:
        headers = {"content-type": "application/json", "accept": "application/vnd.apache.arrow.stream"}
        body = await self._send("POST", "/v1/sql", headers, content=msgspec.json.encode(request))
        try:
            return pa.ipc.open_stream(body).read_all()
        except pa.ArrowInvalid:
            raise failures.unexpected_reply(self.url) from None

    async def _json(self, method: str, path: str, field: str, query: dict[str, Any] | None = None) -> dict[str, Any]:
        """`field` tells the route's answer from a stranger's."""
        body = await self._send(method, path, {}, params=query)
        try:
            if field in (reply := msgspec.json.decode(body, type=dict[str, Any])):
                return reply
        except ValueError:
            pass
        raise failures.unexpected_reply(self.url)

    async def _send(
        self, method: str, path: str, headers: dict[str, str], may_move: bool = False, **request: Any
    ) -> bytes:
        authorization = {} if self.token is None else {"authorization": f"Bearer {self.token}"}
        try:
            response = await self._http.request(method, self.url + path, headers=headers | authorization, **request)
        except httpx.HTTPError as cause:
            raise failures.unreachable(self.url, cause) from None
        if not (response.is_success or (may_move and response.status_code == Moved.status)):
            raise failures.from_response(self.url, response.status_code, response.content)
        return response.content


def _parse_url(url: str) -> httpx.URL:
    try:
        parsed = httpx.URL(re.sub(r"\Aws(?=s?://)", "http", url))
        is_plain = not (parsed.userinfo or parsed.query or parsed.fragment) and 0 < (parsed.port or 80) <= 65535
        if parsed.scheme in ("http", "https") and re.fullmatch(r"[\w.:-]+", parsed.host) and is_plain:
            return parsed.copy_with(path=parsed.path.removesuffix("/v1/live"))
    except (httpx.InvalidURL, ValueError, TypeError):
        pass
    # It is not quoted, as it may be a token, or hold one.
    raise UsageError("invalid_url", "That is not a server's address.", "Write it as http://127.0.0.1:8000.")
