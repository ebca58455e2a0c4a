"""A world is shipped, its machine is lost, and another restores it from what was shipped."""

import shutil

import pytest

import worldstore as ws
from tests.history.village import Purse, flip, kill, open_village, pay, payments, settle, state
from tests.server.process import wait_until
from worldstore.world.gateway import Gateway

pytestmark = pytest.mark.slow


@pytest.fixture
def far(tmp_path):
    return tmp_path / "far"


def shipping(data, target, clock=None, **history):
    return open_village(data, clock=clock, history={"ship_to": str(target), "ship_seconds": 3600, **history})


def pay_times(world, count):
    world.call_many([(pay, {"who": 1})] * count)


def take_timed(world, clock):
    clock.advance(3600)
    world._runtime.history.upkeep.snapshot_timer.take_if_due()


def restored_gold(tmp_path, source, **moment):
    shutil.rmtree(tmp_path / "new", ignore_errors=True)
    world = open_village(tmp_path / "new")
    try:
        world.restore_shipped(source, **moment)
        return world.get(1, Purse).gold
    finally:
        kill(world)


@pytest.mark.parametrize("place", ["folder", "s3"])
def test_a_world_is_restored_from_there_alone(request, data, far, clock, tmp_path, place):
    target = far if place == "folder" else request.getfixturevalue("s3")("backups")
    world = shipping(data, target, clock, snapshot_seconds=3600, recent_events=2)
    world.call(settle)
    pay_times(world, 5)
    world.compact()
    take_timed(world, clock)
    pay_times(world, 2)
    world.restore(to=world.tx - 1)
    pay_times(world, 1)
    assert world.ship() == world.tx
    expected, last_tx = state(world), world.tx
    pay_times(world, 1)
    kill(world)
    shutil.rmtree(data)
    with shipping(tmp_path / "new", target, clock) as new:
        new.ship()
        assert new.restore_shipped(target).source_tx == last_tx
        assert (state(new), payments(new), new.verify()) == (expected, [1] * 8, [])
        assert (new.call(settle), new.call(pay, who=1)) == (2, 9)
    assert not list((tmp_path / "new").glob("*.tmp/*"))


def test_any_shipped_moment_can_be_restored(data, far, clock, tmp_path):
    times = []
    with shipping(data, far, clock, snapshot_seconds=3600) as world:
        world.call(settle)
        for number in range(5):
            clock.advance(1)
            pay_times(world, 1)
            times.append(clock())
            if number == 2:
                take_timed(world, clock)
            world.ship()
    assert [restored_gold(tmp_path, far, to=tx) for tx in (3, 5, 6)] == [1, 3, 4]
    assert [restored_gold(tmp_path, far, to=times[at]) for at in (0, 2, 4)] == [1, 3, 5]
    with pytest.raises(ws.NotFound, match="from transaction 1 to 7"):
        restored_gold(tmp_path, far, to=8)
    flip(next(far.glob("*/snapshots/*")), 20_000)
    assert restored_gold(tmp_path, far) == 5
    flip(segment := sorted(far.glob("*/log/*"))[1], -60)
    with pytest.raises(ws.DamagedData):
        restored_gold(tmp_path, far)
    segment.unlink()
    with pytest.raises(ws.DamagedData, match="lead only to transaction 3"):
        restored_gold(tmp_path, far)


def test_it_ships_by_itself_and_at_close(data, far, tmp_path):
    with shipping(data, far, ship_seconds=0.01) as world:
        world.call(settle)
        wait_until(lambda: list(far.glob("*/log/*2-????????.log")))
    with shipping(data, far) as world:
        pay_times(world, 2)
    assert restored_gold(tmp_path, far) == 2


def test_shipping_that_starts_after_a_compaction_sends_a_checkpoint(data, far, tmp_path):
    with open_village(data) as world:
        world.call(settle)
        pay_times(world, 2)
        world.compact()
    with shipping(data, far) as world:
        pay_times(world, 1)
    assert (len(list(far.glob("*/checkpoints/*"))), restored_gold(tmp_path, far)) == (1, 3)


def test_the_log_waits_for_a_store_that_is_down(data, far, tmp_path):
    far.touch()
    with shipping(data, far, ship_seconds=0.01) as world:
        world.call(settle)
        pay_times(world, 2)
        assert world.compact().segments_deleted == 0
        wait_until(lambda: Gateway(world).health()["shipping_failure"])
        far.unlink()
        assert world.compact().segments_deleted > 0
    assert restored_gold(tmp_path, far) == 2


