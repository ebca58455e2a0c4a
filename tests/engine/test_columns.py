"""`spawn_many` and `tx.columns`."""

from datetime import UTC, datetime, timedelta
from enum import Enum
from typing import Annotated

import numpy as np
import pytest

import worldstore as ws
from tests.engine.refusals import refused

NOON = datetime(2020, 1, 1, 12, tzinfo=UTC)


class Mood(Enum):
    CALM = 1
    WILD = 2


class Place(ws.Component, spatial=("x", "y", "z")):
    x: ws.f32 = 0.0
    y: float = 0.0
    z: ws.i32 = 0


class Body(ws.Component):
    size: ws.u8 = 1
    speed: Annotated[ws.f32, ws.Index] = 0.0
    awake: bool = True
    born: datetime = NOON
    mood: Mood = Mood.CALM
    name: str | None = None
    scars: list[int] = ws.field(default_factory=list)


class Marker(ws.Component):
    pass


MODULE = ws.Module(
    Place,
    Body,
    Marker,
    ws.Archetype("test:boar", Body(scars=[1]), Place(y=5), tags="beast"),
    limits={"spawn_count": 999},
)


@pytest.fixture
def world():
    with ws.World.memory(MODULE) as world:
        with world.transaction() as tx:
            tx.spawn_many("test:boar", 3)
        yield world


def everything(world):
    with world.transaction() as tx:
        entities = [entity for (entity,) in tx.query()]
        near = tx.within(Place, (0, 0, 0), 40)
        order = tx.table(Body).range("speed")
    return [world.entity(entity) for entity in entities], near, order


@pytest.mark.parametrize("count", [0, 1, 127, 128])
@pytest.mark.parametrize("archetype", [None, "test:boar"])
@pytest.mark.parametrize(
    "parts",
    [
        lambda n: [],
        lambda n: [Marker(), Body(size=9), Place()],
        lambda n: [Place(1, 2, 3)],
        lambda n: [ws.patch(Place, y=n * 2.5), ws.patch("body", speed=n / 7, awake=n % 2 == 0, scars=[4, 5])],
        lambda n: [ws.patch(Body, size=n), Body(name="all alike"), ws.patch(Place, x=n), Place()],
    ],
    ids=["bare", "whole", "own place", "varying", "overridden"],
)
def test_spawn_many_equals_single_spawns(count, archetype, parts):
    points = np.arange(count * 3).reshape(count, 3) * [0.1, -0.2, 1]
    with ws.World.memory(MODULE) as singly, ws.World.memory(MODULE) as together:
        with singly.transaction() as tx:
            ids = [tx.spawn(archetype, *parts(n), at=points[n], owner="a" * 64) for n in range(count)]
        with together.transaction() as tx:
            assert tx.spawn_many(archetype, count, *parts(np.arange(count)), at=points, owner="a" * 64).tolist() == ids
        assert everything(together) == everything(singly)


def test_spawn_many_keeps_none_of_the_callers_arrays(world):
    points, sizes = np.ones((200, 3)), np.ones(200, np.uint8)
    with world.transaction() as tx:
        entities = tx.spawn_many(None, 200, ws.patch(Body, size=sizes), at=points)
        last = int(entities[-1])
        points[:], sizes[:], entities[:] = 9, 9, 9
    assert (world.get(last, Place), world.get(last, Body).size) == (Place(1, 1, 1), 1)


@pytest.mark.parametrize(
    ("code", "count", "parts", "at"),
    [
        ("out_of_range", -1, [], None),
        ("out_of_range", True, [], None),
        ("too_many_entities", 1000, [], None),
        ("invalid_coordinate", 3, [], np.zeros((2, 3))),
        ("invalid_coordinate", 2, [], np.zeros((2, 2))),
        ("invalid_coordinate", 2, [], [(0, 0, 0), (0, 0, 0.5)]),
        ("invalid_value", 3, [ws.patch(Body, size=[1, 2])], None),
        ("invalid_value", 2, [ws.patch(Body, size=np.ones(2))], None),
        ("out_of_range", 2, [ws.patch(Body, size=np.array([1, 256]))], None),
        ("out_of_range", 2, [ws.patch(Body, speed=np.array([1, 1e39]))], None),
    ],
)
def test_a_refused_spawn_many_takes_no_ids(world, code, count, parts, at):
    with world.transaction() as tx:
        with refused(code):
            tx.spawn_many("test:boar", count, *parts, at=at)
        assert tx.spawn() == 4


