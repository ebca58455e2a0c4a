"""What a reducer can rely on."""

from datetime import UTC, datetime, timedelta
from typing import Annotated

import numpy as np
import pytest

import worldstore as ws
from tests.engine.refusals import refused

ALICE = ws.Identity("a" * 64)


class Health(ws.Component, key="test:hit-points"):
    current: ws.i32 = 1
    regain: float = 0.0
    alive: bool = True
    note: str = ""


class Bag(ws.Component):
    items: list[str]
    counts: dict[str, list[int]]


class Score(ws.Table, indexes=[("game", "points")]):
    id: Annotated[ws.u8, ws.AutoIncrement]
    game: str
    points: int


class Weather(ws.Singleton):
    rain: float = 0.5


class Stranger(ws.Component):
    """Not in the module."""

    value: int = 0


@ws.reducer
def hurt(tx: ws.Transaction, target: ws.Entity, amount: int) -> int:
    tx.patch(target, Health, current=tx.get(target, Health).current - amount)
    return tx.get(target, Health).current


@ws.reducer
def hurt_twice(tx: ws.Transaction, target: ws.Entity, crash: bool = False) -> int:
    hurt(tx, target, 1)
    return hurt(tx, target, 1) // (not crash)


@ws.reducer
def miscount(tx: ws.Transaction, target: ws.Entity) -> int:
    return str(hurt(tx, target, 1))


@ws.reducer
def roll(tx: ws.Transaction, keep: bool = True) -> float:
    if not keep:
        raise ws.Rejected("peeked", str(tx.random.random()))
    return tx.random.random()


@ws.on_init
def populate(tx: ws.Transaction) -> None:
    tx.spawn(Health(10))
    tx.table(Weather).patch(rain=tx.table(Weather).get().rain * 2)


MODULE = ws.Module(Health, Bag, Score, Weather, hurt, hurt_twice, miscount, roll, populate)


@pytest.fixture
def world():
    with ws.World.memory(MODULE) as world:
        yield world


def test_on_init_runs_once_and_after_singletons_exist(tmp_path):
    for _ in range(2):
        with ws.World.open(MODULE, tmp_path) as world, world.transaction() as tx:
            assert (tx.query(Health), list(tx.table(Weather))) == ([(1, Health(10))], [Weather(1.0)])


def test_a_failed_on_init_leaves_the_world_new(tmp_path):
    @ws.on_init
    def crash(tx: ws.Transaction) -> None:
        raise KeyError(tx.spawn(Health(99)))

    with refused("reducer_failed", match="on_init"):
        ws.World.open(ws.Module(Health, Bag, Score, Weather, crash), tmp_path)
    with ws.World.open(MODULE, tmp_path) as world:
        assert world.get(1, Health) == Health(10)


def test_a_reducer_called_as_a_function_shares_the_transaction(world):
    assert (world.call(hurt_twice, target=1), world.tx) == (8, 2)


def test_a_crash_rolls_back_and_keeps_its_cause(world):
    with refused("reducer_failed", ws.ReducerFailed, "hurt_twice raised ZeroDivisionError") as caught:
        world.call(hurt_twice, target=1, crash=True)
    assert isinstance(caught.value.__cause__, ZeroDivisionError)
    assert (world.get(1, Health).current, world.tx) == (10, 1)


def test_a_result_of_the_wrong_type_rolls_back(world):
    with refused("invalid_result"):
        world.call(miscount, target=1)
    assert world.get(1, Health).current == 10


@pytest.mark.parametrize(
    ("code", "fields"),
    [
        ("invalid_value", {"current": 1.0}),
        ("invalid_value", {"current": True}),
        ("invalid_value", {"current": None}),
        ("invalid_value", {"alive": 1}),
        ("invalid_value", {"note": "\ud800"}),
        ("invalid_value", {"curent": 1}),
        ("out_of_range", {"current": 2**31}),
        ("out_of_range", {"current": np.int64(2**31)}),
    ],
)
def test_a_wrong_value_rolls_back_the_whole_transaction(world, code, fields):
    with refused(code, match="Health"), world.transaction() as tx:
        tx.spawn(Health())
        tx.patch(1, Health, regain=2.0, **fields)
    with world.transaction() as tx:
        assert tx.query(Health) == [(1, Health(10))]


