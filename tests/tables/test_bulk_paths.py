"""Each quick way to handle many rows gives what one row at a time does."""

import numpy as np
import pytest

import worldstore as ws
from worldstore.engine import column_checks, neighbours
from worldstore.tables import chunk_members, grid, pages
from worldstore.tables.chunk_tree import ChunkTree
from worldstore.tables.row_map import RowMap


class Place(ws.Component, spatial=("x", "y", "z")):
    x: float = 0.0
    y: float = 0.0
    z: float = 0.0


class Mark(ws.Component):
    number: ws.i32 = 0
    name: str = ""


@pytest.fixture(autouse=True)
def small_parts(monkeypatch):
    monkeypatch.setattr(pages, "PAGE_BITS", 5)
    monkeypatch.setattr(pages, "CACHED_ROWS", 50)
    monkeypatch.setattr(chunk_members, "MIN_BATCH_ROWS", 4)
    monkeypatch.setattr(column_checks, "CACHED_ROWS", 50)


@pytest.mark.parametrize("seed", range(6))
def test_steps_over_columns_equal_a_dict_of_rows(seed):
    random = np.random.default_rng(seed)
    with ws.World.memory(ws.Module(Place, Mark, chunk_size=4)) as world:
        with world.transaction() as tx:
            ids = tx.spawn_many(None, 400, Mark(), at=random.uniform(-20, 20, (400, 3))).tolist()
            places, marks = {id: tx.get(id, Place) for id in ids}, dict.fromkeys(ids, Mark())
        for _ in range(5):
            with world.transaction() as tx:
                entities, place, mark = tx.columns(Place, Mark)
                assert entities.tolist() == sorted(marks)
                assert place.x.tolist() == [places[id].x for id in sorted(marks)]
                moving = random.random(len(entities)) < random.choice([0.02, 0.5, 1])
                place.x += moving * random.choice([0.2, 9])
                place.z[-1] -= 1
                mark.number += moving
                if random.random() < 0.3:
                    mark.name = [str(number) for number in mark.number]
                for at, id in enumerate(entities.tolist()):
                    places[id] = Place(place.x[at], places[id].y, place.z[at])
                    marks[id] = Mark(mark.number[at], mark.name[at])
            with world.transaction() as tx:
                assert (dict(tx.query(Place)), dict(tx.query(Mark))) == (places, marks)
                center = random.uniform(-10, 10, 3)
                close = [id for id, p in places.items() if np.linalg.norm((p.x, p.y, p.z) - center) <= 9]
                assert tx.within(Place, center, 9) == close == tx.within_many(Place, [center], 9)[1].tolist()
                for id in random.choice(list(marks), random.choice([0, 0, 30]), replace=False).tolist():
                    tx.remove(id, Mark)
                    del marks[id]
                    if id % 2:
                        tx.despawn(id)
                        del places[id]
            assert world.verify() == []


@pytest.mark.parametrize("value", [np.nan, 1e30, -1e30])
def test_a_bad_coordinate_is_found_in_any_part_of_a_column(value):
    with ws.World.memory(ws.Module(Place)) as world:
        with world.transaction() as tx:
            tx.spawn_many(None, 130, Place())
        for at in (0, 50, 129):
            with pytest.raises(ws.Error, match="x"), world.transaction() as tx:
                tx.columns(Place)[1].x[at] = value


@pytest.mark.parametrize("spread", [3, 200, 3000, 1e7, 1e12])
def test_chunks_and_their_tree_equal_those_of_single_points(spread):
    random, tree = np.random.default_rng(0), ChunkTree(2)
    spaces = random.integers(0, 1 + (spread > 1e6), 300, np.uint16) * np.uint16(65535)
    points = random.uniform(-spread, spread, (300, 2))
    for step in range(4):
        points[random.integers(0, 300, 25)] = points[random.integers(0, 300, 25)] + 1
        chunks = grid.chunks_of(spaces, *points.T, 1.5)
        assert chunks.tolist() == [grid.chunk_of(int(s), p, 1.5) for s, p in zip(spaces, points, strict=True)]
        if step:
            tree.move_many(range(300), points.T, chunks)
        else:
            tree.append_many(np.arange(300, dtype=np.uint64), points.T, chunks)
        for space, point in zip(spaces[:30].tolist(), points, strict=False):
            reach = random.uniform(0, 6)
            ends = grid.corners(space, point, point, reach, 1.5)
            assert ends == (grid.chunk_of(space, point - reach, 1.5), grid.chunk_of(space, point + reach, 1.5))
            assert sorted(tree.rows_in_rectangle(*ends)) == np.flatnonzero(grid.between(chunks, *ends)).tolist()
        assert chunks[tree.rows_between(0, 2**64 - 1)].tolist() == sorted(chunks.tolist())


@pytest.mark.parametrize("lowest", [0, 700, 2**64 - 3000])
def test_close_ids_in_any_order_are_found_as_single_ones_are(lowest):
    random, row_map = np.random.default_rng(0), RowMap()
    ids = random.permutation(3000).astype(np.uint64) + np.uint64(lowest)
    present = np.sort(ids[(ids % 3 > 0) & (ids // 512 % 3 > 0)])
    row_map.add_many(present, np.arange(len(present), dtype=np.int32))
    assert row_map.get_many(ids).tolist() == list(map(row_map.get, ids.tolist()))


@pytest.mark.parametrize("seed", range(4))
def test_the_members_of_chunks_equal_a_dict(seed):
    random, members, homes = np.random.default_rng(seed), chunk_members.ChunkMembers(), {}
    members.reserve(300, 0)
    for _ in range(60):
        rows = random.choice(300, random.choice([3, 3, 20, 200]), replace=False)
        leaving = [row for row in rows.tolist() if row in homes]
        members.leave_many(np.array(leaving), np.array([homes.pop(row) for row in leaving], np.uint64))
        rows = rows[: random.integers(len(rows) + 1)]
        chunks = random.integers(0, random.choice([1, 8, 150]), len(rows), np.uint64)
        members.enter_many(rows, chunks)
        homes.update(zip(rows.tolist(), chunks.tolist(), strict=True))
        assert dict(members.tree) == members.bins
        assert members.bins.keys() == set(homes.values())
        found = [(row, chunk) for chunk, bin in members.bins.items() for row in members.rows_in([bin]).tolist()]
        assert sorted(found) == sorted(homes.items())


@pytest.mark.parametrize("axes", [2, 3])
@pytest.mark.parametrize("scale", [1e-170, 1e-158, 1, 1e90])
def test_comparing_squares_equals_comparing_lengths_to_the_last_bit(axes, scale):
    center, *points = np.random.default_rng(0).normal(size=(60, axes)) * scale
    lengths = neighbours.lengths(points - center)
    for radius in (0, 1e200, np.inf, *lengths, *np.nextafter(lengths, 0), *np.nextafter(lengths, np.inf)):
        assert np.array_equal(neighbours.close_to(center, float(radius), np.array(points)), lengths <= radius)
