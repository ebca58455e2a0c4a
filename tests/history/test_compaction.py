"""The log goes to the archive, and every moment still reads as it did."""

import random
import shutil
import threading
import time
from datetime import timedelta

import numpy as np
import pytest

import worldstore as ws
from tests.history.village import (
    Friend,
    Purse,
    Receipt,
    Title,
    banish,
    flip,
    kill,
    no_space,
    open_village,
    pay,
    settle,
    state,
)
from worldstore.history import compaction, compaction_timer
from worldstore.history.archive import transcriber

pytestmark = pytest.mark.slow


def live_bytes(data):
    return sum(path.stat().st_size for name in ("log", "checkpoints", "bases") for path in data.glob(f"{name}/*"))


def gold(reader, who=1):
    return reader.get(who, Purse).gold


def gold_at(world, moment):
    with world.as_of(moment) as past:
        return gold(past)


def pay_times(world, count):
    world.call_many([(pay, {"who": 1})] * count)


def act(world, rng):
    """One transaction of any shape that the log has."""
    living = world.sql("select entity_id from purse").column(0).to_pylist()
    choice = rng.randrange(8) if living else 0
    with world.transaction() as tx:
        if choice == 0:
            settle(tx, rng.random())
        elif choice == 1:
            tx.spawn_many("game:villager", 150, at=np.full((150, 2), rng.random()))
        elif choice == 2:
            tx.columns(Purse)[1].gold += 1
        elif choice == 3:
            tx.despawn_many(living[: rng.choice([1, 140])])
        elif choice == 4:
            tx.set(rng.choice(living), Friend(rng.choice(living)))
            tx.set(rng.choice(living), Title(f"the {rng.random()}"))
        elif choice == 5 and (receipts := list(tx.table(Receipt))):
            tx.table(Receipt).delete(rng.choice(receipts).id)
        else:
            pay(tx, rng.choice(living), rng.randrange(1, 9))


@pytest.mark.parametrize("seed", range(3))
def test_every_moment_reads_the_same_from_the_archive(world, seed, monkeypatch):
    monkeypatch.setattr(transcriber, "MAX_CHAPTER_BYTES", 20_000)
    monkeypatch.setattr(compaction, "MIN_BYTES_BETWEEN_BASES", 0)
    rng, states = random.Random(seed), {}
    for step in range(24):
        if step == 13:
            world.restore(to=rng.choice(list(states)))
        else:
            act(world, rng)
        states[world.tx] = state(world)
        if step in (7, 23):
            assert world.compact().archived_tx == world.tx
    for tx, expected in states.items():
        with world.as_of(tx) as past:
            assert state(past) == expected
    assert world.verify() == []


def test_the_log_is_listed_the_same_from_the_archive(world):
    world.call(settle)
    pay_times(world, 3)
    world.restore(to=3)
    world.call(banish, who=1)
    before = world.log(after=0)["transactions"]
    world.compact()
    world.call(settle)

    def plain(entries):
        return [{**each, "events": [], "changes": sorted(each["changes"], key=str)} for each in entries]

    assert plain(world.log(after=0)["transactions"][:-1]) == plain(before)
    assert [entry["tx"] for entry in world.log(limit=3)["transactions"]] == [6, 7, 8]
    assert [entry["tx"] for entry in world.log(after=2, limit=2)["transactions"]] == [3, 4]


def test_a_time_finds_its_transaction_on_both_sides_of_a_compaction(world, clock):
    world.call(settle)
    times = []
    for number in range(6):
        clock.advance(10)
        world.call(pay, who=1)
        times.append(clock())
        if number in (1, 3):
            world.compact()
    assert [gold_at(world, time + timedelta(seconds=9)) for time in times] == [1, 2, 3, 4, 5, 6]
    assert [gold_at(world, time - timedelta(seconds=1)) for time in times] == [0, 1, 2, 3, 4, 5]


def test_endless_updates_level_off_and_an_expired_moment_names_the_oldest(data, clock):
    sizes = []
    with open_village(data, clock=clock, history={"keep_seconds": 100}) as world:
        world.call(settle)
        for _ in range(6):
            clock.advance(60)
            for number in range(100):
                world.call("world.patch", entity=1, patch={"purse": {"gold": number}})
            compacted = world.compact()
            sizes.append((live_bytes(data), len(list(data.glob("archive/*/*")))))
        assert sizes[-1] == pytest.approx(sizes[2], rel=0.02)
        assert compacted.oldest_tx == world.tx - 200
        assert gold_at(world, compacted.oldest_tx) == 99
        assert gold_at(world, compacted.oldest_tx + 5) == 4
        for moment in (compacted.oldest_tx - 1, clock() - timedelta(seconds=121)):
            with pytest.raises(ws.NotFound, match=f"The oldest moment is transaction {compacted.oldest_tx}, at 20"):
                world.restore(to=moment)
        assert world.verify() == []


