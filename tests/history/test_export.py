"""The Parquet sidecar."""

import itertools
import shutil
import threading
from contextlib import contextmanager

import duckdb
import pyarrow.dataset as ds
import pyarrow.fs
import pytest

import worldstore as ws
from tests.history.s3 import SECRET
from tests.history.village import Purse, banish, kill, open_village, pay, settle
from tests.server.process import wait_until
from tests.storage.disks import Disk, Fault
from worldstore.history.export import Exporter, ledger
from worldstore.storage.files import Files

pytestmark = pytest.mark.slow

VIEWS = ("transactions", "events", "purse_changes", "receipt_changes", "mint_changes", "entities_changes", "purse")


class Drift(ws.Component, durability="checkpoint"):
    x: int = 0


@contextmanager
def reading(folder, root=None):
    with duckdb.connect(folder / "views.duckdb", read_only=True) as views:
        views.execute("set timezone = 'UTC'")
        if root:
            views.execute("set variable export_root = ?", [str(root)])
        yield lambda query: views.sql(query).to_arrow_table().to_pylist()


def exported(folder, query, root=None):
    with reading(folder, root) as rows:
        return rows(query)


def check_equal(world, folder, root=None):
    with reading(folder, root) as rows:
        views = {name: rows(f"from {name}") for name in VIEWS}
    for name, found in views.items():
        expected = world.sql(f"from {name}", history=True).to_pylist()
        assert sorted(str(sorted(row.items())) for row in found) == sorted(str(sorted(row.items())) for row in expected)


def pay_times(world, count):
    world.call_many([(pay, {"who": 1})] * count)


def test_it_is_incremental_across_compactions_restores_and_days(data, clock, tmp_path):
    out = tmp_path / "it's [an] export"
    with open_village(data, clock=clock, history={"recent_events": 2}) as world:
        assert world.export(out).transactions == 1
        assert exported(out, "from purse_changes") == []
        world.call(settle)
        pay_times(world, 3)
        assert world.export(out) == ws.Exported(tx=5, transactions=4, events=3, changes=12)
        pay_times(world, 3)
        clock.advance(86_400)
        pay_times(world, 1)
        world.compact()
        world.restore(to=4)
        world.call(banish, who=world.call(settle))
        assert world.export(out).events == 4
        assert world.export(out) == ws.Exported(world.tx, 0, 0, 0)
        check_equal(world, out)
    assert [len(list(day.iterdir())) for day in sorted(out.glob("transactions/date=*"))] == [1, 1]
    changes = ds.dataset(out / "changes" / "table=purse", partitioning="hive").to_table()
    assert changes.column_names == ["tx", "time", "operation", "entity_id", "before", "after", "schema", "date"]
    assert exported(out, "select entity_id, archetype from entities") == [
        {"entity_id": 1, "archetype": "game:villager"}
    ]


def test_a_crash_at_any_file_operation_exports_each_row_once(world, data, clock, tmp_path):
    world.call(settle)
    pay_times(world, 1)
    world.export(tmp_path / "start")
    pay_times(world, 1)
    clock.advance(86_400)
    pay_times(world, 1)
    counts = "select " + ", ".join(f"(select count(*) from {name})" for name in VIEWS)
    shutil.copytree(data, tmp_path / "early")
    pay_times(world, 1)  # so that the second try does not write just the same files
    expected = list(world.sql(counts, history=True).to_pylist()[0].values())
    for number in itertools.count(0, 7):
        shutil.rmtree(out := tmp_path / "out", ignore_errors=True)
        shutil.copytree(tmp_path / "start", out)
        fault = Fault(number, lasting=True)
        try:
            Exporter(Disk(fault), tmp_path / "early", out).export()
        except ws.StorageFailed:
            Exporter(Disk(), data, out).export()
            assert list(exported(out, counts)[0].values()) == expected
        if not fault.struck:
            break
    assert number > 100


def test_a_large_file_is_not_written_again(world, tmp_path, monkeypatch):
    monkeypatch.setattr(ledger, "GROW_BELOW_BYTES", 1)
    for _ in range(3):
        world.call(settle)
        world.export(tmp_path / "out")
    assert [int(path.stem) for path in sorted(tmp_path.glob("out/transactions/*/*"))] == [1, 3, 4]
    check_equal(world, tmp_path / "out")


def test_a_follower_keeps_up_through_compactions_and_holds_the_export(data, tmp_path):
    stop, reached, out = threading.Event(), [0], tmp_path / "out"
    with open_village(data, Drift, history={"recent_events": 2}) as world:
        world.call("world.spawn", archetype="game:villager", at=(0, 0), patch={"drift": {}})
        follower = Exporter(Files(), data, out)
        thread = threading.Thread(target=follower.follow, args=(stop, 0.01, lambda done: reached.append(done.tx)))
        thread.start()
        try:
            for step in (world.compact, world.checkpoint, lambda: world.restore(to=world.tx - 1), world.checkpoint):
                pay_times(world, 3)
                world.call("world.patch", entity=1, patch={"drift": {"x": world.tx}})
                step()
                wait_until(lambda: reached[-1] == world.tx)
            rounds = len(reached)
            wait_until(lambda: len(reached) > rounds + 1)
            with pytest.raises(ws.Busy, match="Another export"):
                world.export(out)
        finally:
            stop.set()
            thread.join()
        check_equal(world, out)
        assert exported(out, "from drift") == world.sql("from drift").to_pylist()


