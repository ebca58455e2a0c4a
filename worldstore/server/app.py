"""The ASGI application. It names the caller, serves calls itself, passes the rest to FastAPI, and sends every error."""

import asyncio
from collections.abc import Sequence
from typing import Any
from urllib.parse import parse_qsl

from starlette.types import Receive, Scope, Send

from worldstore.engine.caller import ANONYMOUS, Caller
from worldstore.errors import InvalidArguments, quote
from worldstore.server import region_routes
from worldstore.server.adapters import Adapter
from worldstore.server.api import build_api
from worldstore.server.console.pages import console_response, is_console
from worldstore.server.failures import BadRequest, KeysPending, ShuttingDown, WrongMethod, as_error
from worldstore.server.json_input import decode_json
from worldstore.server.live.native import PATH as LIVE_PATH
from worldstore.server.openapi import BATCH_PATH, CALL_PREFIX
from worldstore.server.replies import SEND_AT_ONCE, encode_json, send_error, send_json
from worldstore.server.services import Services
from worldstore.server.tokens import bearer_token, check_may_read
from worldstore.world.calls import check_identified

_OPEN_PATHS = ("/v1/ping", "/v1/health", "/v1/identity")
"""They need no token, even without `limits.anonymous_reads`."""


class App:
    def __init__(self, services: Services, adapters: Sequence[Adapter]) -> None:
        self._adapters = adapters
        self._mounted = tuple(prefix for adapter in adapters for prefix in adapter.prefixes)
        self._services = services
        self._border = services.gateway.border
        self._api = build_api(services)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["path"].startswith(self._mounted):
            await next(each for each in self._adapters if scope["path"].startswith(each.prefixes))(scope, receive, send)
            return
        caller = ANONYMOUS
        try:
            headers = dict(scope["headers"])
            if b"authorization" in headers:
                try:
                    caller = self._services.tokens.caller(bearer_token(headers[b"authorization"]))
                except KeysPending as pending:
                    await asyncio.wrap_future(pending.fetched)
                    caller = self._services.tokens.caller(bearer_token(headers[b"authorization"]), fetch=False)
            if b"content-length" in headers:
                self._services.bodies.check_size(int(headers[b"content-length"].lstrip(b"0") or 0))
            if scope["path"].startswith(CALL_PREFIX) or scope["path"] == BATCH_PATH:
                reply = encode_json(await self._call(scope, receive, caller, headers.get(b"idempotency-key")))
                if b"origin" in headers or not scope[SEND_AT_ONCE](reply):  # A page's reply needs its CORS headers.
                    await send_json(send, 200, reply)
            elif scope["path"] == LIVE_PATH:
                raise BadRequest("invalid_handshake", f"{LIVE_PATH} is a WebSocket.")
            elif scope["path"] in region_routes.PATHS and (directory := self._border.directory) is not None:
                found = await region_routes.answer(self._services, directory, caller, scope)
                await send_json(send, 200, encode_json(found))
            elif is_console(scope["path"]):
                await console_response(scope["method"], scope["path"], headers)(scope, receive, send)
            else:
                if scope["path"] not in _OPEN_PATHS:
                    check_may_read(caller, self._services.gateway.config.limits)
                await self._api(self._for_api(scope, caller), receive, send)
        except asyncio.CancelledError:
            await send_error(send, ShuttingDown(), caller)
        except Exception as cause:
            await send_error(send, self._border.signpost(as_error(cause)), caller)

    async def _call(self, scope: Scope, receive: Receive, caller: Caller, raw_key: bytes | None) -> dict[str, Any]:
        """Not a FastAPI route, because FastAPI's work for one request costs several times what a call does."""
        if scope["method"] != "POST":
            raise WrongMethod(scope["method"], "POST")
        check_identified(caller)
        hop = None
        if scope["query_string"]:
            if self._border.directory is None:
                _refuse_parameters(scope["query_string"])
            hop = region_routes.read_hop(self._services.gateway.config, scope["query_string"])
        body = await self._services.bodies.read(receive)
        request = decode_json(body) if body else {}
        # Bytes that are not UTF-8 become unprintable, which a key may not be.
        key = None if raw_key is None else raw_key.decode(errors="surrogateescape")
        if scope["path"] == BATCH_PATH:
            return await self._services.calls.batch(caller, request, key, hop)
        return await self._services.calls.call(caller, scope["path"].removeprefix(CALL_PREFIX), request, key, hop)

    def _for_api(self, scope: Scope, caller: Caller) -> Scope:
        routed = {**scope, "caller": caller, "services": self._services}
        if scope.get("method") == "HEAD":
            routed["method"] = "GET"  # uvicorn keeps the first scope, and so leaves out the body
        return routed


def _refuse_parameters(query: bytes) -> None:
    for name, _ in parse_qsl(query.decode("latin-1"), keep_blank_values=True):
        message = f"There is no query parameter {quote(name)}."
        raise InvalidArguments("unknown_parameter", message, "Arguments go in the body, as JSON.")
