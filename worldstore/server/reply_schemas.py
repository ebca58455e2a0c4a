"""The JSON Schemas of the requests and replies that are the same in every world."""

from typing import Any

Schema = dict[str, Any]

_ERRORS = {
    400: "Malformed HTTP, JSON or SQL",
    401: "A bad token, or none where one is needed",
    403: "Not for this caller, or the identity is banned",
    404: "No such reducer, table, component, event, entity, snapshot, moment or job",
    406: "No acceptable format",
    408: "The request took too long to arrive",
    409: "The reducer refused, a constraint is broken, a name is taken, or the idempotency key is another request's",
    413: "Larger than a limit",
    422: "Wrong arguments",
    429: "A queue is full",
    431: "The headers are too large",
    500: "A reducer crashed and was rolled back, or the server failed",
    503: "Storage has failed, or the server is stopping",
}
_ANY_ROUTE = (400, 401, 403, 408, 413, 422, 429, 431, 500, 503)


def reference(name: str) -> Schema:
    return {"$ref": f"#/components/schemas/{name}"}


def json_content(schema: str | Schema) -> dict[str, Any]:
    return {"application/json": {"schema": reference(schema) if isinstance(schema, str) else schema}}


def replies(content: dict[str, Any], *errors: int, success: int = 200) -> dict[int | str, dict[str, Any]]:
    """An operation's responses: `content`, the errors that any route can give, and `errors`."""
    failures: dict[int | str, dict[str, Any]] = {
        str(status): {"description": _ERRORS[status], "content": json_content("Failure")}
        for status in sorted({*_ANY_ROUTE, *errors})
    }
    return {str(success): {"description": "Success", "content": content}, **failures}


def record(optional: dict[str, Schema] | None = None, /, **required: Schema) -> Schema:
    properties = {**required, **(optional or {})}
    return {"type": "object", "properties": properties, "required": list(required), "additionalProperties": False}


def outcome(result: Schema) -> Schema:
    return record(tx=_COUNT, result=result)


def _array(items: Schema) -> Schema:
    return {"type": "array", "items": items}


def _map(values: Schema) -> Schema:
    return {"type": "object", "additionalProperties": values}


def _nullable(schema: Schema) -> Schema:
    return {"anyOf": [schema, {"type": "null"}]}


