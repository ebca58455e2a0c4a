"""Spatial queries, against brute force."""

import math

import numpy as np
import pytest

import worldstore as ws


class Point(ws.Component, spatial=("x", "y", "z"), space="level"):
    x: float = 0.0
    y: float = 0.0
    z: float = 0.0
    level: ws.u16 = 0


class Flat(ws.Component, spatial=("x", "z"), space="level"):
    x: ws.f32 = 0.0
    z: ws.f32 = 0.0
    level: ws.i32 = 0


class Tile(ws.Component, spatial=("x", "z"), space="level"):
    x: ws.i16 = 0
    z: ws.i64 = 0
    level: ws.u16 = 0


class Name(ws.Component):
    text: str = ""


SPACES = (0, 65_535)
BOUNDS = {"test:ant": 0.0, "test:ogre": 9.0, None: 0.5}
MODULE = ws.Module(
    Point,
    Flat,
    Tile,
    Name,
    ws.Archetype("test:ant", spatial_layers="small", bounds_radius=0),
    ws.Archetype("test:ogre", spatial_layers=("large", "solid"), bounds_radius=9),
    chunk_size=16,
    limits={"spatial_pairs": 100_000},
)


@pytest.fixture
def world():
    with ws.World.memory(MODULE) as world:
        yield world


