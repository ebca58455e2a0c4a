from contextlib import suppress

import httpx
import pytest
from websockets.exceptions import InvalidStatus

import worldstore as ws
from tests.cli.running import run, serving
from tests.roles import office
from tests.roles.premises import bearer, make_folder, new_token, serve
from tests.server.json_schema import is_valid
from tests.server.live_client import Live, call, subscribe
from tests.server.process import failure, read_to_end, wait_until
from tests.spacetime import wire
from worldstore.cli.commands import main
from worldstore.declare.builtin import BUILTIN_TABLES

DATABASE = "/v1/database/world"


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with serve(tmp_path_factory.mktemp("office")) as running:
        roles = ("npc", "courier", "analytics", "backup")
        running.tokens = {role: new_token(running, role, role) for role in roles} | {"player": running.token}
        running.clients = {role: running.client(token) for role, token in running.tokens.items()}
        running.admin.post("/v1/call/world.spawn", json={"archetype": "game:visitor", "at": [0, 0]}).raise_for_status()
        running.clients["npc"].post("/v1/call/think", json={"text": "first"}).raise_for_status()
        running.result("snapshot", name="kept")
        yield running
        assert running.stop() == 0
        assert not any(text in running.log() for text in (*running.tokens.values(), "Traceback"))


def job(kind, **fields):
    return "POST", "/v1/jobs", {"kind": kind, **fields}


@pytest.mark.parametrize(
    ("method", "path", "body", "roles"),
    [
        ("POST", "/v1/call/think", {"text": "second"}, "npc"),
        ("POST", f"{DATABASE}/call/think", ["third"], "npc"),
        ("POST", "/v1/call/whoami", {}, "npc courier player"),
        ("POST", "/v1/call/audit", {"text": ""}, ""),
        ("POST", "/v1/sql", {"sql": "from note"}, "npc analytics"),
        ("POST", "/v1/sql", {"sql": "from ledger"}, "analytics"),
        ("POST", "/v1/sql", {"sql": "from note", "as_of": 2}, "analytics"),
        ("POST", "/v1/sql", {"sql": "from note_changes, transactions, events", "history": True}, "analytics"),
        ("POST", "/v1/sql", {"sql": "from schedules", "history": True}, ""),
        ("POST", "/v1/sql", {"sql": "from query_table('note')", "as_of": 2}, ""),
        ("GET", "/v1/entities/1", None, "npc analytics"),
        ("GET", "/v1/near?x=0&z=0", None, "npc analytics"),
        ("GET", "/v1/events?kind=thought", None, "npc analytics"),
        *(("GET", path, None, "analytics") for path in ("/v1/log", "/v1/usage", "/v1/entities/1/history")),
        *(("GET", path, None, "backup") for path in ("/v1/snapshots", "/v1/snapshots/kept", "/v1/jobs")),
        ("POST", "/v1/snapshots", {"name": "nightly"}, "backup"),
        *((*each, "backup") for each in (job("verify"), job("verify_snapshot", name="kept"), job("export"))),
        *((*each, "") for each in (job("restore", snapshot="kept"), job("restore_entity", entity=1, to_tx=2))),
        (*job("compact"), ""),
        *(("DELETE", path, None, "") for path in ("/v1/snapshots/kept", "/v1/tokens/npc", f"/v1/bans/{'a' * 64}")),
        *(("GET", path, None, "") for path in ("/v1/tokens", "/v1/bans", "/v1/archetypes")),
        ("POST", "/v1/tokens", {"name": "mine", "role": "backup"}, ""),
        ("POST", "/v1/bans", {"identity": "a" * 64}, ""),
    ],
)
def test_who_may_do_what(server, method, path, body, roles):
    replies = {role: client.request(method, path, json=body) for role, client in server.clients.items()}
    assert {role for role, reply in replies.items() if reply.is_success} == set(roles.split())
    assert {reply.status_code for reply in replies.values()} <= {200, 202, 400, 403, 404, 422}


def test_the_document_lists_what_each_role_has(server):
    paths = {role: client.get("/openapi.json").json()["paths"] for role, client in server.clients.items()}
    for path, role in (("/v1/call/think", "npc"), ("/v1/log", "analytics"), ("/v1/jobs", "backup")):
        assert [name for name in paths if path in paths[name]] == [role]
    assert list(paths["backup"]["/v1/snapshots/{name}"]) == ["get"]
    document = server.admin.get("/openapi.json").json()
    for name in ("Schema", "Log", "Tokens", "Bans"):
        assert is_valid(
            server.admin.get(f"/v1/{name.lower()}").json(), document["components"]["schemas"][name], document
        )


