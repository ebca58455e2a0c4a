"""Which world a command reaches, and as whom."""

import http.server
import json
import os
import shutil
import socket
import subprocess
import sys
import threading

import filelock
import httpx
import pytest

import worldstore as ws
from tests.cli.running import run, serving
from worldstore.cli import opening


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(opening, "LOCK_WAIT_SECONDS", 0.1)


@pytest.fixture
def stranger():
    """A web server that is not worldstore's. It records the headers that it is sent, and drops every call."""

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            listener.seen.append(self.headers)
            self.rfile.read(int(self.headers["content-length"]))
            if "/call/" not in self.path:
                self.wfile.write(b"HTTP/1.0 200 OK\r\n\r\n<html>")

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as listener:
        listener.seen, listener.url = [], f"http://127.0.0.1:{listener.server_port}"
        thread = threading.Thread(target=listener.serve_forever, args=(0.01,))
        thread.start()
        yield listener
        listener.shutdown()
        thread.join()


def leave_note(world, **note):
    (world / "data").mkdir(exist_ok=True)
    (world / "data/holder.json").write_text(json.dumps({"pid": os.getpid(), "host": socket.gethostname(), **note}))


def test_options_work_before_and_after_the_name_and_the_later_wins(world, tmp_path, monkeypatch):
    monkeypatch.chdir(world)
    assert run("--data", "../a", "spawn", "game:wheat").err == f"Started a new world in {world / '../a'}.\n"
    assert run("--data", "../b", "log", "--data", "../a", "--json").json["tx"] == 2
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a", "farm"]
    assert not (world / "data").exists()


@pytest.mark.parametrize("words", [["sql", "select 1"], ["log"], ["log", "--data", "."], ["serve", "--port", "0"]])
def test_a_folder_that_is_not_a_world_is_left_alone(tmp_path, monkeypatch, words):
    monkeypatch.chdir(tmp_path)
    refused = run(*words)
    assert refused.status == 1
    assert "is not a world folder" in refused.err
    assert list(tmp_path.iterdir()) == []


def test_a_data_folder_that_cannot_be_made_is_named(world):
    refused = run("log", "--world", world, "--data", world / "world.toml")
    assert refused.status == 1
    assert "storage_failed" in refused.err and "world.toml" in refused.err


def test_a_served_world_is_reached_without_loading_its_code(server, world):
    (world / "schema/farm.py").write_text("class Broken(")
    assert run("call", "echo", '{"text": "hi"}', "--world", world, "--data", server.world / "data").out == "hi\n"
    assert "schema/farm.py:1" in run("log", "--world", world).err


def test_a_second_server_is_told_who_holds_the_folder(server):
    refused = run("serve", "--world", server.world, "--port", 0)
    assert refused.status == 1
    assert f"process {server.process.pid} " in refused.err and server.url in refused.err


def test_a_command_is_told_of_a_holder_that_serves_nothing(world, impatient):
    with ws.World.open(world):
        refused = run("log", "--world", world, "--json")
    assert (refused.status, refused.json["error"]["code"]) == (1, "folder_locked")
    assert f"process {os.getpid()} " in refused.err


def test_a_command_waits_for_a_brief_holder(world):
    closing = threading.Timer(0.2, ws.World.open(world).close)
    closing.start()
    assert run("log", "--world", world).status == 0
    closing.join()


def test_a_note_without_a_lock_is_not_believed(world, stranger):
    leave_note(world, url=stranger.url)
    assert run("sql", "select 1", "--world", world).status == 0
    assert stranger.seen == []


@pytest.mark.parametrize("writer", ["dead", "elsewhere"])
def test_a_note_that_is_not_from_a_process_here_is_not_believed(world, stranger, impatient, writer):
    with subprocess.Popen([sys.executable, "-S", "-c", ""]) as ended:
        pass
    leave_note(world, url=stranger.url, **({"pid": ended.pid} if writer == "dead" else {"host": "elsewhere"}))
    (world / "data/admin.token").write_text("secret")
    with filelock.FileLock(world / "data/lock"):
        assert "folder_locked" in run("sql", "select 1", "--world", world).err
    assert stranger.seen == []


