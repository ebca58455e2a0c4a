"""`worldstore migrate`, and what `validate` says of migration files."""

import pytest

import worldstore as ws
from tests.cli.running import run
from tests.storage.bank import contents

SCHEMA = "import worldstore as ws\nLARGE = 50\nclass Box(ws.Component):\n    {}\n"


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("schema", "reducers", "migrations"):
        (tmp_path / name).mkdir()
    (tmp_path / "schema/box.py").write_text(SCHEMA.format("n: int = 7"))
    assert run("call", "world.spawn", '{"patch": {"box": {}}}').status == 0
    return tmp_path


def test_a_refusal_prints_a_file_which_a_dry_run_tries_and_a_run_applies(folder):
    (folder / "schema/box.py").write_text(SCHEMA.format("n: str = ''"))
    before, refused = contents(folder / "data"), run("migrate")
    assert (refused.status, "box.n was i64 and is now str" in refused.err) == (1, True)
    assert run("migrate", "--json").json["error"]["starter"] == refused.out
    assert "def migrate" in run("sql", "from box").err
    (folder / "migrations/0001_change.py").write_text(refused.out)
    assert run("migrate", "--dry-run").out.splitlines()[:2] == ["- column box.n is written", "- run 0001_change"]
    assert contents(folder / "data") == before
    done = run("migrate", "--json").json
    assert (done["files"], done["tx"], done["snapshot"]) == (["0001_change"], 3, "before-migrate-2")
    assert (run("migrate").out, run("sql", "select n from box", "--json").json["rows"]) == (
        "The saved world is up to date.\n",
        [["7"]],
    )


def test_a_file_imports_its_own_worlds_code(folder):
    text = "from schema.box import LARGE\ndef migrate(m):\n    print('hello')\n    m.set('box', 'n', str(LARGE))\n"
    (folder / "migrations/0001_grow.py").write_text(text)
    assert run("migrate", "--json").json["needed"]
    assert run("sql", "select n from box", "--json").json["rows"] == [[50]]


@pytest.mark.parametrize("flags", [[], ["--dry-run"]])
def test_a_held_or_missing_folder_is_named(folder, flags):
    with ws.World.open(folder):
        held = run("migrate", *flags)
    assert (held.status, "is held by process" in held.err, "Stop it first" in held.err) == (1, True, True)
    assert run("migrate", *flags, "--data", "nowhere", "--json").json["error"]["code"] == "no_saved_world"
    assert not (folder / "nowhere").exists()


def test_validate_reports_each_broken_file(folder):
    texts = [
        "def migrate(m:\n",
        "\nimport nothing_of_the_kind\n",
        "def upgrade(m): pass\n",
        "async def migrate(m): pass\n",
    ]
    for number, text in enumerate(texts, 1):
        (folder / f"migrations/{number}_a.py").write_text(text)
    found = run("validate", "--json").json["diagnostics"]
    assert [(each["file"], each["line"], each["code"]) for each in found] == [
        ("migrations/1_a.py", 1, "syntax_error"),
        ("migrations/2_a.py", 2, "invalid_migration"),
        ("migrations/3_a.py", None, "invalid_migration"),
        ("migrations/4_a.py", None, "invalid_migration"),
    ]


def test_a_sql_file_is_not_passed_over_in_silence(folder):
    (folder / "migrations/1_a.sql").write_text("delete from hero")
    (found,) = run("validate", "--json").json["diagnostics"]
    assert (found["file"], found["message"]) == ("migrations/1_a.sql", "A migration is a Python file.")
