"""Sequences of edits and restarts that must lose nothing, and must leave a world that opens."""

import os
import time
from typing import Annotated

import pytest

import worldstore as ws
from tests.archetypes.zoo import Brain, Diet, Flee, Health, Label, Links, Model, OwnedBy, Position, column, spawn
from tests.engine.refusals import refused


class Seat(ws.Component):
    number: Annotated[int, ws.Unique] = 0


class Belt(ws.Component, requires=(Seat,)):
    pass


def boar(zoo, components, more=""):
    zoo.define("boar", f"persistence: Saved, copyable: true, components: {{{components}}}, {more}")


def edit(zoo, world, components, more=""):
    boar(zoo, components, more)
    world.reload()


def take_away(zoo, world):
    zoo.delete("boar")
    world.reload()


def test_a_value_that_moves_into_the_variants_and_back_is_not_overwritten(zoo):
    boar(zoo, '"diet": (food: "acorn")')
    world = zoo.memory()
    picky = spawn(world, "game:boar", Diet("truffle"))
    edit(zoo, world, '"diet": ()', 'variants: [(id: "a", patch: {"diet": (food: "acorn")})]')
    edit(zoo, world, '"diet": (food: "acorn")')
    assert world.get(picky, Diet) == Diet("truffle")


def test_a_record_that_only_the_variants_complete(zoo):
    variants = 'variants: [(id: "a", patch: {"brain": (plan: Flee(below: 2))})]'
    boar(zoo, '"brain": (plan: Flee(below: 1))')
    with zoo.open() as world:
        entity = spawn(world, "game:boar")
        with world.transaction() as tx:
            early = tx.copy([entity])
        edit(zoo, world, '"brain": (plan: Flee(speed: 3))', variants)
        with world.transaction() as tx:
            assert tx.get(tx.paste(tx.copy([entity]))[entity], Brain).plan == Flee(1)
        with refused("missing_field"), world.transaction() as tx:
            tx.paste(early)
    boar(zoo, '"brain": (plan: Flee(speed: 3), senses: (smell: 4))', variants)
    with zoo.open() as world:
        assert (world.get(entity, Brain).plan, world.get(entity, Brain).senses.smell) == (Flee(1), 4)


def test_a_relation_outlasts_a_definition_that_drops_it(zoo):
    boar(zoo, '"owned_by": ()')
    world = zoo.memory()
    master = spawn(world)
    pet = spawn(world, "game:boar", relations=[OwnedBy(master)])
    edit(zoo, world, "")
    edit(zoo, world, '"owned_by": ()')
    assert world.get(pet, OwnedBy) == OwnedBy(master)


def test_a_component_that_was_dropped_and_came_back_follows_again(zoo):
    boar(zoo, '"model": ()')
    world = zoo.memory()
    plain, own = spawn(world, "game:boar", yaw=2), spawn(world, "game:boar", Model("own"), yaw=2)
    for components in ("", '"model": (asset: "own")', '"model": (asset: "own", yaw: 1)'):
        edit(zoo, world, components)
    assert [world.get(entity, Model) for entity in (plain, own)] == [Model("own", 1), Model("own", 2)]


@pytest.mark.parametrize(("components", "seats"), [('"seat": ()', [0]), ('"belt": ()', [0, 2, 3])])
def test_extras_that_cannot_all_be_reset_to_a_unique_value(zoo, components, seats):
    boar(zoo, components)
    with zoo.open(Seat, Belt) as world:
        spawn(world, "game:boar", extras=[Seat(9)], persistence="Session")
        for number in (1, 2, 3):
            spawn(world, "game:boar", extras=[Seat(number)])
    with zoo.open(Seat, Belt) as world:
        assert column(world, "select number from seat order by entity_id") == seats
        assert world.sql("from entities").num_rows == 3


@pytest.mark.parametrize("restart", [False, True])
def test_extras_wait_offline_until_a_restart(zoo, restart):
    boar(zoo, '"health": ()')
    world = zoo.open()
    entity = spawn(world, "game:boar", extras=[Label("driven"), Health(9, 9)])
    take_away(zoo, world)
    if restart:
        world.close()
        world = zoo.open()
    edit(zoo, world, '"health": (2, 2)')
    plain = (None, Health(2, 2))
    assert (world.find(entity, Label), world.get(entity, Health)) == (
        plain if restart else (Label("driven"), Health(9, 9))
    )
    world.close()
    with zoo.open() as world:
        assert (world.find(entity, Label), world.get(entity, Health)) == plain


