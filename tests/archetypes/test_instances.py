"""Children, hooks, tags and strictness."""

import contextlib
import math

import pytest

import worldstore as ws
from tests.archetypes.zoo import Anim, Brain, Health, Label, Links, Model, OwnedBy, Position, column, spawn
from tests.engine.refusals import refused

CAMP = """persistence: Saved, components: {"position": ()}, children: {
    "fire": (archetype: "game:prop", offset: (0, 0, 2)),
    "tent": (archetype: "game:tent", offset: (3, 1, 0), patch: {"health": (current: 7)}),
    "spirit": (archetype: "game:idea"),
}"""


@pytest.fixture
def camp(zoo):
    zoo.define("prop", 'components: {"position": (), "model": ()}')
    zoo.define("idea", 'components: {"anim": ()}')
    zoo.define("tent", 'parent: "game:prop", children: {"flag": (archetype: "game:prop", offset: (0, 5, 0))}')
    zoo.define("camp", CAMP)
    return zoo


def test_children_stand_at_their_offsets_turned_and_scaled(camp):
    with camp.memory().transaction() as tx:
        site = tx.spawn("game:camp", at=(10, 0, 10), yaw=math.pi / 2, scale=2, space=5, owner="ab" * 32)
        tent = tx.child(site, "tent")
        flag = tx.get(tx.child(tent, "flag"), Position)
        assert (flag.x, flag.y, flag.z, flag.level) == pytest.approx((10, 12, 4, 5))
        assert tx.get(tx.child(site, "fire"), Position).x == pytest.approx(14)
        assert (tx.get(tent, Health).current, tx.get(tent, Model).scale, tx.owner(tent)) == (7, 2, "ab" * 32)
        assert not tx.has(tx.child(site, "spirit"), Position)
        assert [tx.parent(child) for child in tx.children(site)] == [site] * 3


def test_children_merge_by_name(camp):
    camp.define("ruin", 'parent: "game:camp", children: {"fire": None, "tent": (patch: {"health": (maximum: 9)})}')
    with camp.memory().transaction() as tx:
        site = tx.spawn("game:ruin")
        tent = tx.child(site, "tent")
        assert (len(tx.children(site)), tx.get(tent, Health), tx.get(tent, Position).x) == (2, Health(7, 9), 3)


def test_a_detached_child_lives_and_the_others_are_gone_from_every_table(camp):
    with camp.open() as world:
        site = spawn(world, "game:camp")
    with camp.open() as world:
        assert column(world, "select count(*) from entities") == [5]
        with world.transaction() as tx:
            fire = tx.child(site, "fire")
            tx.detach(fire)
        world.call("world.despawn", entity=site)
        for table in ("entities", "position", "model"):
            assert column(world, f'select entity_id from "{table}"') == [fire]
        for table in ("health", "anim", "entity_parents"):
            assert world.sql(f"from {table}").num_rows == 0


def test_a_child_that_cannot_be_placed_leaves_nothing(camp):
    world = camp.memory()
    with world.transaction() as tx, refused("invalid_coordinate"):
        tx.spawn("game:camp", at=(2**28 - 1, 0, 0))
    assert world.sql("from entities").num_rows == 0


def test_attaching(camp):
    with camp.memory().transaction() as tx:
        site = tx.spawn("game:camp")
        guest = tx.spawn(parent=site)
        with refused("parent_cycle"):
            tx.attach(site, tx.child(tx.child(site, "tent"), "flag"))
        with refused("duplicate_child"):
            tx.attach(guest, site, "fire")
        with refused("unknown_child", match="'tent'"):
            tx.child(site, "tnet")
        tx.attach(guest, tx.child(site, "tent"), "sleeper")
        tx.despawn(site)
        assert not tx.exists(guest)


def test_a_relation_takes_its_target_from_the_spawn(zoo):
    zoo.define("pet", 'components: {"game:owned-by": ()}')
    with zoo.memory().transaction() as tx:
        master = tx.spawn()
        assert tx.get(tx.spawn("game:pet", relations=[OwnedBy(master)]), OwnedBy).master == master
        with refused("missing_field", match="OwnedBy.master"):
            tx.spawn("game:pet")


