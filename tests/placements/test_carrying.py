"""The stored place of a held item, which is what SQL, spatial queries and areas see."""

import math
from contextlib import closing

import pytest

import worldstore as ws
from tests.cli.running import serving
from tests.live.cache import Watcher
from tests.live.town import PEOPLE
from tests.placements.armoury import Look, Position, near, write_armoury
from worldstore.client import Client
from worldstore.live.area_view import Area
from worldstore.live.hub import Hub


def stored(stage, entity):
    (row,) = stage.world.sql(f"select x, y, z, space from model_placement where entity_id = {entity}").to_pylist()
    return tuple(row.values())


@pytest.fixture
def armed(stage):
    """At rest the hand is at (3, 1, 0) from the knight, and the sword's root at (3, 1, -1)."""
    knight, sword = stage.do(lambda tx: tx.spawn(Look("game:knight"), at=(0, 0))), stage.spawn("game:sword")
    stage.attach(sword, knight, "hand_r")
    return knight, sword


@pytest.mark.parametrize("how", ["patch", "reducer", "columns", "batch"])
def test_an_item_is_found_where_its_holder_went(stage, armed, how):
    knight, sword = armed
    dagger = stage.spawn("game:sword")
    stage.attach(dagger, sword, "point")
    before, patch = stage.world.tx, {"entity": knight, "patch": {"position": {"x": 500}}}
    if how == "reducer":
        stage.world.call("world.patch", **patch)
    elif how == "batch":
        stage.world.call_many([("world.patch", patch)], atomic=True)
    else:
        with stage.world.transaction() as tx:
            if how == "patch":
                tx.patch(knight, Position, x=500)
            else:
                tx.columns(Position)[1].x += 500
    assert stage.world.tx == before + 1
    assert (stored(stage, sword), stored(stage, dagger)) == (near(503, 1, -1, 0), near(503, 1, -4, 0))
    assert sorted(stage.do(lambda tx: tx.within(ws.ModelPlacement, (500, 0, 0), 10))) == [sword, dagger]


def test_it_follows_a_turn_a_space_and_a_seek(stage, armed):
    knight, sword = armed
    stage.do(lambda tx: (tx.patch(knight, Look, yaw=math.pi), tx.patch(knight, Position, level=7)))
    assert stored(stage, sword) == near(-3, 1, 1, 7)
    stage.play(knight, "Hop")
    stage.seek(knight, 0.5)
    assert stored(stage, sword) == near(-3, 5, 1, 7)


def test_playing_and_the_moves_of_others_write_nothing_to_it(stage, armed):
    knight, sword = armed
    other = stage.do(lambda tx: tx.spawn(at=(9, 9)))
    stage.play(knight, "Hop")
    stage.clock.advance(0.5)
    before = stage.world.tx
    with stage.world.transaction() as tx:
        tx.patch(knight, Position, x=0)
        tx.columns(Position)[1].x *= 1
    assert stage.world.tx == before
    stage.do(lambda tx: tx.patch(other, Position, x=1))
    assert (stored(stage, sword), stage.transform(sword).position) == (near(3, 2, -1, 0), near(3, 5, -1))


def test_a_held_item_cannot_be_moved_by_itself(stage, armed):
    _, sword = armed
    stage.do(lambda tx: tx.patch(sword, ws.ModelPlacement, x=90))
    assert stored(stage, sword) == near(3, 1, -1, 0)
    stage.do(lambda tx: (tx.models.detach(sword), tx.patch(sword, ws.ModelPlacement, x=90)))
    assert stored(stage, sword) == near(90, 1, -1, 0)


def test_the_first_link_may_be_written_directly_and_moves_both_spatial_rows(stage):
    knight, sword = stage.spawn("game:knight", (20, 0, 0)), stage.spawn("game:sword")
    stage.do(lambda tx: (tx.set(sword, Position()), tx.set(sword, ws.ModelAttachment(knight, "hand_r"))))
    at = stage.do(lambda tx: tx.get(sword, Position))
    assert (stored(stage, sword), (at.x, at.z)) == (near(23, 1, -1, 0), near(23, -1))


def test_a_revived_item_returns_to_where_its_holder_is_now(stage, armed):
    knight, sword = armed
    stage.do(lambda tx: tx.archive(sword))
    stage.do(lambda tx: tx.patch(knight, Position, z=40))
    stage.do(lambda tx: tx.revive(sword))
    assert stored(stage, sword) == near(3, 1, 39, 0)


SCHEMA = """import worldstore as ws

class Position(ws.Component, public=True, spatial=("x", "z")):
    x: float = 0.0
    z: float = 0.0

class Look(ws.Component):
    model: ws.ModelId
"""


def test_an_area_around_the_holder_keeps_the_item(tmp_path):
    write_armoury(tmp_path / "static_data")
    for name in ("schema", "reducers"):
        (tmp_path / name).mkdir()
    (tmp_path / "schema/parts.py").write_text(SCHEMA)
    with ws.World.open(tmp_path) as world, world.transaction() as tx:
        knight = tx.spawn(at=(0, 0))
        sword, statue = tx.models.spawn("game:sword"), tx.models.spawn("game:knight", (5, 0, 5))
        tower = tx.models.spawn("game:knight", (905, 0, 0))
    token = "a" * 32
    with serving(tmp_path, WORLDSTORE_ADMIN_TOKEN=token) as server, Client(server.url, token=token) as client:
        client.call("world.patch", entity=knight, patch={"look": {"model": "game:knight"}})
        client.call("world.model_attach", item=sword, holder=knight, socket="hand_r")
        client.subscribe_area(["model_placement"], follow=knight, radius=20)
        placed = client.cache["model_placement"]
        assert sorted(placed.keys()) == [sword, statue]
        client.call("world.patch", entity=knight, patch={"position": {"x": 900}})
        assert (sorted(placed.keys()), placed[sword].x) == ([sword, tower], pytest.approx(903))
        client.call("world.despawn", entity=knight)
        assert len(placed) == 0


@pytest.mark.parametrize("public", ["owner", False])
def test_an_area_of_placements_follows_only_a_place_that_the_caller_sees(tmp_path, public):
    class Hideout(ws.Component, public=public, spatial=("x", "z")):
        x: float = 0.0
        z: float = 0.0

    owner, other = PEOPLE[:2]
    with ws.World.memory(ws.Module(Hideout, static_data=write_armoury(tmp_path))) as world:
        with world.transaction() as tx:
            spy = tx.spawn(Hideout(), owner=owner)
            tx.models.spawn("game:sword")
        with closing(Hub(world._engine, lambda subscriber: None)) as hub:
            watchers = [Watcher(hub, owner), Watcher(hub, other)]
            ids = [each.subscribe(Area(("model_placement",), follow=spy, radius=9)) for each in watchers]

            def counts():
                for each in watchers:
                    each.read()
                return [len(each.rows(id)) for each, id in zip(watchers, ids, strict=True)]

            assert counts() == [bool(public), 0]
            with world.transaction() as tx:
                tx.set_owner(spy, other)
            assert counts() == [0, bool(public)]
