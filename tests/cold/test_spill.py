"""The temporary files of archived records: their space, their readers and their faults."""

import errno
import os
import tracemalloc
from contextlib import ExitStack

import numpy as np
import pytest

import worldstore as ws
from tests.archetypes.zoo import Model, column
from tests.cold.calls import do, memory, refusal
from worldstore.storage import checkpoint
from worldstore.tables import mapped_text, spill, spilled_table


@pytest.fixture(autouse=True)
def small_files(monkeypatch):
    monkeypatch.setattr(spill, "MIN_FILE_BYTES", 32 << 10)
    monkeypatch.setattr(spilled_table, "RECLAIM_STEP_BYTES", 4 << 10)
    monkeypatch.setattr(spilled_table, "BATCH_ROWS", 16)
    monkeypatch.setattr(mapped_text, "MAX_HEAP_BYTES", 16 << 10)
    monkeypatch.setattr(checkpoint, "_ROW_GROUP_ROWS", 256)


def archived(world, count, size=500):
    with world.transaction() as tx:
        return tx.archive_many([tx.spawn(Model(str(n).ljust(size))) for n in range(count)]).tolist()


def assets(world, entities):
    with world.transaction() as tx:
        return [int(tx.get(entity, Model).asset) for entity in tx.revive_many(entities)]


def test_space_is_reclaimed_while_a_reader_keeps_what_it_pinned(world):
    entities = archived(world, 1000)
    full, table = memory(world, "disk_bytes"), world._engine.state.by_name["_archived"]
    with ExitStack() as pins:
        pinned = table.pin()
        pins.callback(pinned.release)
        before = pinned.to_arrow().to_pylist()
        for start in range(1, 10):
            do(world, "revive_many", entities[start::10])
        assert memory(world, "disk_bytes") < full / 3
        assert assets(world, entities[::10]) == list(range(0, 1000, 10))
        assert (memory(world, "disk_bytes"), pinned.to_arrow().to_pylist()) == (0, before)


def test_files_close_when_they_empty(world):
    entities = archived(world, 100)
    descriptors = [file._descriptor for file in world._engine.state.by_name["_archived"].spill.files.values()]
    assert len(descriptors) > 1
    do(world, "despawn_many", entities)
    for descriptor in descriptors:
        with pytest.raises(OSError, match="Bad file descriptor"):
            os.fstat(descriptor)


def test_a_full_disk_keeps_records_in_memory_until_it_has_room(world, monkeypatch, caplog):
    write = os.pwrite

    def nearly_full(descriptor, data, offset):
        if offset >= 1000:
            raise OSError(errno.ENOSPC, "No space left on device")
        return write(descriptor, data[: 1000 - offset], offset)

    with monkeypatch.context() as patch:
        patch.setattr(os, "pwrite", nearly_full)
        entities = archived(world, 200)
        assert (memory(world, "disk_bytes"), caplog.text.count("stay in memory")) == (1000, 1)
        assert memory(world) > 100_000
        assert (assets(world, entities[:3]), world.verify()) == ([0, 1, 2], [])
    archived(world, 1)
    assert memory(world) < 50_000 < memory(world, "disk_bytes")
    assert assets(world, entities[3:]) == list(range(3, 200))


def test_a_damaged_record_is_never_used_and_reopening_mends_it(tmp_path):
    with ws.World.open(ws.Module(Model), tmp_path) as world:
        first, second = archived(world, 2)
        (file,) = world._engine.state.by_name["_archived"].spill.files.values()
        os.pwrite(file._descriptor, b"7", 400)
        error = refusal(world, "revive", first)
        assert (error.code, "reopen" in error.hint) == ("damaged_data", True)
        with pytest.raises(ws.DamagedData, match=f"entity {first} does not match") as raised:
            world.sql("from archived_entities")
        assert raised.value.message in world.verify()
        for write in (world.checkpoint, lambda: world.snapshots.create("bad")):
            with pytest.raises(ws.StorageFailed, match="does not match its checksum"):
                write()
        assert assets(world, [second]) == [1]
    with ws.World.open(ws.Module(Model), tmp_path) as world:
        assert assets(world, [first]) == [0]


def peak_bytes(function):
    tracemalloc.start()
    try:
        return function(), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.slow
def test_records_never_fill_the_heap(tmp_path):
    query = "select count(components) + count(record) from archived_entities"
    with ws.World.open(ws.Module(Model), tmp_path) as world:
        assert column(world, query) == [0]  # The first query imports modules.
        archived(world, 1000, 20_000)
        allowed_bytes = memory(world, "disk_bytes") / 2
        assert peak_bytes(world.checkpoint)[1] < allowed_bytes
        # The interpreter's own tables may happen to grow during one query, but not during both.
        counts, size = min(peak_bytes(lambda: column(world, query)) for _ in range(2))
        assert (counts, size < allowed_bytes) == ([2000], True)
        archived(world, 1)
    world, size = peak_bytes(lambda: ws.World.open(ws.Module(Model), tmp_path))
    with world:
        assert (column(world, query), size < allowed_bytes) == ([2002], True)


def test_the_table_reads_and_writes_columns_like_any_other(zoo):
    table = zoo.memory()._engine.state.by_name["_archived"]
    entities = np.arange(1, 201, dtype=np.uint64)
    texts = np.array([f"é{entity}" for entity in entities], object)
    table.insert_many(entities, [np.zeros(200, int), np.zeros(200, int), np.full(200, None), entities, texts])
    table.update_many(entities[:2], {4: texts[2:4], 0: np.array([7, 8])})
    table.delete_many(entities[2:199])
    assert [each.tolist() for each in table.gather(range(3), [4, 3])] == [["é3", "é4", "é200"], [1, 2, 200]]
    assert (table.read(2), table.fetch(200).record, table.read(3)) == ((8, 0, None, 2, "é4"), "é200", None)
    found = []
    table.differences({1: table.read(1), 2: None, 3: None, 200: (0, 0, None, 200, "new")}, found)
    assert [key for _, key, _ in found] == [2, 200]
