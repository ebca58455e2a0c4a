"""Shipping and compaction, cut short and then followed by a power cut or by damage."""

import contextlib
from random import Random

import pytest

import worldstore as ws
from tests.history.village import flip, kill, open_village, pay, payments, settle
from tests.simulator.disk import Disk
from tests.simulator.faults import Fault
from worldstore.history.archive.event_files import EventFiles
from worldstore.storage.files import Files


@pytest.fixture
def disk(tmp_path):
    return Disk(tmp_path / "disk", Random(0))


@pytest.fixture
def data(disk):
    return disk.root / "data"


@pytest.fixture
def far(disk):
    return disk.root / "far"


def open_with_payments(data, disk, clock=None, **history):
    settings = {"history": {"recent_events": 1, **history}, "storage": {"segment_bytes": 1}}
    world = open_village(data, files=disk, clock=clock, **settings)
    world.call(settle)
    for gold in (1, 2, 3):
        world.call(pay, who=1, gold=gold)
    return world


@contextlib.contextmanager
def failing(disk, kind, only_at, countdown=0):
    disk.fault = Fault(kind, countdown, only_at=only_at)
    with pytest.raises(ws.StorageFailed):
        yield
    disk.fault = None


def cut_power(world, disk, luck):
    kill(world)
    disk.end_process()
    disk.cut_power(luck)


def rotate_events(world):
    world._runtime.history.upkeep._compactor.rotate_events()


def shipped_payments(tmp_path, far):
    world = open_village(tmp_path / "new")
    try:
        world.restore_shipped(far)
        return payments(world)
    finally:
        kill(world)


def test_a_name_that_an_earlier_round_did_not_sync_is_synced_before_it_counts_as_shipped(data, disk, far, tmp_path):
    world = open_with_payments(data, disk, ship_to=str(far))
    world.ship()
    world.call(pay, who=1, gold=4)
    with failing(disk, "failed fsync", lambda operation, path: path.match("far/*/log")):
        disk.fault.at_flush = True
        world.ship()
    assert world.ship() == world.tx
    cut_power(world, disk, "nothing")
    assert shipped_payments(tmp_path, far) == [1, 2, 3, 4]


def test_rotated_events_are_shipped_before_the_log_that_drops_them(data, disk, far, tmp_path):
    world = open_with_payments(data, disk, ship_to=str(far))
    world.ship()
    rotate_events(world)
    with failing(disk, "full disk", lambda operation, path: path.match("far/*/events")):
        world.ship()
    kill(world)
    assert shipped_payments(tmp_path, far) == [1, 2, 3]


def test_a_damaged_file_of_events_is_not_shipped(data, disk, far):
    world = open_with_payments(data, disk, ship_to=str(far))
    rotate_events(world)
    flip(path := next(data.glob("archive/events/*")), 100)
    with pytest.raises(ws.DamagedData, match=path.name):
        world.ship()
    kill(world)
    assert not list(far.glob("*/events/*"))


def test_the_shipped_file_of_a_rotation_that_was_cut_short_repeats_no_event(data, disk, far, tmp_path):
    world = open_with_payments(data, disk, ship_to=str(far))
    with failing(disk, "failed fsync", lambda operation, path: path.match("archive/events"), countdown=1):
        rotate_events(world)
    world.ship()
    world.call(pay, who=1, gold=4)
    rotate_events(world)
    world.ship()
    kill(world)
    assert len(list(far.glob("*/events/*"))) == 2
    assert shipped_payments(tmp_path, far) == [1, 2, 3, 4]
    found = EventFiles(Files(), tmp_path / "new").between(0, 4)
    assert [sequence for events in found for sequence in events["sequence"].to_pylist()] == [1, 2, 3]


def test_a_deletion_that_was_not_synced_leaves_no_hole_in_the_log(data, disk):
    world = open_with_payments(data, disk)
    world.compact(keep_transactions=100)
    for oldest in sorted(data.glob("log/*"))[:2]:
        with failing(disk, "failed fsync", lambda operation, path, oldest=oldest: not oldest.exists()):
            world.compact()
    cut_power(world, disk, "last")
    with open_village(data, files=disk) as world:
        assert world.verify() == []


def test_the_index_of_an_expired_part_does_not_come_back_without_its_files(data, disk, clock, monkeypatch):
    world = open_with_payments(data, disk, clock, keep_seconds=10)
    first_time = clock()
    clock.advance(1)
    world.call(pay, who=1)
    world.compact()
    clock.advance(100)
    world.call(pay, who=1)
    monkeypatch.setattr(disk, "remove_folder", disk.sync_folder)  # The folder's changes reach the disk by themselves.
    world.compact()
    cut_power(world, disk, "nothing")
    with open_village(data, files=disk, clock=clock) as world, pytest.raises(ws.NotFound):
        world.as_of(first_time)


def test_a_refusal_names_the_damaged_base(data, disk):
    world = open_with_payments(data, disk)
    world.restore(to=2)
    kill(world)
    flip(base := next(data.glob("bases/*")), 100)
    with pytest.raises(ws.DamagedData, match=base.name):
        open_village(data)


def test_a_refusal_names_the_damaged_checkpoint_though_a_useless_one_has_come_back(data, disk):
    world = open_with_payments(data, disk)
    world.checkpoint()
    (old,) = data.glob("checkpoints/*")
    world.call(pay, who=1)
    world.compact()
    cut_power(world, disk, "nothing")
    needed = sorted(set(data.glob("checkpoints/*")) - {old})
    assert old.exists()
    for path in needed:
        flip(path, 100)
    with pytest.raises(ws.DamagedData) as raised:
        open_village(data)
    assert raised.value.path in needed


def test_a_past_moment_names_the_damaged_segment_and_not_the_next(data, disk):
    world = open_with_payments(data, disk)
    flip(damaged := sorted(data.glob("log/*"))[2], -60)
    with pytest.raises(ws.DamagedData) as raised:
        world.as_of(4)
    kill(world)
    assert raised.value.path == damaged
