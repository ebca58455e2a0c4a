"""A long log is archived or exported by a process of its own."""

import json
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import worldstore as ws
from tests.history.village import flip, open_village, pay, settle
from worldstore.history import archiving_log, child_process
from worldstore.history.export import Exporter
from worldstore.storage.files import Files
from worldstore.storage.segment import FOLDER

pytestmark = pytest.mark.slow

PAYMENTS = "select count(*) from purse_changes where operation = 'update'"


@pytest.fixture
def children(monkeypatch):
    started, start = [], subprocess.Popen
    monkeypatch.setattr(child_process, "MIN_BYTES_APART", 0)
    monkeypatch.setattr(
        subprocess, "Popen", lambda *given, **more: started.append(start(*given, **more)) or started[-1]
    )
    return started


@pytest.fixture
def world(data):
    with open_village(data, files=Files()) as world:
        world.call(settle)
        world.call_many([(pay, {"who": 1})] * 50)
        yield world


def check_archived(world):
    assert world.compact().archived_tx == world.tx
    assert (world.sql(PAYMENTS, history=True).column(0).to_pylist(), world.verify()) == ([50], [])


def test_the_child_does_all_of_it(world, children, monkeypatch):
    monkeypatch.delattr(archiving_log, "Transcriber")
    monkeypatch.setattr(sys, "path", [*sys.path, Path("put there by mistake")])
    check_archived(world)
    assert [child.returncode for child in children] == [0]


@pytest.mark.parametrize(
    ("module", "name", "value"), [(child_process, "_CHILD", "exit(3)"), (sys, "executable", "/no/python")]
)
def test_without_a_child_that_works_it_is_done_in_the_process(world, children, monkeypatch, module, name, value):
    monkeypatch.setattr(module, name, value)
    check_archived(world)


def test_a_failed_child_is_noticed_in_a_program_that_ignores_its_children(
    world, children, monkeypatch, tmp_path, caplog
):
    monkeypatch.setattr(child_process, "_CHILD", "input(), input(), 1 / 0")
    before = signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    try:
        check_archived(world)
        assert world.export(tmp_path / "out").transactions == world.tx
    finally:
        signal.signal(signal.SIGCHLD, before)
    assert [child.returncode for child in children] == [0, 0]
    assert caplog.text.count("ZeroDivisionError") == 2


def test_damage_is_named_all_the_same(world, data, children):
    world.checkpoint()
    segment = min((data / FOLDER).iterdir())
    flip(segment, segment.stat().st_size - 200)
    with pytest.raises(ws.DamagedData, match=segment.name):
        world.compact()
    assert [child.returncode for child in children] == [1]


def test_giving_up_ends_the_child(world, children):
    def give_up(stage, done):
        if children:
            raise LookupError

    with pytest.raises(LookupError):
        world._runtime.history.upkeep.compact(0, give_up)
    assert [child.returncode for child in children] == [-9]


def test_the_child_ends_with_its_parent():
    command = [sys.executable, "-c", child_process._CHILD.replace("run_as_child(task)", "threading.Event().wait()")]
    paths = json.dumps(sys.path)
    ended = subprocess.run(command, input=f"{paths}\n\n", text=True, timeout=60, capture_output=True)
    assert (ended.returncode, ended.stderr) == (1, "")


def test_the_child_ends_with_its_parent_while_a_fork_holds_the_pipe():
    """This process stands for the fork. The output ends when the child does."""
    child = child_process._CHILD.replace("run_as_child(task)", "print(flush=True); threading.Event().wait(30); 1 / 0")
    parent = "import subprocess, sys; subprocess.Popen(sys.argv[1:], stdout=subprocess.PIPE).stdout.readline()"
    command, pipe = [sys.executable, "-c", parent, sys.executable, "-c", child], subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stderr=pipe, text=True) as started:
        print(json.dumps(sys.path), "\n", file=started.stdin, flush=True)
        assert started.stderr.read() == ""


def test_a_child_exports_what_this_process_would(world, data, children, tmp_path):
    here = Exporter(Files(), data, tmp_path / "here").export()
    assert world.export(tmp_path / "apart") == here
    assert [child.returncode for child in children] == [0]
    files = sorted(path.relative_to(tmp_path / "here") for path in (tmp_path / "here").rglob("*.parquet"))
    assert files
    assert all((tmp_path / "apart" / name).read_bytes() == (tmp_path / "here" / name).read_bytes() for name in files)


def test_an_export_whose_child_fails_gives_its_result_or_its_cause(world, children, tmp_path, monkeypatch):
    monkeypatch.setattr(child_process, "_CHILD", "exit(3)")
    assert world.export(tmp_path / "out").transactions == world.tx
    (tmp_path / "out" / "_export.json").unlink()
    with pytest.raises(ws.InvalidArguments, match="not an export"):
        world.export(tmp_path / "out")
    assert [child.returncode for child in children] == [3, 3]
