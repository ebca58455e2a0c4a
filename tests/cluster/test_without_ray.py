import sys

from tests.cli.running import run, run_process
from tests.cluster.worlds import write_caravans


def test_a_missing_extra_is_named_and_needed_only_to_start(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "ray", None)
    world = write_caravans(tmp_path)
    done = run("cluster", "up", "--world", world)
    assert done.status == 1 and "pip install 'worldstore[cluster]'" in done.err
    status, down = run("cluster", "status", "--world", world), run("cluster", "down", "--world", world)
    assert (status.status, down.status) == (1, 0)
    assert status.out == down.out == f"No cluster is running on {world / 'data'}.\n"
    assert not (world / "data").exists()


def test_one_machine_imports_no_ray():
    modules = "worldstore.cli.commands, worldstore.cli.serving, worldstore.client, worldstore.cluster.control"
    done = run_process([sys.executable, "-c", f"import sys; sys.modules['ray'] = None; import {modules}"])
    assert (done.status, done.err) == (0, "")


def test_a_damaged_note_is_reported(tmp_path):
    (tmp_path / "cluster.json").write_bytes(b"\xff{")
    done = run("cluster", "status", "--data", tmp_path)
    assert done.status == 1 and "cluster.json" in done.err and "Delete it" in done.err
