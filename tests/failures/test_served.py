import json
import re

import httpx
import pytest

import worldstore as ws
from tests.cli.running import make_world, run, serving
from tests.failures import casino
from worldstore.client import Client
from worldstore.engine.caller import Caller
from worldstore.spacetime.replies import described
from worldstore.world.gateway import Gateway

pytestmark = pytest.mark.slow

SPLIT = """\
import worldstore as ws


@ws.reducer(public=True)
def split(tx: ws.Transaction, ways: int) -> int:
    tx.log("Splitting", ways=ways)
    tx.spawn("game:wheat")
    return 12 // ways
"""


def test_a_served_crash_from_its_id_to_its_mending(tmp_path):
    make_world(folder := tmp_path / "farm")
    (source := folder / "reducers/splitting.py").write_text(SPLIT)
    with serving(folder, "--log-format", "json") as server, httpx.Client(trust_env=False, verify=False) as http:
        token = http.post(f"{server.url}/v1/identity").json()["token"]
        player = {"authorization": f"Bearer {token}"}
        admin = {"authorization": f"Bearer {(folder / 'data/admin.token').read_text().strip()}"}
        error = http.post(f"{server.url}/v1/call/split", json={"ways": 0}, headers=player).json()["error"]
        id, calls = error["failure_id"], [{"reducer": "split", "args": {"ways": 0}}] * 20
        assert "traceback" not in error
        results = http.post(f"{server.url}/v1/batch", json={"calls": calls}, headers=player).json()["results"]
        assert {result["error"]["failure_id"] for result in results} == {id}
        with Client(server.url, token=token) as client, pytest.raises(ws.ReducerFailed) as raised:
            client.call("split", ways=0)
        assert raised.value.failure_id == id

        http.post(f"{server.url}/v1/call/chatter", json={}, headers=admin).raise_for_status()
        public, private = (http.get(f"{server.url}/metrics", headers=each).text for each in (None, admin))
        assert 'worldstore_reducer_seconds_count{reducer="chatter"} 1.0' in private
        assert "chatter" not in public
        assert float(re.search(r'reducer_seconds_count\{reducer="split"\} (.*)', public)[1]) >= 16
        assert "worldstore_failures_total 22.0" in public
        assert 'worldstore_backup_age_seconds{kind="snapshot"} +Inf' in public

        still = run("replay", id, "--world", folder)
        assert (still.status, "ZeroDivisionError" in still.out, "not exactly" in still.out) == (3, True, False)
        source.write_text(SPLIT.replace("// ways", "// (ways or 1)"))
        mended = run("replay", id, "--world", folder, "--json")
        assert (mended.status, mended.json["result"], mended.json["exact"]) == (0, 12, True)
        assert (mended.json["code_changed"], set(mended.json["changed"].values())) == (True, {1})
        crops = folder / "static_data/crops.csv"
        crops.write_text(re.sub(r"(?<=,)\d+", lambda found: str(int(found[0]) + 1), crops.read_text(), count=1))
        assert "static data have changed" in run("replay", id, "--world", folder).out

        server.process.terminate()
        lines = [json.loads(line) for line in server.process.communicate()[1].splitlines()]
    first = next(line for line in lines if "failure_id" in line)
    assert (first["failure_id"], first["level"], first["reducer"]) == (id, "error", "split")
    assert "12 // ways" in first["traceback"]
    assert len([line for line in lines if "failure_id" in line]) < 5
    assert [line["fields"] for line in lines if line["message"] == "Splitting"] == [{"ways": 0}] * 22


def test_a_spacetime_client_is_told_the_id(world):
    error = casino.crash(world.call, "pay", result=1)
    assert described(error, Caller(ws.Identity(casino.ALICE))).endswith(f"cause. This is failure {error.failure_id}.")


def test_the_age_of_backups(tmp_path, clock):
    module = casino.module(history={"ship_to": str(tmp_path / "there")})
    with ws.World.open(module, tmp_path / "data", clock=clock) as world:
        ages = Gateway(world).backup_ages
        assert ages() == {"snapshot": float("inf"), "shipment": float("inf")}
        for step in (lambda: world.snapshots.create("old"), lambda: world.snapshots.create("new"), world.ship):
            step()
            world.advance(10)
        assert ages() == {"snapshot": 20, "shipment": 10}
        world.snapshots.delete("new")
        assert ages()["snapshot"] == 30
    with ws.World.open(module, tmp_path / "data", clock=clock) as world:
        ages = Gateway(world).backup_ages()
        assert (ages["snapshot"], ages["shipment"] < float("inf")) == (30, True)
