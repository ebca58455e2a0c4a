"""The Makefile's decisions, in a copy. Nothing is installed."""

import os
import shutil

import pytest

from tests.cli.running import ROOT, run_process

pytestmark = pytest.mark.skipif(shutil.which("make") is None, reason="make is not installed")


@pytest.fixture
def clone(tmp_path):
    for name in ("Makefile", "pyproject.toml"):
        shutil.copy(ROOT / name, tmp_path)
    return tmp_path


def write_program(path, script):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{script}\n")
    path.chmod(0o755)


def test_an_old_python_is_named_before_anything_is_made(clone):
    write_program(clone / "old", '[ "$1" = --version ] && echo Python 3.9.2')
    refused = run_process(["make", "run", "PYTHON=./old"], cwd=clone)
    assert refused.status != 0
    assert "needs Python 3.11 or newer, and ./old is Python 3.9.2." in refused.err
    assert not (clone / ".venv").exists()


def test_it_installs_once_and_again_when_the_project_changes(clone):
    for name in ("pip", "python", "worldstore"):
        write_program(clone / ".venv/bin" / name, f'echo {name} "$@"')
    command = ["make", "--silent", "run", "PORT=0", "ARGS=--data saves"]
    assert "pip install" in run_process(command, cwd=clone).out
    assert run_process(command, cwd=clone).out == "worldstore serve --port 0 --data saves\n"
    os.utime(clone / ".venv/installed", (1, 1))
    assert "pip install" in run_process(command, cwd=clone).out
