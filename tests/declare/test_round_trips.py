"""Every column type, through every form that a value takes."""

import io
import json
import math
from datetime import UTC, datetime, timedelta, timezone
from enum import Enum
from random import Random

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import worldstore as ws
from tests.storage.ledger import abandon
from worldstore.declare import arrow_form, json_form, values
from worldstore.declare.types import DurationType
from worldstore.tables import pages


class Colour(Enum):
    RED = 1
    GREEN = "g"


class Spice(ws.StaticTable, source="spice.csv"):
    key: str


class Point(ws.Record):
    x: ws.f32
    label: str | None


class Nothing(ws.Record):
    pass


class Something(ws.Record):
    at: Point | None
    when: list[timedelta]


LONGEST = timedelta(microseconds=DurationType.high)
LEAVES = {
    bool: [False, True],
    **{kind: [-(2 ** (bits - 1)), 0, 2 ** (bits - 1) - 1] for kind, bits in ((ws.i8, 8), (ws.i16, 16), (ws.i32, 32))},
    **{kind: [0, 2**bits - 1] for kind, bits in ((ws.u8, 8), (ws.u16, 16), (ws.u32, 32))},
    int: [-(2**63), -(2**53) - 1, 2**53, 2**63 - 1],
    ws.u64: [0, 2**53 + 1, 2**64 - 1],
    ws.Entity: [1, 2**64 - 1],
    float: [0.0, -0.0, 5e-324, 0.1, 1.7976931348623157e308, math.inf, -math.inf, math.nan],
    ws.f32: [0.0, -0.0, 0.5, 2.0**127, -math.inf, math.nan],
    str: ["", "a\0b", "NaN", "é🐉\n\"'", "x" * 5000],
    bytes: [b"", b"\0\xff"],
    datetime: [
        datetime.min.replace(tzinfo=UTC),
        datetime(1969, 12, 31, 23, 59, 59, 1, UTC),
        datetime.max.replace(tzinfo=UTC),
    ],
    timedelta: [timedelta(0), timedelta(microseconds=-1), timedelta(days=45, seconds=1), LONGEST, -LONGEST],
    Colour: list(Colour),
    ws.Identity: [ws.ADMIN, ws.Identity("ab" * 32)],
    ws.Ref[Spice]: ["salt", "épice"],
    Point: [Point(0.5, None), Point(-0.0, "")],
    Nothing | Something: [Nothing(), Something(None, []), Something(Point(1.0, "a"), [LONGEST])],
}


def wrappings(kind, samples):
    """Each way to nest a type, with values that put a sample in every position."""
    yield kind | None, [None, *samples]
    yield list[kind], [[], samples, samples[:1]]
    yield dict[str, kind], [{}, {f"k{9 - n}": sample for n, sample in enumerate(samples)}]
    yield tuple[kind, kind], [(sample, samples[0]) for sample in samples]
    yield tuple[kind, bool | None], [(sample, None) for sample in samples]


def random_nestings(count):
    random = Random(1)
    for _ in range(count):
        column = random.choice(list(LEAVES.items()))
        for _ in range(random.randint(2, 4)):
            column = random.choice(list(wrappings(*column)))
        yield column


COLUMNS = {
    "plain": list(LEAVES.items()),
    "nested once": [column for leaf in LEAVES.items() for column in wrappings(*leaf)],
    "nested at random": list(random_nestings(60)),
}


@pytest.fixture(params=COLUMNS)
def case(request, tmp_path):
    """A module with one wide component, and rows of it that between them hold every sample."""
    (tmp_path / "spice.csv").write_text("key\nsalt\népice\n")
    columns = COLUMNS[request.param]
    fields = {f"c{at}": kind for at, (kind, _) in enumerate(columns)}
    cls = type(ws.Component)("Everything", (ws.Component,), {"__annotations__": fields})
    rows = [cls(*(samples[n % len(samples)] for _, samples in columns)) for n in range(10)]
    return ws.Module(cls, Spice, static_data=tmp_path), cls, rows


def stored(world, cls):
    """By `repr`, which tells -0.0 from 0.0 and takes NaN for itself."""
    with world.transaction() as tx:
        return [repr(row) for _, row in tx.query(cls)]


