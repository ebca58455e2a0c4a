import json
import socket

import pyarrow as pa
import pytest

from tests.cli.running import make_world, run
from tests.gateway.land import Land, Running
from tests.regions.caravans import Purse
from tests.regions.markets import Wire
from worldstore.cluster.data_routes import DataRoutes
from worldstore.cluster.gateway import GatewayApp, serve_gateway


@pytest.fixture(scope="module")
def land(tmp_path_factory):
    root = tmp_path_factory.mktemp("land")
    with Land(root) as land:
        land.root, land.wire = root, Wire(land.regions, root)
        app = GatewayApp(land.module.config, land.directory)
        routes = DataRoutes(app, land.wire.data, root, root)
        running = Running(lambda *parts: serve_gateway(app, *parts))
        land.url = running.url
        for region in land.regions:
            land.spawn(region, Purse(region))
        yield land
        running.stop()
        routes.close()


def code(reply):
    return reply.status_code, reply.json()["error"]["code"]


def test_a_query_in_each_format(land):
    query = "select region, gold from purse where gold < ? order by all"
    reply = land.post("/v1/sql", {"sql": query, "params": [3], "limit": 2}, token="")
    transactions = {str(id): world.tx for id, world in land.regions.items()}
    assert (reply.json()["rows"], reply.headers["worldstore-rows"]) == ([[0, 0], [1, 1]], "3")
    assert reply.json()["regions"] == json.loads(reply.headers["worldstore-regions"]) == transactions

    def get(accept):
        return land.http.post(f"{land.url}/v1/sql", content="select 7 as n", headers={"accept": accept}).content

    assert get("text/csv").split() == [b"n", b"7"]
    assert pa.ipc.open_stream(get("application/vnd.apache.arrow.stream")).read_all().to_pylist() == [{"n": 7}]
    assert "tx" in land.post("/v1/sql?region=1", {"sql": "select 1"}).json()


@pytest.mark.parametrize("form", ["--json", "--csv"])
def test_the_sql_command_takes_a_gateway(land, form):
    done = run("sql", "select sum(region) + 100 from purse where gold < 3", "--url", land.url, form)
    assert (done.status, "103" in done.out) == (0, True), done.err


def test_the_subscribe_command_says_that_it_shows_one_region(land):
    done = run("subscribe", "select * from purse", "--count", 0, "--url", land.url)
    assert (done.status, "only the rows of region 0" in done.err) == (0, True), done.err


def test_a_query_is_its_callers_and_a_ban_holds_at_once(land):
    made = land.post("/v1/identity", token="").json()
    assert land.post("/v1/sql", {"sql": "from note"}).status_code == 200
    assert code(land.post("/v1/sql", {"sql": "from note"}, token=made["token"])) == (404, "unknown_table")
    assert land.post("/v1/bans", {"identity": made["identity"]}).is_success
    assert land.post("/v1/sql", {"sql": "from purse"}, token=made["token"]).status_code == 403
    assert code(land.post("/v1/sql", {"sql": "from purse"}, token="wrong")) == (401, "invalid_token")
    analyst = land.post("/v1/tokens", {"name": "analyst", "role": "analytics"}).json()["token"]
    assert land.post("/v1/sql", {"sql": "from note"}, token=analyst).status_code == 200


def test_a_ban_stops_a_query_whose_body_is_still_to_come(land):
    made = land.post("/v1/identity", token="").json()
    head = (
        f"POST /v1/sql HTTP/1.1\r\nauthorization: Bearer {made['token']}\r\ncontent-length: 8\r\nexpect: 100-continue"
    )
    with socket.create_connection(("127.0.0.1", int(land.url.rpartition(":")[2])), 20) as connection:
        connection.sendall(f"{head}\r\n\r\n".encode())
        assert connection.recv(100).startswith(b"HTTP/1.1 100")
        assert land.post("/v1/bans", {"identity": made["identity"]}).is_success
        connection.sendall(b"select 1")
        assert connection.recv(100).startswith(b"HTTP/1.1 403")


def test_tokens_and_bans_are_managed_in_the_clusters_folder(land, tmp_path, monkeypatch):
    monkeypatch.delenv("WORLDSTORE_TOKEN", raising=False)
    monkeypatch.chdir(make_world(tmp_path / "world"))

    def command(*words):
        return run(*words, "--data", land.root, "--json").json

    def answer(token):
        return land.post("/v1/sql", {"sql": "select 1"}, token=token).status_code

    token = command("token", "create", "reports", "--role", "analytics")["token"]
    assert answer(token) == 200
    assert command("token", "create", "other", "--role", "analytic")["error"]["code"] == "unknown_role"
    assert command("bans", "--token", token)["error"]["code"] == "forbidden"
    assert command("token", "list", "--token", land.admin_token) == land.get("/v1/tokens").json()
    assert command("token", "revoke", "reports")["revoked"] and answer(token) == 401
    made = land.post("/v1/identity", token="").json()
    assert command("ban", made["identity"]) in command("bans")["bans"] and answer(made["token"]) == 403
    assert command("unban", made["identity"]) and answer(made["token"]) == 200


def test_a_region_that_is_down_fails_the_query(land, monkeypatch):
    monkeypatch.setattr(land.wire, "down", {2})
    assert code(land.post("/v1/sql", {"sql": "from purse"})) == (503, "region_down")


def test_refusals(land):
    player = land.post("/v1/identity", token="").json()["token"]
    for reply, expected in [
        (land.post("/v1/sql", {"sql": "from purse", "as_of": 1}), (422, "missing_region")),
        (land.post("/v1/sql?limit=1", {"sql": "from purse"}), (422, "unknown_parameter")),
        (land.get("/v1/sql"), (405, "method_not_allowed")),
        (land.get("/v1/cluster/snapshots", token=""), (401, "missing_token")),
        (land.post("/v1/cluster/restore", {"snapshot": "s"}, token=player), (403, "forbidden")),
        (land.get("/v1/cluster/snapshot"), (404, "unknown_route")),
        (land.post("/v1/cluster/snapshots", {}), (422, "missing_field")),
        (land.post("/v1/cluster/export", {"name": "../out"}), (422, "invalid_name")),
        (land.send("DELETE", "/v1/cluster/snapshots/none"), (404, "unknown_snapshot")),
    ]:
        assert code(reply) == expected


@pytest.mark.slow
def test_the_backup_role_takes_and_only_the_admin_restores_or_deletes(land):
    backup = land.post("/v1/tokens", {"name": "nightly", "role": "backup"}).json()["token"]
    with land.held():
        taken = land.post("/v1/cluster/snapshots", {"name": "s"}, token=backup).json()
        assert land.get("/v1/cluster/snapshots", token=backup).json() == {"snapshots": [taken], "restoring": None}
        assert list(land.post("/v1/cluster/export", {"name": "e"}, token=backup).json()["regions"]) == ["0", "1", "2"]
        assert (land.root / "exports/e/region=2/state/purse.parquet").exists()
        late = land.spawn(1)
        assert land.post("/v1/cluster/restore", {"snapshot": "s"}, token=backup).status_code == 403
        assert land.post("/v1/cluster/restore", {"snapshot": "s"}).json()["undo"] == "before-restore-1"
    assert land.regions[1].find(late, Purse) is None
    assert land.send("DELETE", "/v1/cluster/snapshots/s", token=backup).status_code == 403
    assert land.send("DELETE", "/v1/cluster/snapshots/s").json() == {"deleted": "s"}
