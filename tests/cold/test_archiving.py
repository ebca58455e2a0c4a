"""Archiving and reviving, within one run of a world."""

import math
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest

import worldstore as ws
from tests.archetypes.zoo import (
    Brain,
    Diet,
    Flee,
    Ghost,
    Health,
    Heat,
    Label,
    Links,
    Position,
    Senses,
    Sundries,
    spawn,
)
from tests.cold.calls import BOAR, do, refusal


def test_an_entity_returns_as_it_left(world):
    with world.transaction() as tx:
        friend = tx.spawn()
        brain = Brain(plan=Flee(3), skills={"b": Senses(1), "a": Senses(2)}, route=[(1, 2**63 - 1)])
        sundries = Sundries(datetime(1, 1, 1, tzinfo=UTC), timedelta(microseconds=-1), b"\0\xff", math.inf, "é\0😀")
        parts = (brain, sundries, Diet("acorn"), Links(friend, seen=[friend]), Heat(0.1))
        boar = tx.spawn("game:boar", *parts, at=(1, 2, 3), scale=0.1, owner="ab" * 32, extras=[Label("x")])
        tx.remove(boar, Health)
        tx.set_tags(boar, ["old"])
        tx.attach(boar, friend, "pet")
        record = tx.record(boar)
    was = world.entity(boar)
    with world.transaction() as tx:
        tx.archive(boar)
        assert (tx.is_archived(boar), tx.exists(boar), tx.find(boar, Brain)) == (True, False, None)
        assert (tx.children(friend), tx.within(Position, (1, 2, 3), 1), tx.query(Label)) == ([], [], [])
    with world.transaction() as tx:
        assert tx.revive(boar) is True
        assert (tx.record(boar), tx.child(friend, "pet"), tx.is_archived(boar)) == (record, boar, False)
        assert tx.within(Position, (1, 2, 3), 1, "ground") == [boar]
    assert world.entity(boar) == was | {"tx": world.tx}


def test_a_round_trip_within_a_transaction_changes_no_row(world):
    boar = spawn(world, "game:boar")
    with world.transaction() as tx:
        tx.archive(boar)
        tx.revive(boar)
    assert (world.log()["transactions"][-1]["changed"].get("health", 0), world.get(boar, Health)) == (0, Health(5, 5))


def test_a_rollback_undoes_both(world):
    one, other = spawn(world, "game:boar"), spawn(world, "game:boar")
    do(world, "archive", other)
    with pytest.raises(ZeroDivisionError), world.transaction() as tx:
        tx.archive(one)
        tx.revive(other)
        raise ZeroDivisionError
    assert (do(world, "is_archived", one), do(world, "is_archived", other)) == (False, True)


def test_no_hook_runs_and_references_stay(zoo):
    calls = []

    @ws.on_add(Health)
    def added(tx, entity):
        calls.append("added")

    @ws.on_remove(Health)
    def removed(tx, entity):
        calls.append("removed")

    world = zoo.memory(BOAR, added, removed)
    boar = spawn(world, "game:boar")
    fan = spawn(world, Links(boar, boar, boar))
    do(world, "archive", boar)
    late = do(world, "spawn_many", None, 200, Links(host=boar))
    assert do(world, "revive", boar)
    assert (calls, world.get(fan, Links), world.get(late[0], Links).host) == (["added"], Links(boar, boar, boar), boar)


