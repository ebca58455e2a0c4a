import re

import pytest
from fastapi.openapi.models import OpenAPI

from tests.server.json_schema import is_valid
from tests.server.process import Server, transfer
from tests.server.test_bad_input import CASES

KIT = {
    "weapon": {"Sword": {"edge": 0.5}},
    "mood": "angry",
    "seen": "2030-01-02T03:04:05Z",
    "rest": "PT90S",
    "mark": "AP8=",
    "wide": str(2**62),
    "pair": [255, True],
    "notes": {"a": [1.5, None, "NaN"]},
}
MIXED = [{"reducer": "spawn"}, {"reducer": "crash", "args": {}}]
DELETE = ()
# The path, the body (None for a GET, or DELETE), and the status.
EXCHANGES = [
    ("/v1/call/transfer", transfer("documented"), 200),
    ("/v1/call/transfer", transfer("too much", 10**6), 409),
    ("/v1/call/spawn", {"x": 150, "number": str(2**64 - 1)}, 200),
    ("/v1/call/inspect", {"kit": KIT}, 200),
    ("/v1/call/shout", {"words": "hi"}, 200),
    ("/v1/call/whoami", {}, 200),
    ("/v1/call/echo", {"value": [{"a": None}]}, 200),
    ("/v1/call/crash", {}, 500),
    ("/v1/call/world.spawn", {"count": 2}, 200),
    ("/v1/batch", {"calls": MIXED}, 200),
    ("/v1/batch", {"calls": MIXED, "atomic": True}, 500),
    ("/v1/sql", {"sql": "select *, ? from health", "params": [1], "as_of": None}, 200),
    ("/v1/identity", {}, 200),
    ("/v1/ping", None, 200),
    ("/v1/health", None, 200),
    ("/v1/schema", None, 200),
    ("/metrics", None, 200),
    ("/v1/entities/1", None, 200),
    ("/v1/entities/2", None, 200),
    ("/v1/entities/1/history", None, 200),
    ("/v1/near?x=0&z=0&component=secret_lair", None, 200),
    ("/v1/explain?archetype=game:boar", None, 200),
    ("/v1/archetypes", None, 200),
    ("/v1/usage", None, 200),
    ("/v1/assets/missing.glb", None, 404),
    ("/v1/events", None, 200),
    ("/v1/log?after=0&limit=1000", None, 200),
    ("/v1/sql", {"sql": "select 1", "as_of": 1}, 200),
    ("/v1/snapshots", {"name": "documented"}, 202),
    ("/v1/snapshots", None, 200),
    ("/v1/snapshots/0", None, 404),
    ("/v1/jobs", {"kind": "verify"}, 202),
    ("/v1/jobs", {"kind": "restore", "snapshot": "missing"}, 404),
    ("/v1/jobs", None, 200),
    ("/v1/jobs/0", None, 404),
    ("/v1/tokens", {"name": "documented", "role": "backup"}, 200),
    ("/v1/tokens", None, 200),
    ("/v1/tokens/missing", DELETE, 404),
    ("/v1/bans", {"identity": "d" * 64, "reason": "Documented"}, 200),
    ("/v1/bans", None, 200),
    (f"/v1/bans/{'e' * 64}", DELETE, 404),
]
NAMED_PARTS = {"entities": "{id}", "jobs": "{id}", "snapshots": "{name}", "assets": "{path}"}
NAMED_PARTS |= {"tokens": "{name}", "bans": "{identity}"}


@pytest.fixture(scope="module")
def document(server):
    return server.admin.get("/openapi.json").json()


def route_of(url):
    pattern = rf"^/v1/({'|'.join(NAMED_PARTS)})/[^/]*"
    return re.sub(pattern, lambda found: f"/v1/{found[1]}/{NAMED_PARTS[found[1]]}", url.partition("?")[0])


def find_operation(document, method, url):
    return document["paths"].get(route_of(url), {}).get(method.lower())


def check_reply(document, operation, response):
    media_type = response.headers["content-type"].partition(";")[0]
    described = operation["responses"][str(response.status_code)]["content"][media_type]
    value = response.json() if media_type == "application/json" else response.text
    assert is_valid(value, described.get("schema", {}), document), value


def request_schema(operation):
    return operation["requestBody"]["content"]["application/json"]["schema"]


@pytest.mark.parametrize(("path", "body", "status"), EXCHANGES)
def test_real_requests_and_replies_fit_the_document(server, document, path, body, status):
    response = (
        server.admin.delete(path)
        if body is DELETE
        else server.admin.request("GET" if body is None else "POST", path, json=body)
    )
    operation = find_operation(document, response.request.method, path)
    assert response.status_code == status
    assert not body or is_valid(body, request_schema(operation), document)
    check_reply(document, operation, response)


