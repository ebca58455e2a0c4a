import numpy as np
import pytest

from worldstore.tables.row_map import ABSENT, BLOCK_SIZE, RowMap


def scattered(random, count):
    regions = random.choice(np.array([0, 1, 128, 255], np.uint64), count) << np.uint64(56)
    return np.unique(np.append(regions + random.integers(0, 40 * BLOCK_SIZE, count, np.uint64), np.uint64(2**64 - 1)))


@pytest.mark.parametrize("seed", range(3))
def test_it_equals_a_dict(seed):
    random, row_map, expected = np.random.default_rng(seed), RowMap(), {}
    for _ in range(30):
        new = np.array([id for id in scattered(random, 100).tolist() if id not in expected], np.uint64)
        rows = random.integers(0, 2**31, len(new), np.int32)
        expected.update(zip(new.tolist(), rows.tolist(), strict=True))
        share = random.choice([0.1, 0.5, 0.98])
        gone = [id for id in expected if random.random() < share]
        if random.random() < 0.5:
            row_map.add_many(new, rows)
        else:
            for id in new.tolist():
                row_map[id] = expected[id]
        if random.random() < 0.5:
            row_map.remove_many(np.array(gone, np.uint64))
        else:
            for id in gone:
                del row_map[id]
        for id in gone:
            del expected[id]
        asked = [*expected, *gone, *scattered(random, 20).tolist()]
        found = [expected.get(id, ABSENT) for id in asked]
        assert row_map.get_many(np.array(asked, np.uint64)).tolist() == list(map(row_map.get, asked)) == found
        assert row_map.entities().tolist() == sorted(expected)


@pytest.mark.parametrize("region", [0, 255])
@pytest.mark.parametrize("together", [True, False])
def test_its_memory_follows_the_live_ids(region, together):
    row_map = RowMap()
    ids = np.arange(500, dtype=np.uint64) * np.uint64(10**9) + np.uint64(region << 56)
    row_map.add_many(ids, np.arange(500, dtype=np.int32))
    full = row_map.nbytes
    assert full <= 2 * 500 * BLOCK_SIZE * 4
    if together:
        row_map.remove_many(ids[1:])
    else:
        for id in ids[1:].tolist():
            del row_map[id]
    assert row_map.nbytes < full / 10
    assert (row_map.entities().tolist(), row_map.get(region << 56)) == ([region << 56], 0)


@pytest.mark.parametrize("region", [0, 255])
def test_runs_of_ids_equal_the_same_ids_one_by_one(region):
    random, together, singly = np.random.default_rng(region), RowMap(), RowMap()
    edges = [0, 3, 2 * BLOCK_SIZE, 4 * BLOCK_SIZE + 9, 5 * BLOCK_SIZE + 10, 8 * BLOCK_SIZE, 10 * BLOCK_SIZE - 1]
    every = np.arange(edges[-1], dtype=np.uint64) + np.uint64(region << 56)
    for _ in range(3):
        for run in random.permutation(len(edges) - 1):
            ids = every[edges[run] : edges[run + 1]]
            rows = random.integers(0, 2**31, len(ids), np.int32)
            together.add_many(ids, rows)
            for id, row in zip(ids.tolist(), rows.tolist(), strict=True):
                singly[id] = row
            assert np.array_equal(together.get_many(every), singly.get_many(every))
        for row_map in (together, singly):
            row_map.remove_many(every)
        assert not together.starts