def test_the_wrong_entity_is_refused(zoo):
    @ws.reducer(public=True)
    def poke(tx, entity: ws.Entity):
        tx.get(entity, Health)

    world = zoo.memory(BOAR, poke)
    live, cold = spawn(world, "game:boar"), spawn(world, "game:boar")
    do(world, "archive", cold)
    error = refusal(world, "get", cold, Health)
    assert (error.code, error.status, "tx.revive" in error.hint) == ("archived_entity", 404, True)
    assert refusal(world, "archive_many", [live, cold]).code == "archived_entity"
    assert refusal(world, "archive_many", [live, 99]).code == "unknown_entity"
    assert refusal(world, "revive_many", [cold, live]).code == "not_archived"
    assert refusal(world, "revive", 99).code == "unknown_entity"
    assert refusal(world, "archive", "boar").status == refusal(world, "revive_many", 3).status == 422
    assert refusal(world, "load_chunk", Health, 0).code == "not_spatial"
    assert refusal(world, "load_chunk", Position, (0, 0, 0)).code == "invalid_coordinate"
    with pytest.raises(ws.NotFound) as raised:
        world.as_caller("ab" * 32).call(poke, entity=cold)
    assert raised.value.code == "unknown_entity"


def test_what_the_commit_would_refuse_is_not_archived(world):
    boar = spawn(world, "game:boar")
    with world.transaction() as tx:
        tx.set(boar, Ghost())
        with pytest.raises(ws.ConstraintViolation, match="forbids"):
            tx.archive(boar)
        tx.remove(boar, Ghost)
        _, position = tx.columns(Position)
        position.x[0] = math.nan
        with pytest.raises(ws.InvalidArguments, match="finite"):
            tx.archive(boar)
        position.x[0] = 70
        tx.archive(boar)
    assert do(world, "load_chunk", Position, (2, 0)) == [boar]


def test_children_go_and_return_with_their_parent(world):
    den = spawn(world, "game:den", at=(0, 0, 0))
    guard, cub = den + 1, spawn(world, "game:boar", parent=den + 1)
    assert do(world, "archive_many", [guard, den, den]).tolist() == [den, guard, cub]
    assert do(world, "revive_many", [den]).tolist() == [den, guard, cub]
    assert (do(world, "child", den, "guard"), do(world, "children", guard)) == (guard, [cub])


def test_a_child_that_left_its_archived_parent_stays_apart(world):
    den = spawn(world, "game:den", at=(0, 0, 0))
    with world.transaction() as tx:
        tx.archive(den)
        assert (tx.revive_many([den + 1]).tolist(), tx.parent(den + 1)) == ([den + 1], den)
        tx.detach(den + 1)
        tx.archive(den + 1)
        tx.despawn(den)
        assert tx.revive(den + 1)


@pytest.mark.parametrize("count", [1, 200])
def test_despawning_takes_the_archived_children_and_fires_delete_policies(world, count):
    dens = do(world, "spawn_many", "game:den", count, at=(0, 0, 0))
    guard = int(dens[0]) + 1
    fan, flea = spawn(world, Links(friend=guard)), spawn(world, Links(host=guard))
    keeper = spawn(world, Links(anchor=guard))
    do(world, "archive_many", dens)
    with pytest.raises(ws.ConstraintViolation, match="cannot be despawned"):
        do(world, "despawn_many", dens)
    do(world, "despawn_many", [*dens, keeper])
    assert (world.get(fan, Links).friend, do(world, "exists", flea)) == (None, False)
    assert refusal(world, "revive", guard).code == "unknown_entity"


def test_missed_delete_policies_apply_on_return(world):
    gone = spawn(world)
    cleared, doomed = spawn(world, Links(friend=gone, anchor=gone)), spawn(world, Links(host=gone), Label("taken"))
    orphan, second = spawn(world, parent=gone), spawn(world, Links(host=doomed))
    bound, fan = spawn(world, Links(anchor=doomed)), spawn(world, Links(friend=second))
    do(world, "archive_many", [cleared, doomed, orphan, second, bound])
    do(world, "despawn", gone)
    spawn(world, Label("taken"))
    assert do(world, "revive", orphan) is False
    assert do(world, "revive_many", [cleared, doomed, second, bound]).tolist() == [cleared, bound]
    assert [world.get(entity, Links) for entity in (cleared, bound, fan)] == [Links()] * 3
    assert not any(do(world, "is_archived", entity) for entity in (doomed, orphan, second))