def test_every_fixed_route_is_among_those_exchanges(document):
    tried = {route_of(path) for path, _, _ in EXCHANGES}
    assert {path for path in document["paths"] if not path.startswith("/v1/call/")} <= tried


def test_every_kind_of_job_fits_the_document(tmp_path):
    with Server(tmp_path) as server:
        document = server.admin.get("/openapi.json").json()

        def exchange(method, path, body=None):
            operation, response = find_operation(document, method, path), server.admin.request(method, path, json=body)
            assert response.is_success, response.text
            assert not body or is_valid(body, request_schema(operation), document)
            check_reply(document, operation, response)
            return response

        server.call("hurt", target=1, amount=1)
        for request, state in [
            ({"kind": "snapshot", "name": "kept"}, "done"),
            ({"kind": "verify_snapshot", "name": "kept"}, "done"),
            ({"kind": "restore_entity", "entity": "1", "to_tx": 1, "components": ["health"], "dry_run": True}, "done"),
            ({"kind": "restore_entity", "entity": 99, "to_time": "2200-01-01T00:00:00Z"}, "failed"),
            ({"kind": "restore", "to_tx": 1}, "done"),
            ({"kind": "verify"}, "done"),
        ]:
            id = exchange("POST", "/v1/jobs", request).json()["id"]
            assert server.ended(id)["state"] == state
            exchange("GET", f"/v1/jobs/{id}")
        for path in ("/v1/jobs", "/v1/snapshots", "/v1/snapshots/kept"):
            exchange("GET", path)
        exchange("DELETE", "/v1/snapshots/kept")


def test_error_replies_fit_the_document(server, document):
    statuses = set()
    for path, body, *_ in CASES:
        method = "GET" if body is None else "POST"
        if operation := find_operation(document, method, path):
            response = server.player.request(method, path, content=body)
            check_reply(document, operation, response)
            statuses.add(response.status_code)
    assert statuses == {400, 404, 413, 422}


def test_the_three_formats_of_sql_are_described(server, document):
    operation = document["paths"]["/v1/sql"]["post"]
    formats = operation["responses"]["200"]["content"]
    assert len(formats) == 3
    for accept in formats:
        check_reply(document, operation, server.player.post("/v1/sql", content="select 1", headers={"accept": accept}))


@pytest.mark.parametrize(
    "change", [{"mood": "glad"}, {"pair": [256, True]}, {"pair": [1]}, {"weapon": {"Axe": {}}}, {"extra": 1}]
)
def test_arguments_that_the_document_refuses_are_refused(server, document, change):
    body = {"kit": {**KIT, **change}}
    assert not is_valid(body, request_schema(document["paths"]["/v1/call/inspect"]["post"]), document)
    assert server.player.post("/v1/call/inspect", json=body).status_code == 422


def test_the_document_is_well_formed(document):
    OpenAPI.model_validate(document)
    ids = [operation["operationId"] for item in document["paths"].values() for operation in item.values()]
    assert len(ids) == len(set(ids))
    assert set(re.findall(r"#/components/schemas/(\w+)", str(document))) <= document["components"]["schemas"].keys()
    assert document["components"]["securitySchemes"]["bearer"]["scheme"] == "bearer"


def test_the_paths_are_those_that_the_caller_may_use(server, document):
    public = server.player.get("/openapi.json").json()["paths"]
    built_in = ("spawn", "patch", "despawn", "copy", "paste", "cancel_schedule", "export_player", "import_player")
    built_in += ("retry_tasks", "cancel_task")
    private = {"/v1/call/secret_loop", *(f"/v1/call/world.{name}" for name in built_in)}
    for_admin = {"/v1/log", "/v1/explain", "/v1/snapshots", "/v1/snapshots/{name}", "/v1/jobs", "/v1/jobs/{id}"}
    for_admin |= {"/v1/entities/{id}/history", "/v1/archetypes", "/v1/usage"}
    for_admin |= {"/v1/tokens", "/v1/tokens/{name}", "/v1/bans", "/v1/bans/{identity}"}
    assert document["paths"].keys() - public.keys() == private | for_admin
    assert all(each["security"] == [{"bearer": []}] for path in for_admin for each in document["paths"][path].values())
    assert public["/v1/call/transfer"]["post"]["security"] == [{"bearer": []}]
    assert public["/v1/call/transfer"]["post"]["description"] == "Move money, and keep a receipt."
