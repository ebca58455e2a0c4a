import random
import shutil
import threading
from datetime import datetime, timedelta

import numpy as np
import pytest

import worldstore as ws
from tests.history.village import Disk, Paid, Purse, banish, kill, open_village, pay, payments, settle, state

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("by", ["name", "file", "tx", "time"])
def test_a_restore_rewinds_all_but_numbers_and_events(world, data, clock, by):
    ann = world.call(settle)
    world.call(pay, who=ann, gold=5)
    snapshot, then = world.snapshots.create("one"), state(world)
    clock.advance(10)
    bob = world.call(settle)
    world.call(pay, who=bob, gold=6)
    assert world.sql("select issued from mint").to_pylist() == [{"issued": 11}]
    moments = {"tx": 3, "time": clock() - timedelta(microseconds=1)}
    done = world.restore(to=moments[by]) if by in moments else world.restore("one" if by == "name" else snapshot.path)
    assert (done.tx, done.source_tx, world.tx, state(world)) == (6, 3, 6, then)
    assert world.sql("select issued from mint").to_pylist() == [{"issued": 5}]
    assert (world.call(settle), world.call(pay, who=ann, gold=7)) == (bob + 1, 3)
    assert world.log(after=5, limit=1)["transactions"][0]["reducer"] == "world.restore"
    final = state(world)
    kill(world)
    with open_village(data) as reopened:
        assert (reopened.tx, state(reopened), payments(reopened), reopened.verify()) == (8, final, [5, 6, 7], [])


def test_a_restore_can_be_undone(world):
    world.call(pay, who=world.call(settle))
    before = state(world)
    assert world.restore(world.restore(to=1).undo).tx == 5
    assert (state(world), payments(world)) == (before, [1])


@ws.on_init
def found(tx):
    tx.emit(Paid(gold=0))


def test_a_file_restores_into_an_empty_folder(tmp_path, clock):
    with open_village(tmp_path / "old", found, clock=clock) as old:
        ann = old.call(settle)
        old.call(pay, who=ann, gold=5)
        old.snapshots.create("one", out=tmp_path / "copy")
        then, events = state(old), old.events()["events"]
    shutil.rmtree(tmp_path / "old")
    with open_village(tmp_path / "new", found) as new:
        assert new.restore(tmp_path / "copy").tx == 4
    with open_village(tmp_path / "new", found) as new:
        assert (state(new), new.events()["events"], new.verify()) == (then, events, [])
        assert new.call(settle) == ann + 1
        assert [entry["tx"] for entry in new.log()["transactions"]] == [1, 4, 5]
        with pytest.raises(ws.NotFound, match="no transaction 3"):
            new.as_of(3)


@pytest.mark.parametrize("own", [[1], [1, 2, 3]])
def test_events_of_two_histories_are_all_kept_once(world, tmp_path, own):
    with open_village(tmp_path / "other") as other:
        bob = other.call(settle)
        other.call_many([(pay, {"who": bob, "gold": 9})] * 2, atomic=True)
        path = other.snapshots.create("one").path
    ann = world.call(settle)
    for gold in own:
        world.call(pay, who=ann, gold=gold)
    world.restore(world.restore(path).undo)
    world.restore(path)
    world.call(pay, who=bob, gold=4)
    assert payments(world) == [*own, 9, 9, 4]


def test_restored_entities_follow_todays_archetypes(data):
    with open_village(data) as world:
        ann, bob = world.call(settle), world.call(settle)
        world.call(pay, who=bob, gold=3)
        world.snapshots.create("one")
    with open_village(data, gold=None) as world:
        world.restore("one")
        assert world.sql("from offline_entities").num_rows == 2
    with open_village(data, gold=10) as world:
        world.restore("one")
        assert (world.get(ann, Purse).gold, world.get(bob, Purse).gold, world.verify()) == (10, 3, [])
        with world.as_of(4) as past:
            assert past.get(ann, Purse).gold == 0


class Hat(ws.Component):
    size: int = 0


def test_what_cannot_be_restored_changes_nothing(world, tmp_path):
    with open_village(tmp_path / "other", region=2) as other:
        path = other.snapshots.create("one").path
    world.call(settle)
    before = state(world)
    with pytest.raises(ws.SchemaChanged, match="region"):
        world.restore(path)
    for source in ("missing", str(path), tmp_path / "missing", tmp_path):
        with pytest.raises(ws.NotFound):
            world.restore(source)
    for source, to in ((None, None), ("one", 1), (1, None)):
        with pytest.raises(ws.InvalidArguments):
            world.restore(source, to=to)
    with world.transaction(), pytest.raises(ws.UsageError):
        world.restore(to=1)
    assert (world.tx, state(world), world.snapshots.list()) == (2, before, [])