def test_an_entity_that_would_be_its_own_ancestor_waits(zoo):
    boar(zoo, "")
    world = zoo.memory()
    top = spawn(world)
    middle = spawn(world, "game:boar", parent=top)
    bottom = spawn(world, parent=middle)
    take_away(zoo, world)
    with world.transaction() as tx:
        tx.attach(top, bottom)
    edit(zoo, world, "")
    assert "ancestors" in column(world, "select reason from offline_entities")[0]
    with world.transaction() as tx:
        tx.detach(top)
    world.reload()
    with world.transaction() as tx:
        assert [tx.parent(entity) for entity in (top, middle, bottom)] == [None, top, middle]


def test_a_child_whose_name_was_taken_waits(zoo):
    boar(zoo, "")
    zoo.define("den", 'children: {"guard": (archetype: "game:boar")}')
    world = zoo.memory()
    den = spawn(world, "game:den")
    zoo.define("den")
    take_away(zoo, world)
    with world.transaction() as tx:
        tx.attach(stand_in := tx.spawn(), den, "guard")
    edit(zoo, world, "")
    assert "already has a child" in column(world, "select reason from offline_entities")[0]
    world.call("world.despawn", entity=stand_in)
    world.reload()
    with world.transaction() as tx:
        assert tx.archetype(tx.child(den, "guard")) == "game:boar"


def test_a_unique_value_passes_from_one_that_goes_offline_to_one_that_returns(zoo):
    boar(zoo, "")
    world = zoo.memory()
    first = spawn(world, "game:boar", Label("chief"))
    zoo.define("pig")
    take_away(zoo, world)
    spawn(world, "game:pig", Label("chief"))
    zoo.delete("pig")
    edit(zoo, world, '"health": (3, 3)')
    assert (world.get(first, Label).text, world.get(first, Health)) == ("chief", Health(3, 3))


def test_a_missed_cascade_that_is_restricted_further_down_waits(zoo):
    boar(zoo, "")
    with zoo.open() as world:
        host = spawn(world)
        guest = spawn(world, "game:boar", Links(host=host))
        holder = spawn(world, Links(anchor=spawn(world, parent=guest)))
        take_away(zoo, world)
        world.call("world.despawn", entity=host)
    boar(zoo, "")
    with zoo.open() as world:
        assert "restrict" in column(world, "select reason from offline_entities")[0]
        world.call("world.despawn", entity=holder)
        world.reload()
        assert world.sql("from offline_entities").num_rows == world.sql("from entities").num_rows == 0


def test_offsets_count_from_the_origin_if_the_parent_has_no_position(zoo):
    boar(zoo, '"position": (y: 5)')
    zoo.define("den", 'children: {"a": (archetype: "game:boar", offset: (1, 0, 3)), "b": (archetype: "game:boar")}')
    with zoo.memory().transaction() as tx:
        children = tx.children(tx.spawn("game:den"))
        assert [tx.get(child, Position) for child in children] == [Position(1, 0, 3), Position(0, 5, 0)]


def test_wrong_spawn_options_are_refused_by_name(zoo):
    boar(zoo, '"position": ()', 'variants: [(id: "near", when: Within((0, 0), 1)), (id: "far")]')
    with zoo.memory().transaction() as tx:
        blueprint = tx.copy([tx.spawn("game:boar", extras=None, relations=None)])
        with refused("invalid_part", match="extras"):
            tx.spawn("game:boar", extras=Health())
        with refused("invalid_coordinate"):
            tx.spawn("game:boar", at=(0, 0, 10**400))
        with refused("invalid_coordinate"):
            tx.paste(blueprint, offset=(0, 0, 10**400))


def test_a_folder_that_cannot_be_read_is_not_taken_as_empty(zoo, monkeypatch):
    zoo.write("mod/boar.ron", '(id: "game:boar")')
    world, scandir = zoo.memory(), os.scandir
    entity = spawn(world, "game:boar")

    def deny(path):
        if str(path).endswith("mod"):
            raise PermissionError(13, "Permission denied", str(path))
        return scandir(path)

    monkeypatch.setattr(os, "scandir", deny)
    with pytest.raises(ws.InvalidWorld, match="cannot be read"):
        world.reload()
    assert world.entity(entity)["archetype"] == "game:boar"


def test_a_large_map_loads_and_is_explained_in_linear_time(zoo):
    def seconds(count):
        skills = ", ".join(f'"k{n}": (sight: 1)' for n in range(count))
        boar(zoo, f'"brain": (skills: {{{skills}}})')
        start = time.process_time()
        assert len(zoo.components("boar")["brain"]["skills"]) == count
        return time.process_time() - start

    assert seconds(6000) < 60 * seconds(300)
