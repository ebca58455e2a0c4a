"""What happens to archived entities through edits, restarts and restores."""

import pytest

import worldstore as ws
from tests.archetypes.zoo import Anim, Brain, Diet, Health, Label, Links, Model, Position, column, spawn
from tests.cold.calls import BOAR, DEN, do, refusal
from worldstore.history.verifying_archived import check_archived


def define(zoo, components, more=""):
    zoo.define("pig", f"persistence: Saved, {more} components: {{ {components} }}")


def test_a_revived_entity_equals_one_that_stayed_live(zoo):
    define(zoo, '"game:position": (), "game:health": (current: 5), "game:model": (), "game:diet": (food: "acorn")')
    with zoo.open() as world:
        parts = [(), (ws.patch(Health, current=2),), (Model("own"),)]
        live, cold = ([spawn(world, "game:pig", *each, at=(1, 2, 3)) for each in parts] for _ in range(2))
        do(world, "archive_many", cold)
        (zoo.static / "food.csv").write_text("key,energy\ntruffle,9\n")
        today = '"game:position": (), "game:health": (current: 7), "game:brain": (), "game:diet": (food: "truffle")'
        define(zoo, today, 'tags: ["new"],')
        world.reload()
        assert do(world, "revive_many", cold).tolist() == cold
        for one, other in zip(live, cold, strict=True):
            assert do(world, "record", other) == do(world, "record", one) | {"entity_id": str(other)}
            assert world.entity(other) == world.entity(one) | {"entity_id": str(other)}
        assert (world.get(cold[0], Health).current, world.find(cold[0], Model)) == (7, None)
        assert (world.get(cold[0], Brain), do(world, "tags", cold[0])) == (Brain(), ("new",))


def test_unique_values_are_judged_by_todays_archetype(zoo):
    define(zoo, '"game:label": (text: "old")')
    with zoo.open() as world:
        pig = spawn(world, "game:pig")
        do(world, "archive", pig)
        define(zoo, '"game:label": (text: "new")')
        world.reload()
        _, rival = spawn(world, Label("old")), spawn(world, Label("new"))
        assert refusal(world, "revive", pig).code == "unique_violation"
        do(world, "despawn", rival)
        assert (do(world, "revive", pig), world.get(pig, Label)) == (True, Label("new"))


def test_it_waits_for_a_missing_archetype_or_static_key(zoo):
    define(zoo, '"game:health": ()')
    with zoo.open() as world:
        pig, eater = spawn(world, "game:pig"), spawn(world, Diet("acorn"))
        do(world, "archive_many", [pig, eater])
        zoo.delete("pig")
        (zoo.static / "food.csv").write_text("key,energy\ntruffle,9\n")
        world.reload()
        assert [refusal(world, "revive", each).code for each in (pig, eater)] == ["unknown_archetype", "unknown_key"]
        define(zoo, '"game:health": ()')
        (zoo.static / "food.csv").write_text("key,energy\nacorn,9\n")
        world.reload()
        assert do(world, "revive_many", [pig, eater]).tolist() == [pig, eater]


def test_a_restart_treats_archived_entities_like_live_ones(zoo):
    def populate(world):
        passing = spawn(world, "game:boar", persistence="Session")
        nest = spawn(world, "game:den", at=(0, 0, 0), persistence="Session")
        keeper = spawn(world, Links(anchor=nest + 1))
        dressed = spawn(world, "game:boar", Links(friend=passing), extras=[Anim("dance"), Health(99, 99)])
        thinker = spawn(world, Brain(), extras=[Position(1, 2, 3)])
        return [passing, spawn(world, parent=passing), nest, nest + 1, dressed, thinker], keeper

    with zoo.open(BOAR, DEN) as world:
        (live, _), (cold, _) = populate(world), populate(world)
        do(world, "archive_many", cold)
    with zoo.open(BOAR, DEN) as world:
        assert column(world, "select entity_id from archived_entities order by 1") == sorted(cold[2:])
        do(world, "revive_many", cold[2:])
        for one, other in zip(live[2:], cold[2:], strict=True):
            assert world.entity(other)["components"] == world.entity(one)["components"]
        assert (world.get(cold[4], Health), world.find(cold[4], Anim), world.verify()) == (Health(5, 5), None, [])


def test_chunks_follow_a_new_chunk_size(zoo):
    old, new = zoo.memory(BOAR), zoo.memory(BOAR, chunk_size=8.0)
    for world in (old, new):
        do(world, "archive", boar := spawn(world, "game:boar", at=(40, 0, -40), space=3))
    for name, key in (("_archived", boar), ("_properties", "grid:position")):  # as a migration carries them over
        new._engine.state.by_name[name].put(key, old._engine.state.by_name[name].read(key))
    assert do(new, "archived_in_chunk", Position, (1, -2), space=3) == [boar]
    new.reload()
    assert do(new, "load_chunk", Position, (5, -5), space=3) == [boar]


def test_dormant_components_stay_until_a_despawn(zoo):
    define(zoo, '"game:health": ()')
    with zoo.open() as world:
        entities = [spawn(world), spawn(world), spawn(world, "game:pig")]
        dormant = world._engine.state.by_name["_dormant"]
        with world.transaction() as tx:
            for entity in entities:
                tx._work.write(dormant, entity, ("{}",))
        do(world, "archive", entities[1])
        zoo.delete("pig")
        world.reload()
        assert dormant.entities().tolist() == entities
        do(world, "despawn_many", entities)
        assert len(dormant) == 0


def test_an_entity_is_restored_from_the_archive_and_into_it(world):
    den = spawn(world, "game:den", Health(3, 3), at=(0, 0, 0), extras=[Anim()])
    do(world, "archive", den)
    archived_at = world.tx
    with world.transaction() as tx:
        tx.revive(den)
        tx.set(den, Health(1, 1))
        tx.archive(den)
    with pytest.raises(ws.NotFound, match="is archived"):
        world.restore_entity(den, archived_at, components=[Health])
    assert world.restore_entity(den, archived_at)["revived"]
    assert (world.get(den, Health), world.find(den, Anim), do(world, "children", den)) == (
        Health(3, 3),
        None,
        [den + 1],
    )


def test_verifying_finds_a_wrong_row(zoo):
    world = zoo.memory()
    one, other = spawn(world), spawn(world)
    do(world, "archive", one)
    table = world._engine.state.by_name["_archived"]
    table.put(other, table.read(one))
    table.put(one, (*table.read(one)[:-1], "{"))
    found = "\n".join(check_archived(world._engine))
    assert f"{other} is also live" in found
    assert f"{other} has a record of another entity" in found
    assert f"{one} has a record that cannot be read" in found