def test_what_is_there_follows_the_snapshots_that_are_kept(data, far, clock, tmp_path):
    with shipping(data, far, clock, snapshot_seconds=3600, snapshots_kept=2) as world:
        world.call(settle)
        for _ in range(5):
            pay_times(world, 1)
            take_timed(world, clock)
            world.ship()
    assert sorted(path.name for path in far.glob("*/snapshots/*")) == ["timed-6.duckdb", "timed-7.duckdb"]
    assert len(list(far.glob("*/log/*"))) == 2
    assert restored_gold(tmp_path, far, to=6) == 4
    with pytest.raises(ws.NotFound, match="from transaction 6 to 7"):
        restored_gold(tmp_path, far, to=5)


def test_a_second_copy_of_the_world_does_not_mix_its_log_in(data, far, tmp_path):
    with shipping(data, far) as world:
        world.call(settle)
    shutil.copytree(data, tmp_path / "copy")
    with shipping(data, far) as world:
        pay_times(world, 2)
    with shipping(tmp_path / "copy", far) as copy:
        copy.call_many([(pay, {"who": 1, "gold": 50})] * 2)
        with pytest.raises(ws.Error, match="Another copy of this world"):
            copy.ship()
    assert restored_gold(tmp_path, far) == 2


def test_it_does_not_guess_between_worlds(far, tmp_path):
    with pytest.raises(ws.NotFound, match="No world has been shipped"):
        restored_gold(tmp_path, far)
    for count in (1, 2):
        with shipping(tmp_path / f"data{count}", far) as world:
            world.call(settle)
            pay_times(world, count)
    with pytest.raises(ws.InvalidArguments, match="2 worlds"):
        restored_gold(tmp_path, far)
    assert sorted(restored_gold(tmp_path, folder) for folder in far.iterdir()) == [1, 2]


def test_a_copy_whose_log_has_moved_on_cannot_take_over_either(data, far, tmp_path):
    with shipping(data, far) as world:
        world.call(settle)
    shutil.copytree(data, tmp_path / "copy")
    with shipping(data, far) as world:
        pay_times(world, 2)
        world.compact()
    with open_village(tmp_path / "copy") as copy:
        pay_times(copy, 9)
        copy.compact()
    with shipping(tmp_path / "copy", far) as copy, pytest.raises(ws.Error, match="Another copy of this world"):
        copy.ship()
    with shipping(data, far) as world:
        pay_times(world, 1)
    assert restored_gold(tmp_path, far) == 3


@pytest.mark.parametrize("compacted", [False, True])
def test_a_hole_in_what_was_shipped_is_mended(data, far, tmp_path, compacted):
    with shipping(data, far) as world:
        world.call(settle)
        for _ in range(3):
            pay_times(world, 1)
            world.compact() if compacted else world.ship()
        sorted(far.glob("*/log/*"))[1].unlink()
        world.ship()
    assert restored_gold(tmp_path, far) == 3


def test_updates_that_skip_the_log_are_archived_and_shipped(data, far, tmp_path):
    class Drift(ws.Component, durability="checkpoint"):
        x: int = 0

    with open_village(data, Drift, history={"ship_to": str(far)}) as world:
        world.call("world.spawn", patch={"drift": {}})
        for x in range(1, 6):
            world.call("world.patch", entity=1, patch={"drift": {"x": x}})
            world.compact()
        with world.as_of(4) as past:
            assert past.get(1, Drift).x == 2
        world.call("world.patch", entity=1, patch={"drift": {"x": 6}})
    assert len(list(far.glob("*/checkpoints/*"))) == 3
    with open_village(tmp_path / "new", Drift) as new:
        new.restore_shipped(far)
        assert new.get(1, Drift).x == 6


def test_archived_events_survive_a_second_try_a_damaged_file_and_expire_there_too(data, far, clock, tmp_path, caplog):
    with shipping(data, far, clock, recent_events=1, keep_events_seconds=100) as world:
        world.call(settle)
        for waited in (101, 0, 0, 0):
            pay_times(world, 3)
            world.compact()
            clock.advance(waited)
    assert [int(path.name[:20]) for path in sorted(far.glob("*/events/*"))] == [3, 6, 9]
    flip(sorted(far.glob("*/events/*"))[1], 40)
    with open_village(tmp_path / "new") as new:
        new.restore_shipped(far, to=new.restore_shipped(far, to=2).source_tx + 13)
        new.restore_shipped(far)
        assert [event["sequence"] for event in new.events()["events"]] == [3, 4, 5, 9, 10, 11, 12]
    assert "events 6 to 8 is damaged" in caplog.text
