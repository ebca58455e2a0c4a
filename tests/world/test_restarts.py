"""What a world remembers from one run to the next."""

import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from typing import Annotated

import pytest

import worldstore as ws
from tests.storage.bank import (
    BANK,
    Account,
    Receipt,
    bank,
    checkpoints,
    contents,
    flip,
    killed,
    open_world,
    pay,
    pay_and_close,
    pay_and_die,
    payments,
    segments,
)
from tests.storage.disks import PATIENCE_SECONDS, Disk, Fault, Gate
from worldstore.storage.manifest import read_manifest
from worldstore.storage.segment import Segment

ENDINGS = pytest.mark.parametrize("run", [killed, open_world], ids=["crash", "clean stop"])


@ENDINGS
def test_ids_and_auto_increments_are_never_used_again(tmp_path, run):
    with run(tmp_path) as world:
        with world.transaction() as tx:
            last = [tx.spawn(Account()) for _ in range(3)][-1]
            receipt = [tx.table(Receipt).insert(Receipt()) for _ in range(3)][-1]
        with world.transaction() as tx:
            tx.despawn(last)
            tx.table(Receipt).delete(receipt.id)
        with world.transaction() as tx:
            tx.despawn(tx.spawn())
    with run(tmp_path) as world, world.transaction() as tx:
        assert (tx.spawn(), tx.table(Receipt).insert(Receipt()).id) == (last + 2, receipt.id + 1)


@ENDINGS
def test_indexes_owners_archetypes_and_events_come_back(tmp_path, run):
    class Place(ws.Component, spatial=("x", "z")):
        x: float = 0.0
        z: float = 0.0
        name: Annotated[str | None, ws.Unique] = None

    class Moved(ws.Event):
        who: ws.Entity

    module = ws.Module(Place, Moved, ws.Archetype("game:rock", Place(), tags=["heavy"]), region=255)
    with run(tmp_path, module=module) as world, world.transaction() as tx:
        rock = tx.spawn("game:rock", Place(-40.0, 3.0, "Ayers"), owner="a" * 64)
        tx.emit(Moved(rock))
    with run(tmp_path, module=module) as world:
        with world.transaction() as tx:
            assert tx.within(Place, (-39, 3), 2) == [rock] == [255 << 56 | 1]
            assert (tx.archetype(rock), tx.owner(rock), len(tx.query(Place, tag="heavy"))) == ("game:rock", "a" * 64, 1)
            tx.emit(Moved(tx.spawn("game:rock")))
        with pytest.raises(ws.ConstraintViolation), world.transaction() as tx:
            tx.spawn(Place(name="Ayers"))
        assert [(event["sequence"], event["payload"]["who"]) for event in world.events()["events"]] == [
            (1, str(rock)),
            (2, str(rock + 1)),
        ]


@ENDINGS
def test_commit_times_never_decrease(tmp_path, run):
    late = datetime(2030, 1, 1, tzinfo=UTC)
    with run(tmp_path, clock=ws.ManualClock(late)) as world:
        world.call(pay)
    with run(tmp_path, clock=ws.ManualClock()) as world:
        world.call(pay)
        assert {entry["time"] for entry in world.log()["transactions"]} == {"2030-01-01T00:00:00Z"}


def test_each_writer_raises_the_epoch_and_a_reader_writes_nothing(tmp_path):
    pay_and_die(tmp_path, 1)
    pay_and_close(tmp_path, 1)
    before = contents(tmp_path)
    pay_and_close(tmp_path, 0)
    assert contents(tmp_path) == before
    pay_and_die(tmp_path, 2, bank(segment_bytes=1))
    headers = [Segment(Disk(), tmp_path, int(path.stem)).header for path in segments(tmp_path)]
    assert [header.epoch for header in headers] == [1, 2, 3, 3]
    assert {header.world_id for header in headers} == {read_manifest(Disk(), tmp_path).world_id}


def test_a_seeded_world_is_repeatable_and_does_not_repeat_itself_after_a_restart(tmp_path):
    def roll(data):
        with ws.World.open(BANK, data, seed=5) as world, world.transaction() as tx:
            pay(tx)
            return tx.random.random()

    rolls = [roll(tmp_path / name) for name in "aabb"]
    assert rolls[:2] == rolls[2:] and rolls[0] != rolls[1]


