"""The power goes at each file operation in turn, and takes all that was not synced."""

import itertools
import os
import sys

import pytest

import worldstore as ws
from tests.storage.bank import BANK, bank, killed, open_world, pay, payments, restore, segments
from tests.storage.disks import Disk, Fault, VolatileDisk
from worldstore.storage.files import Files

SHORT_SEGMENTS = bank(segment_bytes=1)


def outcomes_of_a_life(disk, *, checkpoints):
    """Each set of files that a power cut could leave, with the most payments acknowledged when it could."""
    outcomes, acknowledged = {}, 0
    disk.before = lambda *_: outcomes.update(dict.fromkeys(disk.survivors(), acknowledged))
    data = disk.root / "saves" / "data"
    with killed(data, disk) as world:
        acknowledged = world.call(pay)
        acknowledged = world.call_many([(pay, {})] * 3)[-1]
        if checkpoints:
            world.checkpoint()
    with (open_world if checkpoints else killed)(data, disk, SHORT_SEGMENTS) as world:
        acknowledged = world.call(pay)
        if checkpoints:
            world.checkpoint()
        acknowledged = world.call(pay)
    disk.before()
    return outcomes


def check(folder, files, acknowledged):
    restore(folder, dict(files))
    with killed(folder / "saves" / "data") as world:
        held = payments(world)
        assert held >= acknowledged
        assert world.call(pay) == held + 1


def test_no_acknowledged_call_is_lost(tmp_path):
    outcomes = outcomes_of_a_life(VolatileDisk(tmp_path), checkpoints=True)
    assert len(outcomes) > 30
    for files, acknowledged in outcomes.items():
        check(tmp_path / "after", files, acknowledged)


@pytest.mark.parametrize("removed", ["sync", "sync_folder"])
def test_the_check_notices_a_removed_fsync(tmp_path, removed):
    disk = VolatileDisk(tmp_path)
    setattr(disk, removed, lambda _: None)
    outcomes = outcomes_of_a_life(disk, checkpoints=False)
    with pytest.raises((AssertionError, ws.DamagedData)):
        for files, acknowledged in outcomes.items():
            check(tmp_path / "after", files, acknowledged)


def test_what_a_killed_process_left_unsynced_is_synced_before_it_is_built_on(tmp_path):
    for number in itertools.count():
        root = tmp_path / str(number)
        root.mkdir()
        disk, data = VolatileDisk(root), root / "saves" / "data"
        disk.before = fault = Fault(number, lasting=True)
        try:
            with killed(data, disk) as world:
                world.call(pay)
        except ws.StorageFailed:
            pass
        if not fault.struck:
            break
        disk.before = lambda *_: None
        with killed(data, disk) as world:
            seen, when_read = payments(world), disk.survivors()[0]
            world.call(pay)
        check(tmp_path / "after", disk.survivors()[0], seen + 1)
        if seen:
            check(tmp_path / "after", when_read, seen)
    assert number > 25


def steps(disk, data):
    """The operations since the last look, with each run of writes as one."""
    names = [
        (operation, path.suffix or path.relative_to(data.parent).as_posix()) for operation, path in disk.operations
    ]
    disk.operations.clear()
    return [step for step, _ in itertools.groupby(names) if step[0] not in ("open", "close")]


def test_a_segment_is_synced_renamed_and_its_folder_synced_before_a_call_returns(tmp_path):
    disk, data = Disk(), tmp_path / "data"
    with killed(data, disk, SHORT_SEGMENTS) as world:
        disk.operations.clear()
        world.call(pay)
        assert steps(disk, data) == [
            ("sync", ".log"),
            ("sync_folder", "data"),
            *[("write", ".tmp"), ("sync", ".tmp"), ("rename", ".log"), ("sync_folder", "data/log")],
            *[("write", ".tmp"), ("sync", ".tmp"), ("rename", "data/manifest"), ("sync_folder", "data")],
            *[("write", ".log"), ("sync", ".log"), ("write", ".log")],
        ]


def test_a_checkpoint_is_synced_renamed_and_its_folder_synced_before_an_old_one_goes(tmp_path):
    disk, data = Disk(), tmp_path / "data"
    with killed(data, disk) as world:
        for _ in range(3):
            world.call(pay)
            disk.operations.clear()
            world.checkpoint()
        assert steps(disk, data) == [
            ("sync_folder", "data"),
            *[("sync", ".tmp"), ("rename", ".duckdb"), ("sync_folder", "data/checkpoints")],
            ("remove", ".duckdb"),
        ]


@pytest.mark.skipif(sys.platform != "linux", reason="other systems have other calls")
def test_the_real_files_ask_the_system_to_sync(tmp_path, monkeypatch):
    synced = []
    with ws.World.open(BANK, tmp_path) as world, monkeypatch.context() as patch:
        for name in ("fsync", "fdatasync"):
            patch.setattr(os, name, lambda handle: synced.append(os.fstat(handle).st_ino))
        world.call(pay)
        Files().sync_folder(tmp_path)
        assert synced == [segments(tmp_path)[0].stat().st_ino, tmp_path.stat().st_ino]
