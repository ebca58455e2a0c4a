"""`worldstore model merge` on real files, and docs/model-merge.md."""

import io
import json
import re
import sys

import pytest

from tests.cli.running import ROOT, run
from tests.cli.test_manual import run_examples
from worldstore.catalog.models.merging_fragment import Fragment, Socket
from worldstore.errors import Error
from worldstore.storage.files import Files
from worldstore.world.recipe_files import merge_into_file

EXPORT = {"tool": "blender", "id": "game:golem", "sockets": [{"key": "k", "name": "hand", "node": "arm"}]}
FRAGMENT = Fragment(tool="blender", sockets=(Socket(key="k", name="hand", node="arm"),))
OLD = "(scale: 2.0) // mine\n"


@pytest.fixture
def recipe(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "export.json").write_text(json.dumps(EXPORT))
    (tmp_path / "golem.model.ron").write_text(OLD)
    return tmp_path / "golem.model.ron"


def merge(recipe, *words, fragment="export.json"):
    return run("model", "merge", "--fragment", fragment, "--recipe", recipe, *words)


def test_the_manuals_example(tmp_path, monkeypatch):
    page = (ROOT / "docs/model-merge.md").read_text()
    before, fragment, after = re.findall(r"^```(?:ron|json)\n(.*?)^```", page, re.MULTILINE | re.DOTALL)
    monkeypatch.chdir(tmp_path)
    (tmp_path / "golem.model.ron").write_text(before)
    (tmp_path / "golem.fragment.json").write_text(fragment)
    printed = run_examples(page, monkeypatch)
    assert '\n-        "hand_r": (node: "arm_r"' in printed
    assert printed.endswith("Would update golem.model.ron.\nUpdated golem.model.ron.\n")
    assert (tmp_path / "golem.model.ron").read_text() == after


def test_it_writes_only_a_change_and_not_on_a_dry_run(recipe):
    dry = merge(recipe, "--dry-run", "--json").json
    assert (dry["ok"], dry["changed"], dry["written"], recipe.read_text()) == (True, True, False, OLD)
    assert merge(recipe, "--json").json == {**dry, "written": True}
    assert recipe.read_text() == dry["text"] != OLD
    written = recipe.stat()
    assert merge(recipe, "--json").json == {**dry, "changed": False}
    assert merge(recipe).out == f"{recipe} is up to date.\n"
    assert (recipe.stat().st_ino, recipe.stat().st_mtime_ns) == (written.st_ino, written.st_mtime_ns)


def test_it_creates_a_recipe_from_stdin(recipe, monkeypatch):
    new = recipe.parent / "assets/game/models/golem.model.ron"
    assert merge(new, "--dry-run").out.endswith(f"Would create {new}.\n")
    assert not (recipe.parent / "assets").exists()
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(json.dumps(EXPORT).encode("utf-16"))))
    done = merge(new, fragment="-")
    assert (done.out, done.err, list(new.parent.iterdir())) == (f"Created {new}.\n", "", [new])
    assert '"hand": (node: "arm"' in new.read_text()


def test_another_models_recipe_gets_a_warning(recipe):
    done = merge("assets/game/models/boar.model.ron")
    assert done.status == 0 and "warning (other_model)" in done.err and "game/models/golem.model.ron" in done.err


def test_a_recipe_that_does_not_parse_is_left_alone(recipe):
    recipe.write_text("(\n  scale 2.0)")
    done = merge(recipe)
    assert done.status == 1 and f"error (MODEL015): {recipe}:2:9: Expected" in done.err
    report = merge(recipe, "--json").json
    assert (report["ok"], report["text"], report["changed"], report["written"]) == (False, None, False, False)
    assert [(found["code"], found["line"]) for found in report["diagnostics"]] == [("MODEL015", 2)]
    assert recipe.read_text() == "(\n  scale 2.0)"


def test_wrong_files_are_named(recipe):
    assert "missing.json" in merge(recipe, "--json", fragment="missing.json").json["error"]["message"]
    assert "error (invalid_fragment)" in merge("export.json", fragment=recipe).err
    assert "error (MODEL015)" in merge("export.json").err
    assert "error (io_failed)" in merge(recipe.parent).err
    assert recipe.read_text() == OLD


def test_a_link_and_the_permissions_are_kept(recipe):
    recipe.chmod(0o660)
    link = recipe.with_name("link.model.ron")
    link.symlink_to(recipe)
    assert merge(link).status == 0
    assert (link.is_symlink(), recipe.stat().st_mode & 0o777, '"hand"' in recipe.read_text()) == (True, 0o660, True)


def test_a_read_only_recipe_is_refused(recipe):
    recipe.chmod(0o444)
    assert merge(recipe, "--json").json["error"]["code"] == "recipe_read_only"
    assert recipe.read_text() == OLD


@pytest.mark.parametrize("step", ["write", "sync", "rename"])
def test_a_failed_write_leaves_the_old_recipe_and_nothing_else(recipe, step):
    def fail(*_):
        raise OSError("disk full")

    with pytest.raises(OSError, match="disk full"):
        merge_into_file(recipe, FRAGMENT, dry_run=False, files=type("Failing", (Files,), {step: fail})())
    assert (recipe.read_text(), {path.name for path in recipe.parent.iterdir()}) == (OLD, {"export.json", recipe.name})


def test_a_save_during_the_merge_is_not_overwritten(recipe):
    class Interrupted(Files):
        def sync(self, handle):
            recipe.write_text("(scale: 3.0)")

    with pytest.raises(Error, match="saved by something else"):
        merge_into_file(recipe, FRAGMENT, dry_run=False, files=Interrupted())
    assert recipe.read_text() == "(scale: 3.0)"
