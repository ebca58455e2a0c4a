"""Snapshots, jobs and queries of the past."""

import pytest

from tests.server.conftest import check_ends_cleanly
from tests.server.process import Server, failure, wait_until
from worldstore.world.jobs import MAX_KEPT, MAX_QUEUED

pytestmark = pytest.mark.slow

HEALTH = "select current from health where entity_id = ?"
WRONG_JOBS = [
    ([], 422, "wrong_type"),
    ({}, 422, "missing_field"),
    ({"kind": "restor"}, 422, "unknown_kind"),
    ({"kind": "verify", "name": "kept"}, 422, "unknown_field"),
    ({"kind": "compact", "keep_transactions": -1}, 422, "out_of_range"),
    ({"kind": "export", "name": "../out"}, 422, "invalid_name"),
    ({"kind": "export", "name": "/tmp/out"}, 422, "invalid_name"),
    ({"kind": "export", "name": "s3://bucket"}, 422, "invalid_name"),
    ({"kind": "snapshot"}, 422, "missing_field"),
    ({"kind": "snapshot", "name": "../out"}, 422, "invalid_name"),
    ({"kind": "snapshot", "name": "KEPT"}, 409, "snapshot_exists"),
    ({"kind": "verify_snapshot", "name": "lost"}, 404, "unknown_snapshot"),
    ({"kind": "restore"}, 422, "invalid_restore"),
    ({"kind": "restore", "snapshot": "kept", "to_tx": 1}, 422, "invalid_restore"),
    ({"kind": "restore", "snapshot": "../snapshots/kept"}, 404, "unknown_snapshot"),
    ({"kind": "restore", "to_tx": True}, 422, "wrong_type"),
    ({"kind": "restore", "to_tx": 10**9}, 404, "unknown_moment"),
    ({"kind": "restore", "to_time": "1"}, 422, "invalid_moment"),
    ({"kind": "restore", "to_time": "2030-01-01T00:00:00"}, 422, "invalid_moment"),
    ({"kind": "restore", "to_tx": 1, "dry_run": True}, 422, "unknown_field"),
    ({"kind": "restore_entity", "entity": 1}, 422, "invalid_restore"),
    ({"kind": "restore_entity", "entity": "boar", "to_tx": 1}, 422, "wrong_type"),
    ({"kind": "restore_entity", "entity": 1, "to_tx": 1, "components": []}, 422, "wrong_type"),
    ({"kind": "restore_entity", "entity": 1, "to_tx": 1, "components": [{}]}, 422, "wrong_type"),
]


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("history")) as running:
        running.result("snapshot", name="kept")
        yield running
        check_ends_cleanly(running)


def test_a_snapshot_is_taken_listed_downloaded_and_deleted(server):
    started = server.admin.post("/v1/snapshots", json={"name": "a.b"})
    job = server.ended(started.json()["id"])
    assert (started.status_code, job["state"], job["progress"], job["result"]["tx"]) == (202, "done", 1, server.tx())
    assert server.admin.get(started.headers["location"]).json() == job
    assert job["result"] in server.admin.get("/v1/snapshots").json()["snapshots"]
    assert server.admin.get("/v1/snapshots/a.b").content == (server.data / "snapshots/a.b.duckdb").read_bytes()
    assert server.admin.delete("/v1/snapshots/a.b").json() == {"deleted": "a.b"}
    assert failure(server.admin.get("/v1/snapshots/a.b")) == (404, "unknown_snapshot")


@pytest.mark.parametrize(("request_body", "status", "code"), WRONG_JOBS)
def test_a_wrong_job_is_refused_at_once(server, request_body, status, code):
    assert failure(server.admin.post("/v1/jobs", json=request_body)) == (status, code)


def test_a_request_cannot_name_a_path(server):
    path = str(server.data / "snapshots/kept.duckdb")
    assert failure(server.admin.post("/v1/jobs", json={"kind": "restore", "snapshot": path}))[0] == 404
    for method in ("GET", "DELETE"):
        for name in ("..%2Fadmin.token", "%2E%2E", "kept.duckdb", "kept%00"):
            assert failure(server.admin.request(method, f"/v1/snapshots/{name}"))[0] == 404
    assert failure(server.admin.post("/v1/snapshots", json={"name": "x", "kind": "verify"})) == (422, "unknown_field")


def test_only_the_admin_is_served(server):
    routes = ["GET snapshots", "POST snapshots", "GET snapshots/kept", "DELETE snapshots/kept"]
    for method, path in map(str.split, [*routes, "GET jobs", "POST jobs", "GET jobs/1", "POST sql"]):
        for client, refusal in ((server.anonymous, (401, "missing_token")), (server.player, (403, "forbidden"))):
            assert failure(client.request(method, f"/v1/{path}", json={"sql": "select 1", "as_of": 1})) == refusal