def test_a_hook_that_calls_the_world_cannot_take_the_restores_number(data):
    worlds = []

    @ws.on_add(Hat)
    def meddle(tx, entity, hat):
        for world in worlds:
            world.call(settle)

    with open_village(data, Hat, ws.Archetype("game:mayor", Purse())) as world, world.transaction() as tx:
        tx.spawn("game:mayor")
    with open_village(data, Hat, ws.Archetype("game:mayor", Purse(), Hat()), meddle) as world:
        worlds.append(world)
        with pytest.raises(ws.UsageError, match="inside a restore"):
            world.restore(to=2)
        assert world.verify() == []


def test_moments(world, clock):
    start = clock()
    clock.advance(10)
    world.call_many([(settle, {})] * 2)
    for moment, tx in [(2, 2), ("2", 2), (np.uint64(2), 2), (start, 1), (clock(), 3), ("2000-01-01T00:00:09Z", 1)]:
        with world.as_of(moment) as past:
            assert (past.tx, past.sql("from purse").num_rows) == (tx, tx - 1)
    with pytest.raises(ws.UsageError, match="closed"):
        past.sql("from purse")
    for moment in (0, -1, 4, 2**70, start - timedelta(seconds=1)):
        with pytest.raises(ws.NotFound, match="the latest is 3"):
            world.as_of(moment)
    for moment in (True, 2.0, None, "yesterday", datetime(2000, 1, 2)):  # noqa: DTZ001
        with pytest.raises(ws.InvalidArguments):
            world.as_of(moment)


def test_a_checkpoint_of_the_old_world_that_ends_after_the_restore(world, disk, data):
    world.call(settle)

    def restore_meanwhile(operation, path):
        if operation == "rename" and path.parent.name == "checkpoints":
            disk.before = lambda operation, path: None
            world.restore(to=1)

    disk.before = restore_meanwhile
    assert world.checkpoint() == 2
    kill(world)
    with open_village(data) as reopened:
        assert (reopened.tx, state(reopened)["purse"], reopened.verify()) == (3, [], [])


def test_calls_beside_a_restore_are_in_the_undo_snapshot_or_the_new_world(world):
    ann, stop, receipts = world.call(settle), threading.Event(), []

    def keep_paying():
        while not stop.wait(0.001):
            receipts.append(world.call(pay, who=ann))

    thread = threading.Thread(target=keep_paying)
    thread.start()
    try:
        undo = world.restore(to=2).undo
        assert world.verify() == []
    finally:
        stop.set()
        thread.join()
    after = state(world)["receipt"]
    world.restore(undo)
    assert [row[0] for row in state(world)["receipt"] + after] == receipts


def test_every_past_state_is_the_one_recorded_then(data, clock):
    def reopen():
        return open_village(data, files=Disk(), clock=clock, storage={"segment_bytes": 3000})

    rng, world = random.Random(1), reopen()
    states, times, ids, paid = {1: state(world)}, {clock(): 1}, [], []
    steps = ["settle"] * 8 + ["pay"] * 10 + ["banish"] * 3 + ["checkpoint", "restore", "kill"] * 3 + ["close"]
    try:
        for step in rng.sample(steps, len(steps)):
            clock.advance(rng.choice([0, 1]))
            live = [row[0] for row in states[world.tx]["purse"]]
            if step == "checkpoint":
                world.checkpoint()
            elif step == "restore":
                source = rng.choice(list(states))
                world.restore(to=source)
                assert state(world) == states[source]
            elif step in ("kill", "close"):
                kill(world) if step == "kill" else world.close()
                world = reopen()
            elif step == "settle" or not live:
                ids.append(world.call(settle, x=rng.uniform(-99, 99)))
            elif step == "pay":
                paid.append(world.call(pay, who=rng.choice(live), gold=len(paid) + 1))
            else:
                world.call(banish, who=rng.choice(live))
            if world.tx not in states:
                times[clock()] = world.tx
            assert states.setdefault(world.tx, state(world)) == state(world)
        assert ids == list(range(1, len(ids) + 1))
        assert paid == payments(world) == list(range(1, len(paid) + 1))
        assert list(states) == list(range(1, world.tx + 1))
        for tx, recorded in states.items():
            moment = next((time for time, last in times.items() if last == tx), tx)
            with world.as_of(moment) as past:
                assert (past.tx, state(past)) == (tx, recorded)
        assert world.verify() == []
    finally:
        world.close()
