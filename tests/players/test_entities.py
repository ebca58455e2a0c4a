import pytest

import worldstore as ws
from tests.players.tavern import ANN, BOB, Friends, Position, Purse, around, me, module


def test_a_player_keeps_one_entity_that_can_be_paid_while_away(tmp_path):
    with ws.World.open(module(ws.on_remove(Position)(lambda tx, entity: 1 / 0)), tmp_path) as world:
        with world.connect(ANN) as ann, world.transaction() as tx:
            fan = tx.spawn(Friends(best=tx.player(ANN)))
        with world.transaction() as tx:
            tx.patch(tx.player(ANN), Purse, gold=50)
        assert world.get(fan, Friends).best == ann.call(me) == 1
    with ws.World.open(module(), tmp_path) as world, world.connect(ANN) as ann:
        assert (ann.call(me), around(world)) == (1, [1, 2])
        found = world.sql("select persistence, owner, gold from entities join purse using (entity_id)")
        assert found.to_pylist() == [{"persistence": "External", "owner": ANN, "gold": 50}]


def test_a_caller_without_a_connection_gets_an_entity_that_is_away():
    seen = []
    with ws.World.memory(module(ws.on_add(Purse)(lambda tx, entity: seen.append(tx.player(tx.caller))))) as world:
        assert [world.as_caller(ANN).call(me) for _ in range(2)] == [1, 1]
        assert (seen, around(world)) == ([1], [])


def test_who_has_no_entity(world):
    with world.transaction() as tx:
        assert tx.find_player(BOB) is None
        for identity, message in ((BOB, "no player entity"), (ws.ADMIN, "admin is no player")):
            with pytest.raises(ws.NotFound, match=message):
                tx.player(identity)
    with ws.World.memory(ws.Module(me)) as bare, pytest.raises(ws.NotFound, match="player_archetype"):
        bare.as_caller(ANN).call(me)


def test_every_spatial_query_passes_over_the_away(world):
    world.as_caller(ANN).call(me)
    with world.transaction() as tx:
        rock = tx.spawn(Position(3, 0))
        tx.patch(1, Position, x=1.0)
        assert tx.within(Position, (0, 0), 9) == tx.overlapping(Position, (0, 0), 9) == [rock]
        assert tx.in_box(Position, (0, 0), (9, 9)) == tx.in_chunk(Position, (0, 0)) == [rock]
        assert tx.nearest(Position, (0, 0), 5) == tx.within_many(Position, [[0, 0]], 9)[1].tolist() == [rock]
        assert len(tx.query(Position)) == 3
    assert [found["entity_id"] for found in world.near((0, 0), 9)["entities"]] == [str(rock)]


def test_what_joins_or_leaves_an_away_family_follows_it(world):
    ann = world.as_caller(ANN).call(me)
    with world.connect(BOB), world.transaction() as tx:
        lamp, bob = tx.child(ann, "lamp"), tx.player(BOB)
        bobs = [bob, tx.child(bob, "lamp")]
        moth, wasps = tx.spawn(Position(), parent=lamp), tx.spawn_many("game:lamp", 2, parent=lamp).tolist()
        tx.attach(bob, ann)
        assert tx.within(Position, (0, 0), 1) == bobs
        tx.detach(lamp)
        assert tx.within(Position, (0, 0), 1) == [lamp, *bobs, moth, *wasps]
        tx.attach(lamp, ann)
        assert tx.within(Position, (0, 0), 1) == bobs
    with world.connect(ANN):
        assert around(world) == [ann, lamp, moth, *wasps]


def test_an_archived_player_returns_and_a_despawned_one_starts_anew(world):
    ann = world.as_caller(ANN).call(me)
    with world.transaction() as tx:
        tx.archive(ann)
        assert (tx.player(ANN), tx.is_archived(ann)) == (ann, True)
    with world.connect(ANN):
        assert around(world) == [1, 2]
    with world.transaction() as tx:
        tx.despawn(ann)
        assert tx.find_player(ANN) is None
    assert len(world._engine.state.by_name["_away"]) == world.sql("from players").num_rows == 0
    with world.connect(ANN) as player:
        assert (player.call(me), around(world)) == (3, [3, 4])


