"""The importer, run as a command on a small database of made-up monsters."""

import csv
import json
import sqlite3
import subprocess
import sys
import zipfile
from contextlib import closing
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
SCORES = {"strength": 1, "dexterity": 2, "constitution": 3, "intelligence": 4, "wisdom": 5, "charisma": 6}
MOTHS = {
    "index": "moths",
    "name": "Moths, Dusk",
    "desc": "Prose that must not be copied.",
    "size": "Medium",
    "type": "swarm of Tiny beasts",
    "armor_class": [{"type": "dex", "value": 12}, {"type": "spell", "value": 15}],
    "hit_points": 11,
    "hit_points_roll": "2d8+2",
    "speed": {"walk": "0 ft.", "fly": "30 ft.", "hover": True},
    **SCORES,
    "challenge_rating": 0.125,
    "xp": 25,
    "proficiency_bonus": 2,
    "senses": {"blindsight": "10 ft. (blind beyond this radius)", "passive_perception": 8},
}
GUARD = MOTHS | {
    "index": "gate-guard",
    "name": "Gate Guard",
    "type": "humanoid",
    "armor_class": [{"type": "natural", "value": 13}, {"type": "armor", "value": 15}],
    "speed": {"walk": "30 ft."},
    "challenge_rating": 2.0,
}
EXPECTED = [
    "gate-guard,Gate Guard,medium,humanoid,false,15,11,2d8+2,30,,,,,false,1,2,3,4,5,6,2,25,2,,10,,,8",
    'moths,"Moths, Dusk",medium,beast,true,12,11,2d8+2,0,30,,,,true,1,2,3,4,5,6,0.125,25,2,,10,,,8',
]


def build_database(folder, *monsters):
    path = folder / "srd #1.sqlite3"
    with closing(sqlite3.connect(path)) as connection, connection:
        connection.execute('create table monsters ("index" text primary key, name text, data text)')
        rows = [(monster["index"], monster["name"], json.dumps(monster)) for monster in monsters]
        connection.executemany("insert into monsters values (?, ?, ?)", rows)
    return path


def build_wheel(database, name):
    path = database.with_name("srd.whl")
    with zipfile.ZipFile(path, "w") as archive:
        archive.write(database, f"dnd5e_db/_data/{name}")
    return path


def run_importer(source, out):
    command = [sys.executable, ROOT / "tools" / "import_srd.py", source, "--out", out]
    return subprocess.run(command, capture_output=True, text=True, check=False)


@pytest.mark.parametrize("in_wheel", [False, True])
def test_monsters_are_written_in_order_of_key_under_the_bundled_header(tmp_path, in_wheel):
    source = build_database(tmp_path, MOTHS, GUARD)
    if in_wheel:
        source = build_wheel(source, "dnd5e-2014-en-v1.sqlite3")
    assert run_importer(source, tmp_path / "out.csv").returncode == 0
    header = (ROOT / "static_data" / "monsters.csv").read_text(encoding="utf-8").splitlines()[0]
    assert (tmp_path / "out.csv").read_text(encoding="utf-8").splitlines() == [header, *EXPECTED]


@pytest.mark.parametrize(
    ("build", "cause"),
    [
        (lambda folder: folder / "absent.whl", "there is no file"),
        (lambda folder: folder / "out.csv", "is not the SRD database"),
        (build_database, "has no monsters"),
        (lambda folder: build_database(folder, MOTHS | {"speed": {"walk": "9 m"}}), "the monster 'moths'"),
        (lambda folder: build_wheel(build_database(folder), "dnd5e-2024-en-v1.sqlite3"), "holds 0"),
    ],
)
def test_a_wrong_source_is_explained_and_the_old_file_stays(tmp_path, build, cause):
    out = tmp_path / "out.csv"
    out.write_text("the old file")
    result = run_importer(build(tmp_path), out)
    assert result.returncode == 1
    assert cause in result.stderr and "Traceback" not in result.stderr
    assert out.read_text() == "the old file"


def read_by_key(path):
    with path.open(encoding="utf-8", newline="") as file:
        return {row["key"]: row for row in csv.DictReader(file)}


def test_the_bundled_file_agrees_with_an_independent_extraction():
    independent = ROOT.parent / "shared" / "srd" / "monsters.csv"
    if not independent.is_file():
        pytest.skip("the independent SRD extraction is not beside the repository")
    ours = read_by_key(ROOT / "static_data" / "monsters.csv")
    assert len(ours) == 334
    assert ours == {key: {name: row[name] for name in ours["goblin"]} for key, row in read_by_key(independent).items()}
