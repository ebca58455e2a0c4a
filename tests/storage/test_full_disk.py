import pytest

import worldstore as ws
from tests.storage.ledger import FullDisk, entries, entries_on_opening, open_ledger


@pytest.mark.parametrize("operations", range(18))
def test_a_failure_at_any_operation_leaves_the_world_readable_at_its_last_durable_state(data, operations):
    files = FullDisk()
    with open_ledger(data, files, storage={"segment_bytes": 1}) as world:
        acknowledged = world.call("record")
        files.countdown = operations
        with pytest.raises(ws.StorageFailed, match="No space"):
            for _ in range(3):
                acknowledged = world.call_many([("record", {})] * 2)[-1]
        files.countdown = None
        for reducer in ("record", "refuse"):
            with pytest.raises(ws.StorageFailed):
                world.call(reducer)
        assert entries(world) == acknowledged
        assert world.sql("select entries from total").to_pylist() == [{"entries": acknowledged}]
    assert entries_on_opening(data) == (acknowledged, [])


@pytest.mark.parametrize("operations", range(4))
def test_a_failed_checkpoint_loses_nothing_and_leaves_no_scratch_file(data, operations):
    files = FullDisk()
    with open_ledger(data, files) as world:
        world.checkpoint()
        world.call("record")
        files.countdown = operations
        with pytest.raises(ws.StorageFailed, match="checkpoint"):
            world.checkpoint()
        files.countdown = None
        assert not list(data.glob("checkpoints/*.tmp*"))
        assert (world.call("record"), world.checkpoint()) == (2, 3)
    assert entries_on_opening(data) == (2, [])


def test_closing_says_so_if_unlogged_updates_cannot_be_saved(data):
    class Heat(ws.Component, durability="checkpoint"):
        degrees: int = 0

    files = FullDisk()
    world = open_ledger(data, files, Heat)
    files.countdown = 0
    with pytest.raises(ws.StorageFailed):
        world.close()
    open_ledger(data, None, Heat).close()


@pytest.mark.parametrize("error", [MemoryError, KeyboardInterrupt])
def test_an_interrupted_commit_is_not_left_half_applied(data, monkeypatch, error):
    with open_ledger(data) as world:
        world.call("record")

        def interrupt(key, cells):
            raise error

        monkeypatch.setattr(world._engine.state.by_name["entry"], "put", interrupt)
        with pytest.raises((ws.StorageFailed, KeyboardInterrupt)):
            world.call("record")
        assert entries(world) == 1
    assert entries_on_opening(data) == (1, [])
