import importlib
import subprocess
import sys

import pytest

import worldstore as ws

SCHEMA = """from __future__ import annotations
import worldstore as ws
from rules import NAME

class Badge(ws.Component):
    name: str = NAME
    holder: ws.Entity | None = None
"""
REDUCERS = """import worldstore as ws

@ws.reducer
def award(tx) -> str:
    from schema.deep.badges import Badge
    return tx.get(tx.spawn(Badge()), Badge).name
"""


def make(folder, name):
    files = {"schema/deep/badges.py": SCHEMA, "reducers/awards.py": REDUCERS, "rules.py": f"NAME = {name!r}\n"}
    for path, text in files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_text(text)
    return folder


def test_two_folders_never_see_each_others_code(tmp_path):
    first, second = make(tmp_path / "a", "a"), make(tmp_path / "b", "b")
    (first / "reducers/only.py").write_text("import worldstore as ws\n@ws.reducer\ndef only_here(tx): ...\n")
    worlds = [ws.World.memory(folder) for folder in (first, second, first)]
    assert [world.call("award") for world in (*worlds, *worlds)] == list("abaaba")
    with pytest.raises(ws.NotFound):
        worlds[1].call("only_here")


def test_an_edit_is_loaded_even_within_the_same_second(tmp_path):
    assert [ws.World.memory(make(tmp_path, name)).call("award") for name in "xy"] == ["x", "y"]


def test_a_deleted_or_added_file_is_noticed(tmp_path):
    ws.World.memory(make(tmp_path, "a"))
    (tmp_path / "reducers/awards.py").rename(tmp_path / "reducers/prizes.py")
    (tmp_path / "reducers/more.py").write_text("import worldstore as ws\n@ws.reducer\ndef more(tx): ...\n")
    assert [reducer["name"] for reducer in ws.World.memory(tmp_path).schema()["reducers"]][:2] == ["more", "award"]


def test_a_class_imported_after_loading_is_the_worlds_own(tmp_path):
    world = ws.World.memory(make(tmp_path, "a"))
    world.call(importlib.import_module("reducers.awards").award)
    assert world.get(1, importlib.import_module("schema.deep.badges").Badge).name == "a"


@pytest.mark.parametrize("order", ["'.', sys.argv[1]", "sys.argv[1], '.'"])
def test_a_class_imported_before_any_loading_is_the_worlds_own(tmp_path, order):
    script = f"""
import sys
import worldstore as ws
from schema.deep.badges import Badge
worlds = {{folder: ws.World.memory(folder) for folder in ({order})}}
print(worlds['.'].call('award'), worlds[sys.argv[1]].call('award'), worlds['.'].get(1, Badge).name)
"""
    command = [sys.executable, "-c", script, make(tmp_path / "b", "b")]
    done = subprocess.run(command, cwd=make(tmp_path / "a", "a"), capture_output=True, text=True)
    assert done.stdout == "a b a\n", done.stderr


def test_a_folder_that_is_no_world(tmp_path):
    with pytest.raises(ws.InvalidWorld, match="worldstore init"):
        ws.World.open(tmp_path)
    assert list(tmp_path.iterdir()) == []
