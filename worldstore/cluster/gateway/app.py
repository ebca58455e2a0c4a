"""The gateway's routes. Those of a region are passed on as they are, tokens included, and so are its replies."""

import asyncio
import re
from collections.abc import Awaitable, Callable
from contextlib import AbstractAsyncContextManager
from dataclasses import replace
from typing import Any
from urllib.parse import unquote, urlencode

import msgspec
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import Message, Receive, Scope, Send

from worldstore.cluster.gateway.routing import Answer, Router
from worldstore.cluster.gateway.upstream import Errand, Reply, Upstream
from worldstore.declare.config import Config
from worldstore.engine.caller import ANONYMOUS
from worldstore.errors import Busy, Error, Forbidden, InvalidArguments, NotFound, Unauthorized
from worldstore.server import proxies, whereabouts
from worldstore.server.bodies import Bodies
from worldstore.server.console.pages import is_console
from worldstore.server.failures import RegionDown, ShuttingDown, WrongMethod, as_error, error_to_json
from worldstore.server.live.native import PATH as LIVE_PATH
from worldstore.server.openapi import BATCH_PATH, CALL_PREFIX
from worldstore.server.rates import Rates
from worldstore.server.replies import encode_json, send_error, send_json
from worldstore.server.whereabouts import LOCATE_PATH, PLACE, REGIONS_PATH, Place, read_place, read_query
from worldstore.world.border import Directory

HEALTH_SECONDS = 3.0
REGION_HEADER = "worldstore-region"

Handler = Callable[[Request], Awaitable[Response]]

_IN_REGION = re.compile(rb"/regions/([^/]*)(/.*)", re.DOTALL)
_ENTITY = re.compile(r"/v1/entities/([0-9]{1,40})(/history)?")
_REGIONS_OWN = (
    "/v1/sql",
    "/v1/events",
    "/v1/log",
    "/v1/usage",
    "/v1/snapshots",
    "/v1/jobs",
    "/v1/database",
    "/metrics",
)
"""One region's answer to these must not be taken for the cluster's."""
_ADMINS_ONLY = b"/v1/tokens"
_PASSED_ON = (b"authorization", b"content-type", b"accept", b"idempotency-key", b"if-none-match")
_NOT_PASSED_BACK = (b"connection", b"date", b"keep-alive", b"transfer-encoding")


class AskARegion(Error):
    status = 421


class _Refused(Exception):
    """A region's error, to a request that the gateway made on the way."""

    def __init__(self, response: Reply, body: bytes) -> None:
        self.response, self.body = response, body


