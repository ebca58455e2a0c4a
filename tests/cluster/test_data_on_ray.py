import json
import os
import random
import runpy
import signal
import threading
from contextlib import closing, contextmanager
from pathlib import Path
from unittest.mock import patch

import httpx
import pytest

import worldstore as ws
from tests.cli.running import run
from tests.cluster.worlds import call, eventually, post, rows
from worldstore.server.tokens import read_admin_token

EXAMPLE = Path(__file__).parents[2] / "examples/cluster_export.py"


@pytest.fixture
def data(cluster):
    from worldstore.cluster.data_link import open_data

    with closing(open_data(cluster)) as opened:
        yield opened


def command(cluster, *words):
    return run("cluster", *words, "--data", cluster.plan.data)


def settled(data, traders):
    """Where each trader is, and their gold, once nothing is in transit."""
    query = "select entity_id, region, gold from purse where entity_id in ? order by all"

    def look():
        first, found, last = data.sql("from outbox"), data.sql(query, [traders]), data.sql("from outbox")
        return not len(first.table) and first.regions == last.regions and [found.table.to_pylist()]

    return eventually(look)[0]


@contextmanager
def traffic(cluster, traders):
    stopping, moves, chance = threading.Event(), [], random.Random(1)

    def stir():
        while not stopping.is_set():
            (who, to), region = chance.sample(traders, 2), chance.randrange(3)
            try:
                post(cluster, region, "/v1/call/pay", {"payer": str(who), "to": str(to), "gold": 1})
                reply = post(cluster, region, "/v1/call/travel", {"who": str(who), "region": chance.randrange(3)})
                moves.extend([who] * reply.is_success)
            except (ws.Busy, httpx.TransportError):
                stopping.wait(0.1)

    thread = threading.Thread(target=stir)
    thread.start()
    try:
        yield moves
    finally:
        stopping.set()
        thread.join()


def test_the_commands_and_the_gateways_routes(cluster, tmp_path):
    ids = [call(cluster, region, "recruit", gold=region + 1) for region in cluster.regions]
    query = "select region, gold from purse where entity_id in ? order by all"
    found = json.loads(command(cluster, "sql", query, "--param", json.dumps(ids), "--json").out)
    assert (found["rows"], list(found["regions"])) == ([[0, 1], [1, 2], [2, 3]], ["0", "1", "2"])
    assert "of region 1." in command(cluster, "sql", "from purse where region = 1").out
    player = post(cluster, 0, "/v1/identity").json()["token"]
    assert "no table 'note'" in command(cluster, "sql", "from note", "--token", player).err
    backup = run(
        "token", "create", "job", "--role", "backup", "--world", cluster.plan.world, "--data", cluster.plan.data
    )
    for words in (["snapshot", "create", "no"], ["snapshot", "list"], ["export", tmp_path]):
        assert "(forbidden)" in command(cluster, *words, "--token", player).err
    for words in (["restore", "no"], ["snapshot", "delete", "no"]):
        assert "(forbidden)" in command(cluster, *words, "--token", backup.out.strip()).err

    headers = {"authorization": f"Bearer {read_admin_token(cluster.plan.root)}"}
    with httpx.Client(base_url=f"http://127.0.0.1:{cluster.plan.port}", headers=headers, timeout=60) as gateway:
        assert gateway.post("/v1/sql", json={"sql": query, "params": [ids]}).json()["rows"] == found["rows"]
        assert gateway.post("/v1/cluster/snapshots", json={"name": "over-http"}).status_code == 200
    assert (
        "Took the snapshot plain" in command(cluster, "snapshot", "create", "plain", "--token", backup.out.strip()).out
    )
    late = call(cluster, 1, "recruit")
    assert "worldstore cluster restore before-restore-1 --data" in command(cluster, "restore", "over-http").out
    assert rows(cluster, 1, f"from purse where entity_id = {late}") == []
    assert command(cluster, "snapshot", "delete", "plain").status == 0
    assert "over-http" in (listed := command(cluster, "snapshot", "list").out)
    assert "plain" not in listed
    assert json.loads(command(cluster, "restore", "plain", "--json").out)["error"]["code"] == "unknown_snapshot"


def test_snapshots_and_restores_under_traffic_and_a_kill(cluster, data):
    traders = [int(call(cluster, region, "recruit")) for region in cluster.regions for _ in range(4)]
    carry, killed = data._ask, []

    def kill_during_the_restore(requests):
        if requests.get(2) and requests[2].method == "restore" and not killed:
            # Frozen first, so that it dies with the request unanswered, however soon it restarts.
            killed.append(pid := cluster.call(2, "status")["pid"])
            os.kill(pid, signal.SIGSTOP)
            answer = cluster.answer

            def kill_and_wait(region, *rest):
                if region == 2 and threading.current_thread() is threading.main_thread():  # Not the traffic.
                    os.kill(pid, signal.SIGKILL)
                return answer(region, *rest)

            with patch.object(cluster, "answer", kill_and_wait):
                return carry(requests)
        return carry(requests)

    with traffic(cluster, traders) as moves:
        for name in ("one", "two"):
            moves.clear()
            eventually(lambda: len(moves) > 5)
            data.snapshot(name)
        data._ask = kill_during_the_restore
        with pytest.raises(ws.Error, match=r"Region 2 is down.*run it again"):
            data.restore("one")
        assert data.unfinished_restore() == "one"
        with pytest.raises(ws.Error) as refused:
            data.sql("select count(*) from purse")
        assert refused.value.code in ("region_down", "other_generation")
        assert list(data.sql("from purse where region < 2").regions) == [0, 1]
        assert "restore of one" in command(cluster, "status").err
        undo = eventually(lambda: data.restore("one")).undo
    for name in (None, "two", undo):
        if name:
            data.restore(name)
        found = settled(data, traders)
        assert [row["entity_id"] for row in found] == sorted(traders)
        assert sum(row["gold"] for row in found) == 1200


def test_ray_data_reads_an_export(cluster, data, tmp_path, capsys):
    pytest.importorskip("pandas", reason="Ray Data is not installed")
    for region in cluster.regions:
        call(cluster, region, "recruit", gold=region)
    assert "to region=2, which reaches" in command(cluster, "export", str(tmp_path)).out
    expected = data.sql("select region, count(*) as rows, sum(gold) as gold from purse group by all order by all")
    runpy.run_path(str(EXAMPLE))["main"](str(tmp_path), "purse", "gold")
    printed = [line for line in capsys.readouterr().out.splitlines() if line.startswith("region")]
    assert printed == ["region {region}: {rows} rows, {gold} gold".format(**row) for row in expected.table.to_pylist()]
