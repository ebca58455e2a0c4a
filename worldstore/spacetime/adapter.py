"""SpacetimeDB's routes: who the caller is, the WebSocket's handshake, and calls and queries over HTTP."""

import asyncio
import time
from typing import Any
from urllib.parse import parse_qs, unquote

from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.types import Receive, Scope, Send
from websockets.http11 import Request as Handshake

from worldstore.engine.caller import ANONYMOUS, Caller
from worldstore.engine.visibility import knows_of
from worldstore.errors import Error, InvalidArguments, NotFound, Unauthorized, quote
from worldstore.server import origins
from worldstore.server.failures import BadRequest, KeysPending, ShuttingDown, WrongMethod, as_error
from worldstore.server.json_input import decode_json, decode_text
from worldstore.server.live.session import Session, Socket
from worldstore.server.replies import headers_for
from worldstore.server.route_parts import json_response
from worldstore.server.services import Services
from worldstore.server.tokens import bearer_token
from worldstore.spacetime import dialect
from worldstore.spacetime.replies import described
from worldstore.spacetime.session import Hello, SpacetimeSession
from worldstore.spacetime.sql_results import statement_result
from worldstore.spacetime.tickets import Tickets

V2, V3 = "v2.bsatn.spacetimedb", "v3.bsatn.spacetimedb"
REDUCER_FAILED = 530

_DATABASES, _TICKET_PATH = "/v1/database/", "/v1/identity/websocket-token"


class Spacetime:
    """Give the class to `serve`, among its `adapters`."""

    subprotocols = (V3, V2)
    prefixes: tuple[str, ...] = (_DATABASES, _TICKET_PATH)
    exposed_headers: tuple[str, ...] = ("spacetime-identity", "spacetime-identity-token")

    def __init__(self, services: Services) -> None:
        self._services, self._config = services, services.gateway.config
        self._tickets = Tickets()

    def takes(self, path: str) -> bool:
        return path.startswith(_DATABASES) and path.endswith("/subscribe")

    def open(self, handshake: Handshake, subprotocol: str | None, socket: Socket) -> Session:
        path, _, query = handshake.path.partition("?")
        if self._route(unquote(path)) != "subscribe":
            raise _unknown_route(path)
        if subprotocol is None:
            raise BadRequest("unknown_protocol", "The client offers no subprotocol.", f"Offer {V3} or {V2}.")
        token = _token(next(iter(handshake.headers.get_all("authorization")), None), query)
        if token is None:
            hello = self._new_identity(socket.address)
        else:  # The SDK keeps the token that it has, so a ticket never has to become a lasting one.
            tokens = self._services.tokens
            hello = Hello(tokens.check(self._tickets.caller(token) or tokens.caller(token)), token.decode())
        return SpacetimeSession(self._services.live, socket, hello, batched=subprotocol == V3)

    def _route(self, path: str) -> str:
        """What follows the database's name."""
        if not path.startswith(own := f"{_DATABASES}{self._config.name}/"):
            asked = path.removeprefix(_DATABASES).partition("/")[0]
            if asked == self._config.name or not path.startswith(_DATABASES):
                raise _unknown_route(path)
            hint = f"This one is {quote(self._config.name)}."
            raise NotFound("unknown_database", f"There is no database {quote(asked)}.", hint)
        return path.removeprefix(own)

    def _new_identity(self, address: str) -> Hello:
        self._services.rates.admit_identity(ANONYMOUS, address)
        identity, token = self._services.tokens.issue()
        return Hello(Caller(identity), token)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request, caller, headers = Request(scope, receive), ANONYMOUS, {"cache-control": "no-store"}
        try:
            route = self._check_request(request)
            token = _token(request.headers.get("authorization"), scope["query_string"].decode("latin-1"))
            if token is not None:
                try:
                    caller = self._services.tokens.caller(token)
                except KeysPending as pending:
                    await asyncio.wrap_future(pending.fetched)
                    caller = self._services.tokens.caller(token, fetch=False)
            elif route != _TICKET_PATH:
                caller, issued = self._new_identity(request.client.host if request.client else "")
                headers |= zip(self.exposed_headers, (str(caller.identity), issued), strict=True)
            response = await self._serve(route, caller, receive)
        except asyncio.CancelledError:
            response = _failure(ShuttingDown(), caller)
        except Exception as cause:
            response = _failure(as_error(cause), caller)
        response.headers.update(headers)
        await response(scope, receive, send)

    def _check_request(self, request: Request) -> str:
        """Gives the route. With no token needed, any page could call reducers if its origin were not checked."""
        path = request.scope["path"]
        route = path if path == _TICKET_PATH else self._route(path)
        if route == "subscribe":
            raise BadRequest("invalid_handshake", f"{quote(path)} is a WebSocket.")
        if path != _TICKET_PATH and route != "sql" and not route.startswith("call/"):
            raise _unknown_route(path)
        if request.method != "POST":
            raise WrongMethod(request.method, "POST")
        headers = request.headers
        origins.check_allowed(headers.get("origin"), headers.get("host"), self._config.limits.cors_origins)
        return str(route)

    async def _serve(self, route: str, caller: Caller, receive: Receive) -> Response:
        if route == _TICKET_PATH:
            if caller.identity is None:
                raise Unauthorized("missing_token", "This route needs a token.", "POST /v1/identity gives one.")
            return json_response({"token": self._tickets.issue(caller)})
        body = await self._services.bodies.read(receive)
        self._services.tokens.check(caller)  # The body may have taken long.
        return await (self._sql(caller, body) if route == "sql" else self._call(caller, route.partition("/")[2], body))

    async def _call(self, caller: Caller, name: str, body: bytes) -> Response:
        names = [parameter.name for parameter in self._services.live.live.reducer(caller, name).parameters]
        given: Any = decode_json(body) if body else []
        if isinstance(given, list):
            if len(given) > len(names):
                raise InvalidArguments("unknown_argument", f"{name} takes {len(names)} arguments, not {len(given)}.")
            given = dict(zip(names, given, strict=False))
        try:
            await self._services.calls.call(caller, name, given, None)
        except Error as error:
            if error.status in (422, 429, 503):
                raise
            return _failure(as_error(error), caller, REDUCER_FAILED)
        return Response()

    async def _sql(self, caller: Caller, body: bytes) -> Response:
        services = self._services
        tables = [table for table in services.live.live.tables() if knows_of(caller, table)]

        def run() -> Response:
            started, text = time.perf_counter_ns(), decode_text(body)
            result = services.gateway.sql(caller, dialect.translate(text, tables), None)
            return json_response([statement_result(result, (time.perf_counter_ns() - started) // 1000)])

        return await services.reads.query(None if caller.admin else caller.identity, run)


def _token(authorization: str | None, query: str) -> bytes | None:
    if authorization is not None:
        return bearer_token(authorization.encode(errors="replace"))
    return next((token.encode() for token in parse_qs(query, keep_blank_values=True).get("token", ())), None)


def _unknown_route(path: str) -> Error:
    hint = "A database has subscribe, sql and call/{reducer}."
    return NotFound("unknown_route", f"There is no route {quote(path)}.", hint)


def _failure(error: Error, caller: Caller, status: int | None = None) -> Response:
    headers = {name.decode(): value.decode() for name, value in headers_for(error)}
    return PlainTextResponse(
        described(error, caller), status or (400 if error.status == 422 else error.status), headers
    )
