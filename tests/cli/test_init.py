"""`init`, and the templates."""

import sys
import tomllib

import pytest

from tests.cli.running import ROOT, run, run_process
from worldstore.templates.copying import BUNDLED_WORLD

pytestmark = pytest.mark.slow


def contents(folder):
    files = (file for file in folder.rglob("*") if file.is_file() and "__pycache__" not in file.parts)
    return {file.relative_to(folder).as_posix(): file.read_bytes() for file in files}


def test_the_suggested_test_run_passes_in_a_new_world(tmp_path):
    made = run("init", tmp_path / "new" / "my farm")
    enter, test, _ = made.out.partition("Next:\n")[2].splitlines()
    tested = run_process(["sh", "-ec", f"{enter}\n{test}"], cwd=tmp_path)
    assert tested.status == 0, tested.out
    assert "3 passed" in tested.out
    assert "/data/" in (tmp_path / "new/my farm/.gitignore").read_text().split()


@pytest.mark.parametrize(("arguments", "passed"), [([], 5), (["minimal"], 3)])
def test_the_templates_tests_pass_from_another_folder(tmp_path, arguments, passed):
    for template in ("minimal", "realm"):
        run("init", tmp_path / template, "--template", template)
    tested = run_process([sys.executable, "-P", "-m", "pytest", *arguments], cwd=tmp_path)
    assert tested.status == 0, tested.out
    assert f"{passed} passed" in tested.out


def test_the_realm_is_the_bundled_world_with_its_credit(tmp_path):
    assert run("init", tmp_path, "--template", "realm").status == 0
    for part in ("schema", "reducers", "static_data"):
        assert contents(tmp_path / part) == contents(ROOT / part)
    assert (tmp_path / "world.toml").read_bytes() == (ROOT / "world.toml").read_bytes()
    assert "Wizards of the Coast" in (tmp_path / "static_data/CREDITS.md").read_text()


def test_the_wheel_carries_what_a_checkout_copies():
    wheel = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["hatch"]["build"]["targets"]["wheel"]
    assert wheel["force-include"] == {part: f"worldstore/templates/realm/{part}" for part in BUNDLED_WORLD}


@pytest.mark.parametrize(("target", "told"), [(".", "is not empty"), (".notes", "is a file"), (".notes/a", ".notes")])
def test_anything_but_a_new_or_empty_folder_is_left_as_it_is(tmp_path, target, told):
    (tmp_path / ".notes").write_bytes(b"mine")
    refused = run("init", tmp_path / target)
    assert (refused.status, refused.out) == (1, "")
    assert told in refused.err
    assert contents(tmp_path) == {".notes": b"mine"}


def test_an_unknown_template_makes_nothing(tmp_path):
    refused = run("init", tmp_path / "new", "--template", "relm")
    assert refused.status == 2
    assert "realm" in refused.err
    assert list(tmp_path.iterdir()) == []
