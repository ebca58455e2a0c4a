"""The OpenAPI document for one caller: FastAPI's account of its own routes, and a path for each reducer."""

from typing import Any

from worldstore.declare.roles import ANALYTICS, BACKUP
from worldstore.engine.caller import Caller
from worldstore.engine.idempotency import MAX_KEY_CHARACTERS
from worldstore.server.reply_schemas import SCHEMAS, Schema, json_content, outcome, replies

CALL_PREFIX = "/v1/call/"
BATCH_PATH = "/v1/batch"

_ADMIN_PATHS = (
    "/v1/log",
    "/v1/entities/{id}/history",
    "/v1/explain",
    "/v1/archetypes",
    "/v1/usage",
    "/v1/snapshots",
    "/v1/snapshots/{name}",
    "/v1/jobs",
    "/v1/jobs/{id}",
    "/v1/tokens",
    "/v1/tokens/{name}",
    "/v1/bans",
    "/v1/bans/{identity}",
)
_ROLE_PATHS: dict[str | None, tuple[str, ...]] = {
    BACKUP: ("/v1/snapshots", "/v1/snapshots/{name}", "/v1/jobs", "/v1/jobs/{id}"),
    ANALYTICS: ("/v1/log", "/v1/entities/{id}/history", "/v1/usage"),
}
_TOKEN: list[dict[str, list[str]]] = [{"bearer": []}]
_BEARER = {"type": "http", "scheme": "bearer", "description": "The admin's, a service's or an identity's token."}
_IDEMPOTENCY_KEY = {
    "name": "Idempotency-Key",
    "in": "header",
    "description": "A request that is repeated with the same key takes effect once.",
    "schema": {"type": "string", "minLength": 1, "maxLength": MAX_KEY_CHARACTERS},
}


def build_document(routes: dict[str, Any], schema: dict[str, Any], caller: Caller) -> dict[str, Any]:
    """`schema` is the world's, as this caller sees it. `routes` is not changed."""
    paths = {path: item for path, item in routes["paths"].items() if path not in _ADMIN_PATHS}
    for path in _ADMIN_PATHS if caller.admin else _ROLE_PATHS.get(caller.role, ()):
        methods = (each for each in routes["paths"][path].items() if caller.admin or each[0] != "delete")
        paths[path] = {method: {**each, "security": _TOKEN} for method, each in methods}
    description = "Run calls in order, as a transaction each, or with `atomic` as one."
    paths[BATCH_PATH] = _call_path("batch", description, SCHEMAS["Batch"], "BatchResults")
    for reducer in schema["reducers"]:
        name, result = reducer["name"], outcome(reducer["result_schema"])
        paths[CALL_PREFIX + name] = _call_path(
            f"call.{name}", reducer["description"], reducer["arguments_schema"], result
        )
    components = {"schemas": SCHEMAS, "securitySchemes": {"bearer": _BEARER}}
    return {**routes, "paths": paths, "components": components, "security": [*_TOKEN, {}]}


def _call_path(id: str, description: str | None, request: Schema, reply: str | Schema) -> dict[str, Any]:
    operation = {
        "operationId": id,
        "description": description or "",
        "security": _TOKEN,
        "parameters": [_IDEMPOTENCY_KEY],
        "requestBody": {"required": bool(request["required"]), "content": json_content(request)},
        "responses": replies(json_content(reply), 403, 404, 409),
    }
    return {"post": operation}