def test_a_doomed_entity_waits_while_a_column_restricts_its_despawn(world):
    host = spawn(world)
    flea = spawn(world, Links(host=host))
    keeper = spawn(world, Links(anchor=flea))
    do(world, "archive", flea)
    do(world, "despawn", host)
    assert refusal(world, "revive", flea).code == "restricted"
    do(world, "despawn", keeper)
    assert do(world, "revive", flea) is False


def test_a_taken_unique_value_stops_the_whole_revive(world):
    parent = spawn(world, "game:boar")
    first = spawn(world, Label("king"), parent=parent)
    do(world, "archive", parent)
    second = spawn(world, Label("king"))
    error = refusal(world, "revive", parent)
    assert error.code == "unique_violation"
    assert error.message.startswith(f"Entity {first} cannot be revived. Entity {second} has taken")
    do(world, "archive", second)
    assert refusal(world, "revive_many", [parent, second]).code == "unique_violation"
    assert do(world, "revive", parent)


def test_a_taken_name_or_a_cycle_stops_a_revive(world):
    den = spawn(world, "game:den", at=(0, 0, 0))
    do(world, "archive", den + 1)
    other = spawn(world)
    do(world, "attach", other, den, "guard")
    assert refusal(world, "revive", den + 1).code == "duplicate_child"
    do(world, "archive", other)
    assert refusal(world, "revive_many", [den + 1, other]).code == "duplicate_child"

    top = spawn(world)
    middle = spawn(world, parent=top)
    bottom = spawn(world, parent=middle)
    with world.transaction() as tx:
        tx.archive(middle)
        tx.revive(bottom)
        tx.attach(top, bottom)
    assert refusal(world, "revive", middle).code == "parent_cycle"


def test_a_long_chain_needs_no_recursion(world):
    with world.transaction() as tx:
        chain = [tx.spawn()]
        for _ in range(3000):
            chain.append(tx.spawn(parent=chain[-1]))
    assert do(world, "archive_many", chain[:1]).tolist() == do(world, "revive_many", chain[:1]).tolist() == chain


def test_chunks_unload_and_load(world):
    here = do(world, "spawn_many", "game:boar", 300, at=np.full((300, 3), -1.0)).tolist()
    den = spawn(world, "game:den", at=(-1, 0, -1))
    elsewhere = [spawn(world, "game:boar", at=(-1, 0, -1), space=2), spawn(world, "game:boar", at=(1, 0, -1))]
    with world.transaction() as tx:
        assert tx.unload_chunk(Position, (-1, -1), tag="beast") == here
        assert tx.archived_in_chunk(Position, (-1, -1)) == here
    with world.transaction() as tx:
        assert tx.unload_chunk("position", tx.chunk_index(Position, (-1, 0, -1))) == [den, den + 1]
        assert [entity for entity, _ in tx.query(Position)] == elsewhere
        assert tx.load_chunk(Position, (-1, -1), space=2) == tx.load_chunk(Position, (-1, -1), tag="none") == []
        assert tx.load_chunk(Position, (-1, -1), "ground") == here
        assert tx.load_chunk(Position, (-1, -1)) == [den, den + 1]
        assert tx.load_chunk(Position, (-1, -1)) == tx.unload_chunk(Position, (9, 9)) == []


def test_an_entity_is_filed_under_the_component_that_unloaded_it(zoo):
    class Pin(ws.Component, spatial=("u", "v")):
        u: float = 0.0
        v: float = 0.0

    world = zoo.memory(Pin)
    both, unplaced = spawn(world, Position(), Pin()), spawn(world)
    with world.transaction() as tx:
        tx.archive(unplaced)
        assert tx.unload_chunk(Pin, (0, 0)) == [both]
        assert (tx.load_chunk(Position, (0, 0)), tx.load_chunk(Pin, 0), tx.load_chunk(Pin, (0, 0))) == ([], [], [both])
