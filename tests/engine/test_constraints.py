"""Unique columns, delete policies, requires and forbids."""

import random

import numpy as np
import pytest

import worldstore as ws
from tests.engine.model import Badge, Child, Deed, Follower, Ghost, Grudge, Health, Position, Realm, module
from tests.engine.refusals import refused
from worldstore.engine import constraints


def batch(*steps):
    """Commit the first step, then run the others as the calls of one atomic batch."""

    @ws.reducer
    def run(tx: ws.Transaction, step: int) -> None:
        steps[step](tx)

    with ws.World.memory(module(run), seed=0) as world:
        world.call(run, step=0)
        world.call_many([(run, {"step": step}) for step in range(1, len(steps))], atomic=True)


def number_by_row(tx, *numbers):
    for (entity, _), number in zip(tx.query(Badge), numbers, strict=True):
        if tx.get(entity, Badge).number != number:
            tx.patch(entity, Badge, number=number)


def number_by_column(tx, *numbers):
    tx.columns(Badge)[1].number[:] = numbers


@pytest.mark.parametrize("number", [number_by_row, number_by_column])
def test_unique_values_can_be_swapped_but_not_shared(world, number):
    with world.transaction() as tx:
        first, _ = tx.spawn(Badge(1)), tx.spawn(Badge(2))
    with world.transaction() as tx:
        number(tx, 2, 1)
    with refused("unique_violation", match="Badge.number"), world.transaction() as tx:
        number(tx, 1, 1)
    assert world.get(first, Badge).number == 2


def test_sorting_a_table_finds_the_clashes_that_searching_for_each_row_does(monkeypatch):
    class Seat(ws.Component, unique=[("hall", "number")]):
        hall: str | None = None
        number: int | None = None

    def outcomes(min_sorted_rows):
        monkeypatch.setattr(constraints, "MIN_SORTED_ROWS", min_sorted_rows)
        chance, found = random.Random(1), []

        def some(values, count):
            return chance.choices([None, *values], k=count)

        with ws.World.memory(ws.Module(Seat)) as world:
            for _ in range(60):
                try:
                    with world.transaction() as tx:
                        tx.despawn_many([entity for entity, _ in tx.query(Seat)][3:])
                        tx.spawn_many(None, 4, ws.patch(Seat, hall=some("ab", 4), number=some(range(5), 4)))
                        if chance.random() < 0.5:
                            entities, seats = tx.columns(Seat)
                            seats.number = some(range(5), len(entities))
                        if chance.random() < 0.5:
                            tx.spawn(Seat("a", chance.randrange(5)))
                    found.append(None)
                except ws.ConstraintViolation as error:
                    found.append(str(error))
        return found

    searched = outcomes(10**9)
    assert outcomes(1) == searched
    assert 10 < searched.count(None) < 50


@pytest.mark.parametrize("number", [number_by_row, number_by_column])
def test_a_later_call_cannot_take_back_a_unique_value_that_it_gave_away(number):
    with refused("unique_violation") as caught:
        batch(
            lambda tx: (tx.spawn(Badge(1)), tx.spawn(Badge(2))),
            lambda tx: number(tx, 3, 1),
            lambda tx: number(tx, 1, 1),
        )
    assert caught.value.index == 1


def test_a_later_call_cannot_take_back_a_unique_value_through_columns_of_some_rows():
    with refused("unique_violation"):
        batch(
            lambda tx: (tx.spawn(Badge(1), Health()), tx.spawn(Badge(2))),
            lambda tx: number_by_row(tx, 3, 1),
            lambda tx: tx.columns(Badge, Health)[1].number.fill(1),
        )


@pytest.mark.parametrize("count", [2, 200])
@pytest.mark.parametrize("then_lent", [False, True])
def test_spawn_many_cannot_repeat_a_unique_value(world, count, then_lent):
    with refused("unique_violation"), world.transaction() as tx:
        tx.spawn_many(None, count, Badge(1))
        if then_lent:
            tx.columns(Badge)


def test_none_is_not_a_unique_value(world):
    with world.transaction() as tx:
        assert [tx.table(Deed).insert(Deed(0, None, None)).id for _ in range(2)] == [1, 2]


def test_restrict_holds_until_the_row_lets_go(world):
    with world.transaction() as tx:
        keeper = tx.spawn()
        deed = tx.table(Deed).insert(Deed(0, keeper, "mill"))
    with refused("restricted", match="Deed.keeper"), world.transaction() as tx:
        tx.despawn(keeper)
    with world.transaction() as tx:
        tx.despawn(keeper)
        tx.table(Deed).delete(deed)
    with refused("unknown_entity"):
        world.entity(keeper)


def test_a_later_call_cannot_put_back_a_row_whose_entity_is_gone():
    with refused("dangling_reference"):
        batch(
            lambda tx: tx.table(Deed).insert(Deed(1, tx.spawn(Health()), None)),
            lambda tx: (tx.table(Deed).delete(1), tx.despawn(tx.query(Health)[0][0])),
            lambda tx: tx.table(Deed).insert(Deed(1, (200 << 56) + 1, None)),
        )


def test_a_column_cannot_put_back_a_cleared_reference(world):
    with world.transaction() as tx:
        leader = tx.spawn()
        tx.spawn(Follower(leader))
    with refused("dangling_reference", match="Follower.leader"), world.transaction() as tx:
        tx.despawn(leader)
        tx.columns(Follower)[1].leader = leader


@pytest.mark.parametrize("count", [1, 200])
def test_a_reference_must_name_a_live_entity(world, count):
    with refused("dangling_reference"), world.transaction() as tx:
        tx.spawn_many(None, count, Child(7))


def test_a_detached_child_outlives_its_parent(world):
    with world.transaction() as tx:
        parent = tx.spawn()
        kept, lost = (tx.spawn(Child(parent), Health(), owner="a" * 64) for _ in range(2))
        tx.table(Grudge).insert(Grudge(kept, lost, 1))
        tx.table(Realm).patch(king=lost)
    with world.transaction() as tx:
        tx.remove(kept, Child)
        tx.despawn(parent)
    with world.transaction() as tx:
        assert tx.query() == [(kept,)]
        assert tx.query(Health) == [(kept, Health())]
        assert (len(tx.table(Grudge)), tx.table(Realm).get().king) == (0, None)


@pytest.mark.parametrize("committed", [True, False])
def test_a_cascade_follows_a_long_ring(world, committed):
    def ring(tx):
        first = tx.spawn() + 1
        tx.spawn_many(None, 3000, ws.patch(Child, parent=np.roll(np.arange(first, first + 3000, dtype=np.uint64), 1)))

    if committed:
        with world.transaction() as tx:
            ring(tx)
    with world.transaction() as tx:
        if not committed:
            ring(tx)
        tx.despawn(tx.query(Child)[0][0])
        assert len(tx.query()) == 1


def test_a_required_component_comes_along_and_must_stay(world):
    with world.transaction() as tx:
        entity = tx.spawn()
        tx.set(entity, Follower())
        assert tx.get(entity, Position) == Position()
    with refused("required_component", match="Follower"), world.transaction() as tx:
        tx.remove(entity, Position)
    with world.transaction() as tx:
        assert tx.remove(entity, Position) and tx.remove(entity, Follower)


def test_forbidden_components_can_be_exchanged_but_not_combined(world):
    with world.transaction() as tx:
        entity = tx.spawn(Ghost())
    with refused("forbidden_component"), world.transaction() as tx:
        tx.set(entity, Badge())
    with world.transaction() as tx:
        tx.set(entity, Badge())
        tx.remove(entity, Ghost)
    assert world.find(entity, Ghost) is None