class Scene:
    """Writes entities, and keeps a list of where they are. Coordinates are quarters, so distances are exact."""

    def __init__(self, cls, seed):
        self.cls, self.random = cls, np.random.default_rng(seed)
        self.axes = cls.__struct_fields__[:-1]
        self.rows = {}

    def points(self, count):
        quarters = self.random.integers(-200, 200, (count, len(self.axes)))
        return quarters // 4 if self.cls is Tile else quarters / 4

    def spawn(self, tx, count):
        for archetype in BOUNDS:
            points, levels = self.points(count), self.random.choice(SPACES, count)
            entities = tx.spawn_many(archetype, count, ws.patch(self.cls, level=levels), at=points)
            for entity, point, level in zip(entities.tolist(), points.tolist(), levels.tolist(), strict=True):
                self.rows[entity] = (point, level, archetype)

    def move(self, tx, count):
        for entity, point in zip(self.some(count), self.points(count).tolist(), strict=True):
            level = SPACES[entity % 2]
            tx.patch(entity, self.cls, level=level, **dict(zip(self.axes, point, strict=True)))
            self.rows[entity] = (point, level, self.rows[entity][2])

    def drift(self, tx, step):
        _, columns = tx.columns(self.cls)
        columns.x += step
        for point, _, _ in self.rows.values():
            point[0] += step

    def despawn(self, tx, count):
        doomed = self.some(count)
        tx.despawn_many(doomed)
        for entity in doomed:
            del self.rows[entity]

    def some(self, count):
        return self.random.choice(list(self.rows), count, replace=False).tolist()

    def check(self, tx):
        for space in SPACES:
            for layer, kinds in ((None, list(BOUNDS)), ("solid", ["test:ogre"])):
                rows = {e: p for e, (p, level, kind) in sorted(self.rows.items()) if level == space and kind in kinds}
                for radius in (0, 5, 16, 70):
                    self.check_around(tx, rows, radius, {"layer": layer, "space": space})

    def check_around(self, tx, rows, radius, options):
        cls, centers = self.cls, [next(iter(rows.values())), *self.points(2).tolist()]
        hits = []
        for at, center in enumerate(centers):
            distance = {
                e: math.sqrt(sum((a - b) ** 2 for a, b in zip(p, center, strict=True))) for e, p in rows.items()
            }
            within = [e for e in rows if distance[e] <= radius]
            assert tx.within(cls, center, radius, **options) == within
            hits += [(at, entity) for entity in within]
        assert list(zip(*tx.within_many(cls, centers, radius, **options), strict=True)) == hits
        touching = [e for e in rows if distance[e] <= radius + BOUNDS[self.rows[e][2]]]
        assert tx.overlapping(cls, center, radius, **options) == touching
        assert tx.nearest(cls, center, radius + 1, **options) == sorted(rows, key=distance.get)[: radius + 1]
        assert tx.nearest(cls, center, 5, radius=radius, **options) == sorted(within, key=distance.get)[:5]
        low, high = [c - radius for c in center], [c + radius / 2 for c in center]
        box = [e for e, p in rows.items() if all(a <= c <= b for a, c, b in zip(low, p, high, strict=True))]
        assert tx.in_box(cls, low, high, **options) == box
        chunk = int(center[0] // 16), int(center[-1] // 16)
        inside = [e for e, p in rows.items() if (p[0] // 16, p[-1] // 16) == chunk]
        assert tx.in_chunk(cls, chunk, **options) == inside
        assert tx.in_chunk(cls, tx.chunk_index(cls, center, space=options["space"]), options["layer"]) == inside


@pytest.mark.parametrize("cls", [Point, Flat, Tile])
@pytest.mark.parametrize(
    "steps",
    [
        [("spawn", 130), ("spawn", 10), ("move", 30), ("despawn", 20), ("drift", 1), ("move", 9), ("despawn", 200)],
        [("spawn", 20), ("drift", 40), ("spawn", 130), ("drift", -33), ("despawn", 5)],
    ],
    ids=["short moves", "long moves"],
)
@pytest.mark.parametrize("together", [True, False], ids=["one transaction", "one each"])
def test_queries_equal_brute_force(world, cls, steps, together):
    scene = Scene(cls, seed=len(steps))
    for group in [steps] if together else [[step] for step in steps]:
        with world.transaction() as tx:
            for action, amount in group:
                getattr(scene, action)(tx, amount)
                scene.check(tx)
        with world.transaction() as tx:
            scene.check(tx)


@pytest.fixture(params=["pending", "committed"])
def placed(world, request):
    """Spawns entities at some points, and gives the answer to a query."""

    def run(points, query, cls=Point):
        with world.transaction() as tx:
            tx.spawn_many(None, len(points), cls(), at=points)
            if request.param == "pending":
                return query(tx)
        with world.transaction() as tx:
            return query(tx)

    return run


@pytest.mark.parametrize("copies", [1, 128])
@pytest.mark.parametrize(("coordinate", "chunk"), [(-16.01, -2), (-16, -1), (-0.3, -1), (-0.0, 0), (16, 1)])
def test_a_chunk_is_the_floor(placed, coordinate, chunk, copies):
    found = placed([(coordinate, 0, coordinate)] * copies, lambda tx: tx.in_chunk(Point, (chunk, chunk)))
    assert found == list(range(1, copies + 1))


def test_a_radius_reaches_across_zero(placed):
    assert placed([(-0.3, 0, 0)], lambda tx: tx.within(Point, (0.2, 0, 0), 0.6)) == [1]


@pytest.mark.parametrize("radius", [1e18, 1e300, math.inf])
def test_a_huge_radius_finds_the_corners_of_the_grid(placed, radius):
    def query(tx):
        many = tx.within_many(Point, [(0, 0, 0)], radius)[1].tolist()
        return tx.within(Point, (0, 0, 0), radius), tx.overlapping(Point, (0, 0, 0), radius), many

    edge = 16 * 2**23
    assert placed([(-edge, 0, -edge), (edge - 0.5, edge - 1, edge - 0.5)], query) == ([1, 2],) * 3


def test_nearest_finds_what_is_far_off_and_stops_at_too_few(placed):
    assert placed([(0, 0, 0), (1e8, 1e8, 1e8)], lambda tx: tx.nearest(Point, (1e12, 0, 0), 5)) == [2, 1]


def test_entities_on_one_point_are_all_found(placed):
    def query(tx):
        return tx.within(Point, (1, 2, 3), 0), tx.nearest(Point, (1, 2, 3), 100)

    assert placed([(1, 2, 3)] * 64, query) == (list(range(1, 65)),) * 2


def test_an_f32_axis_is_placed_by_its_rounded_value(placed):
    assert placed([(15.9999999999, 0)], lambda tx: tx.in_chunk(Flat, (1, 0)), Flat) == [1]


def test_within_many_takes_a_radius_for_each_center(placed):
    centers, entities = placed([(0, 0, 0), (9, 0, 0)], lambda tx: tx.within_many(Point, [(1, 0, 0)] * 3, [8, 0, 1]))
    assert (centers.tolist(), entities.tolist()) == ([0, 0, 2], [1, 2, 1])


def test_a_box_may_be_endless_or_inside_out(placed):
    def query(tx):
        return tx.in_box(Point, [-math.inf] * 3, [math.inf] * 3), tx.in_box(Point, (40, 40, 40), (-40, -40, -40))

    assert placed([(0, 0, 0)], query) == ([1], [])


@pytest.mark.parametrize("value", [math.nan, math.inf, 1e300])
@pytest.mark.parametrize("cls", [Point, Flat])
def test_a_lent_column_may_hold_a_bad_coordinate_for_a_while(world, cls, value):
    origin = (0,) * (len(cls.__struct_fields__) - 1)
    with world.transaction() as tx, np.errstate(over="ignore"):
        tx.spawn_many(None, 2, cls())
        _, columns = tx.columns(cls)
        columns.z[0] = value
        assert tx.within(cls, origin, 1e9) == tx.within_many(cls, [origin], 1e9)[1].tolist() == [2]
        columns.z[0] = 0


@pytest.mark.parametrize(
    ("code", "operation"),
    [
        ("invalid_coordinate", lambda tx: tx.within(Point, (math.nan, 0, 0), 1)),
        ("invalid_coordinate", lambda tx: tx.within(Point, (0, 0), 1)),
        ("invalid_coordinate", lambda tx: tx.nearest(Point, (math.inf, 0, 0))),
        ("invalid_coordinate", lambda tx: tx.in_box(Point, (0, 0, 0), (1, math.nan, 1))),
        ("invalid_coordinate", lambda tx: tx.within_many(Point, [(0, 0, 0), (0, math.nan, 0)], 1)),
        ("invalid_coordinate", lambda tx: tx.within_many(Point, [(0, 0, 10**400)], 1)),
        ("invalid_coordinate", lambda tx: tx.within_many(Point, [(0, 0, 0)], [1, 2])),
        ("invalid_coordinate", lambda tx: tx.spawn(Point(x=math.nan))),
        ("invalid_coordinate", lambda tx: tx.spawn(Point(z=16.0 * 2**23))),
        ("invalid_coordinate", lambda tx: tx.spawn(Flat(level=65_536))),
        ("invalid_coordinate", lambda tx: tx.spawn(Tile(), at=(0.5, 0))),
        ("invalid_radius", lambda tx: tx.within(Point, (0, 0, 0), math.nan)),
        ("invalid_radius", lambda tx: tx.overlapping(Point, (0, 0, 0), -1)),
        ("invalid_radius", lambda tx: tx.within_many(Point, [(0, 0, 0)] * 2, [1, math.nan])),
        ("out_of_range", lambda tx: tx.within(Point, (0, 0, 0), 1, space=-1)),
        ("out_of_range", lambda tx: tx.in_chunk(Point, (2**23, 0))),
        ("not_spatial", lambda tx: tx.within(Name, (0, 0), 1)),
        ("not_spatial", lambda tx: tx.spawn(Name(), at=(0, 0))),
    ],
)
def test_bad_input_is_refused(world, code, operation):
    with pytest.raises(ws.InvalidArguments) as caught, world.transaction() as tx:
        operation(tx)
    assert caught.value.code == code


def test_within_many_limits_its_pairs(placed):
    with pytest.raises(ws.LimitExceeded, match="spatial_pairs"):
        placed([(0, 0, 0)] * 400, lambda tx: tx.within_many(Point, np.zeros((400, 3)), 1))
