"""Loading world folders, several to a process."""

import importlib
import itertools
import os
import sys

import pytest

import worldstore as ws
from worldstore.declare.loader import load_folder

pytestmark = pytest.mark.usefixtures("no_world_loaded")


def world_files(word):
    """Worlds that have the same module and class names, and answer with their own word."""
    return {
        "rules.py": f"WORD = {word!r}",
        "late/deep.py": f"WORD = {word!r}",
        "schema/things.py": f"""
            class Thing(ws.Component):
                note: typing.Optional["Note"] = None
            class Note(ws.Record):
                {word}: int = 0
            class Reply(ws.Record):
                note: "Note"
        """,
        "reducers/talk.py": """
            import rules
            from schema.things import Thing

            @ws.reducer
            def talk(tx):
                import late.deep
                from schema.things import Note, Reply
                from .nested import more
                tx.spawn(Thing(Note()))
                return [rules.WORD, late.deep.WORD, more.WORD, *Note.__struct_fields__]

            from schema.things import Note, Reply

            @ws.reducer
            def reply(tx):
                return Reply(Note())
        """,
        "reducers/nested/more.py": f"WORD = {word!r}",
    }


def word_of(world):
    world.call("reply")
    (word,) = set(world.call("talk"))
    return word


def word_in(folder):
    with ws.World.memory(folder) as world:
        return word_of(world)


@pytest.mark.parametrize("order", ["".join(order) for order in itertools.product("ab", repeat=3)])
def test_two_folders_never_mix(write_world, order):
    folders = {word: write_world(world_files(word), word) for word in "ab"}
    worlds = [ws.World.memory(folders[word]) for word in order]
    assert "".join(word_of(world) for world in worlds * 2) == order * 2


def test_a_world_does_not_see_a_module_that_only_another_has(write_world):
    assert word_in(write_world(world_files("a"), "a")) == "a"
    other = write_world({"reducers/a.py": "import rules", "reducers/b.py": "import schema.things"}, "b")
    assert [found.message for found in ws.validate(other)] == [
        "ModuleNotFoundError: No module named 'rules'.",
        "ModuleNotFoundError: No module named 'schema.things'.",
    ]


@pytest.mark.parametrize("order", ["ab", "ba"])
@pytest.mark.parametrize("imported", [[], ["rules"], ["reducers.talk"]])
def test_a_folder_on_the_path_keeps_its_modules_to_itself(write_world, monkeypatch, order, imported):
    folders = {word: write_world(world_files(word), word) for word in "ab"}
    monkeypatch.syspath_prepend(folders["a"])
    modules = [importlib.import_module(name) for name in imported]
    assert "".join(word_in(folders[word]) for word in order + "a") == order + "a"
    assert [importlib.import_module(name) for name in imported] == modules


@pytest.mark.parametrize("others", [0, 70])
def test_a_class_imported_before_loading_is_the_worlds_class(write_world, monkeypatch, others):
    folder = write_world(world_files("a"))
    monkeypatch.syspath_prepend(folder)
    thing = importlib.import_module("schema.things").Thing
    for number in range(others):
        load_folder(write_world({}, str(number)))
    assert [table.cls for table in load_folder(folder).tables] == [thing]


def test_a_class_imported_after_loading_is_the_worlds_class(write_world):
    folder = write_world(world_files("a"))
    (table,) = load_folder(folder).tables
    assert importlib.import_module("schema.things").Thing is table.cls is load_folder(folder).tables[0].cls


def test_an_edit_is_loaded_even_at_the_same_size_and_time_and_an_open_world_keeps_its_code(write_world):
    folder = write_world(world_files("a"))
    first_hash = load_folder(folder).code_hash
    with ws.World.memory(folder) as old:
        assert word_of(old) == "a"
        times = {path: path.stat().st_mtime_ns for path in folder.rglob("*.py")}
        write_world(world_files("b"))
        for path, time in times.items():
            os.utime(path, ns=(time, time))
        assert load_folder(folder).code_hash != first_hash
        assert (word_in(folder), word_of(old)) == ("b", "a")


def test_added_removed_and_mended_files_are_noticed(write_world):
    folder = write_world({"schema/a.py": "class A(ws.Component): pass"})
    assert ws.validate(folder) == []
    write_world({"schema/b.py": "class B(ws.Component) pass"})
    (found,) = ws.validate(folder)
    assert (found.code, found.file, found.line, found.column) == ("syntax_error", "schema/b.py", 2, 23)
    write_world({"schema/b.py": "class B(ws.Component): pass"})
    (folder / "schema/a.py").unlink()
    assert [table.name for table in load_folder(folder).tables] == ["b"]


def test_every_module_is_loaded_with_or_without_init_files_and_through_links(write_world):
    names = ["schema/__init__", "schema/bare/deep/x", "schema/pack/__init__", "schema/pack/my-mod", "../mod/linked"]
    files = {f"{name}.py": f"class C{at}(ws.Component): pass" for at, name in enumerate(names)}
    folder = write_world(files | {"schema/.#lock.py": "(", "schema/.cache/x.py": "(", "schema/notes.txt": "("})
    (folder / "schema/mod").symlink_to(folder.parent / "mod")
    (folder / "schema/bare/loop").symlink_to(folder / "schema")
    assert [table.name for table in load_folder(folder).tables] == ["c0", "c1", "c2", "c3", "c4"]


def test_a_helper_does_not_hide_an_installed_module(write_world, monkeypatch):
    monkeypatch.delitem(sys.modules, "colorsys", raising=False)
    files = {"json.py": "1 / 0", "colorsys.py": "1 / 0", "reducers/a.py": "import json, colorsys\njson.loads('1')"}
    assert ws.validate(write_world(files)) == []


@pytest.mark.parametrize(
    ("files", "file", "line", "words"),
    [
        ({"schema/a.py": "import rules", "rules.py": "\nx = 1\n1 / 0"}, "rules.py", 3, "ZeroDivisionError"),
        ({"schema/a.py": "def f(:", "reducers/b.py": "import schema.a"}, "schema/a.py", 2, "invalid syntax"),
        ({"schema/a.py": "raise SystemExit(3)"}, "schema/a.py", 2, "SystemExit"),
        ({"schema/a.py": "\0"}, "schema/a.py", None, "null bytes"),
        ({"schema/a.old.py": ""}, "schema/a.old.py", None, "cannot contain a dot"),
    ],
)
def test_a_failed_import_is_placed_once(write_world, files, file, line, words):
    (found,) = ws.validate(write_world(files))
    assert (found.file, found.line) == (file, line) and words in found.message


def test_a_folder_that_is_no_world_says_what_it_lacks(tmp_path):
    (tmp_path / "schema").mkdir()
    (found,) = ws.validate(tmp_path)
    assert found.code == "not_a_world" and "it has no reducers/" in found.message
