from datetime import timedelta

import worldstore as ws
from worldstore.tables.grid import pack_chunk


def test_entities(game, sql):
    table = sql("from entities order by entity_id limit 4")
    assert table.column_names == ["entity_id", "archetype", "variant", "persistence", "tags", "owner"]
    assert table["archetype"].to_pylist() == [None, None, None, "wild:boar"]
    assert game.rows(sql("select entity_id from entities where 'beast' in tags")) == [(game.ids[3],)]


def test_owners(new_game):
    game, owner = new_game(), ws.Identity.generate()
    with game.world.transaction() as tx:
        tx.set_owner(game.ids[1], owner)
        tx.set_owner(game.ids[4], owner)
    assert game.admin("select owner from entities")["owner"].to_pylist() == [None, owner, None, None, owner]
    query = "select entity_id from entities where owner = ?"
    assert game.rows(game.admin(query, [owner])) == [(game.ids[1],), (game.ids[4],)]
    assert game.rows(game.guest(query, [owner])) == [(game.ids[1],)]


def test_events(game, sql):
    table = sql("from events where kind = 'died'")
    assert table.column_names == [
        "tx",
        "time",
        "kind",
        "tags",
        "payload",
        "sequence",
        *["audience"] * (sql is game.admin),
    ]
    (event,) = table.to_pylist()
    assert (event["tags"], event["sequence"], event["time"].utcoffset()) == (["sad"], 2, timedelta(0))
    joined = (
        "select name, payload.victim::ubigint from events join label on entity_id = (payload ->> 'victim')::ubigint"
    )
    assert game.rows(sql(joined)) == [("ann", game.ids[0])]


def test_chunks(game, sql):
    expected = [(pack_chunk(0, -2, 2), 0, -2, 2, 1), (pack_chunk(0, 0, 0), 0, 0, 0, 2)]
    assert game.rows(sql("select chunk_index, space, chunk_x, chunk_z, entities from position_chunks")) == expected
    assert game.rows(sql("from position_chunks where chunk_index = ?", [expected[1][0]])) == expected[1:]


def test_chunk_coordinates_are_floored(new_game):
    game = new_game()
    with game.world.transaction() as tx:
        for x in (-16.01, -16.0, -0.3, -0.0, 16.0):
            tx.spawn(None, game.Position(x, 9.0, x))
    query = "select chunk_x, chunk_z from position join position_chunks using (chunk_index) where y = 9 order by x"
    assert game.rows(game.admin(query)) == [(n, n) for n in (-2, -1, -1, 0, 1)]


def test_the_views_of_an_empty_world():
    class Spot(ws.Component, spatial=("x", "y")):
        x: float
        y: float

    with ws.World.memory(ws.Module(Spot)) as world:
        assert [len(world.sql(f"from {name}")) for name in ("spot", "spot_chunks", "entities", "events")] == [0] * 4
        assert [len(world.as_caller(None).sql(f"from {name}")) for name in ("entities", "events")] == [0] * 2
