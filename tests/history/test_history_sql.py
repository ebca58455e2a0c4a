"""One query over the archive and the live log."""

import math
import random

import duckdb
import numpy as np
import pytest

import worldstore as ws
from tests.changes.test_round_trips import assert_same, build, stored_rows
from tests.declare import samples
from tests.history.village import Friend, Mint, Purse, banish, kill, open_village, pay, settle
from tests.storage.bank import killed
from worldstore.history.archive import recorder, transcriber
from worldstore.history.moments import timeline_of

ALICE = ws.Identity("a1" * 32)


class Asleep(ws.Component):
    pass


class Debt(ws.Table, primary_key=("tx", "key")):
    tx: str
    key: ws.u64
    before: int = 0


@ws.reducer(public=True)
def rob(tx, who: ws.Entity, luck: float = 0.0, note: str | None = None) -> None:
    tx.patch(who, Purse, gold=0)


def rows(world, query, *params):
    return [tuple(row.values()) for row in world.sql(query, params, history=True).to_pylist()]


@pytest.fixture
def world(data, clock):
    world = open_village(data, Asleep, Debt, rob, clock=clock)
    yield world
    kill(world)


@pytest.mark.parametrize("compact_after", [None, 1, 3])
def test_who_changed_this_entitys_gold_and_when(world, clock, compact_after):
    world.call(settle)
    times = []
    steps = [
        lambda: world.call(pay, who=1, gold=7),
        lambda: world.as_caller(ALICE).call(rob, who=1),
        lambda: world.call(pay, who=1, gold=2),
        lambda: world.call(banish, who=1),
    ]
    query = """
        select t.time, t.caller, t.reducer, c.operation, c.before.gold as was, c.after.gold
        from purse_changes c join transactions t using (tx) where entity_id = ? and tx > 2 order by tx
    """
    for number, step in enumerate(steps):
        clock.advance(5)
        step()
        times.append(clock())
        if number == compact_after:
            world.compact()
        assert len(rows(world, query, 1)) == number + 1
    assert rows(world, query, 1) == [
        (times[0], ws.ADMIN, "pay", "update", 0, 7),
        (times[1], ALICE, "rob", "update", 7, 0),
        (times[2], ws.ADMIN, "pay", "update", 0, 2),
        (times[3], ws.ADMIN, "banish", "delete", 2, None),
    ]
    assert rows(world, "select operation, archetype from entities_changes order by tx") == [
        ("insert", "game:villager"),
        ("delete", "game:villager"),
    ]


def test_changes_to_whole_columns_have_whole_rows(world):
    with world.transaction() as tx:
        crowd = tx.spawn_many("game:villager", 200, Asleep(), at=np.arange(400).reshape(200, 2))
    with world.transaction() as tx:
        tx.columns("place")[1].x += 0.5
    with world.transaction() as tx:
        tx.despawn_many(crowd)
    assert rows(world, "select operation, before, after from place_changes where entity_id = 2 order by tx") == [
        ("insert", None, {"x": 2, "z": 3}),
        ("update", {"x": 2, "z": 3}, {"x": 2.5, "z": 3}),
        ("delete", {"x": 2.5, "z": 3}, None),
    ]
    assert rows(world, "select operation, count(*) from asleep_changes group by 1 order by 1") == [
        ("delete", 200),
        ("insert", 200),
    ]


def test_keys_of_every_shape_and_odd_arguments(world):
    world.call(settle)
    with world.transaction() as tx:
        tx.table(Debt).insert(Debt("'; drop", 2**64 - 1, 3))
        tx.table(Mint).patch(issued=4)
    world.call(pay, who=1)
    world.call(rob, who=1, luck=math.nan)
    world.compact()
    assert rows(world, "select key.tx, key.key, after.before from debt_changes") == [("'; drop", 2**64 - 1, 3)]
    assert rows(world, "select key from receipt_changes") == [(1,)]
    assert rows(world, "select after.issued from mint_changes order by tx") == [(0,), (4,), (5,)]
    assert (
        rows(world, "select arguments->>'luck', arguments.note from transactions where reducer = 'rob'")[0][0] == "NaN"
    )


def test_values_before_a_change_follow_a_restore(world):
    world.call(settle)
    world.call(pay, who=1, gold=5)
    world.restore(to=2)
    world.call(pay, who=1, gold=1)
    query = """
        select reducer, before.gold as was, after.gold
        from transactions left join purse_changes using (tx) where tx > 2 order by tx
    """
    expected = [("pay", 0, 5), ("world.restore", None, None), ("pay", 0, 1)]
    assert rows(world, query) == expected
    world.compact()
    assert rows(world, query) == expected


def test_it_is_the_same_sandbox(world, data):
    with pytest.raises(ws.NotFound, match="Did you mean 'purse_changes'"):
        rows(world, "from purse_change")
    with pytest.raises(ws.NotFound):
        world.sql("from purse_changes")
    for query in ("delete from transactions", f"from read_text('{data}/manifest')"):
        with pytest.raises(ws.QueryError):
            rows(world, query)
    assert ("transactions",) in rows(world, "show tables")
    assert rows(world, "select count(*) from purse_changes") == [(0,)]


def test_every_type_comes_back_exactly_from_the_archive_and_an_export(tmp_path):
    module, samples_rows = build(list(samples.columns()), tmp_path)
    cls = type(samples_rows[0])
    with killed(tmp_path / "data", module=module) as world:
        with world.transaction() as tx:
            entities = [tx.spawn(row) for row in samples_rows]
        with world.transaction() as tx:
            for entity, row in zip(entities, reversed(samples_rows), strict=True):
                tx.set(entity, row)
        with world.transaction() as tx:
            tx.despawn_many(entities)
        world.compact()
        world.export(tmp_path / "export")
        count = "select count(before) + count(after) from sample_changes"
        with duckdb.connect(tmp_path / "export" / "views.duckdb", read_only=True) as views:
            assert views.sql(count).fetchall() == rows(world, count) != [(0,)]
        assert len(world.sql("from sample_changes", history=True)) > 2 * len(entities)
        world.restore(to=3)
        assert_same(stored_rows(world, cls), samples_rows[::-1])


@pytest.mark.parametrize("seed", range(3))
def test_rows_taken_as_columns_equal_rows_taken_one_by_one(world, seed, monkeypatch):
    rng, people = random.Random(seed), [world.call(settle) for _ in range(6)]
    for _ in range(60):
        with world.transaction() as tx:
            for entity in rng.sample(people, 3):
                row = rng.choice([Asleep(), Purse(rng.randrange(9)), Friend(rng.choice([None, *people]))])
                tx.set(entity, row) if rng.random() < 0.6 else tx.remove(entity, type(row))
    found = []
    for group_bytes, fewest in ((1 << 20, 1), (1000, 1), (1 << 20, 1 << 20)):
        monkeypatch.setattr(transcriber, "GROUP_BYTES", group_bytes)
        monkeypatch.setattr(recorder, "MIN_ROWS_AS_COLUMNS", fewest)
        with timeline_of(world._engine) as timeline:
            (chapter,) = transcriber.Transcriber(timeline, 0).chapters(timeline, world.tx)
        found.append({name: changes.to_pylist() for name, changes in chapter.changes.items()})
    assert found[0] == found[1] == found[2]
    assert {row["operation"] for row in found[0]["friend"]} == {"insert", "update", "delete"}
