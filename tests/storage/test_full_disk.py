"""A write or an fsync fails, at each file operation in turn."""

import contextlib
import itertools
import threading

import pytest

import worldstore as ws
from tests.storage.bank import bank, checkpoints, killed, open_world, pay, pay_and_die, payments, segments
from tests.storage.disks import Disk, Fault, Gate, full_disk
from worldstore.world.gateway import Gateway

pytestmark = pytest.mark.slow


def pay_until_it_fails(world):
    acknowledged = payments(world)
    with contextlib.suppress(ws.StorageFailed):
        acknowledged = world.call(pay)
        acknowledged = world.call_many([(pay, {})] * 2)[-1]
    return acknowledged


@pytest.mark.parametrize("lasting", [False, True])
def test_a_failed_commit_leaves_a_readable_world_and_loses_nothing(tmp_path, lasting):
    module = bank(segment_bytes=1)
    for number in itertools.count():
        data, disk = tmp_path / str(number), Disk()
        with killed(data, disk, module) as world:
            disk.before = fault = Fault(number, lasting=lasting)
            acknowledged = pay_until_it_fails(world)
            if not fault.struck:
                break
            operations = len(disk.operations)
            with pytest.raises(ws.StorageFailed, match="No space left on device"):
                world.call(pay)
            assert len(disk.operations) == operations, "A failed write is never tried again."
            assert (payments(world), world.tx) == (acknowledged, acknowledged + 1)
            assert not Gateway(world).health()["ok"]
        with killed(data) as world:
            # A group that was written whole, and could be neither synced nor cut off, may turn out to be there.
            assert payments(world) in ({0: (0, 1), 1: (1, 3), 3: (3,)}[acknowledged] if lasting else (acknowledged,))
    assert number > 40


def test_every_kind_of_read_goes_on_at_the_last_durable_state(tmp_path):
    disk = Disk()
    with open_world(tmp_path, disk) as world:
        world.call(pay)
        world.checkpoint()
        world.call(pay)
        disk.before = Fault(2, lasting=True)
        with pytest.raises(ws.StorageFailed), world.transaction() as tx:
            pay(tx)
        assert world.sql("select max(balance) as most from account").to_pylist() == [{"most": 2}]
        assert world.entity(2)["components"] == {"account": {"balance": 2}}
        assert [entry["tx"] for entry in world.log()["transactions"]] == [1, 2, 3]
        with pytest.raises(ws.StorageFailed):
            world.checkpoint()


def test_calls_that_queued_behind_a_failed_fsync_fail_too(tmp_path):
    disk, gate, errors = Disk(), Gate("sync", ".log"), []

    def fail_after_the_gate(operation, path):
        gate(operation, path)
        if operation == "sync":
            raise full_disk()

    def call():
        with pytest.raises(ws.StorageFailed) as raised:
            world.call(pay)
        errors.append(raised.value)

    with killed(tmp_path, disk) as world:
        disk.before = fail_after_the_gate
        threads = [threading.Thread(target=call) for _ in range(4)]
        for thread in threads:
            thread.start()
        gate.wait()
        gate.opened.set()
        for thread in threads:
            thread.join()
        assert (len(errors), payments(world)) == (4, 0)


def test_a_failed_checkpoint_is_reported_and_calls_go_on(tmp_path):
    disk = Disk()
    with killed(tmp_path, disk) as world:
        for number in itertools.count():
            paid = world.call(pay)
            disk.before = fault = Fault(number)
            try:
                world.checkpoint()
            except ws.StorageFailed:
                health = Gateway(world).health()
                assert health["ok"] and "No space left" in health["checkpoint_failure"]
                assert not list(tmp_path.rglob("*.tmp*"))
            else:
                assert not fault.struck
                break
        disk.before = lambda *_: None
        assert number > 5 and Gateway(world).health()["checkpoint_failure"] is None
    with killed(tmp_path) as world:
        assert (payments(world), world.warnings, len(checkpoints(tmp_path))) == (paid, [], 2)


def test_a_checkpoint_that_duckdb_cannot_write_is_a_storage_failure(tmp_path):
    class Obstructed(Disk):
        def remove(self, path):
            if not path.is_dir():
                super().remove(path)

    with killed(tmp_path, Obstructed()) as world:
        (tmp_path / "checkpoints" / f"{1:020}.tmp").mkdir(parents=True)
        with pytest.raises(ws.StorageFailed, match="Could not write a checkpoint"):
            world.checkpoint()
        assert world.call(pay) == 1


def test_a_failure_while_closing_frees_the_folder(tmp_path):
    disk = Disk()
    with open_world(tmp_path, disk) as world:
        world.call(pay)
        disk.before = Fault(0, lasting=True)
    with killed(tmp_path) as world:
        assert payments(world) == 1


def test_a_failure_while_opening_frees_the_folder_and_keeps_the_torn_tail(tmp_path):
    for number in itertools.count():
        data, fault = tmp_path / str(number), Fault(number, lasting=True)
        pay_and_die(data, 1)
        with segments(data)[0].open("ab") as segment:
            segment.write(b"torn")
        with contextlib.suppress(ws.StorageFailed), killed(data, Disk(fault)):
            break
        with killed(data) as world:
            assert payments(world) == 1
        assert {path.read_bytes() for path in data.glob("damaged/*.torn")} == {b"torn"}
    assert number > 10 and not fault.struck