@pytest.mark.parametrize("limit", ["keep_seconds", "keep_bytes"])
def test_keeping_nothing_leaves_only_the_present(data, limit):
    with open_village(data, history={limit: 0}) as world:
        world.call(settle)
        pay_times(world, 5)
        assert world.compact().oldest_tx == world.tx
        assert list(data.glob("archive/parts/*")) == []
        assert gold_at(world, world.tx) == 5


def test_the_oldest_parts_go_beyond_keep_bytes(data):
    with open_village(data, history={"keep_bytes": 30_000}) as world:
        world.call(settle)
        for _ in range(6):
            pay_times(world, 20)
            oldest = world.compact().oldest_tx
        assert 0 < sum(path.stat().st_size for path in data.glob("archive/parts/*/*")) <= 30_000
        assert 2 < oldest < world.tx
        assert gold_at(world, oldest + 1) == oldest - 1


def test_keep_transactions_leaves_those_in_the_log(world, data):
    world.call(settle)
    pay_times(world, 4)
    assert world.compact(keep_transactions=2).segments_deleted == 0
    pay_times(world, 4)
    assert world.compact(keep_transactions=2).segments_deleted == 1
    assert world.log(limit=1)["transactions"][0]["events"] != []
    assert world.compact().segments_deleted == 1
    assert world.sql("select count(*), count(distinct tx) from transactions", history=True).to_pylist() == [
        {"count_star()": 10, "count(DISTINCT tx)": 10}
    ]
    with pytest.raises(ws.InvalidArguments, match="keep_transactions"):
        world.compact(keep_transactions=-1)


@pytest.mark.parametrize("damaged", [0, 1])
def test_one_fallback_stays_usable(world, data, damaged):
    world.call(settle)
    pay_times(world, 3)
    world.compact()
    pay_times(world, 2)
    kill(world)
    flip(sorted(data.glob("checkpoints/*"))[damaged], 20_000)
    with open_village(data) as reopened:
        assert gold(reopened) == 5
        reopened.compact()
        assert (gold_at(reopened, 6), reopened.verify()) == (4, [])


def test_with_no_sound_checkpoint_left_the_world_refuses_to_open(world, data):
    world.call(settle)
    world.compact()
    kill(world)
    for path in data.glob("checkpoints/*"):
        flip(path, 20_000)
    with pytest.raises(ws.DamagedData, match="no sound one before it"):
        open_village(data)


def test_a_checkpoint_that_rotted_is_not_taken_for_a_fallback(world, data):
    world.call(settle)
    world.checkpoint()
    flip(next(data.glob("checkpoints/*")), 20_000)
    world.compact()
    assert (world.verify(), len(list(data.glob("checkpoints/*")))) == ([], 2)


def test_the_log_stays_if_the_archive_does_not_read_back(world, data, disk, monkeypatch):
    world.call(settle)
    read = disk.read
    monkeypatch.setattr(disk, "read", lambda path, *limit: read(path, *limit) + b"x" * (path.suffix == ".parquet"))
    with pytest.raises(ws.DamagedData, match="does not match its hash"):
        world.compact()
    assert (data / "log" / f"{1:020}.log").exists()
    monkeypatch.undo()
    assert (world.compact().segments_deleted, world.verify()) == (1, [])


def test_a_part_that_rotted_while_its_log_was_kept_is_written_again(world, data):
    world.call(settle)
    pay_times(world, 2)
    world.compact(keep_transactions=10)
    flip(path := next(data.glob("archive/parts/*/transactions.parquet")), 30)
    assert world.verify() == [f"{path}, offset 0: the file does not match its hash."]
    world.compact()
    assert (gold_at(world, 3), world.verify()) == (1, [])


def test_damage_in_the_archive_is_named_and_leaves_the_world_running(world, data):
    world.call(settle)
    pay_times(world, 2)
    world.compact()
    for path in [*data.glob("archive/parts/*/*"), *data.glob("archive/parts/*.part")]:
        flip(path, 30)
        assert [str(path) in problem for problem in world.verify()] == [True]
        with pytest.raises(ws.DamagedData):
            world.as_of(3)
        flip(path, 30)
    assert gold_at(world, 3) == 1