_ANY: Schema = {}
_TEXT: Schema = {"type": "string"}
_FLAG: Schema = {"type": "boolean"}
_NUMBER: Schema = {"type": "number"}
_OBJECT: Schema = {"type": "object"}
_COUNT: Schema = {"type": "integer", "minimum": 0}
_TIME: Schema = {"type": "string", "format": "date-time"}
_ENTITY_ID: Schema = {"type": "string", "pattern": "^[0-9]{1,20}$"}
_IDENTITY: Schema = {"type": "string", "pattern": "^[0-9a-f]{64}$"}
_NAMES = _array(_TEXT)
_FIELDS = _array(record({"default": _ANY}, name=_TEXT, type=_TEXT, shape={"type": ["string", "object"]}))
_HEALTH = {
    "ok": _FLAG,
    "tx": _COUNT,
    "storage_failure": _nullable(_TEXT),
    "checkpoint_tx": _COUNT,
    "checkpoint_failure": _nullable(_TEXT),
    "reload_failure": _nullable(_TEXT),
    "snapshot_failure": _nullable(_TEXT),
    "compaction_failure": _nullable(_TEXT),
    "shipping_failure": _nullable(_TEXT),
}
_AUDIENCE = record(owner=_FLAG, fields=_NAMES, members=_array(record(on=_TEXT, table=_nullable(_TEXT))))
_VISIBLE_TO = {
    **_nullable(_AUDIENCE),
    "description": "Who sees a row besides the admin: its entity's owner, the identities in `fields`, and those whom "
    "a table lists under the row's value of `on`. That table is null if it is private. Null for a class that is "
    "public, or the admin's alone.",
}
_READ_BY = {"read_by": _NAMES}
_TABLE = record(
    _READ_BY,
    name=_TEXT,
    kind=_TEXT,
    key=_nullable(_TEXT),
    public=_FLAG,
    visible_to=_VISIBLE_TO,
    columns=_FIELDS,
    primary_key=_NAMES,
    indexes=_array(record(columns=_NAMES, unique=_FLAG)),
    spatial=_nullable(_NAMES),
    space=_nullable(_TEXT),
    durability={"enum": ["log", "checkpoint"]},
)
_REDUCER = record(
    {"allow": _NAMES},
    name=_TEXT,
    public=_FLAG,
    description=_nullable(_TEXT),
    parameters=_FIELDS,
    arguments_schema=_OBJECT,
    result_schema=_OBJECT,
)
_HEADING = {"tx": _COUNT, "time": _TIME, "caller": _IDENTITY, "reducer": _TEXT, "arguments": _nullable(_OBJECT)}
_BY_TOKEN = {"token": {**_TEXT, "description": "The name of the service token that made the call, if one did."}}
_TOKEN_NAME: Schema = {"type": "string", "pattern": "^[A-Za-z0-9][A-Za-z0-9_.-]{0,23}$"}
_SERVICE = {"name": _TOKEN_NAME, "role": _TEXT, "identity": _IDENTITY, "created": _TIME, "revoked": _nullable(_TIME)}
_TRANSACTION = record(
    _BY_TOKEN,
    **_HEADING,
    code_hash=_TEXT,
    seed=_nullable(_TEXT),
    changed=_map(_COUNT),
    changes=_array(record(table=_TEXT, key=_ANY, row=_nullable(_OBJECT))),
    events=_array(record(kind=_TEXT, tags=_NAMES, payload=_OBJECT)),
)
_EVENT = record(
    {"audience": {**_array(_IDENTITY), "description": "Of an event with `visible_to`. For the admin only."}},
    sequence=_COUNT,
    tx=_COUNT,
    time=_TIME,
    kind=_TEXT,
    tags=_NAMES,
    payload=_OBJECT,
)
_ORIGIN = record({"default": _FLAG}, file=_nullable(_TEXT), line=_nullable(_COUNT), column=_nullable(_COUNT))
_AS_OF = {"type": ["integer", "string", "null"], "description": "A transaction's number or a time. For the admin only."}
_SNAPSHOT_NAME: Schema = {"type": "string", "pattern": "^[A-Za-z0-9][A-Za-z0-9_.-]{0,99}$"}
_MOMENTS = ({"to_tx": _COUNT}, {"to_time": _TIME})
_ENTITY_OPTIONS = {"components": {**_NAMES, "minItems": 1}, "dry_run": {**_FLAG, "default": False}}
_NEW_JOBS = [
    record(kind={"enum": ["snapshot", "verify_snapshot"]}, name=_SNAPSHOT_NAME),
    *(record(kind={"enum": ["restore"]}, **source) for source in ({"snapshot": _SNAPSHOT_NAME}, *_MOMENTS)),
    *(
        record(_ENTITY_OPTIONS, kind={"enum": ["restore_entity"]}, entity={"anyOf": [_ENTITY_ID, _COUNT]}, **moment)
        for moment in _MOMENTS
    ),
    record(kind={"enum": ["verify"]}),
    record({"keep_transactions": _COUNT}, kind={"enum": ["compact"]}),
    record({"name": _SNAPSHOT_NAME}, kind={"enum": ["export"]}),
]
_JOB_RESULTS = [
    reference(name) for name in ("Snapshot", "Restored", "RestoredEntity", "Verified", "Compacted", "Exported")
]

