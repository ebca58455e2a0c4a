"""A failed fsync leaves bytes in the page cache that can be read, and that no later fsync writes."""

import contextlib
import errno
from random import Random

import pytest

import worldstore as ws
from tests.simulator.disk import Disk
from tests.simulator.faults import Crash, Fault
from tests.storage.bank import killed, open_world, pay, pay_and_die, payments
from tests.storage.disks import Disk as PlainDisk


@contextlib.contextmanager
def process(disk):
    world = open_world(disk.root / "data", disk)
    yield world
    disk.crash = "kill"
    with contextlib.suppress(Crash, ws.StorageFailed):
        world.close()
    disk.end_process()


@pytest.mark.parametrize("dies_at_once", [False, True])
def test_the_next_process_does_not_build_on_them(tmp_path, dies_at_once):
    disk = Disk(tmp_path / "disk", Random(0))
    with process(disk) as world:
        world.call(pay)
        disk.fault = Fault("failed fsync", 0, then=Fault("kill", 0) if dies_at_once else None)
        with pytest.raises((Crash, ws.StorageFailed)):
            world.call(pay)
    with process(disk) as world:
        acknowledged = world.call(pay)
    disk.cut_power("nothing")
    with process(disk) as world:
        assert payments(world) == acknowledged


def test_a_world_opens_on_a_disk_too_full_to_write_them_again(tmp_path):
    class CopyOnWrite(PlainDisk):
        def overwrite(self, path, offset, data):
            raise OSError(errno.ENOSPC, "No space left on device")

    pay_and_die(tmp_path, 2)
    with killed(tmp_path, CopyOnWrite()) as world:
        assert payments(world) == 2
