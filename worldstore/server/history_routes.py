"""Snapshots and jobs, for the admin and, in part, the backup role."""

import asyncio
import os
from collections.abc import Callable
from contextlib import suppress
from typing import Any, BinaryIO

from fastapi import APIRouter, Depends, Request, Response
from fastapi.responses import StreamingResponse
from starlette.types import Receive, Scope, Send

from worldstore.declare.roles import BACKUP
from worldstore.server.json_input import check_fields, decode_json
from worldstore.server.reply_schemas import json_content, replies
from worldstore.server.route_parts import Asker, json_response
from worldstore.storage.files import CHUNK_BYTES
from worldstore.world.gateway import check_admin

_FILE = "application/octet-stream"


async def _check_admin(asker: Asker) -> None:
    check_admin(asker.caller, "use snapshots and jobs", BACKUP)


router = APIRouter(default_response_class=Response, dependencies=[Depends(_check_admin)])


def _starts_a_job(request: str) -> dict[str, Any]:
    return {
        "status_code": 202,
        "responses": replies(json_content("Job"), 403, 404, 409, success=202),
        "openapi_extra": {"requestBody": {"required": True, "content": json_content(request)}},
    }


@router.get("/v1/snapshots", responses=replies(json_content("Snapshots"), 403, 404))
async def snapshots(asker: Asker) -> Response:
    """The snapshots, oldest first."""
    return await asker.read(asker.services.history.snapshots)


@router.post("/v1/snapshots", **_starts_a_job("NewSnapshot"))
async def create_snapshot(asker: Asker, request: Request) -> Response:
    """Start a job that keeps the present state under a name."""
    return await _start(
        asker, request, lambda body: {"kind": "snapshot", **check_fields(body, {"name": (str,)}, "name")}
    )


@router.get("/v1/snapshots/{name}", responses=replies({_FILE: {}}, 403, 404))
async def download_snapshot(asker: Asker, name: str) -> Response:
    """A snapshot's file."""
    return _Download(await asker.services.reads.run(lambda: asker.services.history.open_snapshot(name)), name)


@router.delete("/v1/snapshots/{name}", responses=replies(json_content("Deleted"), 403, 404))
async def delete_snapshot(asker: Asker, name: str) -> Response:
    """Delete a snapshot."""
    return await asker.read(lambda: asker.services.history.delete_snapshot(asker.caller, name))


@router.post("/v1/jobs", **_starts_a_job("NewJob"))
async def start_job(asker: Asker, request: Request) -> Response:
    """Start a snapshot, a restore, a check, a compaction or an export. Jobs run one at a time, in order."""
    return await _start(asker, request, lambda body: body)


@router.get("/v1/jobs", responses=replies(json_content("Jobs"), 403))
async def jobs(asker: Asker) -> Response:
    """The jobs that are waiting or running, and the latest that have ended, oldest first."""
    return json_response({"jobs": asker.services.jobs.list()})


@router.get("/v1/jobs/{id}", responses=replies(json_content("Job"), 403, 404))
async def job(asker: Asker, id: str) -> Response:
    """A job's progress, and in the end its result or error."""
    return json_response(asker.services.jobs.get(id))


async def _start(asker: Asker, request: Request, as_job: Callable[[Any], Any]) -> Response:
    services = asker.services
    wanted = as_job(decode_json(await services.bodies.read(request.receive)))
    work = await services.reads.run(lambda: services.history.plan(asker.caller, wanted))
    if wanted["kind"] == "restore":
        work = services.calls.held()(work)
    started = services.jobs.submit(wanted["kind"], work)
    response = json_response(started, 202)
    response.headers["location"] = f"/v1/jobs/{started['id']}"
    return response


class _Download(StreamingResponse):
    def __init__(self, file: BinaryIO, name: str) -> None:
        self._file = file
        headers = {
            "content-length": str(os.fstat(file.fileno()).st_size),
            "content-disposition": f'attachment; filename="{name}.duckdb"',
        }
        super().__init__(iter(lambda: file.read(CHUNK_BYTES), b""), headers=headers, media_type=_FILE)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        # No error can follow the head. The connection is closed instead, short of the stated length.
        with self._file, suppress(asyncio.CancelledError, OSError):
            await super().__call__(scope, receive, send)
