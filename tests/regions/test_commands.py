"""The ordinary commands on a cluster's data, and the way from one machine to regions."""

import re
import subprocess
import sys

import pytest

import worldstore as ws
from tests.cli.running import ROOT, environment, make_world, run
from worldstore.client import Client
from worldstore.declare.loader import load_folder
from worldstore.server.tokens import Tokens
from worldstore.storage.files import Files
from worldstore.world.gateway import Gateway
from worldstore.world.region_folders import open_region, region_folder

pytestmark = pytest.mark.slow

SETTINGS = """
[history]
ship_to = "shipped"
export_to = "exported"
[[regions]]
id = 0
[[regions]]
id = 1
areas = [{ x = [0, 9] }]
"""
SERVER = """
import sys
from worldstore.declare.loader import load_folder
from worldstore.server import serve
from worldstore.world.region_folders import open_region
with open_region(load_folder(sys.argv[1]), sys.argv[1] + "/data", 1, take_over=True) as world:
    serve(world, "127.0.0.1", 0, lambda url: print(url, flush=True))
"""
COUNT = "select count(*) as n from entities"


@pytest.fixture
def farm(tmp_path, monkeypatch):
    for name in ("WORLDSTORE_TOKEN", "WORLDSTORE_ADMIN_TOKEN"):
        monkeypatch.delenv(name, raising=False)
    folder = make_world(tmp_path / "farm")
    (folder / "world.toml").write_text(SETTINGS)
    monkeypatch.chdir(folder)
    return folder


@pytest.fixture
def cluster(farm):
    ws.Regions.open(farm, farm / "data").close()
    return farm


def spawn(*words):
    done = run("spawn", "game:wheat", "--json", *words)
    assert done.status == 0, done.err
    return int(done.json["result"][0])


def test_commands_reach_one_region(cluster):
    assert (spawn("--region", 1) >> 56, spawn("--region", 0) >> 56) == (1, 0)
    assert "world.spawn" in run("--region", 1, "log").out
    for words in (["verify"], ["migrate"], ["migrate", "--dry-run"], ["snapshot", "list"], ["export", "out"]):
        done = run(*words, "--region", 1)
        assert done.status == 0, done.err
    crash = run("call", "crash", "--region", 1, "--json").json["error"]["failure_id"]
    assert run("replay", crash, "--region", 1).status == 3
    assert run("replay", crash, "--region", 0).status == 1


def test_wrong_folders_are_refused_and_left_alone(cluster):
    assert run("log", "--data", "single").status == 0
    before = sorted(cluster.glob("[ds][ai]*/**/*"))
    for words, code in [
        (["serve", "--port", 0], "cluster_data"),
        (["sql", COUNT], "cluster_data"),
        (["export", "out"], "cluster_data"),
        (["migrate"], "cluster_data"),
        (["log", "--data", "data/regions/1"], "cluster_data"),
        (["log", "--region", 7], "unknown_region"),
        (["log", "--region", 0, "--data", "single"], "single_world_data"),
    ]:
        done = run(*words)
        assert (done.status, f"({code})" in done.err) == (1, True), done.err
    assert run("log", "--region", 0, "--url", "http://127.0.0.1:1").status == 2
    with pytest.raises(ws.UsageError, match=r"regions \[0, 1\] of a cluster"):
        ws.World.open(cluster)
    with pytest.raises(ws.UsageError, match="To adopt this save"):
        ws.Regions.open(cluster, "single")
    assert sorted(cluster.glob("[ds][ai]*/**/*")) == before


def test_each_region_ships_and_exports_to_its_own_place(cluster):
    wheat = spawn("--region", 1)
    with ws.Regions.open(cluster, "data") as regions:
        targets = [Gateway(world).export_target("all") for world in regions.values()]
    assert targets == [str(cluster / f"exported/all/region={id}") for id in (0, 1)]
    assert sorted(path.name for path in (cluster / "shipped").iterdir()) == ["region=0", "region=1"]
    (cluster / "world.toml").write_text(SETTINGS.replace('ship_to = "shipped"', ""))
    with ws.Regions.open(cluster, "new") as regions:
        regions[1].restore_shipped("shipped")
        assert regions[1].entity(wheat)["archetype"] == "game:wheat"


def test_a_command_goes_through_the_regions_server(cluster):
    command = [sys.executable, "-c", SERVER, cluster]
    with subprocess.Popen(command, env=environment(), stdout=subprocess.PIPE, text=True) as server:
        try:
            url = server.stdout.readline().strip()
            wheat = spawn("--region", 1)
            token = (cluster / "data/admin.token").read_text().strip()
            assert str(wheat) in run("sql", "from entities", "--url", url, "--token", token).out
            open_region(load_folder(cluster), "data", 1, take_over=True).close()
            with Client(url, token=token) as client, pytest.raises(ws.StorageFailed, match="taken this region over"):
                client.call("world.spawn", archetype="game:wheat")
        finally:
            server.kill()


def test_the_manuals_steps_adopt_a_save(farm):
    wheat = spawn()
    identity, token = Tokens(Files(), farm / "data").issue()
    steps = re.search(r"```text\n(mkdir.*?)```", (ROOT / "docs/regions.md").read_text(), re.DOTALL)[1]
    moves, _, secrets = steps.partition("for name")
    subprocess.run(["sh", "-ec", moves], check=True)
    with pytest.raises(ws.UsageError, match=r"still has admin\.token, signing\.key"):
        ws.Regions.open(farm, "cluster")
    subprocess.run(["sh", "-ec", f"for name{secrets}"], check=True)
    assert str(wheat) in run("sql", "from entities", "--data", "cluster", "--region", 0).out
    with ws.Regions.open(farm, "cluster") as regions:
        with regions[0].transaction() as tx:
            tx.transfer(wheat, 1)
        regions.deliver()
        assert regions[1].entity(wheat)["archetype"] == "game:wheat"
    assert Tokens(Files(), region_folder("cluster", 1)).caller(token.encode()).identity == identity