def test_subscribers_of_other_roles_share_no_view(server):
    def told(client):
        return "xyzzy" in str(client.ask(subscribe(9, "from nothing")))

    with (
        Live(server, token=server.tokens["npc"]) as npc,
        Live(server, token=server.tokens["courier"]) as courier,
        Live(server, token=server.token) as player,
    ):
        for client in (npc, courier, player):
            client.greeted().ask(subscribe(1, events={}), subscribe(2, "from note"))
        assert server.rows("select identity from connections") == [[server.identity]]
        assert str(npc.ask(call(3, "think", text="xyzzy"))).count("xyzzy") == 2
        assert not told(courier) and not told(player)


def test_analytics_cannot_subscribe_to_the_engines_own_tables(server):
    with Live(server, token=server.tokens["analytics"]) as client:
        found = client.greeted().ask(*(subscribe(id, f"from {each.name}") for id, each in enumerate(BUILTIN_TABLES)))
        assert {each["type"] for each in found} == {"error"}
        assert client.ask(subscribe(999, "from ledger"))[-1]["type"] == "subscribed"


@pytest.mark.parametrize("how", ["token_revoked", "banned"])
def test_ending_a_caller_closes_all_that_it_has_open(server, how):
    identity, token = server.anonymous.post("/v1/identity").json().values()
    token = new_token(server, "doomed", "npc") if how == "token_revoked" else token
    client = server.client(token)
    by_ticket = f"{DATABASE}/subscribe?token={client.post('/v1/identity/websocket-token').json()['token']}"
    with (
        Live(server, token=token) as native,
        wire.Wire(server, path=by_ticket) as spacetime,
        Live(server, token=server.token) as bystander,
        server.connect() as slow,
    ):
        native.greeted()
        assert (b"first" in spacetime.ask(wire.query(1, "select * from note"))) == (how == "token_revoked")
        slow.sendall(server.request_bytes("/v1/call/whoami", b"{", "Content-Length: 2\r\n", token))
        client.post("/v1/call/whoami").raise_for_status()
        if how == "banned":
            server.admin.post("/v1/bans", json={"identity": identity}).raise_for_status()
        else:
            server.admin.delete("/v1/tokens/doomed").raise_for_status()
        assert failure(client.post("/v1/call/whoami"))[1] == how
        assert native.ending() == (how, 1008)
        assert how in str(spacetime.ending())
        with suppress(ConnectionResetError):
            assert read_to_end(slow) == b""
        assert bystander.greeted().ask(call(1, "whoami"))[-1]["result"] == server.identity
    with Live(server, token=token) as again:
        assert again.ending() == (how, 1008)
    with pytest.raises(InvalidStatus), wire.Wire(server, path=by_ticket):
        pass
    if how == "banned":
        server.admin.delete(f"/v1/bans/{identity}").raise_for_status()
        assert client.post("/v1/call/whoami").json()["result"] == identity


@pytest.mark.parametrize("served", [True, pytest.param(False, marks=pytest.mark.slow)])
def test_the_commands(server, tmp_path, served, monkeypatch):
    for name in ("WORLDSTORE_TOKEN", "WORLDSTORE_ADMIN_TOKEN"):
        monkeypatch.delenv(name, raising=False)
    folder = server.folder if served else make_folder(tmp_path)

    def cli(*words):
        return run("--world", folder, *words)

    worker, saver = (cli("token", "create", f"my-{role}", "--role", role).out.strip() for role in ("npc", "backup"))
    assert cli("call", "think", '{"text": "by command"}', "--token", worker).status == 0
    assert cli("snapshot", "create", "saved", "--out", tmp_path / "copy.duckdb", "--token", saver).status == 0
    for words in (
        ["snapshot", "delete", "saved"],
        ["restore", "saved"],
        ["restore", tmp_path / "copy.duckdb"],
        ["bans"],
    ):
        assert cli(*words, "--token", saver, "--json").json["error"]["code"] == "forbidden"
    assert cli("token", "revoke", "my-npc").out == "Revoked the token my-npc.\n"
    assert "revoked" in cli("call", "whoami", "--token", worker).err
    assert "my-npc" in cli("log").out and "my-backup" in cli("token", "list").out
    assert "Did you mean 'npc'?" in cli("token", "create", "other", "--role", "npcs").err
    assert cli("token", "revoke", "a/b", "--json").json["error"]["code"] == "invalid_name"
    assert cli("ban", "d" * 64, "--reason", "Rude").status == 0
    assert "Rude" in cli("bans").out
    assert [cli("unban", "d" * 64).status for _ in range(2)] == [0, 1]


