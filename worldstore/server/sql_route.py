"""`POST /v1/sql`: a query as JSON or text, and its result as JSON, CSV or Arrow."""

import re
from dataclasses import replace
from typing import Any

from fastapi import APIRouter, Request, Response

from worldstore.engine.read_options import check_count
from worldstore.server.failures import NotAcceptable
from worldstore.server.json_input import check_fields, decode_json, decode_text
from worldstore.server.reply_schemas import json_content, replies
from worldstore.server.route_parts import Asker
from worldstore.sql import result_to_arrow, result_to_csv, result_to_json

JSON, CSV, ARROW = "application/json", "text/csv", "application/vnd.apache.arrow.stream"

_ENCODERS = {JSON: result_to_json, CSV: result_to_csv, ARROW: result_to_arrow}
_FIELDS: dict[str, tuple[type, ...]] = {
    "sql": (str,),
    "params": (list, dict, type(None)),
    "as_of": (int, str, type(None)),
    "history": (bool,),
    "limit": (int,),
}
_STARTS_AS_OBJECT = re.compile(rb"(\xef\xbb\xbf)?\s*\{")
_QUALITY = re.compile(r";\s*q=([01](?:\.[0-9]*)?|\.[0-9]+)")
_TEXT = {"schema": {"type": "string"}}
_REQUEST = {"requestBody": {"required": True, "content": {**json_content("Query"), "text/plain": _TEXT}}}

router = APIRouter(default_response_class=Response)


@router.post(
    "/v1/sql", responses=replies({**json_content("Rows"), CSV: _TEXT, ARROW: {}}, 403, 404, 406), openapi_extra=_REQUEST
)
async def sql(asker: Asker, request: Request) -> Response:
    """Run one read-only statement. `Accept` chooses the format of the result."""
    media_type = choose_format(request)
    body = await asker.services.bodies.read(request.receive)

    def run() -> Response:
        fields = read_query(request, body)
        limit = check_count("limit", fields["limit"]) if "limit" in fields else None
        result = asker.services.gateway.sql(
            asker.caller, fields["sql"], fields.get("params"), fields.get("as_of"), history=fields.get("history", False)
        )
        headers = {"worldstore-tx": str(result.tx), "worldstore-rows": str(len(result.table))}
        if limit is not None and limit < len(result.table):
            result = replace(result, table=result.table.slice(0, limit))
        return Response(_ENCODERS[media_type](result), headers=headers, media_type=media_type)

    client = asker.caller.identity or (request.client.host if request.client else "")
    return await asker.services.reads.query(None if asker.caller.admin else client, run)


def read_query(request: Request, body: bytes) -> dict[str, Any]:
    # No statement starts with a brace, and `curl -d` calls everything a form.
    if request.headers.get("content-type", "").lower().startswith(JSON) or _STARTS_AS_OBJECT.match(body):
        return check_fields(decode_json(body), _FIELDS, "sql")
    return {"sql": decode_text(body)}


def choose_format(request: Request) -> str:
    """The one of highest quality. Among equals, one that is named outright, and then the first named."""
    accept = ",".join(request.headers.getlist("accept"))
    ranges: dict[str, tuple[float, bool, int]] = {}
    for position, entry in enumerate((accept.strip(", ") or "*/*").lower().split(",")):
        name, quality = entry.partition(";")[0].strip(), _QUALITY.search(entry)
        ranges[name] = (float(quality[1]) if quality else 1.0, "*" not in name, -position)

    def rank(media_type: str) -> tuple[float, bool, int]:
        names = (media_type, f"{media_type.partition('/')[0]}/*", "*/*")
        return next((ranges[name] for name in names if name in ranges), (0.0, False, 0))

    best = max(_ENCODERS, key=rank)
    if not rank(best)[0]:
        hint = f"Accept one of: {', '.join(_ENCODERS)}."
        raise NotAcceptable("not_acceptable", "Accept names no format that a result has.", hint)
    return best
