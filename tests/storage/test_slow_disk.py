"""What waits for the disk, and what does not."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor, wait

import pytest

import worldstore as ws
from tests.storage.ledger import WatchedFiles, entries, entries_on_opening, open_ledger


class HeldSync(WatchedFiles):
    """Holds up each sync of a file with the suffix `held`, until `released`."""

    held = None

    def __init__(self):
        super().__init__()
        self.reached, self.released = threading.Event(), threading.Event()

    def before(self, operation, path):
        super().before(operation, path)
        if operation == "sync" and path.suffix == self.held:
            self.reached.set()
            assert self.released.wait(30)


def syncs(files):
    return sum(operation == "sync" for operation, _ in files.steps)


def eventually(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def test_call_many_is_one_fsync(data):
    files = WatchedFiles()
    with open_ledger(data, files) as world:
        before = syncs(files)
        world.call_many([("record", {})] * 500)
        assert (syncs(files) - before, world.tx) == (1, 501)


def test_calls_that_arrive_during_an_fsync_share_the_next_and_nothing_shows_them_early(data):
    files = HeldSync()
    with open_ledger(data, files) as world, ThreadPoolExecutor(12) as threads:
        world.sql("select 1")
        files.held, before = ".log", syncs(files)
        waiting = [threads.submit(world.call, "record")]
        assert files.reached.wait(30)
        waiting += [threads.submit(world.call, "record") for _ in range(7)]
        eventually(lambda: world._engine.last_tx == 9)
        reads = [
            threads.submit(world.sql, "from total"),
            threads.submit(world.events),
            threads.submit(world.call, "refuse"),
        ]
        assert not wait([*waiting, *reads], timeout=0.3).done
        files.released.set()
        assert sorted(call.result() for call in waiting) == list(range(1, 9))
        assert (syncs(files) - before, reads[0].result().to_pylist()) == (2, [{"entries": 8}])
        with pytest.raises(ws.Rejected, match="There are 8"):
            reads[2].result()


def test_calls_go_on_during_a_checkpoint_which_holds_its_own_moment(data):
    files = HeldSync()
    with open_ledger(data, files) as world, ThreadPoolExecutor(1) as threads:
        world.call("record")
        files.held = ".tmp"
        taking = threads.submit(world.checkpoint)
        assert files.reached.wait(30)
        assert [world.call("record") for _ in range(3)] == [2, 3, 4]
        files.released.set()
        assert taking.result() == 2
    max(data.glob("checkpoints/*")).unlink()
    assert entries_on_opening(data) == (4, [])


@pytest.mark.parametrize("storage", [{"checkpoint_bytes": 5000}, {"checkpoint_seconds": 0.05}])
def test_checkpoints_happen_by_themselves(data, storage):
    with open_ledger(data, storage=storage) as world:
        world.call("record", note="x" * 5000)
        eventually(lambda: list(data.glob(f"checkpoints/{2:020}-*")))
        assert entries(world) == 1


def test_closing_under_load_keeps_every_acknowledged_call(data):
    def call_until_closed():
        last = 0
        try:
            while True:
                last = world.call("record")
        except ws.UsageError:
            return last

    with ThreadPoolExecutor(4) as threads:
        with open_ledger(data) as world:
            callers = [threads.submit(call_until_closed) for _ in range(4)]
            eventually(lambda: world.tx > 50)
        acknowledged = max(caller.result() for caller in callers)
    assert entries_on_opening(data) == (acknowledged, [])
