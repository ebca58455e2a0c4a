import sys
import textwrap

import pytest

from worldstore.declare import world_imports

PRELUDE = "import enum, typing, worldstore as ws; from typing import Annotated, ClassVar\n"


@pytest.fixture
def write_world(tmp_path):
    """Writes a world folder. A Python file gets one line of imports first, unless it starts with one of its own."""

    def write(files, name="world"):
        for folder in ("schema", "reducers"):
            (tmp_path / name / folder).mkdir(parents=True, exist_ok=True)
        for file, text in files.items():
            path, text = tmp_path / name / file, textwrap.dedent(text).lstrip("\n")
            path.parent.mkdir(parents=True, exist_ok=True)
            prelude = PRELUDE if file.endswith(".py") and not text.startswith("from __future__") else ""
            path.write_text(prelude + text, encoding="utf-8")
        return tmp_path / name

    return write


@pytest.fixture
def no_world_loaded(monkeypatch):
    """The import system as it is before any world is loaded. Other tests' worlds are put back afterwards."""
    active = world_imports.FolderImports.active
    roots = {*world_imports.PACKAGES, "rules", *(active._roots if active else ())}
    saved = world_imports._take_modules(roots)
    monkeypatch.setattr(world_imports.FolderImports, "active", None)
    monkeypatch.setattr(sys, "meta_path", [finder for finder in sys.meta_path if finder is not active])
    yield
    world_imports._take_modules(roots)
    sys.modules.update(saved)
