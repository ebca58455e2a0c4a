"""`worldstore cluster`, on a Ray of its own, beside the one that the other tests share."""

import json
import os
import signal
import socket
import subprocess
from pathlib import Path

import httpx
import pytest

import worldstore as ws
from tests.cli.running import PROGRAM, environment, run, run_process
from tests.cluster.faults import has_exited
from tests.cluster.worlds import eventually, write_caravans
from worldstore.cluster import local_ray
from worldstore.cluster.note import Note, read_note, write_note
from worldstore.cluster.plan import Plan
from worldstore.world.region_folders import region_folder


@pytest.fixture
def world(tmp_path):
    return write_caravans(tmp_path / "a world")


def descendants(pid):
    lists = Path(f"/proc/{pid}/task").glob("*/children")
    return [pid, *(each for path in lists for child in path.read_text().split() for each in descendants(int(child)))]


def test_a_local_ray_outlives_up_and_down_ends_only_that(world, cluster):
    def command(*words):
        done = run_process([*PROGRAM, "cluster", *words, "--json"], world, WORLDSTORE_ADMIN_TOKEN="sesame")
        return done.status, done.json

    with (world / "world.toml").open("r+") as settings:
        settings.truncate(settings.read().index("[[regions]]\nid = 2"))
    try:
        status, first = command("up", "--port", "7000")
        assert (status, first["state"], first["started"]) == (0, "up", ["region-0", "region-1", "gateway"])
        assert first["ray"]["local"] and first["ray"]["address"].startswith("127.0.0.1:")
        admin = {"authorization": "Bearer sesame"}
        recruited = httpx.post("http://127.0.0.1:7000/v1/call/recruit?region=1", headers=admin).json()
        os.kill(first["regions"][1]["pid"], signal.SIGKILL)  # It restarts, though the job that made it has ended.
        status, second = command("up")
        assert (status, second["started"], second["gateway"]) == (0, [], first["gateway"])
        assert second["regions"][1]["entities"] == 1 and second["regions"][1]["pid"] != first["regions"][1]["pid"]
        refused = run("cluster", "up", "--world", world, "--port", 7100)
        assert refused.status == 1 and "is up with the port 7000, and not 7100" in refused.err
        started = descendants(json.loads((world / "data/ray.json").read_text())["pid"])
        assert first["regions"][0]["pid"] in started
    finally:
        status, ended = command("down")
    assert (status, ended["stopped"], ended["unclosed"]) == (0, True, {})
    eventually(lambda: all(map(has_exited, started)))
    assert command("status", "--data", cluster.plan.data)[1]["state"] == "up"
    assert run("cluster", "down", "--world", world, "--json").json["stopped"] is False
    assert list(region_folder(world / "data", 1).glob("checkpoints/*"))  # which only a clean close has written
    with ws.Regions.open(world, world / "data") as regions:
        assert regions[1].sql("SELECT entity_id FROM purse").to_pylist() == [{"entity_id": int(recruited["result"])}]


def test_up_forgets_a_local_ray_that_has_gone_and_ends_the_one_it_started_if_a_region_fails(world, isolated):
    (world / "world.toml").write_text("")
    (world / "reducers/start.py").write_text("import worldstore as ws\n\n@ws.on_init\ndef start(tx):\n    1 / 0\n")
    (data := world / "data").mkdir()
    write_note(Note(Plan(str(world), str(data), (0, 1), port=7300), "127.0.0.1:1", local=True))  # as after a reboot
    assert run("cluster", "status", "--world", world, "--json").json["state"] == "down"
    done = run_process([*PROGRAM, "cluster", "up", "--port", "0"], world)
    assert done.status == 1 and "ZeroDivisionError" in done.err
    assert local_ray.find(data) is None and read_note(data) is None


def test_ctrl_c_during_up_ends_what_it_started(world, isolated):
    (world / "world.toml").write_text("")
    began, go_on = world / "began", world / "go on"
    (world / "reducers/start.py").write_text(
        "import pathlib, time\nimport worldstore as ws\n\n@ws.on_init\ndef start(tx):\n"
        f"    pathlib.Path({str(began)!r}).touch()\n"
        f"    while not pathlib.Path({str(go_on)!r}).exists():\n        time.sleep(0.05)\n"
    )
    command = [*PROGRAM, "cluster", "up", "--port", "0"]
    with subprocess.Popen(command, cwd=world, env=environment()) as up:
        try:
            eventually(began.exists)
            started = descendants(local_ray.find(world / "data").pid)
            up.send_signal(signal.SIGINT)
            go_on.touch()
            assert up.wait(90) == 130
            assert read_note(world / "data") is None
            eventually(lambda: all(map(has_exited, started)), 20)
        finally:
            up.kill()
            local_ray.stop(world / "data")


def test_a_keeper_that_is_killed_leaves_nothing_of_its_ray(tmp_path, isolated):
    local_ray.start(tmp_path)
    started = descendants(local_ray.find(tmp_path).pid)
    os.kill(started[0], signal.SIGKILL)
    assert len(started) > 3 and eventually(lambda: all(map(has_exited, started)), 20)


def refusal(world, *words):
    before = sorted(world.rglob("*"))
    done = run("cluster", "up", "--world", world, "--json", *words)
    assert done.status == 1
    assert [path for path in sorted(world.rglob("*")) if path.name != "cluster.lock"] == before
    return done.json["error"]["code"]


@pytest.mark.parametrize(
    ("words", "code"),
    [
        (["--address", ""], "invalid_address"),
        (["--address", "ray://127.0.0.1:10001"], "invalid_address"),
        (["--address", "127.0.0.1:99999"], "invalid_address"),
        (["--address", "127.0.0.1:1"], "ray_unreachable"),
        (["--port", "65534"], "cannot_listen"),
        (["--port", "7200"], "port_in_use"),
        (["--port", "7202"], "port_in_use"),
    ],
)
def test_wrong_options_start_nothing(world, isolated, words, code):
    with socket.create_server(("127.0.0.1", 7202)):
        assert refusal(world, *words) == code


def test_a_bad_world_starts_nothing(world, isolated):
    (world / "schema/broken.py").write_text("def")
    assert refusal(world) == "invalid_world"


def test_data_that_is_not_for_this_cluster_is_refused(world, isolated, tmp_path):
    ws.World.open(world).close()
    assert refusal(world) == "single_world_data"
    assert refusal(world, "--data", world / "world.toml") == "not_a_folder"
    with ws.Regions.open(world, world / "split"):
        assert refusal(world, "--data", world / "split") == "folder_locked"
    (world / "world.toml").write_text("")
    assert (
        "has region 1, which world.toml does not"
        in run("cluster", "up", "--world", world, "--data", world / "split").err
    )