def test_a_restored_entity_is_its_players_again_unless_they_have_another(tmp_path):
    finding = ws.on_add(Purse)(lambda tx, entity: tx.player(tx.owner(entity)))
    with ws.World.open(module(finding), tmp_path) as world:
        ann, then = world.as_caller(ANN).call(me), world.tx
        world.call("world.despawn", entity=ann)
        for entity in (ann, 2):
            world.restore_entity(entity, then)
        assert (world.as_caller(ANN).call(me), around(world), world.verify()) == (ann, [], [])
        world.call("world.despawn", entity=ann)
        with world.connect(ANN) as player:
            world.restore_entity(ann, then)
            assert player.call(me) == 3
            world.call("world.despawn", entity=3)
            world.restore_entity(ann, then)
            assert (player.call(me), around(world), world.verify()) == (ann, [ann], [])


def test_a_restored_child_is_away_if_its_parent_is(tmp_path):
    with ws.World.open(module(), tmp_path) as world:
        ann, carried = world.as_caller(ANN).call(me), world.tx
        with world.transaction() as tx:
            tx.detach(lamp := tx.child(ann, "lamp"))
            moth = tx.spawn(Position(), parent=lamp)
        for moment, present in ((carried, []), (world.tx, [lamp, moth])):
            world.restore_entity(lamp, moment)
            assert (around(world), world.verify()) == (present, [])


@pytest.mark.parametrize(
    ("table", "entity", "cells", "problem"),
    [
        ("_players", 77, (BOB,), "_players: entity 77 has a row"),
        ("_away", 77, (), "_away: entity 77 has a row"),
        ("_players", 2, (ANN,), "has 2 entities"),
        ("_players", 3, (BOB,), "entity 3 is not away"),
        ("_away", 2, None, "entity 2 is not away"),
        ("_away", 3, (), "entity 3 is away"),
    ],
)
def test_verify_finds_wrong_players_and_away_marks(table, entity, cells, problem):
    with ws.World.memory(module()) as world:
        world.as_caller(ANN).call(me)
        world.call("world.spawn")
        world._engine.state.by_name[table].put(entity, cells)
        (found,) = world.verify()
        assert problem in found


def test_a_player_outlasts_the_session_entity_that_carried_them(tmp_path):
    with ws.World.open(module(), tmp_path) as world:
        ann, bob = (world.as_caller(who).call(me) for who in (ANN, BOB))
        with world.transaction() as tx:
            tx.attach(ann, tx.spawn(parent=tx.spawn(persistence="Session")))
            tx.attach(bob, ann)
    with ws.World.open(module(), tmp_path) as world, world.transaction() as tx:
        assert (tx.player(ANN), tx.parent(ann), tx.parent(bob), len(tx.query(Position))) == (ann, None, ann, 4)


def test_a_player_archetype_that_leaves_a_field_to_the_spawn_is_refused_at_the_start():
    class Spot(ws.Component, spatial=("x", "z")):
        x: float
        z: float

    def opened(**fields):
        return ws.World.memory(ws.Module(Spot, ws.Archetype("a:b", ws.patch(Spot, **fields)), player_archetype="a:b"))

    opened(x=1.0, z=1.0).close()
    with pytest.raises(ws.InvalidWorld, match=r"player_archetype.*Spot\.x has no default"):
        opened()


@pytest.mark.parametrize(
    "attempt",
    [
        lambda tx: tx.player(BOB),
        lambda tx: tx.connections(BOB[:40]),
        lambda tx: [tx.import_player(tx.export_player(tx.caller), BOB) for _ in range(2)],
        lambda tx: tx.schedule("world.despawn", {"entity": BOB}, after=1),
        lambda tx: tx.schedule(me, after=BOB),
    ],
)
def test_an_error_about_a_player_or_a_schedule_quotes_no_value_to_a_client(attempt):
    @ws.reducer(public=True)
    def act(tx: ws.Transaction) -> None:
        attempt(tx)

    with ws.World.memory(module(act)) as world:
        ann = world.as_caller(ANN)
        with pytest.raises(ws.Error, match=BOB[:8]), ann._engine.transaction(ann._caller) as tx:
            attempt(tx)
        with pytest.raises(ws.Error) as caught:
            ann.call(act)
        assert BOB[:8] not in str(caught.value)
