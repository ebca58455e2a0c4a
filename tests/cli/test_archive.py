"""`compact`, `export`, `sql --history` and `restore --from`."""

import json
import signal

import duckdb
import pytest

from tests.cli.running import run, serving, started

pytestmark = pytest.mark.slow

SOW = ("call", "sow", '{"crop": "wheat"}')


def exported_reducers(folder):
    with duckdb.connect(folder / "views.duckdb", read_only=True) as views:
        return [name for (name,) in views.sql("select reducer from transactions order by tx").fetchall()]


def test_the_history_is_whole_after_compacting(cli, tmp_path):
    tx = cli(*SOW, "--json").json["tx"]
    assert f"Archived up to transaction {tx}, and deleted" in cli("compact").out
    assert cli("compact", "--keep-transactions", 5, "--json").json["oldest_tx"] == 1
    assert cli("sql", "select count(*) from transactions", "--history", "--json").json["rows"] == [[tx]]
    assert f"Added {tx} transactions" in cli("export", tmp_path / "out").out
    assert cli("export", tmp_path / "out", "--json").json == {"tx": tx, "transactions": 0, "events": 0, "changes": 0}
    assert exported_reducers(tmp_path / "out")[-1] == "sow"
    assert "as_of or history" in cli("sql", "select 1", "--history", "--as-of", 1).err


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (["export", "out"], "holds no world to export"),
        (["export", "out", "--interval", "0"], "--interval"),
        (["export", "out", "--follow", "--url", "http://127.0.0.1:1"], "server's machine"),
        (["compact", "--keep-transactions", "-1"], "--keep-transactions"),
        (["restore", "name", "--from", "there"], "takes no snapshot"),
        (["restore", "--from", "there", "--to-time", "5"], "is not a time"),
    ],
)
def test_wrong_arguments_make_nothing(tmp_path, monkeypatch, words, said):
    monkeypatch.chdir(tmp_path)
    done = run(*words)
    assert (done.status > 0, said in done.err, list(tmp_path.iterdir())) == (True, True, [])


def test_a_follower_runs_beside_a_server_which_takes_a_shipped_state(world, tmp_path):
    (world / "world.toml").write_text('[history]\nship_to = "../far"\nexport_to = "../exports"\n')
    assert run("--world", world, *SOW).status == 0
    assert "transaction 2, as transaction 3" in run("restore", "--from", tmp_path / "far", "--world", world).out
    follow = ("export", tmp_path / "out", "--follow", "--interval", 0.05, "--json", "--world", world)
    with serving(world) as server, started(*follow) as follower:
        assert json.loads(follower.stdout.readline())["tx"] == 3
        assert run("--world", world, *SOW).status == 0
        restored = run("restore", (tmp_path / "far").as_uri(), "--to-tx", 2, "--world", world, "--json").json
        assert (restored["source_tx"], restored["tx"]) == (2, 5)
        while json.loads(follower.stdout.readline())["tx"] < 5:
            pass
        follower.send_signal(signal.SIGTERM)
        assert follower.wait(30) == 0
        token = (world / "data/admin.token").read_text()
        assert run("export", "nightly", "--url", server.url, "--token", token).status == 0
    expected = ["world.init", "sow", "world.restore", "sow", "world.restore"]
    assert exported_reducers(tmp_path / "out") == exported_reducers(tmp_path / "exports/nightly") == expected
