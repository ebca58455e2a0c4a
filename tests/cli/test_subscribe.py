"""`worldstore subscribe`."""

import json
import signal
import threading

import pytest

from tests.cli.running import run, started
from worldstore.cli import following
from worldstore.client import Client

AT = "from position where x = ?"


@pytest.mark.slow
def test_it_prints_the_rows_and_then_each_change_until_ctrl_c(server):
    first = run("call", "sow", '{"crop": "wheat", "x": 771}', "--world", server.world).out.strip()
    with started("subscribe", AT, "--param", 771, "--world", server.world) as process:
        header, _, row, total = (process.stdout.readline() for _ in range(4))
        assert (header.split()[:2], row.split()[:2], total[:6]) == (["entity_id", "x"], [first, "771.0"], "(1 row")
        for verb, reducer, more in [("update", "patch", {"patch": {"position": {"y": 2}}}), ("delete", "despawn", {})]:
            arguments = json.dumps({"entity": first, **more})
            tx = run("call", f"world.{reducer}", arguments, "--world", server.world, "--json").json["tx"]
            assert process.stdout.readline().startswith(f'tx {tx}  {verb}  entity_id="{first}" x=771.0 y=2.0')
        process.send_signal(signal.SIGINT)
        assert (process.wait(20), process.stderr.read().strip()) == (130, "")


def test_json_has_a_line_for_each_transaction_up_to_the_count(server, monkeypatch):
    def sow_twice():
        with Client(server.url, new_identity=True) as client:
            sown.extend(client.call("sow", crop="wheat", x=772) for _ in range(2))

    sown, sower, show_rows = [], threading.Thread(target=sow_twice), following._show_rows
    monkeypatch.setattr(following, "_show_rows", lambda *given: (show_rows(*given), sower.start()))
    done = run("subscribe", AT, "--param", 772, "--url", server.url, "--json", "--count", 1)
    sower.join()
    rows, change = map(json.loads, done.out.splitlines())
    assert (done.status, rows["rows"], change["updates"], change["deletes"]) == (0, [], [], [])
    assert [row["entity_id"] for row in change["inserts"]] == [str(sown[0])]


def test_a_refusal_is_reported(server):
    done = run("subscribe", "from position limit 1", "--world", server.world, "--json")
    assert (done.status, done.json["error"]["code"]) == (1, "cannot_subscribe")


def test_it_says_that_it_needs_a_server(unserved, tmp_path):
    for world in (unserved, tmp_path):
        done = run("subscribe", "from position", "--world", world)
        assert (done.status, "needs a running server" in done.err) == (1, True)
    assert list(tmp_path.iterdir()) == []
