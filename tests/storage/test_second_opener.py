"""Someone else wants a data folder that is in use."""

import os
import subprocess
import sys
import textwrap
from pathlib import Path

import duckdb
import pytest

import worldstore as ws
from tests.storage.bank import BANK, checkpoints, killed, pay, pay_and_close, payments

ROOT = Path(__file__).parents[2]


def python(source, *arguments, cwd=ROOT):
    command = [sys.executable, "-B", "-c", textwrap.dedent(source), *map(str, arguments)]
    environment = os.environ | {"PYTHONPATH": str(ROOT)}
    return subprocess.Popen(command, cwd=cwd, env=environment, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)


def test_a_second_process_is_told_who_holds_the_folder_until_that_one_is_killed(tmp_path):
    source = """
        import sys, worldstore as ws
        from tests.storage.bank import BANK
        world = ws.World.open(BANK, sys.argv[1])
        print(world.call("pay"), flush=True)
        input()
    """
    with python(source, tmp_path) as holder:
        try:
            assert holder.stdout.readline() == "1\n"
            with pytest.raises(ws.FolderLocked, match=f"held by process {holder.pid} on "):
                ws.World.open(BANK, tmp_path)
        finally:
            holder.kill()
    with killed(tmp_path) as world:
        assert payments(world) == 1


def test_the_same_process_is_refused_by_any_path_and_the_holder_keeps_its_lock(tmp_path):
    (tmp_path / "link").symlink_to(tmp_path / "data")
    with killed(tmp_path / "data") as world:
        for name in ("data", "link", "data"):
            with pytest.raises(ws.FolderLocked, match=f"held by process {os.getpid()} on "):
                ws.World.open(BANK, tmp_path / name)
        assert world.call(pay) == 1


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_forked_child_cannot_write_to_its_parents_folder(tmp_path):
    source = """
        import os, sys, warnings, worldstore as ws
        from tests.storage.bank import BANK
        warnings.simplefilter("ignore", DeprecationWarning)

        def attempt(action):
            try:
                action()
            except ws.Error as error:
                print(error.code, flush=True)

        world = ws.World.open(BANK, sys.argv[1])
        if os.fork() == 0:
            attempt(world.checkpoint)
            attempt(lambda: world.call("pay"))
            world.close()
            os._exit(0)
        os.wait()
        attempt(lambda: ws.World.open(BANK, sys.argv[1]))
        world.call_many([("pay", {})] * 3)
        os._exit(0)
    """
    with python(source, tmp_path) as parent:
        assert parent.stdout.read().split() == ["storage_failed", "storage_failed", "folder_locked"]
    with killed(tmp_path) as world:
        assert (payments(world), world.warnings) == (3, [])


def test_importing_the_package_opens_no_data_file_and_makes_none(tmp_path):
    pay_and_close(tmp_path / "data", 1)
    source = """
        import os, sys, threading

        def note(event, arguments):
            if event in ("open", "os.mkdir") and not isinstance(arguments[0], int):
                writes = event == "os.mkdir" or arguments[2] & (os.O_WRONLY | os.O_RDWR | os.O_CREAT)
                if writes or os.path.abspath(os.fsdecode(arguments[0])).startswith(os.getcwd()):
                    print(event, arguments[0])

        sys.addaudithook(note)
        import worldstore
        print(threading.active_count(), "duckdb" in sys.modules)
    """
    with python(source, cwd=tmp_path) as importer:
        assert importer.stdout.read() == "1 False\n"
    assert [path.name for path in tmp_path.iterdir()] == ["data"]


def test_a_checkpoint_that_someone_is_changing_in_duckdb_is_read_as_it_was_written(tmp_path):
    pay_and_close(tmp_path, 2)
    with duckdb.connect(checkpoints(tmp_path)[0]) as database:
        for statement in ("select 1", "update account set balance = 0"):
            database.execute(statement)
            with killed(tmp_path) as world:
                assert (payments(world), world.warnings) == (2, [])
    with killed(tmp_path) as world:
        assert (payments(world), len(world.warnings)) == (2, 1)