class GatewayApp:
    """Use it on one event loop, and end with `aclose`."""

    def __init__(self, config: Config, directory: Directory) -> None:
        self.config, self._directory = config, directory
        self.bodies = Bodies(config.limits.body_bytes)
        self._upstream = Upstream(directory, config.limits)
        self._router = Router(config, self._upstream)
        self._rates = Rates(config.limits)
        self._mounted: dict[str, Handler] = {}
        self._in_flight = self._identities = 0

    def mount(self, path: str, handler: Handler) -> None:
        """`handler` answers for the whole cluster at `path` and below, unless a request names a region.

        It checks the token itself, and reads the body with `bodies`. An `Error` that it raises is sent as usual, in
        full if it has put the admin in `request.scope["caller"]`.
        """
        self._mounted[path] = handler

    async def aclose(self) -> None:
        await self._upstream.aclose()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        begun = False

        async def sending(message: Message) -> None:
            nonlocal begun
            begun = True
            await send(message)

        self._in_flight += 1
        try:
            await self._answer(scope, receive, sending)
        except _Refused as refused:
            await _send_head(send, refused.response, [])
            await send({"type": "http.response.body", "body": refused.body})
        except (Exception, asyncio.CancelledError) as cause:
            if begun:
                raise  # which drops the connection, so that part of a reply is not taken for all of it
            error = as_error(cause) if isinstance(cause, Exception) else ShuttingDown()
            await send_error(send, error, scope.get("caller", ANONYMOUS))
        finally:
            self._in_flight -= 1

    async def _answer(self, scope: Scope, receive: Receive, send: Send) -> None:
        path, raw_path, given = scope["path"], scope["raw_path"], read_query(scope["query_string"])
        if found := _IN_REGION.fullmatch(raw_path):
            if "region" in given:
                raise InvalidArguments("invalid_place", "Both the path and the query name a region.")
            given["region"], path, raw_path = unquote(found[1]), unquote(found[2]), found[2]
        if path == LIVE_PATH or is_console(path):
            hint = f"GET {LOCATE_PATH} gives the URL of your player's region, and {REGIONS_PATH} those of all."
            raise AskARegion("ask_a_region", "Live connections and the console are each region's own.", hint)
        if path == "/v1/ping" and not given:
            await _reply(scope, send, {"ok": True})
            return
        if self._in_flight > (most := self.config.limits.calls_in_flight):
            message = f"{most} requests are under way in the gateway (limits.calls_in_flight)."
            raise Busy("too_many_calls", message, "Try again shortly.")
        self.bodies.check_size(int(dict(scope["headers"]).get(b"content-length", b"").lstrip(b"0") or 0))
        handler = next((each for at, each in self._mounted.items() if f"{path}/".startswith(f"{at}/")), None)
        if handler is not None and given.keys().isdisjoint(PLACE):
            await (await handler(Request(scope, receive)))(scope, receive, send)
            return
        headers = [header for header in scope["headers"] if header[0] in _PASSED_ON]
        if address := (scope.get("client") or ("",))[0]:
            headers.append((proxies.HEADER.encode(), address.encode()))
        errand = Errand(scope["method"], raw_path, headers=headers, body=await self.bodies.read(receive))
        if path in (REGIONS_PATH, LOCATE_PATH):
            await _reply(scope, send, await self._describe(path, given, errand))
        elif path == "/v1/health" and not given:
            report = await self._health(errand)
            await _reply(scope, send, report, 200 if report["ok"] else RegionDown.status)
        else:
            if path == "/v1/identity":
                await self._admit_identity(errand, address)
            async with await self._route(path, given, errand) as (region, response):
                await _send_head(send, response, [(REGION_HEADER.encode(), b"%d" % region)], f"/regions/{region}")
                more = True
                while more:
                    part, more = await response.read_part()
                    await send({"type": "http.response.body", "body": part, "more_body": more})

    async def _admit_identity(self, errand: Errand, address: str) -> None:
        try:
            self._rates.admit_identity(ANONYMOUS, address)
        except Error:
            if b"authorization" not in dict(errand.headers):
                raise
            # The admin is exempt, and only a region can tell who that is.
            async with self._router.to_any(Errand("HEAD", _ADMINS_ONLY, b"", errand.headers)) as (_, response):
                if not response.is_success:
                    raise

    async def _route(self, path: str, given: dict[str, str], errand: Errand) -> AbstractAsyncContextManager[Answer]:
        config, router = self.config, self._router
        if path.startswith(CALL_PREFIX) or path == BATCH_PATH:
            read_query(urlencode(given).encode(), PLACE)
            return router.following(read_place(config, given), errand, is_call=True)
        ours = ("region", "entity") if path == "/v1/near" else PLACE
        place = read_place(config, {name: value for name, value in given.items() if name in ours})
        errand = replace(errand, query=urlencode({k: v for k, v in given.items() if k not in ours}).encode())
        if place == Place():
            if found := _ENTITY.fullmatch(path):
                place = Place(target=int(found[1]))
                if not found[2]:
                    return router.following(place, errand, is_call=False)
            elif path == "/v1/near":
                place = Place(whereabouts.region_of_point(config, given))
            elif path.startswith(_REGIONS_OWN):
                hint = f"Add ?region={config.home_region}, or put /regions/{config.home_region} before the path."
                raise InvalidArguments("missing_region", "Each region has its own answer to this route.", hint)
            elif path == "/v1/identity":  # Each region limits those of one address, which here is the gateway's.
                self._identities = turn = (self._identities + 1) % len(regions := config.region_ids)
                return router.to_any(errand, regions[turn:] + regions[:turn])
            else:
                return router.to_any(errand)
        region = place.region
        if region is None:
            region = (await self._locate(place, errand, must_exist=not _ENTITY.fullmatch(path)))[0]
        return router.to_region(region, errand)

    async def _locate(self, place: Place, errand: Errand, *, must_exist: bool = True) -> tuple[int, int | None]:
        query = b"" if place.target is None else urlencode({"entity": place.target}).encode()
        asked = Errand("GET", LOCATE_PATH.encode(), query, errand.headers)
        async with self._router.following(place, asked, is_call=False) as (region, response):
            if response.status == NotFound.status and not must_exist:  # What was despawned has a history.
                return region, None
            entity = (await _read(response))["entity"]
        return region, entity and int(entity)

    async def _describe(self, path: str, given: dict[str, str], errand: Errand) -> dict[str, Any]:
        read_query(urlencode(given).encode(), PLACE if path == LOCATE_PATH else ("region",))
        place = read_place(self.config, given)
        if path == LOCATE_PATH and place.region is None:
            return whereabouts.describe_place(self._directory, *await self._locate(place, errand))
        if b"authorization" in dict(errand.headers) or not self.config.limits.anonymous_reads:
            # Only a region can tell a good token from a bad one.
            async with self._router.to_any(
                Errand("GET", REGIONS_PATH.encode(), b"", errand.headers, is_brief=True)
            ) as (_, response):
                await _read(response)
        if path == LOCATE_PATH and place.region is not None:
            return whereabouts.describe_place(self._directory, place.region)
        return whereabouts.describe_regions(self.config, self._directory)

    async def _health(self, errand: Errand) -> dict[str, Any]:
        async def of(region: int) -> dict[str, Any]:
            try:
                async with asyncio.timeout(HEALTH_SECONDS), self._upstream.ask(region, asked) as response:
                    if response.status in (Unauthorized.status, Forbidden.status):
                        await _read(response)  # It is the token that is refused, and the region is well.
                    return {"id": region, "ok": False, **msgspec.json.decode(await response.read(), type=dict)}
            except Error as error:
                failure = error
            except (TimeoutError, ValueError):
                failure = RegionDown(region, "it gives no report")
            return {"id": region, "ok": False, "error": error_to_json(failure, ANONYMOUS)}

        asked = Errand("GET", errand.path, headers=errand.headers, is_brief=True)
        regions = await asyncio.gather(*map(of, self.config.region_ids))
        failed = [each["error"] for each in regions if not each["ok"]]
        return {"ok": not failed, "regions": regions, **({"error": failed[0]} if failed else {})}


async def _read(response: Reply) -> Any:
    body = await response.read()
    if not response.is_success:
        raise _Refused(response, body)
    return msgspec.json.decode(body)


async def _reply(scope: Scope, send: Send, value: Any, status: int = 200) -> None:
    if scope["method"] not in ("GET", "HEAD"):
        raise WrongMethod(scope["method"], "GET, HEAD")
    await send_json(send, status, encode_json(value))


async def _send_head(send: Send, response: Reply, more: list[tuple[bytes, bytes]], base: str = "") -> None:
    """`base` is what leads from the gateway to the region's own paths."""
    given = [(name.lower(), value) for name, value in response.headers if name.lower() not in _NOT_PASSED_BACK]
    headers = [(name, base.encode() + value if name == b"location" else value) for name, value in given]
    await send({"type": "http.response.start", "status": response.status, "headers": headers + more})
