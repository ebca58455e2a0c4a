"""The admin's SQL over archived entities."""

import json

import pytest

import worldstore as ws
from tests.archetypes.zoo import Anim, Health, Model, Position, column, spawn
from tests.cold.calls import do
from worldstore.tables import spilled_table


def test_an_archived_entity_shows_all_its_components(world):
    assert world.sql("from archived_entities").num_rows == 0
    boar, bare = spawn(world, "game:boar", ws.patch(Health, current=2), at=(40, 0, 0), extras=[Anim()]), spawn(world)
    do(world, "remove", boar, Model)
    components, record = world.entity(boar)["components"], do(world, "record", boar)
    with world.transaction() as tx:
        tx.archive_many([boar, bare])
        now, chunk = tx.now, tx.chunk_index(Position, (40, 0, 0))
    first, second = world.sql("from archived_entities order by entity_id").to_pylist()
    assert json.loads(first.pop("components")) == components
    assert json.loads(first.pop("record")) == record | {"extras": {"anim": components["anim"]}}
    kind = {"archetype": "game:boar", "variant": None, "persistence": "Saved", "tags": ["beast"]}
    assert first == {"entity_id": boar, **kind, "time": now, "chunk_index": chunk}
    assert (second["chunk_index"], second["components"], world.sql("from entities").num_rows) == (None, "{}", 0)
    hurt = "select entity_id from archived_entities where (components ->> '$.health.current')::int < 5"
    assert column(world, hurt) == [boar]


@pytest.mark.parametrize(
    ("condition", "expected", "reads"),
    [
        ("entity_id = 3", [3], 1),
        ("entity_id in (2, 9, 77, -1)", [2, 9], 2),
        ("entity_id > 18", [19, 20], 2),
        ("entity_id < -5", [], 0),
        ("chunk_index = {chunk}", [1, 2], 2),
        ("chunk_index <= {chunk} and entity_id >= 2", [2], 1),
        ("entity_id % 10 = 0", [10, 20], 20),
    ],
)
def test_only_the_wanted_records_are_read(world, monkeypatch, condition, expected, reads):
    do(world, "archive_many", [spawn(world, "game:boar", at=(16 * n, 0, 0)) for n in range(20)])
    read, calls = spilled_table.read_text, []
    monkeypatch.setattr(spilled_table, "read_text", lambda *where: calls.append(where) or read(*where))
    condition = condition.format(chunk=do(world, "chunk_index", Position, (0, 0, 0)))
    assert column(world, f"select entity_id from archived_entities where {condition} order by 1") == expected
    query = f"select (record ->> 'entity_id')::int from archived_entities where {condition} order by 1"
    assert (column(world, query), len(calls)) == (expected, reads)


@pytest.mark.parametrize("table", ["archived_entities", "table_memory"])
def test_only_the_admin_has_them(world, table):
    with pytest.raises(ws.NotFound):
        world.as_caller("ab" * 32).sql(f"from {table}")