def test_numpy_scalars_become_python_values(world):
    with world.transaction() as tx:
        tx.set(np.uint64(1), Health(np.int8(3), np.float32(0.5), np.True_, np.str_("cut")))
        tx.patch(np.int32(1), Health, current=np.uint64(4))
        row = tx.get(np.uint64(1), Health)
    assert row == world.get(1, Health) == Health(4, 0.5, True, "cut")
    assert [type(getattr(row, name)) for name in row.__struct_fields__] == [int, float, bool, str]


def test_lists_and_dicts_are_never_shared(world):
    bag = Bag(["rope"], {"coins": [1]})
    with world.transaction() as tx:
        tx.set(1, bag)
        for held in (bag, tx.get(1, Bag), tx.query(Bag)[0][1], tx.table(Bag).get(1)):
            held.items.append("torch")
            held.counts["coins"].append(2)
    world.get(1, Bag).counts.clear()
    assert world.get(1, Bag) == Bag(["rope"], {"coins": [1]})


def test_writes_that_cancel_out_commit_nothing(world):
    with world.transaction() as tx:
        tx.remove(1, Health)
        tx.set(1, Health(3))
        tx.patch(1, Health, current=10)
    assert world.tx == 1


def test_the_sign_of_a_zero_is_a_change(world):
    with world.transaction() as tx:
        tx.patch(1, Health, regain=-0.0)
    assert str(world.get(1, Health).regain) == "-0.0"


def test_a_committed_id_is_never_used_again(world):
    with world.transaction() as tx:
        tx.despawn(tx.spawn())
        tx.table(Score).delete(tx.table(Score).insert(Score(0, "go", 1)))
    with world.transaction() as tx:
        assert (tx.spawn(), tx.table(Score).insert(Score(0, "go", 1)).id) == (3, 2)


def test_a_component_goes_by_class_table_name_or_key(world):
    with world.transaction() as tx:
        assert tx.get(1, Health) == tx.get(1, "health") == tx.get(1, "test:hit-points")


@pytest.mark.parametrize(
    ("code", "operation"),
    [
        ("unknown_entity", lambda tx: tx.get(2, Health)),
        ("unknown_entity", lambda tx: tx.get(-1, Health)),
        ("unknown_entity", lambda tx: tx.patch(2**70, Health, current=1)),
        ("unknown_entity", lambda tx: tx.remove(2, Health)),
        ("unknown_entity", lambda tx: tx.despawn(2)),
        ("unknown_entity", lambda tx: tx.set_owner(2, ALICE)),
        ("missing_component", lambda tx: tx.get(1, Bag)),
        ("missing_field", lambda tx: tx.spawn(ws.patch(Bag, items=[]))),
        ("wrong_type", lambda tx: tx.get(True, Health)),
        ("wrong_type", lambda tx: tx.despawn_many(1)),
        ("unknown_component", lambda tx: tx.get(1, "helth")),
        ("unknown_component", lambda tx: tx.set(1, Stranger())),
        ("unknown_archetype", lambda tx: tx.spawn("test:boar")),
        ("invalid_part", lambda tx: tx.spawn(Health)),
        ("invalid_identity", lambda tx: tx.set_owner(1, "alice")),
        ("unknown_row", lambda tx: tx.table(Score).get(1)),
        ("unknown_field", lambda tx: tx.table(Score).where(gaem="go")),
        ("unknown_index", lambda tx: tx.table(Score).range("points")),
        ("wrong_key", lambda tx: tx.table(Score).find(1, 2)),
        ("wrong_key", lambda tx: tx.table(Score).range("game", ("go", 1, 2))),
        ("out_of_range", lambda tx: tx.table(Score).range("game", limit=-1)),
        ("out_of_range", lambda tx: [tx.table(Score).insert(Score(id, "go", 0)) for id in (255, 0)]),
        ("key_changed", lambda tx: tx.table(Score).patch(tx.table(Score).insert(Score(0, "go", 0)).id, id=9)),
        ("read_only", lambda tx: tx.table(Weather).delete()),
        ("read_only", lambda tx: tx.table("health").insert(Health())),
    ],
)
def test_each_misuse_has_its_code(world, code, operation):
    with refused(code), world.transaction() as tx:
        operation(tx)


