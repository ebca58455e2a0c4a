"""The estimate of memory, the ceiling on it, and archive policies."""

import gc
import tracemalloc
from datetime import timedelta

import numpy as np
import pytest

import worldstore as ws
from tests.archetypes.zoo import Brain, Health, Label, Links, Model, Position, column, spawn
from tests.cold.calls import BOAR, do, memory

LIMIT = 200_000
LIMITS = {"memory_bytes": LIMIT}


class Said(ws.Event):
    text: str


class Note(ws.Table, primary_key=("page", "line")):
    page: int
    line: int
    text: str


def fill(world, size=1000):
    entities = []
    with pytest.raises(ws.LimitExceeded) as raised:
        while len(entities) < LIMIT:
            entities.append(spawn(world, "game:boar", Model("x" * size)))
    assert (raised.value.code, raised.value.status) == ("memory_ceiling", 413)
    assert "limits.memory_bytes is 200000" in raised.value.message
    return entities


def test_only_growth_is_refused(zoo):
    world = zoo.memory(BOAR, Said, limits=LIMITS)
    first, second, third, *_ = entities = fill(world)
    assert LIMIT - 3000 < memory(world) <= LIMIT
    with pytest.raises(ws.LimitExceeded):
        do(world, "set", first, Model("x" * 5000))
    assert (column(world, "select count(*) from entities"), len(world.get(first, Model).asset)) == (
        [len(entities)],
        1000,
    )
    do(world, "emit", Said("x" * 20_000))
    assert memory(world) > LIMIT
    with world.transaction() as tx:
        tx.set(first, Health(1000, 1000))
        tx.set(first, Position(500, 0, 0))
        tx.despawn(second)
        tx.spawn("game:boar", Model("y" * 1000))
    do(world, "archive", third)
    with pytest.raises(ws.LimitExceeded):
        do(world, "revive", third)
    do(world, "archive_many", entities[3:40])
    assert do(world, "revive", third)


def test_the_chunks_that_a_spawn_opens_count(zoo):
    world = zoo.memory(limits=LIMITS)
    with pytest.raises(ws.LimitExceeded):
        do(world, "spawn_many", None, 1000, Position(), at=np.arange(3000.0).reshape(-1, 3) * 100)
    do(world, "spawn_many", None, 1000, Position(), at=np.zeros((1000, 3)))


def test_a_world_above_its_ceiling_opens_and_restores(zoo):
    with zoo.open(BOAR) as world:
        entities = do(world, "spawn_many", "game:boar", 5000)
        before = world.tx
        do(world, "despawn", entities[0])
    with zoo.open(BOAR, limits=LIMITS) as world:
        world.restore_entity(entities[0], before)
        world.restore(to=1)
        fill(world)
        world.restore(to=before)
        with pytest.raises(ws.LimitExceeded):
            spawn(world)


def test_the_running_total_equals_a_fresh_count(zoo):
    with zoo.open(BOAR, Note, Said, limits={"memory_bytes": 1 << 30}) as world:
        many = do(world, "spawn_many", "game:boar", 600, Links(), ws.patch(Label, text=list(map(str, range(600)))))
        with world.transaction() as tx:
            _, model, links = tx.columns(Model, Links)
            model.asset = ["é" * (n % 50) for n in range(600)]
            links.friend = [int(many[-1]), None] * 300
            tx.table(Note).insert(Note(1, 1, "text"))
            tx.emit(Said("hello"))
        do(world, "set", many[0], Brain(route=[(1, 2)]))
        do(world, "archive_many", many[:200])
        do(world, "despawn_many", many[400:])
        do(world, "revive_many", many[:50])
        (zoo.static / "food.csv").write_text("key,energy\ntruffle,9\n")
        running = memory(world)
        assert running == world._engine.ceiling.ledger.total_bytes()
    with zoo.open(BOAR, Note, Said, limits={"memory_bytes": 1 << 30}) as world:
        shrunk = memory(world)
        (zoo.static / "food.csv").write_text("key,energy\nacorn,1\ntruffle,9\n")
        world.reload()
        assert shrunk < memory(world) == running == world._engine.ceiling.ledger.total_bytes()


def test_a_policy_keeps_the_world_below_its_ceiling(zoo):
    asked = []

    @ws.archive_policy
    def oldest_first(tx, excess_bytes):
        asked.append(excess_bytes)
        tx.archive_many([entity for entity, _ in tx.query(Model)][: excess_bytes // 2000 + 1])

    @ws.archive_policy
    def last_resort(tx, excess_bytes):
        asked.append(None)

    with zoo.open(BOAR, oldest_first, last_resort, limits=LIMITS) as world:
        for _ in range(200):
            spawn(world, "game:boar", Model("x" * 1000))
        assert 5 < len(asked) < 20
        assert all(LIMIT / 10 <= excess < LIMIT / 8 for excess in asked)
        assert [entry["reducer"] for entry in world.log(limit=300)["transactions"]].count(
            "world.archive_policy"
        ) == len(asked)


def test_a_failing_policy_is_logged_and_rests(zoo, caplog):
    runs, clock = [], ws.ManualClock()

    @ws.archive_policy
    def broken(tx, excess_bytes):
        runs.append(tx.archive_many([1]))
        raise ValueError("no luck")

    world = ws.World.memory(zoo.module(BOAR, broken, limits=LIMITS), clock=clock)
    fill(world, 100)
    assert 5 <= (tried := len(runs)) <= 11
    for n in range(50):
        do(world, "set", 1, Health(n))
    assert (len(runs), "broken failed" in caplog.text, "no luck" in caplog.text) == (tried, True, True)
    clock.advance(timedelta(seconds=2))
    assert (do(world, "is_archived", 1), len(runs)) == (False, tried + 1)


@pytest.mark.slow
@pytest.mark.parametrize(
    "add",
    [
        lambda tx, n: tx.spawn(Position(n % 997 * 9.0, 0, n % 89 * 9.0), Health(n)),
        lambda tx, n: tx.spawn(Label(f"name number {n}"), Links(friend=n + 1)),
        lambda tx, n: tx.spawn(Brain(route=[(n + 300, n + 301), (n + 302, n + 303)])),
        lambda tx, n: tx.table(Note).insert(Note(n + 300, n + 301, f"note {n}" * 5)),
        lambda tx, n: tx.archive(tx.spawn(Position(), Model(f"{n}" * 50))),
    ],
    ids=["numbers", "indexes", "nested", "keyed", "archived"],
)
def test_the_estimate_is_near_what_was_allocated(zoo, add):
    world = zoo.memory(Note)
    with world.transaction() as tx:
        add(tx, 0)
    before = memory(world)
    tracemalloc.start()
    try:
        with world.transaction() as tx:
            for n in range(1, 4000):
                add(tx, n)
        gc.collect()
        allocated = tracemalloc.get_traced_memory()[0]
    finally:
        tracemalloc.stop()
    assert 0.8 < (memory(world) - before) / allocated < 1.8


def test_archiving_passes_a_full_ceiling_however_small_the_entities(tmp_path):
    class Mark(ws.Component):
        pass

    with ws.World.open(ws.Module(Mark), data=tmp_path) as world, world.transaction() as tx:
        tx.spawn(Mark())
        tx.spawn(Mark())
    with ws.World.open(ws.Module(Mark, limits={"memory_bytes": 1000}), data=tmp_path) as world:
        with world.transaction() as tx:
            tx.archive(1)
        with pytest.raises(ws.LimitExceeded), world.transaction() as tx:
            tx.archive(2)
            tx.spawn(Mark())