def test_a_server_on_this_machine_is_not_asked_through_a_proxy(server, stranger, monkeypatch):
    for name in ("http_proxy", "HTTP_PROXY", "ALL_PROXY"):
        monkeypatch.setenv(name, stranger.url)
    for name in ("no_proxy", "NO_PROXY"):
        monkeypatch.delenv(name, raising=False)
    assert run("sql", "select 1", "--world", server.world).status == 0
    assert run("sql", "select 1", "--url", server.url).status == 0
    assert stranger.seen == []


def test_the_admin_token_is_never_sent_to_a_url(server, stranger, monkeypatch):
    monkeypatch.setenv("WORLDSTORE_ADMIN_TOKEN", "secret")
    assert "unexpected_reply" in run("sql", "select 1", "--world", server.world, "--url", stranger.url).err
    assert [headers["authorization"] for headers in stranger.seen] == [None]


def test_a_url_is_anonymous_until_given_a_token(server, monkeypatch):
    assert run("sql", "select count(*) from crop", "--url", server.url, "--json").json["rows"] == [[3]]
    assert "--token" in run("spawn", "game:wheat", "--url", server.url).err
    monkeypatch.setenv("WORLDSTORE_TOKEN", (server.world / "data/admin.token").read_text())
    assert run("spawn", "game:wheat", "--url", server.url).status == 0
    assert "invalid_token" in run("--token", "é\n1", "--url", server.url, "log").err


def test_a_players_token_has_a_players_rights_with_and_without_a_server(server, world):
    token = httpx.post(f"{server.url}/v1/identity", trust_env=False).json()["token"]
    run("log", "--world", world)
    shutil.copy(server.world / "data/signing.key", world / "data")
    for words, status in [(["call", "echo", '{"text": ""}'], 0), (["spawn", "game:wheat"], 1), (["log"], 1)]:
        served, opened = (run(*words, "--token", token, "--world", folder) for folder in (server.world, world))
        assert served == opened
        assert (served.status, "forbidden" in served.err) == (status, bool(status))


def test_a_lost_connection_says_that_the_call_may_have_committed(stranger):
    assert "may have committed" in run("call", "sow", "--url", stranger.url).err


def test_an_address_with_no_server_is_named():
    with socket.socket() as unlistening:
        unlistening.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{unlistening.getsockname()[1]}"
        refused = run("log", "--url", url, "--json")
    assert (refused.status, refused.json["error"]["code"]) == (1, "unreachable")
    assert url in refused.err


@pytest.mark.parametrize("url", ["", "localhost:8000", "http://", "http://[", "http://127.0.0.1:port"])
def test_what_is_not_an_address_is_refused(url):
    assert run("log", "--url", url, "--json").json["error"]["code"] == "invalid_url"


@pytest.mark.slow
def test_after_a_kill_the_folder_opens_and_tells_of_its_repair(world, monkeypatch):
    with serving(world, WORLDSTORE_ADMIN_TOKEN="secret") as server:
        assert "secret" not in server.banner
        assert "Set WORLDSTORE_ADMIN_TOKEN" in run("log", "--world", world).err
        monkeypatch.setenv("WORLDSTORE_ADMIN_TOKEN", "wrong")
        assert "Set WORLDSTORE_ADMIN_TOKEN" in run("log", "--world", world).err
        monkeypatch.setenv("WORLDSTORE_ADMIN_TOKEN", "secret")
        assert run("spawn", "game:wheat", "--world", world).status == 0
    with max((world / "data/log").iterdir()).open("ab") as segment:
        segment.write(b"half a frame")
    reopened = run("sql", "select count(*) from plant", "--world", world, "--json")
    assert reopened.json["rows"] == [[2]]
    assert reopened.err.startswith("warning: ") and reopened.err.count("torn tail") == 1