@pytest.mark.slow
def test_servers_that_share_a_folder_share_tokens_and_bans_even_after_a_kill(tmp_path):
    (tmp_path / "shared").mkdir()
    for name in ("east", "west"):
        (tmp_path / name / "data").mkdir(parents=True)
        (tmp_path / name / "data/access.folder").write_text("../../shared\n")

    def start(name):
        return serve(tmp_path / name, admin_token="one for all")

    with start("east") as east, start("west") as west:
        secret = new_token(east, "worker", "npc")
        wait_until(lambda: west.anonymous.post("/v1/call/whoami", headers=bearer(secret)).is_success)
        with Live(west, token=secret) as worker, Live(west, token=east.token) as player:
            worker.greeted(), player.greeted()
            east.admin.delete("/v1/tokens/worker").raise_for_status()
            east.admin.post("/v1/bans", json={"identity": east.identity}).raise_for_status()
            assert (worker.ending()[0], player.ending()[0]) == ("token_revoked", "banned")
    with start("west") as west:
        replies = [west.anonymous.post("/v1/call/whoami", headers=bearer(each)) for each in (secret, east.token)]
        assert list(map(failure, replies)) == [(401, "token_revoked"), (403, "banned")]


@pytest.mark.slow
def test_a_shipment_restored_through_a_server_brings_its_bans(tmp_path):
    old = make_folder(tmp_path / "old", '[history]\nship_to = "../away"\n')
    assert run("--world", old, "call", "think", '{"text": "kept"}').status == 0
    assert run("--world", old, "ban", "a" * 64).status == 0
    with serve(tmp_path / "new") as server:
        assert run("--world", server.folder, "restore", "--from", tmp_path / "away").status == 0
        assert [ban["identity"] for ban in server.admin.get("/v1/bans").json()["bans"]] == ["a" * 64]


@pytest.mark.slow
def test_a_grant_that_is_taken_out_of_watched_code_ends(tmp_path):
    source = make_folder(tmp_path) / "schema/office.py"
    with serving(tmp_path, "--watch") as server:
        secret = run("--world", tmp_path, "token", "create", "worker", "--role", "npc").out.strip()
        with (
            httpx.Client(base_url=server.url, headers=bearer(secret), trust_env=False) as worker,
            Live(server, token=secret) as live,
        ):
            worker.post("/v1/call/think", json={"text": "before"}).raise_for_status()
            assert "before" in str(live.greeted().ask(subscribe(1, "from note"), subscribe(2, events={})))
            source.write_text(source.read_text().replace('"npc"', '"bot"'))
            wait_until(lambda: worker.post("/v1/sql", content="from note").status_code == 404)
            assert failure(worker.post("/v1/call/think", json={"text": "after"})) == (403, "forbidden")
            assert run("--world", tmp_path, "call", "think", '{"text": "xyzzy"}').status == 0
            told = live.ask(call(3, "whoami"))
            assert "result" in told[-1] and "xyzzy" not in str(told)


def test_an_export_from_the_files_goes_by_the_token_that_it_is_given(tmp_path, capsys):
    data, folder = tmp_path / "data", tmp_path / "export"
    with ws.World.open(ws.Module(office), data) as world:
        secret = {name: world.tokens.create(name, "backup")["token"] for name in ("good", "ended")}
        worker = world.tokens.create("worker", "npc")["token"]
        world.tokens.revoke("ended")
    (data / "admin.token").write_text("the-admins")

    def export(token):
        return main(["export", str(folder), "--data", str(data), "--token", token])

    refused = {secret["ended"]: "token_revoked", worker: "forbidden", "wst_0": "invalid_token", "other": "forbidden"}
    for token, code in refused.items():
        assert (export(token), f"({code})" in capsys.readouterr().err, folder.exists()) == (1, True, False)
    assert (export(secret["good"]), export("the-admins"), folder.exists()) == (0, 0, True)