def test_columns_of_every_sort_are_written_back(world):
    with world.transaction() as tx:
        entities, place, body = tx.columns(Place, Body, tag="beast")
        place.x += entities
        body["size"][1] = 7
        body.awake = False
        body.born += np.timedelta64(1, "h")
        body.mood = [Mood.CALM, Mood.WILD, Mood.CALM]
        body.name = "Tusk"
        body.scars = [[], [2, 3], []]
    assert world.get(2, Place) == Place(2, 5, 0)
    assert world.get(2, Body) == Body(7, 0, False, NOON + timedelta(hours=1), Mood.WILD, "Tusk", [2, 3])


def test_columns_and_rows_see_each_other(world):
    with world.transaction() as tx:
        x = tx.columns(Place)[1].x
        tx.patch(1, Place, x=4)
        x[1] = 8
        assert (x.tolist(), tx.get(2, Place).x) == ([4, 8, 0], 8)


def test_columns_that_are_only_read_commit_nothing(world):
    before = world.tx
    with world.transaction() as tx:
        _, body = tx.columns(Body)
        assert (body.size.sum(), body.mood.tolist()) == (3, [Mood.CALM] * 3)
    assert world.tx == before


def test_an_object_column_cannot_be_changed_in_place(world):
    with world.transaction() as tx:
        _, body = tx.columns(Body)
        with pytest.raises(ValueError, match="read-only"):
            body.name[0] = "Tusk"
        body.scars[0].append(2)
    assert world.get(1, Body).scars == [1]


def test_no_entities_give_empty_columns(world):
    with world.transaction() as tx:
        entities, body, _ = tx.columns(Body, Marker)
        body.size += 1
        assert (len(entities), len(body), body.size.dtype) == (0, 0, np.uint8)


@pytest.mark.parametrize(
    ("code", "component", "field", "value"),
    [
        ("invalid_coordinate", Place, "x", np.nan),
        ("invalid_coordinate", Place, "y", -np.inf),
        ("invalid_coordinate", Place, "z", 2**30),
        ("out_of_range", Body, "speed", np.nan),
        ("out_of_range", Body, "born", np.datetime64("NaT", "us")),
    ],
)
def test_a_bad_value_written_in_place_rolls_back_everything(world, code, component, field, value):
    before = everything(world)
    with refused(code, match=field), world.transaction() as tx:
        tx.spawn("test:boar")
        tx.columns(component)[1][field][1] = value
    assert everything(world) == before


@pytest.mark.parametrize("fails", [False, True])
def test_columns_kept_past_their_transaction_raise(world, fails):
    try:
        with world.transaction() as tx:
            _, body = tx.columns(Body)
            arrays = body.size, body.born
            if fails:
                raise ws.Rejected("no")
    except ws.Rejected:
        pass
    with refused("stale_columns", ws.UsageError):
        body.size = 2
    assert not any(array.flags.writeable for array in arrays)


def test_a_misspelt_column_names_the_nearest(world):
    with refused("invalid_value", match="'size'"), world.transaction() as tx:
        tx.columns(Body)[1].sise = 2


def test_an_array_of_integers_fills_an_optional_column_as_a_list_does(tmp_path):
    class Rank(ws.Component):
        level: Annotated[ws.u16 | None, ws.Index] = None

    levels = np.arange(1500)[::-1] % 700
    with ws.World.open(ws.Module(Rank), tmp_path) as world:
        for wrong in (-1, 65536):
            with refused("out_of_range"), world.transaction() as tx:
                tx.spawn_many(None, 3, ws.patch(Rank, level=np.array([1, wrong, 2])))
        with world.transaction() as tx:
            for given in (levels, [*levels.tolist(), None]):
                tx.spawn_many(None, len(given), ws.patch(Rank, level=given))
    with ws.World.open(ws.Module(Rank), tmp_path) as world:
        with world.transaction() as tx:
            assert [rank.level for _, rank in tx.query(Rank)] == [*levels.tolist() * 2, None]
        assert world.verify() == []
