"""What `generate` refuses. test_sdk.py compiles and runs what it writes."""

from enum import Enum

import pytest

import worldstore as ws
from tests.cli.running import ROOT, run
from tests.declare.building import declare
from worldstore.spacetime.typescript import bindings

GALLERY = ROOT / "tests/spacetime/gallery"


def generate(out, world=GALLERY):
    return run("generate", "typescript", "--out", out, "--world", world)


def test_it_replaces_only_its_own_file_and_leaves_out_what_is_private(tmp_path):
    file = tmp_path / "new/folder/index.ts"
    assert [generate(file.parent).status for _ in range(2)] == [0, 0]
    assert "Whispered" in file.read_text() and "secret" not in file.read_text().lower()
    assert list(file.parent.iterdir()) == [file] and not (GALLERY / "data").exists()
    file.write_text("mine")
    assert "was not written by worldstore" in generate(file.parent).err
    assert file.read_text() == "mine"


def test_wrong_folders_are_errors(tmp_path):
    (tmp_path / "file").touch()
    for done, message in ((generate(tmp_path / "file"), "Could not write"), (generate(tmp_path, tmp_path), "schema")):
        assert done.status == 1 and message in done.err and "Traceback" not in done.err


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"hit_points": int, "hitPoints": int}, "'hit_points' and 'hitPoints' would both be hitPoints"),
        ({"mood": Enum("Mood", ["calm", "CALM"])}, "Mood: 'calm' and 'CALM' would both be Calm"),
        ({"die": Enum("Die", ["1d6"])}, "Die: '1d6' cannot be a name"),
        ({"__proto__": int}, "'__proto__' cannot be a name"),
    ],
)
def test_names_that_cannot_work_are_refused(fields, message):
    with pytest.raises(ws.UsageError, match=message):
        bindings(ws.Module(declare("Thing", ws.Component, fields, public=True)))


def test_two_classes_of_one_name_are_two_types():
    first, second = (declare("Point", ws.Record, {name: int}) for name in "xy")
    text = bindings(ws.Module(declare("Line", ws.Component, {"a": first, "b": second}, public=True)))
    assert "  a: Point,\n  b: Point_,\n" in text