class Drift(ws.Component, durability="checkpoint"):
    x: float = 0.0


DRIFTING = bank(Drift)


def drift(world):
    """Entity 1 is at 1.0 in a checkpoint. Then entity 2 loses the component, entity 3 gains it, and all move."""
    with world.transaction() as tx:
        tx.set(1, Drift())
        tx.set(2, Drift())
    with world.transaction() as tx:
        tx.set(1, Drift(1.0))
    world.checkpoint()
    with world.transaction() as tx:
        tx.remove(2, Drift)
        tx.spawn(Drift(3.0))
        tx.patch(1, Drift, x=2.0)
    with world.transaction() as tx:
        tx.columns(Drift)[1].x += 10
        pay(tx)


def drifted(world):
    assert payments(world) == 1
    with world.transaction() as tx:
        return {entity: row.x for entity, row in tx.query(Drift)}


@pytest.mark.parametrize(("run", "expected"), [(killed, {1: 1.0, 3: 3.0}), (open_world, {1: 12.0, 3: 13.0})])
def test_only_a_crash_takes_unlogged_updates_back_to_the_checkpoint(tmp_path, run, expected):
    with run(tmp_path, module=DRIFTING) as world:
        drift(world)
    with killed(tmp_path, module=DRIFTING) as world:
        assert drifted(world) == expected


def test_the_loss_of_unlogged_updates_is_never_silent(tmp_path):
    disk = Disk()
    with pytest.raises(ws.StorageFailed), open_world(tmp_path, disk, DRIFTING) as world:
        drift(world)
        disk.before = Fault(0)
    flip(checkpoints(tmp_path)[-1], 9000)
    with killed(tmp_path, module=DRIFTING) as world:
        assert drifted(world) == {1: 0.0, 3: 3.0}
        assert "Updates to drift go back" in world.warnings[0]


def test_a_failing_on_init_leaves_a_folder_that_opens_later_even_with_another_schema(tmp_path):
    @ws.on_init
    def fail(tx):
        raise ValueError("no map")

    with pytest.raises(ws.ReducerFailed, match="no map"):
        open_world(tmp_path, module=bank(Drift, fail))
    for run in (1, 2):
        with killed(tmp_path) as world:
            assert (world.call(pay), world.tx, world.warnings) == (run, run + 1, [])


def test_closing_from_another_thread_under_load_keeps_exactly_the_acknowledged_calls(tmp_path):
    busy = threading.Event()

    def pay_until_closed():
        paid = []
        with pytest.raises(ws.UsageError, match="closed"):
            while True:
                paid.append(world.call(pay))
                if paid[-1] > 200:
                    busy.set()
        return paid

    with ws.World.open(bank(checkpoint_bytes=5000), tmp_path) as world, ThreadPoolExecutor(4) as pool:
        callers = [pool.submit(pay_until_closed) for _ in range(4)]
        reached = busy.wait(PATIENCE_SECONDS)
        world.close()
    assert reached
    with killed(tmp_path) as world:
        assert sorted(paid for caller in callers for paid in caller.result()) == [*range(1, payments(world) + 1)]
        assert world.warnings == []


def test_a_second_close_waits_for_the_first(tmp_path):
    gate = Gate("rename", ".duckdb")
    world = open_world(tmp_path, Disk(gate))
    with ThreadPoolExecutor(2) as pool:
        pool.submit(world.close)
        gate.wait()
        second = pool.submit(lambda: (world.close(), pay_and_die(tmp_path, 1)))
        with pytest.raises(TimeoutError):
            second.result(0.1)
        gate.opened.set()
        second.result()


def test_a_reducer_cannot_close_or_checkpoint_its_own_world(tmp_path):
    with killed(tmp_path) as world:
        for action in (world.close, world.checkpoint):
            with pytest.raises(ws.UsageError, match="inside one of its own"), world.transaction():
                action()
        assert world.call(pay) == 1