def test_a_process_that_is_not_the_writer_takes_only_what_is_durable(world, data, disk, tmp_path):
    world.call(settle)
    seen = []

    def export_before_the_fsync(operation, path):
        if (operation, path.suffix) == ("sync", ".log"):
            seen.append(Exporter(Files(), data, tmp_path / "out").export().tx)

    disk.before = export_before_the_fsync
    world.call(pay, who=1)
    assert (seen, Exporter(Files(), data, tmp_path / "out").export().tx) == ([2], 3)
    disk.before = lambda operation, path: None


def test_history_that_expired_first_is_not_passed_over(data, tmp_path):
    with open_village(data, history={"keep_seconds": 0}) as world:
        world.call(settle)
        world.export(tmp_path / "behind")
        pay_times(world, 2)
        world.compact()
        with pytest.raises(ws.Error, match="ends at transaction 2, and those up to 4 are no longer kept"):
            world.export(tmp_path / "behind")
        assert world.export(tmp_path / "new") == ws.Exported(4, 0, 2, 0)
        pay_times(world, 1)
        world.export(tmp_path / "new")
        check_equal(world, tmp_path / "new")


def test_a_folder_of_something_else_is_left_alone(world, data, clock, tmp_path):
    shutil.copytree(data, tmp_path / "copy")
    world.call(settle)
    world.export(tmp_path / "out")
    (tmp_path / "mine" / "events").mkdir(parents=True)
    (tmp_path / "file").touch()
    clock.advance(1)
    with pytest.raises(ws.InvalidArguments, match="is not an export"):
        world.export(tmp_path / "mine")
    with pytest.raises(ws.StorageFailed):
        world.export(tmp_path / "file")
    for wrong in ("", None, "nowhere://x", "a\0b"):
        with pytest.raises(ws.InvalidArguments):
            world.export(wrong)
    for folder, words in (("other", "another world"), ("copy", "another copy")):
        other = open_village(tmp_path / folder, clock=clock)
        other.call(settle)
        with pytest.raises(ws.Error, match=words):
            other.export(tmp_path / "out")
        kill(other)
    check_equal(world, tmp_path / "out")


def test_it_goes_to_s3(world, s3, tmp_path):
    world.call(settle)
    pay_times(world, 2)
    assert world.export(s3("sidecar")).transactions == 4
    world.compact()
    pay_times(world, 2)
    assert world.export(s3("sidecar")).transactions == 2
    system, root = pyarrow.fs.FileSystem.from_uri(s3("sidecar"))
    for info in system.get_file_info(pyarrow.fs.FileSelector(root, recursive=True)):
        if info.is_file:
            (path := tmp_path / info.path).parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(system.open_input_file(info.path).read())
    check_equal(world, tmp_path / root, tmp_path / root)
    ((view,),) = map(dict.values, exported(tmp_path / root, "select sql from duckdb_views where view_name = 'purse'"))
    assert "'s3://worlds/sidecar'" in view
    assert SECRET not in view
    with pytest.raises(ws.StorageFailed, match="s3://absent/x") as raised:
        world.export(s3("x", bucket="absent"))
    assert SECRET not in str(raised.value)
    assert world.get(1, Purse).gold == 4


def test_expiry_waits_for_a_follower_and_any_other_export_is_told(data, tmp_path):
    stop, go, reached = threading.Event(), threading.Semaphore(0), [0]
    with open_village(data, history={"keep_seconds": 0, "recent_events": 1, "keep_events_seconds": 0}) as world:
        world.call(settle)

        def report(done):
            reached.append(done.tx)
            go.acquire()

        thread = threading.Thread(target=Exporter(Files(), data, tmp_path / "out").follow, args=(stop, 0.01, report))
        thread.start()
        try:
            wait_until(lambda: reached[-1] == 2)
            pay_times(world, 4)
            assert world.compact().oldest_tx == 2
            go.release()
            wait_until(lambda: reached[-1] == world.tx)
        finally:
            stop.set()
            go.release(2)
            thread.join()
        assert len(exported(tmp_path / "out", "from events")) == 4
    with open_village(data, history={"recent_events": 1, "keep_events_seconds": 0}) as world:
        pay_times(world, 4)
        world.compact()
        with pytest.raises(ws.Error, match="ends at event 4, and those up to 7 are no longer kept"):
            world.export(tmp_path / "out")


@pytest.mark.parametrize("damage", ["cut short", "deleted", "names another file"])
def test_damage_to_an_export_is_named(world, tmp_path, damage):
    world.export(out := tmp_path / "out")
    world.call(settle)
    (path,), outside = out.glob("transactions/*/*"), tmp_path / "outside.parquet"
    shutil.copy(path, outside)
    if damage == "names another file":
        path = out / "_export.json"
        path.write_text(path.read_text().replace('"pending":[]', '"pending":["../outside.parquet"]'))
    else:
        path.unlink() if damage == "deleted" else path.write_bytes(path.read_bytes()[:50])
    with pytest.raises(ws.Error, match=f"{path.name} is damaged"):
        world.export(out)
    assert outside.exists()


def test_no_error_shows_a_secret_and_no_export_goes_among_the_worlds_files(world, data):
    for uri in (f"s3://key:a/{SECRET}@worlds/x?region=r", f"nowhere://key:a?{SECRET}@x", f"nowhere://x?token={SECRET}"):
        with pytest.raises(ws.InvalidArguments) as raised:
            world.export(uri)
        assert SECRET not in str(raised.value)
    with pytest.raises(ws.InvalidArguments, match="is in the data folder"):
        world.export(data / "log")