SCHEMAS: dict[str, Schema] = {
    "Error": record(
        {"index": _COUNT, "region": _COUNT, "failure_id": _TEXT, "traceback": _TEXT},
        code=_TEXT,
        message=_TEXT,
        hint=_nullable(_TEXT),
    ),
    "Failure": {**record({"index": _COUNT}, error=reference("Error")), "additionalProperties": True},
    "Ping": record(ok=_FLAG),
    "Health": record(**_HEALTH),
    "Identity": record(identity=_IDENTITY, token=_TEXT),
    "Batch": record({"atomic": {**_FLAG, "default": False}}, calls=_array(record({"args": _OBJECT}, reducer=_TEXT))),
    "BatchResults": record(results=_array({"oneOf": [outcome(_ANY), record(error=reference("Error"))]})),
    "Query": record(
        {"params": {"type": ["array", "object", "null"]}, "as_of": _AS_OF, "history": _FLAG, "limit": _COUNT}, sql=_TEXT
    ),
    "Rows": record(tx=_COUNT, columns=_array(record(name=_TEXT, type=_TEXT)), rows=_array(_array(_ANY))),
    "Schema": record(
        name=_TEXT,
        namespace=_TEXT,
        region=_COUNT,
        chunk_size=_NUMBER,
        schema_hash=_TEXT,
        data_hash=_TEXT,
        tables=_array(_TABLE),
        events=_array(record(_READ_BY, name=_TEXT, public=_FLAG, visible_to=_VISIBLE_TO, fields=_FIELDS)),
        reducers=_array(_REDUCER),
        archetypes=_NAMES,
    ),
    "Entity": record(
        entity_id=_ENTITY_ID,
        archetype=_nullable(_TEXT),
        variant=_nullable(_TEXT),
        persistence=_TEXT,
        tags=_NAMES,
        owner=_nullable(_IDENTITY),
        parent=_nullable(_ENTITY_ID),
        components=_map(_OBJECT),
        tx=_COUNT,
    ),
    "EntityHistory": record(
        tx=_COUNT, after=_COUNT, transactions=_array(record(_BY_TOKEN, **_HEADING, changes=_map(_nullable(_OBJECT))))
    ),
    "Near": record(
        tx=_COUNT,
        component=_TEXT,
        entities=_array(record(entity_id=_ENTITY_ID, distance=_NUMBER, archetype=_nullable(_TEXT), at=_array(_NUMBER))),
        more=_FLAG,
    ),
    "Events": record(
        tx=_COUNT,
        events=_array(_EVENT),
        next=_COUNT,
        more=_FLAG,
    ),
    "Explanation": record(
        id=_TEXT,
        variant=_nullable(_TEXT),
        parent=_nullable(_TEXT),
        abstract=_FLAG,
        copyable=_FLAG,
        persistence=_TEXT,
        spatial_layers=_NAMES,
        bounds_radius=_NUMBER,
        tags=_NAMES,
        definition=_TEXT,
        defined_at=_ORIGIN,
        components=_map(_OBJECT),
        origins=_map(_map(_ORIGIN)),
        setting_origins=_map(_nullable(_ORIGIN)),
        optional=_NAMES,
        variants=_array(record(id=_TEXT, priority={"type": "integer"}, when=_nullable(_TEXT))),
        children=_map(record(archetype=_TEXT, offset=_array(_NUMBER))),
    ),
    "Archetypes": record(archetypes=_array(record(id=_TEXT, parent=_nullable(_TEXT), abstract=_FLAG, variants=_NAMES))),
    "Usage": record(
        log_bytes=_COUNT,
        tables=_array(record(name=_TEXT, rows=_COUNT, bytes=_COUNT, disk_bytes=_COUNT)),
    ),
    "Log": record(tx=_COUNT, transactions=_array(_TRANSACTION)),
    "Snapshot": record(
        name=_SNAPSHOT_NAME,
        bytes=_COUNT,
        tx=_nullable(_COUNT),
        time=_nullable(_TIME),
        created=_nullable(_TIME),
        timed=_FLAG,
    ),
    "Snapshots": record(snapshots=_array(reference("Snapshot"))),
    "NewToken": record(name=_TOKEN_NAME, role=_TEXT),
    "CreatedToken": record(**_SERVICE, token=_TEXT),
    "Token": record(**_SERVICE),
    "Tokens": record(tokens=_array(reference("Token"))),
    "NewBan": record({"reason": {**_TEXT, "maxLength": 200}}, identity={**_TEXT, "pattern": "^[0-9a-fA-F]{64}$"}),
    "Ban": record(identity=_IDENTITY, reason=_TEXT, time=_TIME),
    "Bans": record(bans=_array(reference("Ban"))),
    "Unbanned": record(unbanned=_IDENTITY),
    "NewSnapshot": record(name=_SNAPSHOT_NAME),
    "Deleted": record(deleted=_SNAPSHOT_NAME),
    "Restored": record(tx=_COUNT, source_tx=_COUNT, undo=_SNAPSHOT_NAME),
    "RestoredEntity": record(
        tx=_COUNT,
        entity_id=_ENTITY_ID,
        source_tx=_COUNT,
        dry_run=_FLAG,
        revived=_FLAG,
        changes=_map(record(before=_nullable(_OBJECT), after=_nullable(_OBJECT))),
    ),
    "Verified": record(ok=_FLAG, problems=_array(_TEXT)),
    "Compacted": record(
        archived_tx=_COUNT, oldest_tx=_COUNT, segments_deleted=_COUNT, bytes_freed=_COUNT, events_rotated=_COUNT
    ),
    "Exported": record(tx=_COUNT, transactions=_COUNT, events=_COUNT, changes=_COUNT),
    "NewJob": {"oneOf": _NEW_JOBS},
    "Job": record(
        id=_TEXT,
        kind={"enum": ["snapshot", "restore", "restore_entity", "verify_snapshot", "verify", "compact", "export"]},
        state={"enum": ["queued", "running", "done", "failed"]},
        stage=_nullable(_TEXT),
        progress={**_NUMBER, "minimum": 0, "maximum": 1},
        result={"oneOf": [*_JOB_RESULTS, {"type": "null"}]},
        error=_nullable(reference("Error")),
    ),
    "Jobs": record(jobs=_array(reference("Job"))),
}
