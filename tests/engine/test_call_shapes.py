"""A call that is nearly right works or is refused. It never just finds nothing."""

import numpy as np
import pytest

import worldstore as ws
from tests.engine.refusals import refused

ORIGIN = (0, 0, 0)


class Position(ws.Component, spatial=("x", "y", "z")):
    x: float = 0.0
    y: float = 0.0
    z: float = 0.0


class Asleep(ws.Component):
    pass


class Score(ws.Table, primary_key="id"):
    id: int


class Weather(ws.Singleton):
    wind: int = 0


class Rang(ws.Event):
    times: int


@ws.reducer
def ring(tx: ws.Transaction) -> None:
    tx.emit(Rang(1))


@pytest.fixture
def world():
    with ws.World.memory(ws.Module(Position, Asleep, Score, Weather, Rang, ring)) as world:
        with world.transaction() as tx:
            tx.spawn(Position())
            tx.spawn(Position(), Asleep())
            tx.table(Score).insert(Score(1))
            tx.table(Score).insert(Score(2))
        yield world


@pytest.mark.parametrize(
    ("read", "expected"),
    [
        (lambda tx: tx.query(Position, without={Asleep}), [(1, Position())]),
        (lambda tx: tx.query(Position, without=None), [(1, Position()), (2, Position())]),
        (lambda tx: tx.in_chunk(Position, np.array([0, 0])), [1, 2]),
        (lambda tx: tx.table(Score).range("id", after=()), [Score(1), Score(2)]),
        (lambda tx: tx.table(Score).range("id", after=(), reverse=True), [Score(2), Score(1)]),
        (lambda tx: tx.table(Score).range("id", limit=np.int64(1)), [Score(1)]),
    ],
)
def test_these_work(world, read, expected):
    with world.transaction() as tx:
        assert read(tx) == expected


@pytest.mark.parametrize(
    ("read", "code", "words"),
    [
        (lambda tx: tx.in_chunk(Position, 0, 0), "wrong_type", "layer"),
        (lambda tx: tx.in_chunk(Position, ORIGIN), "invalid_coordinate", "chunk_x, chunk_z"),
        (lambda tx: tx.within(Position, ORIGIN, 1, tag=["a"]), "wrong_type", "tag"),
        (lambda tx: tx.nearest(Position, ORIGIN, 1, 5.0), "wrong_type", "layer"),
        (lambda tx: tx.within(Position, {3, 2, 1}, 1), "invalid_coordinate", "x, y, z"),
        (lambda tx: tx.within(Position, Position(), 1), "invalid_coordinate", "x, y, z"),
        (lambda tx: tx.query(Position, tag=("a",)), "wrong_type", "tag"),
        (lambda tx: tx.columns([Position, Asleep]), "unknown_component", "separate arguments"),
        (lambda tx: tx.table(Score).range(None), "unknown_index", "Valid names: id"),
        (lambda tx: tx.table(Weather).insert(Weather()), "duplicate_key", "upsert"),
    ],
)
def test_these_are_refused(world, read, code, words):
    with refused(code, match=words), world.transaction() as tx:
        read(tx)


@pytest.mark.parametrize("calls", [("ring", {}), [ring, {}], {"reducer": "ring"}, "ring", None])
def test_one_call_is_not_a_list_of_calls(world, calls):
    with refused("invalid_call", match="a list of calls"):
        world.call_many(calls)


def test_a_wrong_field_of_a_call_is_named(world):
    misspelt, missing = world.call_many([{"reducer": "ring", "arg": {}}, {"args": {}}])
    assert (misspelt.code, str(misspelt)) == ("invalid_call", "A call has no field 'arg'. Did you mean 'args'?")
    assert (missing.code, str(missing)) == ("invalid_call", "A call needs the field 'reducer'.")


def test_reads_take_what_other_reads_give(world):
    (nearest,) = world.near(ORIGIN, limit=np.int64(1))["entities"]
    assert world.entity(nearest["entity_id"]) == world.entity(1)


def test_events_are_named_by_class_or_by_one_name(world):
    world.call(ring)
    assert [event["kind"] for event in world.events(kind=Rang)["events"]] == ["rang"]
    for options in ({"kind": ["rang"]}, {"tag": ["loud"]}):
        with refused("wrong_type"):
            world.events(**options)