def test_a_full_disk_fails_the_compaction_and_nothing_else(world, disk):
    world.call(settle)
    disk.before = lambda operation, path: no_space(operation, path) if "archive" in path.parts else None
    with pytest.raises(ws.StorageFailed, match="No space"):
        world.compact()
    assert world.call(pay, who=1) == 1
    disk.before = lambda operation, path: None
    world.compact()
    assert (gold_at(world, 2), world.verify()) == (0, [])


def test_an_archive_that_was_taken_away_starts_again(world, data):
    world.call(settle)
    world.compact()
    pay_times(world, 2)
    shutil.rmtree(data / "archive")
    assert "transactions 1 to 2 are neither in the archive nor in the log" in world.verify()[0]
    assert world.compact().oldest_tx == 2
    assert (gold_at(world, 3), world.verify()) == (1, [])


def test_a_restore_reaches_into_the_archive_and_ids_are_not_reused(world, data):
    world.call(settle)
    pay_times(world, 2)
    world.call(banish, who=world.call(settle))
    world.compact()
    assert world.restore(to=3).source_tx == 3
    world.compact()
    kill(world)
    assert list(data.glob("bases/*")) == []
    with open_village(data) as reopened:
        assert (gold(reopened), reopened.call(settle), reopened.call(pay, who=1)) == (1, 3, 3)
        assert reopened.restore_entity(1, 4)["changes"] == {}
        assert [event["sequence"] for event in reopened.events()["events"]] == [1, 2, 3]


def timer_of(world):
    """With its own thread stopped."""
    upkeep = world._runtime.history.upkeep
    upkeep.chores["compaction"].stop()
    return lambda: upkeep.compaction_timer.run_if_due(lambda stage, done: None)


def test_it_runs_by_itself_by_age(world, clock, data):
    look = timer_of(world)
    world.call(settle)
    clock.advance(86_000)
    look()
    assert not (data / "archive").exists()
    clock.advance(401)
    look()
    assert [path.name for path in data.glob("log/*")] == [f"{3:020}.log"]


def test_an_idle_world_still_expires_its_history(data, clock):
    with open_village(data, clock=clock, history={"keep_seconds": 1000, "compact_seconds": 100}) as world:
        look = timer_of(world)
        world.call(settle)
        world.call(pay, who=1)
        world.compact()
        clock.advance(1101)
        look()
        with pytest.raises(ws.NotFound):
            world.as_of(2)


def test_it_runs_by_itself_by_size_while_calls_and_reads_go_on(data, monkeypatch):
    monkeypatch.setattr(compaction_timer, "LOOK_SECONDS", 0.01)
    stop, read = threading.Event(), []
    with open_village(data, history={"compact_bytes": 1, "recent_events": 500}) as world:
        world.call(settle)
        world.call(pay, who=1)

        def keep_reading():
            while not stop.wait(0.02):
                read.append(gold_at(world, 3))

        reader = threading.Thread(target=keep_reading)
        reader.start()
        deadline = time.monotonic() + 60
        while (data / "log" / f"{1:020}.log").exists() and time.monotonic() < deadline:
            pay_times(world, 50)
        stop.set()
        reader.join()
        assert not (data / "log" / f"{1:020}.log").exists()
        counts = "select (select count(*) from transactions), (select count(*) from events)"
        assert [column[0].as_py() for column in world.sql(counts, history=True).columns][1] == gold(world)
        assert (set(read), world.verify()) == ({1}, [])


def test_a_world_in_memory_has_no_archive():
    with ws.World.memory(ws.Module(Purse)) as world:
        for use in (world.compact, world.ship, lambda: world.export("x"), lambda: world.sql("select 1", history=True)):
            with pytest.raises(ws.UsageError, match="in memory"):
                use()


def test_a_compaction_that_failed_is_tried_at_the_next_look(world, clock, data):
    look = timer_of(world)
    (data / "archive").touch()
    clock.advance(86_401)
    for _ in range(2):
        with pytest.raises(ws.StorageFailed):
            look()


def test_a_missing_part_is_an_error_and_not_a_shorter_answer(world, data):
    for _ in range(3):
        world.call(settle)
        world.compact()
    sorted(data.glob("archive/parts/*.part"))[1].unlink()
    for read in (lambda: world.sql("from transactions", history=True), lambda: world.log(after=0)):
        with pytest.raises(ws.DamagedData, match="transactions 3 to 3 are neither"):
            read()


def test_a_small_budget_still_keeps_the_newest_moments(data):
    with open_village(data, history={"keep_bytes": 40_000}) as world:
        world.call(settle)
        for _ in range(40):
            pay_times(world, 20)
        assert 2 < world.compact().oldest_tx < world.tx - 20
