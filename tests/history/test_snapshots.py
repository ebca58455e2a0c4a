import shutil
import threading
import time

import duckdb
import pytest

import worldstore as ws
from tests.history.village import flip, no_space, open_village, pay, settle, state
from worldstore.history.snapshot_timer import SnapshotTimer


def names(world):
    return [snapshot.name for snapshot in world.snapshots.list()]


def test_create_list_and_delete(world, clock):
    world.call(settle)
    then, now = clock(), clock.advance(5)
    snapshot = world.snapshots.create("one")
    assert (snapshot.tx, snapshot.time, snapshot.created, snapshot.timed) == (2, then, now, False)
    assert snapshot.bytes == snapshot.path.stat().st_size
    assert world.snapshots.list() == [world.snapshots.verify("one")] == [snapshot]
    with pytest.raises(ws.ConstraintViolation, match="already"):
        world.snapshots.create("ONE")
    world.snapshots.delete("one")
    assert names(world) == []
    with pytest.raises(ws.NotFound):
        world.snapshots.delete("one")


@pytest.mark.parametrize("name", ["", "../up", "a/b", ".hidden", "a\n", "x" * 101, None])
def test_a_bad_name_is_refused(world, data, name):
    with pytest.raises(ws.InvalidArguments):
        world.snapshots.create(name)
    with pytest.raises(ws.NotFound):
        world.snapshots.delete(name)
    assert not (data / "snapshots").exists()


@pytest.mark.parametrize("read_only", [True, False])
def test_plain_duckdb_opens_a_snapshot_and_leaves_it_sound(world, read_only):
    ann = world.call(settle)
    world.call(pay, who=ann, gold=7)
    snapshot = world.snapshots.create("one")
    with duckdb.connect(snapshot.path, read_only=read_only) as database:
        assert database.sql("select entity_id, gold from purse").fetchall() == [(ann, 7)]
    assert world.snapshots.verify("one") == snapshot


def test_a_snapshot_under_calls_is_one_transactions_state(world):
    ann, stop = world.call(settle), threading.Event()

    def keep_paying():
        while not stop.is_set():
            world.call(pay, who=ann)

    thread = threading.Thread(target=keep_paying)
    thread.start()
    try:
        snapshots = [world.snapshots.create(name) for name in "ab"]
    finally:
        stop.set()
        thread.join()
    assert snapshots[0].tx < snapshots[1].tx
    for snapshot in snapshots:
        with duckdb.connect(snapshot.path, read_only=True) as database:
            query = "select gold, issued, (select count(*) from receipt) from purse, mint"
            assert database.sql(query).fetchall() == [(snapshot.tx - 2,) * 3]


def test_a_flipped_bit_or_a_cut_is_refused(world):
    path = world.snapshots.create("one").path
    world.call(settle)
    sound, before = path.read_bytes(), state(world)
    for offset in [*range(0, len(sound), len(sound) // 6), *range(len(sound) - 180, len(sound), 7), len(sound) - 1]:
        for damaged in (sound[:offset], sound[:offset] + bytes([sound[offset] ^ 4]) + sound[offset + 1 :]):
            path.write_bytes(damaged)
            with pytest.raises(ws.DamagedData):
                world.restore("one")
            assert names(world) == ["one"]
    assert (world.tx, state(world)) == (2, before)


def test_an_unreadable_snapshot_hides_no_other(world):
    (world.snapshots.create("one").path.parent / "odd.duckdb").mkdir()
    assert [(snapshot.name, snapshot.tx) for snapshot in world.snapshots.list()] == [("odd", None), ("one", 1)]


def test_a_copy_touches_no_other_file(world, disk, tmp_path):
    folder = tmp_path / "out"
    folder.mkdir()
    (folder / "copy.tmp").write_text("mine")
    snapshot = world.snapshots.create("one", out=folder / "copy")
    assert (folder / "copy").read_bytes() == snapshot.path.read_bytes()
    with pytest.raises(ws.InvalidArguments, match="exists already"):
        world.snapshots.create("two", out=folder / "copy")
    disk.before = lambda operation, path: operation == "write" and path.parent == folder and no_space(operation, path)
    with pytest.raises(ws.StorageFailed):
        world.snapshots.create("two", out=folder / "second")
    assert sorted(path.name for path in folder.iterdir()) == ["copy", "copy.tmp"]


def test_closing_waits_for_a_snapshot(world, disk, data):
    closer = threading.Thread(target=world.close)

    def close_meanwhile(operation, path):
        if operation == "rename" and path.name == "one.duckdb":
            closer.start()
            closer.join(0.3)
            assert closer.is_alive()

    disk.before = close_meanwhile
    world.snapshots.create("one")
    closer.join()
    with open_village(data) as reopened:
        assert reopened.snapshots.verify("one").tx == 1


def test_a_world_in_memory_has_no_history():
    with ws.World.memory(ws.Module()) as world:
        for use in (lambda: world.snapshots, lambda: world.as_of(1), lambda: world.restore(to=1)):
            with pytest.raises(ws.UsageError, match="in memory"):
                use()
        assert world.verify() == []


def test_the_timer_runs_by_itself(data):
    with open_village(data, history={"snapshot_seconds": 0.02}) as world:
        deadline = time.monotonic() + 20
        while not names(world) and time.monotonic() < deadline:
            time.sleep(0.01)
        assert [(snapshot.name, snapshot.timed) for snapshot in world.snapshots.list()] == [("timed-1", True)]
    assert "worldstore-snapshots" not in [thread.name for thread in threading.enumerate()]


@pytest.fixture
def timed(data, clock, disk):
    """A world, and what lets an hour pass in it. The timer's own thread has stopped."""
    with open_village(data, clock=clock, files=disk, history={"snapshot_seconds": 3600, "snapshots_kept": 2}) as world:
        timer: SnapshotTimer = world._runtime.history.upkeep.snapshot_timer
        world._runtime.history.upkeep.chores["snapshot"].stop()

        def wait(seconds=3600):
            clock.advance(seconds)
            timer.take_if_due()

        yield world, wait


def test_a_timed_snapshot_needs_a_period_and_a_change(timed):
    world, wait = timed
    wait()
    wait()
    assert names(world) == ["timed-1"]
    world.call(settle)
    wait(0)
    world.call(settle)
    wait(3599)
    assert names(world) == ["timed-1", "timed-2"]


def test_retention_deletes_only_the_timers_own(timed, tmp_path):
    world, wait = timed
    wait()
    path = world.snapshots.create("timed-0").path
    shutil.copy(path.with_stem("timed-1"), path.with_stem("saved"))
    with open_village(tmp_path / "other") as other:
        other.call(settle)
        shutil.copy(other.snapshots._create(lambda tx: "timed-2", timed=True).path, path.parent)
    undo = world.restore("timed-1").undo
    for _ in range(3):
        world.call(settle)
        wait()
    assert set(names(world)) == {"timed-0", "saved", "timed-2", undo, "timed-4", "timed-5"}


def test_a_timed_snapshot_that_was_written_badly_displaces_no_good_one(timed, disk):
    world, wait = timed
    wait()
    world.call(settle)
    disk.before = lambda operation, path: operation == "rename" and flip(path.with_name(f"{path.name}.tmp"), 5000)
    with pytest.raises(ws.DamagedData):
        wait()
    disk.before = lambda operation, path: None
    world.call(settle)
    wait()
    assert names(world) == ["timed-1", "timed-3"]
