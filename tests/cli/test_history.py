"""`snapshot`, `restore`, `verify` and `sql --as-of`, each with and without a server."""

import contextlib
import io
import shlex
from functools import partial

import pytest

from tests.cli.running import make_world, run, serving
from worldstore.cli import main
from worldstore.cli.remote import Remote

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    """Not the one that other files share, since these tests rewind it."""
    with serving(make_world(tmp_path_factory.mktemp("served") / "farm")) as server:
        yield server


@pytest.fixture(scope="module", params=["folder", "server"])
def place(request, tmp_path_factory):
    if request.param == "server":
        return request.getfixturevalue("server").world
    return make_world(tmp_path_factory.mktemp("unserved") / "farm")


@pytest.fixture
def cli(place):
    return partial(run, "--world", place)


def sow(cli, x=0):
    return cli("call", "sow", f'{{"crop": "wheat", "x": {x}}}', "--json").json


def x_of(cli, sown, *words):
    return cli("sql", f"select x from position where entity_id = {sown['result']}", "--json", *words).json["rows"]


def code(outcome):
    assert outcome.status == 1
    return outcome.json["error"]["code"]


def test_a_snapshot_is_taken_restored_and_deleted_and_the_restore_undone(cli):
    kept = sow(cli)
    created = cli("snapshot", "create", "first", "--json").json
    assert (created["name"], created["tx"]) == ("first", kept["tx"])
    assert created in cli("snapshot", "list", "--json").json["snapshots"]
    later = sow(cli)
    restored = cli("restore", "first")
    assert (restored.status, restored.err, x_of(cli, kept), x_of(cli, later)) == (0, "", [[0]], [])
    assert run(*shlex.split(restored.out.partition("To undo it: worldstore ")[2])).status == 0
    assert x_of(cli, later) == [[0]]
    assert cli("restore", "--to-time", created["time"], "--json").json["source_tx"] == kept["tx"]
    assert "\nfirst " in cli("snapshot", "list").out
    assert cli("snapshot", "delete", "first").out == "Deleted the snapshot first.\n"
    assert "\nfirst " not in cli("snapshot", "list").out


def test_a_copy_is_verified_and_restored_here_and_into_an_empty_folder(cli, tmp_path):
    kept, file = sow(cli), tmp_path / "copy.duckdb"
    assert cli("snapshot", "create", "copied", "--out", file).status == 0
    assert code(cli("snapshot", "create", "again", "--out", file, "--json")) == "invalid_path"
    assert run("snapshot", "verify", file, "--world", tmp_path / "none").out == f"{file}: ok\nNo problems found.\n"
    later = sow(cli)
    for words in ([], ["--data", tmp_path / "empty"]):
        assert cli("restore", file, "--json", *words).json["source_tx"] == kept["tx"]
        assert (x_of(cli, kept, *words), x_of(cli, later, *words)) == ([[0]], [])
    file.write_bytes(file.read_bytes()[1:])
    assert run("snapshot", "verify", file).status == 1
    assert code(cli("restore", file, "--data", tmp_path / "unmade", "--json")) == "damaged_data"
    assert not (tmp_path / "unmade").exists()


def test_an_entity_is_seen_and_put_back_as_it_was(cli):
    sown = sow(cli, 3)
    cli("call", "world.patch", f'{{"entity": {sown["result"]}, "patch": {{"position": {{"x": 9}}}}}}')
    assert x_of(cli, sown, "--as-of", sown["tx"]) == [[3]]
    words = "restore", "--entity", sown["result"], "--to-tx", sown["tx"], "--component", "position"
    tried = cli(*words, "--dry-run").out
    assert ("Nothing was changed" in tried, '"x":3.0' in tried, x_of(cli, sown)) == (True, True, [[9]])
    assert cli(*words, "--json").json["changes"].keys() == {"position"}
    assert x_of(cli, sown) == [[3]]


def test_damage_fails_both_checks(cli, place):
    for name in ("bad", "good"):
        cli("snapshot", "create", name)
    assert cli("verify").out == "No problems found.\n"
    with (place / "data/snapshots/bad.duckdb").open("r+b") as file:
        file.write(b"damage")
    for words in (["verify"], ["snapshot", "verify"], ["snapshot", "verify", "bad"]):
        done = cli(*words)
        assert (done.status, done.err) == (1, "Found 1 problem.\n")
        assert done.out.splitlines()[-1].startswith("snapshots/bad.duckdb")
    assert cli("snapshot", "verify", "good", "--json").json == {"ok": True, "verified": ["good"], "problems": []}
    assert code(cli("restore", "bad", "--json")) == "damaged_data"
    cli("snapshot", "delete", "bad")


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("snapshot create ../up", "invalid_name"),
        ("snapshot delete ..", "unknown_snapshot"),
        ("snapshot delete a/b", "unknown_snapshot"),
        ("snapshot verify lost", "unknown_snapshot"),
        ("snapshot list --token wrong", "invalid_token"),
        ("restore lost/file", "unknown_snapshot"),
        ("restore --to-tx 99999", "unknown_moment"),
        ("restore --to-time 1", "invalid_moment"),
        ("restore --entity wheat --to-tx 1", "wrong_type"),
        ("sql 'select 1' --as-of ''", "invalid_moment"),
    ],
)
def test_wrong_input_is_refused(cli, line, expected):
    assert code(cli(*shlex.split(line), "--json")) == expected


@pytest.mark.parametrize("line", ["", "a --to-tx 1", "--to-tx 1 --dry-run", "--to-tx 1 --component c", "a --entity 1"])
def test_a_restore_that_is_unclear_opens_nothing(world, line):
    assert run("restore", "--world", world, *line.split()).status == 2
    assert not (world / "data").exists()


def test_a_url_gives_files_and_takes_none(server, tmp_path, monkeypatch):
    remote = partial(run, "--url", server.url, "--token", (server.world / "data/admin.token").read_text())
    file = tmp_path / "far.duckdb"
    assert remote("snapshot", "create", "far", "--out", file).status == 0
    assert file.read_bytes() == (server.world / "data/snapshots/far.duckdb").read_bytes()
    assert code(remote("restore", file, "--json")) == "file_not_sent"
    monkeypatch.setattr(Remote, "download", lambda self, name, write: write(b"garbled"))
    assert code(remote("snapshot", "create", "garbled", "--out", tmp_path / "garbled", "--json")) == "damaged_data"
    assert list(tmp_path.iterdir()) == [file]


def test_a_terminal_gets_a_progress_bar(place, monkeypatch):
    class Terminal(io.StringIO):
        def isatty(self):
            return True

    monkeypatch.setenv("TERM", "xterm")
    with contextlib.redirect_stderr(Terminal()) as terminal:
        assert main(["snapshot", "create", "watched", "--world", str(place)]) == 0
    assert "%" in terminal.getvalue()
