"""The routes that touch no table. They are answered on the event loop, however many reads are waiting."""

from fastapi import APIRouter, Request, Response

from worldstore.errors import StorageFailed, printable
from worldstore.server import metrics
from worldstore.server.failures import error_to_json
from worldstore.server.reply_schemas import json_content, replies
from worldstore.server.route_parts import Asker, json_response

router = APIRouter(default_response_class=Response)


@router.get("/v1/ping", responses=replies(json_content("Ping")))
async def ping() -> Response:
    """Whether the server answers."""
    return json_response({"ok": True})


@router.get("/v1/health", responses=replies(json_content("Health")))
async def health(asker: Asker) -> Response:
    """Whether the world takes writes. If not, the status is 503, and the reply has these fields and `error`."""
    report = asker.services.gateway.health()
    if report["checkpoint_failure"] and not asker.caller.admin:
        report["checkpoint_failure"] = "The last checkpoint failed."  # The cause may name files and tables.
    if report["reload_failure"] and not asker.caller.admin:
        report["reload_failure"] = "The last reload failed."
    for chore, name in (("snapshot", "timed snapshot"), ("compaction", "compaction"), ("shipping", "shipment")):
        if failure := report[f"{chore}_failure"]:
            told = printable(asker.services.history.without_paths(failure))
            report[f"{chore}_failure"] = told if asker.caller.admin else f"The last {name} failed."
    if report["ok"]:
        return json_response(report)
    error = StorageFailed("storage_failed", f"The world is read-only ({report['storage_failure']}).")
    return json_response({**report, "error": error_to_json(error, asker.caller)}, error.status)


@router.post("/v1/identity", responses=replies(json_content("Identity")))
async def identity(asker: Asker, request: Request) -> Response:
    """A new identity, and its token."""
    asker.services.rates.admit_identity(asker.caller, request.client.host if request.client else "")
    made, token = asker.services.tokens.issue()
    response = json_response({"identity": str(made), "token": token})
    response.headers["cache-control"] = "no-store"
    return response


@router.get("/metrics", name="metrics", responses=replies({"text/plain": {"schema": {"type": "string"}}}))
async def scrape(asker: Asker) -> Response:
    """Metrics in the Prometheus text format."""
    return Response(asker.services.metrics.text(private=asker.caller.admin), media_type=metrics.MEDIA_TYPE)