def test_a_wrong_method_is_told_all_the_right_ones(server):
    assert server.admin.put("/v1/jobs").headers["allow"] == "GET, HEAD, POST"
    assert server.admin.put("/v1/snapshots/kept").headers["allow"] == "DELETE, GET, HEAD"


def test_the_past_is_queried_and_one_entity_is_put_back(server):
    boar, other = server.call("spawn"), server.call("spawn")
    then = server.admin.get("/v1/log?limit=1").json()["transactions"][0]
    for target in (boar, other):
        server.call("hurt", target=target, amount=3)
    for moment in (then["tx"], str(then["tx"]), then["time"]):
        reply = server.admin.post("/v1/sql", json={"sql": HEALTH, "params": [int(boar)], "as_of": moment}).json()
        assert (reply["tx"], reply["rows"]) == (then["tx"], [[10]])
    for moment, refusal in ((10**9, (404, "unknown_moment")), ("noon", (422, "invalid_moment"))):
        assert failure(server.admin.post("/v1/sql", json={"sql": "select 1", "as_of": moment})) == refusal
    tried = server.result("restore_entity", entity=boar, to_tx=then["tx"], dry_run=True)
    assert tried["changes"] == {"health": {"before": {"current": 7}, "after": {"current": 10}}}
    assert server.rows(HEALTH, int(boar)) == [[7]]
    server.result("restore_entity", entity=boar, to_time=then["time"], components=["health"])
    assert [server.rows(HEALTH, int(each)) for each in (boar, other)] == [[[10]], [[7]]]


def test_damage_is_reported_without_the_servers_paths(server):
    server.result("snapshot", name="bad")
    with (server.data / "snapshots/bad.duckdb").open("r+b") as file:
        file.write(b"damage")
    for job in (server.start("verify_snapshot", name="bad"), server.start("restore", snapshot="bad")):
        assert server.ended(job)["error"]["code"] == "damaged_data"
    (problem,) = server.result("verify")["problems"]
    assert problem.startswith("snapshots/bad.duckdb")
    assert str(server.folder) not in server.admin.get("/v1/jobs").text
    assert server.call("spawn")
    server.admin.delete("/v1/snapshots/bad")
    assert server.result("verify") == {"ok": True, "problems": []}


def test_the_queue_and_the_ended_jobs_are_bounded(server):
    with server.disk_held():
        first = server.start("snapshot", name="slow")
        wait_until(lambda: server.job(first)["state"] == "running")
        queued = [server.start("verify_snapshot", name="kept") for _ in range(MAX_QUEUED)]
        assert failure(server.admin.post("/v1/jobs", json={"kind": "verify"})) == (429, "too_many_jobs")
        assert {server.job(id)["state"] for id in queued} == {"queued"}
    assert server.ended(queued[-1])["state"] == "done"
    for _ in range(MAX_KEPT - MAX_QUEUED):
        server.result("verify_snapshot", name="kept")
    assert [job["id"] for job in server.admin.get("/v1/jobs").json()["jobs"]][:MAX_QUEUED] == queued
    assert failure(server.admin.get(f"/v1/jobs/{first}")) == (404, "unknown_job")


def test_a_world_in_memory_has_no_history(tmp_path):
    with Server(tmp_path, admin_token="the-admin", source="memory") as server:
        assert failure(server.admin.get("/v1/snapshots")) == (404, "no_log")
        assert failure(server.admin.post("/v1/jobs", json={"kind": "restore", "to_tx": 1})) == (404, "no_log")
        assert failure(server.admin.post("/v1/sql", json={"sql": "select 1", "as_of": 1})) == (404, "no_log")
        assert server.result("verify")["ok"]


def test_health_tells_of_a_failed_timed_snapshot(tmp_path):
    with Server(tmp_path, history={"snapshot_seconds": 0.2}) as server:
        (tmp_path / "fail").touch()
        for file in server.data.glob("snapshots/*.duckdb"):  # so that one is due
            file.unlink()
        wait_until(lambda: server.admin.get("/v1/health").json()["snapshot_failure"])
        assert "No space left" in server.admin.get("/v1/health").json()["snapshot_failure"]
        health = server.player.get("/v1/health")
        assert (health.status_code, health.json()["snapshot_failure"]) == (200, "The last timed snapshot failed.")


def test_compact_and_export_are_jobs_and_the_history_is_the_admins(tmp_path):
    with Server(tmp_path) as server:
        server.admin.post("/v1/call/world.spawn", json={}).raise_for_status()
        assert server.result("compact")["archived_tx"] == server.tx()
        assert server.result("export", name="nightly")["transactions"] == server.tx()
        assert (server.data / "exports" / "nightly" / "views.duckdb").exists()
        query = {"sql": "select reducer from transactions order by tx desc limit 1", "history": True}
        assert server.admin.post("/v1/sql", json=query).json()["rows"] == [["world.spawn"]]
        assert failure(server.admin.post("/v1/sql", json={**query, "as_of": 1})) == (422, "invalid_query")
        assert failure(server.player.post("/v1/sql", json=query)) == (403, "forbidden")
