"""The gateway's routes that answer for the whole cluster: SQL, snapshots, restores and exports. They need no Ray."""

import asyncio
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from starlette.requests import Request
from starlette.responses import Response

from worldstore.cluster import data_replies
from worldstore.cluster.gateway import GatewayApp
from worldstore.cluster.gateway.app import Handler
from worldstore.declare.roles import BACKUP
from worldstore.engine.caller import ANONYMOUS, Caller
from worldstore.engine.read_options import check_count
from worldstore.errors import Busy, Error, InvalidArguments, NotFound, quote, suggest
from worldstore.history.export.exporter import EXPORTS
from worldstore.history.snapshots import check_name
from worldstore.history.stores import below, is_uri
from worldstore.server import sql_route
from worldstore.server.failures import KeysPending, WrongMethod
from worldstore.server.json_input import check_fields, decode_json
from worldstore.server.read_pool import ReadPool
from worldstore.server.replies import encode_json
from worldstore.server.route_parts import json_response
from worldstore.server.tokens import Tokens, bearer_token, check_may_read
from worldstore.storage.files import Files
from worldstore.world.cluster_data import ClusterData
from worldstore.world.gateway import check_admin

SQL_PATH, PREFIX = "/v1/sql", "/v1/cluster"
SNAPSHOTS, RESTORE, EXPORT = (f"{PREFIX}/{name}" for name in ("snapshots", "restore", "export"))
MAX_RUNNING = 2
"""Snapshots, restores, deletions and exports. Each has a thread of the read pool until it ends."""


class DataRoutes:
    """`world` and `root` are the world's folder and the cluster's data folder."""

    def __init__(self, app: GatewayApp, data: ClusterData, world: Path, root: Path) -> None:
        self._app, self._data, self._world, self._root = app, data, world, root
        self._tokens = Tokens(Files(), root, issuers=app.config.oidc)
        self._pool = ReadPool(app.config.limits)
        self._running = threading.Semaphore(MAX_RUNNING)
        app.mount(SQL_PATH, partial(_answer, self._sql))
        app.mount(PREFIX, partial(_answer, self._administer))

    def close(self) -> None:
        self._pool.close()
        self._data.close()

    async def _sql(self, request: Request) -> Response:
        caller = await self._caller(request)
        _check_route(request, {SQL_PATH: ("POST",)}, request.scope["path"])
        check_may_read(caller, self._app.config.limits)
        media_type = sql_route.choose_format(request)
        body = await self._body(request)

        def run() -> Response:
            fields = sql_route.read_query(request, body)
            if fields.get("as_of") is not None or fields.get("history"):
                hint = "Add ?region=N, or query an export of the cluster."
                raise InvalidArguments("missing_region", "Each region has its own past.", hint)
            limit = check_count("limit", fields["limit"]) if "limit" in fields else None
            found = self._data.sql(fields["sql"], fields.get("params"), caller)
            headers = {
                "worldstore-regions": encode_json(found.regions).decode(),
                "worldstore-rows": str(len(found.table)),
            }
            if limit is not None and limit < len(found.table):
                found = replace(found, table=found.table.slice(0, limit))
            encode = {sql_route.JSON: found.to_json, sql_route.CSV: found.to_csv, sql_route.ARROW: found.to_arrow}
            return Response(encode[media_type](), headers=headers, media_type=media_type)

        client = caller.identity or (request.client.host if request.client else "")
        return await self._pool.query(None if caller.admin else client, run)

    async def _administer(self, request: Request) -> Response:
        caller, data, path = await self._caller(request), self._data, request.scope["path"]
        check_admin(caller, "use the cluster's snapshots and exports", BACKUP)
        one, name = f"{SNAPSHOTS}/{{name}}", path.removeprefix(f"{SNAPSHOTS}/")
        routes = {SNAPSHOTS: ("GET", "HEAD", "POST"), one: ("DELETE",), RESTORE: ("POST",), EXPORT: ("POST",)}
        _check_route(request, routes, path if name == path else one)
        if request.method in ("GET", "HEAD"):
            return json_response(await self._pool.run(lambda: data_replies.snapshots_to_json(data)))
        if request.method == "DELETE":
            check_admin(caller, "delete a snapshot")
            await self._run_long(lambda: data.delete_snapshot(name))
            return json_response({"deleted": name})
        body = decode_json(await self._body(request))
        if path == RESTORE:
            check_admin(caller, "restore the cluster")
            name = check_fields(body, {"snapshot": (str,)}, "snapshot")["snapshot"]
            return json_response(data_replies.restored_to_json(await self._run_long(lambda: data.restore(name))))
        name = check_fields(body, {"name": (str,)}, "name")["name"]
        if path == SNAPSHOTS:
            return json_response(data_replies.snapshot_to_json(await self._run_long(lambda: data.snapshot(name))))
        target = self._export_target(name)
        return json_response(data_replies.exported_to_json(await self._run_long(lambda: data.export(target))))

    def _export_target(self, name: str) -> str:
        check_name(name, "an export")
        if (root := self._app.config.history.export_to) is None:
            return str(self._root / EXPORTS / name)
        return below(root, name) if is_uri(root) else str(self._world / root / name)

    async def _run_long(self, work: Callable[[], Any]) -> Any:
        """It goes on to its end if the client leaves."""

        def run() -> Any:
            if not self._running.acquire(blocking=False):
                message = f"{MAX_RUNNING} snapshots, restores or exports are under way."
                raise Busy("cluster_busy", message, "Try again when one has ended.")
            try:
                return work()
            finally:
                self._running.release()

        return await self._pool.run(run)

    async def _body(self, request: Request) -> bytes:
        body = await self._app.bodies.read(request.receive)
        await self._caller(request)  # A ban or a revocation may have come while it was arriving.
        return body

    async def _caller(self, request: Request) -> Caller:
        caller, tokens = ANONYMOUS, self._tokens
        if (authorization := dict(request.scope["headers"]).get(b"authorization")) is not None:
            with suppress(Error):  # What was last read stays in force, and the regions log why.
                await asyncio.to_thread(tokens.registry.refresh)
            tokens.follow()
            tokens.refresh_old_keys()
            try:
                caller = tokens.caller(bearer_token(authorization))
            except KeysPending as pending:
                await asyncio.wrap_future(pending.fetched)
                caller = tokens.caller(bearer_token(authorization), fetch=False)
        request.scope["caller"] = caller
        return caller


class _Down(Error):
    status = 503


async def _answer(handler: Handler, request: Request) -> Response:
    try:
        return await handler(request)
    except Busy as error:
        if error.code == "region_down":  # It has the same status on all of the gateway's routes.
            raise _Down(error.code, error.message, error.hint) from None
        raise


def _check_route(request: Request, routes: dict[str, tuple[str, ...]], path: str) -> None:
    if path not in routes:
        raise NotFound("unknown_route", f"There is no route {quote(path)}.", suggest(path, routes))
    if request.method not in routes[path]:
        raise WrongMethod(request.method, ", ".join(routes[path]))
    for name in request.query_params:
        raise InvalidArguments("unknown_parameter", f"There is no query parameter {quote(name)}.")