def test_hooks_run_at_once_on_whole_entities(zoo):
    seen = []

    @ws.on_add(Position)
    def arrive(tx, entity, position):
        seen.append(("add", entity, position.x, tx.has(entity, Brain)))
        tx.set(entity, Anim("arrive"))

    @ws.on_remove(Brain)
    def leave(tx, entity):
        seen.append(("remove", entity, tx.get(entity, Position).x))

    with zoo.memory(arrive, leave).transaction() as tx:
        host = tx.spawn(Brain(), at=(4, 0, 0))
        assert tx.get(host, Anim).clip == "arrive"
        guest = tx.spawn(Links(host=host))
        tx.set(guest, Brain())
        tx.patch(guest, Position, x=2)
        tx.despawn(host)
    assert seen == [("add", host, 4, True), ("add", guest, 0, True), ("remove", host, 4), ("remove", guest, 2)]


def test_a_hook_may_despawn_what_is_being_removed(zoo):
    calls = []

    @ws.on_remove(Health)
    def die(tx, entity):
        calls.append(entity)
        tx.despawn(entity)

    world = zoo.memory(die)
    with world.transaction() as tx:
        entities = tx.spawn_many(None, 200, Health())
        tx.remove(entities[0], Health)
        tx.despawn_many(entities[1:])
    assert (calls, world.sql("from entities").num_rows) == (entities.tolist(), 0)


def test_a_failed_hook_fails_the_transaction_even_if_it_is_caught(zoo):
    @ws.on_add(Health)
    def refuse(tx, entity):
        raise ws.Rejected("full", "No room.")

    world = zoo.memory(refuse)
    with refused("half_done"), world.transaction() as tx, contextlib.suppress(ws.Rejected):
        tx.spawn(Health())
    assert world.sql("from entities").num_rows == 0


def test_hooks_that_never_end_are_stopped(zoo):
    @ws.on_add(Health)
    def breed(tx, entity):
        tx.spawn(Health())

    with refused("hooks_too_deep"):
        spawn(zoo.memory(breed), Health())


def test_tags_and_layers_filter_queries(zoo):
    zoo.define("boar", 'tags: ["wild"], spatial_layers: ["creature"], components: {"position": ()}')
    zoo.define("bush", 'tags: ["wild"], spatial_layers: ["prop"], components: {"position": ()}')
    world = zoo.memory()
    boar, bush, tame = (spawn(world, f"game:{name}") for name in ("boar", "bush", "boar"))
    with world.transaction() as tx:
        tx.set_tags(tame, ["tame"])
        assert [entity for entity, _ in tx.query(Position, tag="wild")] == [boar, bush]
        assert tx.within(Position, (0, 0, 0), 1, "creature") == [boar, tame]
        assert tx.nearest(Position, (0, 0, 0), 5, "creature", tag="wild") == [boar]
    assert column(world, "select entity_id from entities where list_contains(tags, 'tame')") == [tame]
    assert [hit["entity_id"] for hit in world.near((0, 0, 0), tag="tame")["entities"]] == [str(tame)]


def test_strict_archetypes_gain_only_optional_components(zoo):
    zoo.define("boar", 'components: {"health": ()}, optional: ["brain"]')
    world = zoo.memory(strict_archetypes=True)
    boar, free = spawn(world, "game:boar", Model()), spawn(world)
    with world.transaction() as tx:
        tx.set(boar, Brain())
        tx.set(free, Label())
        for row in (Health(), Model()):
            tx.remove(boar, type(row))
            tx.set(boar, row)
    with refused("not_optional", match="game:label"):
        world.call("world.patch", entity=boar, patch={"label": {}})
    lenient = zoo.memory()
    lenient.call("world.patch", entity=(boar := spawn(lenient, "game:boar")), patch={"label": {}})
    assert lenient.get(boar, Label) == Label()