@pytest.mark.parametrize("stop", [ws.World.close, abandon], ids=["checkpoint", "log"])
def test_the_log_and_a_checkpoint(case, tmp_path, monkeypatch, stop):
    module, cls, rows = case
    monkeypatch.setattr(pages, "PAGE_BITS", 7)
    world = ws.World.open(module, tmp_path / "data")
    with world.transaction() as tx:
        for row in rows:
            tx.spawn(row)
        tx.spawn_many(None, 130, rows[1])
        tx.spawn_many(None, 130, rows[2])
    expected = [*rows, *[rows[1]] * 130, *(rows[n % 10] for n in range(130))]
    with world.transaction() as tx:
        _, columns = tx.columns(cls)
        for name in cls.__struct_fields__:
            columns[name] = [getattr(row, name) for row in expected]
    stop(world)
    with ws.World.open(module, tmp_path / "data") as world:
        assert (world._engine.folder.checkpoint_tx > 0) == (stop is not abandon)
        assert stored(world, cls) == list(map(repr, expected))


def test_parquet(case):
    module, _, rows = case
    fields = module.tables[0].fields
    cells = {f.name: [values.packer(f.type, {})(getattr(row, f.name)) for row in rows] for f in fields}
    file = io.BytesIO()
    pq.write_table(
        pa.table({f.name: arrow_form.to_arrow(f.type, arrow_form.column_of(f.type, cells[f.name])) for f in fields}),
        file,
    )
    table = pq.read_table(file).slice(1)
    for field in fields:
        column = arrow_form.from_arrow(field.type, table[field.name].chunk(0))
        assert repr(column.tolist()) == repr(cells[field.name][1:]), field


def test_json_for_a_client_whose_numbers_are_doubles(case):
    module, cls, rows = case
    world = ws.World.memory(module)
    for row in rows:
        with world.transaction() as tx:
            entity = tx.spawn(row)
        sent = json.dumps(world.entity(entity)["components"], allow_nan=False)
        world.call("world.spawn", patch=json.loads(sent, parse_int=lambda digits: int(float(digits))))
    assert stored(world, cls) == [repr(row) for row in rows for _ in range(2)]


@pytest.mark.parametrize("zeros", [[-0.0], [0.0, -0.0], [-0.0, 0.0], [0.0] * 5000 + [-0.0] * 5000])
def test_the_sign_of_a_zero_survives_a_checkpoint(tmp_path, zeros):
    class Level(ws.Component):
        wide: float
        narrow: ws.f32

    with ws.World.open(ws.Module(Level), tmp_path) as world, world.transaction() as tx:
        tx.spawn_many(None, len(zeros), ws.patch(Level, wide=zeros, narrow=zeros))
    with ws.World.open(ws.Module(Level), tmp_path) as world:
        assert stored(world, Level) == [repr(Level(zero, zero)) for zero in zeros]


def test_a_tag_and_more_rows_than_duckdb_gives_at_once(tmp_path):
    class Tag(ws.Component):
        pass

    with ws.World.open(ws.Module(Tag), tmp_path) as world, world.transaction() as tx:
        ids = tx.spawn_many(None, 1_100_000, Tag())
    with ws.World.open(ws.Module(Tag), tmp_path) as world, world.transaction() as tx:
        assert (tx.columns(Tag)[0] == ids).all()


@pytest.mark.parametrize(
    ("kind", "value", "code"),
    [
        (ws.u64, 2**64, "out_of_range"),
        (ws.u64, -1, "out_of_range"),
        (int, True, "wrong_type"),
        (int, 1.0, "wrong_type"),
        (ws.f32, 1e39, "out_of_range"),
        (float, 10**400, "out_of_range"),
        (str, "\ud800", "wrong_type"),
        (datetime, datetime(2020, 1, 1), "wrong_type"),  # noqa: DTZ001
        (datetime, datetime.min.replace(tzinfo=timezone(timedelta(hours=1))), "out_of_range"),
        (timedelta, LONGEST + timedelta(microseconds=1), "out_of_range"),
        (Colour, 1, "wrong_type"),
        (tuple[int, int], (1,), "wrong_type"),
        (dict[str, int], {1: 1}, "wrong_type"),
        (list[str], "ab", "wrong_type"),
        (Nothing | Something, Point(0, None), "wrong_type"),
    ],
)
def test_what_a_type_refuses(kind, value, code):
    cls = type(ws.Component)("One", (ws.Component,), {"__annotations__": {"value": kind}})
    with pytest.raises(values.Mismatch) as raised:
        values.packer(ws.Module(cls).tables[0].fields[0].type, {})(value)
    assert raised.value.code == code


def test_the_json_forms():
    sample = [2**53, 2**53 + 1, math.nan, -math.inf, b"\xff", Colour.RED, timedelta(seconds=90)]
    sample.append(datetime(2020, 1, 1, 1, tzinfo=timezone(timedelta(hours=1))))
    expected = [2**53, "9007199254740993", "NaN", "-Infinity", "/w==", "RED", "PT90S", "2020-01-01T00:00:00Z"]
    assert json_form.any_to_json(sample) == expected
