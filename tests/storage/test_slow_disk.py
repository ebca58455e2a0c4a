"""An fsync or a checkpoint is held up: who waits for it, and who does not."""

import time
from concurrent.futures import ThreadPoolExecutor, wait

import duckdb
import pytest

import worldstore as ws
from tests.storage.bank import BOB, Account, bank, checkpoints, killed, pay, payments, refuse
from tests.storage.disks import PATIENCE_SECONDS, Disk, Gate
from worldstore.storage import log
from worldstore.world.gateway import Gateway


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.002)


def syncs(disk):
    return sum(operation == "sync" for operation, _ in disk.operations)


def test_call_many_is_one_fsync_and_reading_is_none(tmp_path):
    disk = Disk()
    with killed(tmp_path, disk) as world:
        disk.operations.clear()
        assert world.call_many([(pay, {})] * 500)[-1] == 500
        assert (syncs(disk), world.tx) == (1, 501)
        disk.operations.clear()
        world.call_many([(refuse, {})])
        assert (payments(world), disk.operations) == (500, [])


def test_the_queue_is_bounded(tmp_path, monkeypatch):
    monkeypatch.setattr(log, "MAX_QUEUED_BYTES", 1000)
    disk = Disk()
    with killed(tmp_path, disk) as world:
        disk.operations.clear()
        world.call_many([(pay, {})] * 200)
        assert 5 < syncs(disk) < 20
    with killed(tmp_path) as world:
        assert payments(world) == 200


def test_threads_share_an_fsync(tmp_path):
    disk, gate = Disk(), Gate("sync", ".log")
    with killed(tmp_path, disk) as world, ThreadPoolExecutor(9) as pool:
        disk.operations.clear()
        disk.before = gate
        calls = [pool.submit(world.call, pay)]
        gate.wait()
        calls += [pool.submit(world.call, pay) for _ in range(8)]
        wait_until(lambda: Gateway(world).last_tx == 10)
        assert not any(call.done() for call in calls) and world.tx == 1
        gate.opened.set()
        assert sorted(call.result() for call in calls) == list(range(1, 10))
        assert syncs(disk) == 2


def test_no_read_or_rejection_returns_before_what_it_saw_is_durable(tmp_path):
    @ws.reducer
    def look(tx) -> int:
        return tx.get(BOB, Account).balance

    def rejection(call):
        with pytest.raises(ws.Rejected) as raised:
            call()
        return int(raised.value.message)

    def in_transaction(reducer):
        with world.transaction() as tx:
            return reducer(tx)

    readers = [
        lambda: world.get(BOB, Account).balance,
        lambda: world.entity(BOB)["components"]["account"]["balance"],
        lambda: world.sql("select balance from account where entity_id = 2")["balance"][0].as_py(),
        lambda: world.events()["tx"] - 1,
        lambda: world.log()["tx"] - 1,
        lambda: world.checkpoint() - 1,
        lambda: world.call(look),
        lambda: in_transaction(look),
        lambda: int(world.call_many([(refuse, {})])[0].message),
        lambda: rejection(lambda: world.call(refuse)),
        lambda: rejection(lambda: world.call_many([(refuse, {})], atomic=True)),
        lambda: rejection(lambda: in_transaction(refuse)),
    ]
    disk, gate = Disk(), Gate("sync", ".log")
    with killed(tmp_path, disk, bank(look)) as world, ThreadPoolExecutor(len(readers) + 1) as pool:
        assert [read() for read in readers] == [0] * len(readers)
        disk.before = gate
        pool.submit(world.call, pay)
        gate.wait()
        reads = [pool.submit(read) for read in readers]
        early, _ = wait(reads, timeout=0.3)
        gate.opened.set()
        assert not early
        assert [read.result() for read in reads] == [1] * len(readers)


def test_calls_go_on_while_a_checkpoint_is_held_up_and_it_holds_one_state(tmp_path):
    disk, gate = Disk(), Gate("make_folder", "")
    with killed(tmp_path, disk) as world, ThreadPoolExecutor(1) as pool:
        world.call(pay)
        disk.before = gate
        checkpoint = pool.submit(world.checkpoint)
        gate.wait()
        assert [world.call(pay) for _ in range(3)] == [2, 3, 4]
        gate.opened.set()
        assert checkpoint.result() == 2
    with duckdb.connect(checkpoints(tmp_path)[0], read_only=True) as database:
        assert database.sql("from account order by entity_id").fetchall() == [(1, -1), (2, 1)]
    with killed(tmp_path) as world:
        assert payments(world) == 4


def test_a_checkpoint_is_taken_when_the_log_has_grown_also_over_a_restart(tmp_path):
    module = bank(checkpoint_bytes=8000)
    with killed(tmp_path, module=module) as world:
        world.call_many([(pay, {})] * 100)
        assert 4000 < Gateway(world).counters()["log_bytes"] < 8000
    assert not list(tmp_path.glob("checkpoints/*"))
    with killed(tmp_path, module=module) as world:
        world.call_many([(pay, {})] * 100)
        wait_until(lambda: Gateway(world).health()["checkpoint_tx"] == 201)


def test_a_checkpoint_is_taken_when_time_has_passed_and_something_has_changed(tmp_path):
    disk = Disk()
    with killed(tmp_path, disk, bank(checkpoint_seconds=0.01)) as world:
        world.call(pay)
        wait_until(lambda: Gateway(world).health()["checkpoint_tx"] == 2)
        world.checkpoint()
        disk.operations.clear()
        time.sleep(0.05)
        assert disk.operations == []