@pytest.mark.parametrize("reverse", [False, True])
def test_a_queue_can_be_emptied_while_it_is_refilled(world, reverse):
    with world.transaction() as tx:
        for points in range(0, 40, 2):
            tx.table(Score).insert(Score(0, "go", points))
    taken = []
    with world.transaction() as tx:
        scores = tx.table(Score)
        while front := scores.range(("game", "points"), "go", reverse=reverse, limit=1):
            taken.append(front[0].points)
            scores.delete(front[0])
            if taken[-1] == 20:
                scores.insert(Score(0, "go", 21))
        assert len(scores) == 0
    evens = sorted(range(0, 40, 2), reverse=reverse)
    assert taken == [*evens[: evens.index(20) + 1], 21, *evens[evens.index(20) + 1 :]]


def test_a_table_can_be_changed_while_it_is_iterated(world):
    with world.transaction() as tx:
        scores = tx.table(Score)
        scores.insert(Score(0, "go", 1))
        for score in scores:
            scores.insert(ws.replace(score, id=0))
        assert [score.id for score in scores] == [1, 2]


@pytest.mark.parametrize(
    "use",
    [
        lambda tx, table: tx.get(1, Health),
        lambda tx, table: tx.spawn(),
        lambda tx, table: tx.now,
        lambda tx, table: tx.random,
        lambda tx, table: len(table),
        lambda tx, table: list(table),
        lambda tx, table: table.find(1),
        lambda tx, table: table.where(id=-1),
        lambda tx, table: table.range("game"),
        lambda tx, table: table.insert(Score(0, "go", 1)),
    ],
)
def test_a_kept_transaction_or_table_raises_even_during_another(world, use):
    with world.transaction() as kept:
        table = kept.table(Score)
    with refused("transaction_ended", ws.UsageError), world.transaction():
        use(kept, table)


@pytest.mark.parametrize(
    "use",
    [
        lambda world: world.call(hurt, target=1, amount=1),
        lambda world: world.call_many([(hurt, {"target": 1, "amount": 1})]),
        lambda world: world.transaction().__enter__(),
        lambda world: world.get(1, Health),
        lambda world: world.entity(1),
        lambda world: world.close(),
    ],
)
def test_using_the_world_inside_a_transaction_raises_and_spoils_nothing(world, use):
    with world.transaction() as tx:
        tx.patch(1, Health, current=5)
        with refused("nested_transaction", ws.UsageError):
            use(world)
    assert world.get(1, Health).current == 5


def test_a_closed_world_takes_no_calls(world):
    world.close()
    with refused("world_closed"):
        world.call(hurt, target=1, amount=1)


def test_now_is_fixed_and_never_goes_back():
    clock = ws.ManualClock(start := datetime(2030, 1, 1, tzinfo=UTC))
    with ws.World.memory(MODULE, clock=clock) as world:
        clock.advance(hours=2)
        with world.transaction() as tx:
            clock.advance(5)
            tx.spawn()
            assert tx.now == start + timedelta(hours=2)
        clock.set(start)
        with world.transaction() as tx:
            assert tx.now == start + timedelta(hours=2)


def test_a_clock_needs_a_time_zone():
    with pytest.raises(ws.InvalidArguments, match="time zone"):
        ws.ManualClock(datetime.fromisoformat("2030-01-01"))


def test_random_follows_the_seed():
    def rolls(seed):
        with ws.World.memory(MODULE, seed=seed) as world:
            return world.call_many([(roll, {})] * 3)

    assert rolls(1) == rolls(1)
    assert len({*rolls(1), *rolls(2)}) == 6


def test_a_roll_that_was_rolled_back_does_not_come_again(world):
    with refused("peeked") as caught:
        world.call(roll, keep=False)
    assert world.call(roll) != float(caught.value.message)


def test_a_stored_world_is_unpredictable_without_a_seed(tmp_path):
    with ws.World.open(MODULE, tmp_path / "a") as one, ws.World.open(MODULE, tmp_path / "b") as other:
        assert one.call(roll) != other.call(roll)


def test_an_owner_is_given_changed_and_cleared(world):
    with world.transaction() as tx:
        entity = tx.spawn(owner="A" * 64)
        assert (tx.owner(entity), tx.owner(1), tx.caller) == (ALICE, None, ws.ADMIN)
        tx.set_owner(1, ALICE)
        tx.set_owner(entity, None)
    assert (world.entity(1)["owner"], world.entity(entity)["owner"]) == (ALICE, None)


def test_a_class_in_place_of_a_row_is_named_as_that():
    class Tag(ws.Component):
        pass

    with (
        ws.World.memory(ws.Module(Tag)).transaction() as tx,
        refused("unknown_component", match="in place of an instance"),
    ):
        tx.set(tx.spawn(), Tag)
