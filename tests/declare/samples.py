"""Every column type with its extreme values, and a generator of random types."""

import enum
import math
from datetime import UTC, datetime, timedelta

from hypothesis import strategies as st

import worldstore as ws
from tests.declare.building import declare

LONGEST = timedelta(microseconds=(2**63 - 1) // 1000)
F32_MAX = 3.4028234663852886e38


class Size(enum.Enum):
    SMALL = 1
    LARGE = 2
    HUGE = LARGE


class Monster(ws.StaticTable, source="monsters.csv"):
    key: str


class Point(ws.Record):
    x: float
    label: str | None = None


class Idle(ws.Record):
    pass


class Asleep(ws.Record):
    pass


class Hunting(ws.Record):
    prey: ws.Entity | None
    path: list[Point]
    patience: timedelta = LONGEST


def write_static_data(folder):
    (folder / "monsters.csv").write_text("key\ngoblin\nogre\n")


LEAVES = {
    bool: [True, False],
    **{getattr(ws, f"i{bits}"): [-(2 ** (bits - 1)), 2 ** (bits - 1) - 1, 0] for bits in (8, 16, 32)},
    **{getattr(ws, f"u{bits}"): [2**bits - 1, 0] for bits in (8, 16, 32)},
    int: [2**53 + 1, -(2**63), 2**63 - 1, 2**53, -(2**53) - 1, 0],
    ws.u64: [2**64 - 1, 2**53 + 1, 2**63, 0],
    ws.Entity: [2**64 - 1, 1],
    float: [-0.0, 0.0, math.nan, math.inf, -math.inf, 5e-324, 1.7976931348623157e308, 0.1],
    ws.f32: [-0.0, 0.0, math.nan, -math.inf, F32_MAX, 2.0**-149, 0.5],
    str: ["a\0b", "", "\0", "竜🐉", "NaN", "'\"\\\n", "long" * 50],
    bytes: [b"\0\xff", b"", bytes(range(256))],
    datetime: [
        datetime.min.replace(tzinfo=UTC),
        datetime.max.replace(tzinfo=UTC),
        datetime(1969, 12, 31, 23, 59, 59, 999_999, UTC),
        datetime(1582, 10, 10, tzinfo=UTC),
    ],
    timedelta: [LONGEST, -LONGEST, timedelta(0), timedelta(microseconds=-1), timedelta(days=45, microseconds=1)],
    Size: [Size.LARGE, Size.SMALL, Size.HUGE],
    ws.Identity: [ws.Identity("f" * 64), ws.ADMIN],
    ws.Ref[Monster]: ["goblin", "ogre"],
}
STATES = [Hunting(2**64 - 1, [Point(-0.0, "\0")]), Idle(), Hunting(None, [], -LONGEST), Asleep()]
NESTED = {
    Point: [Point(math.nan), Point(-0.0, "")],
    Idle | Asleep: [Idle(), Asleep()],
    Idle | Hunting | Asleep: STATES,
    tuple[float, float]: [(-0.0, 0.0), (math.inf, 1.0)],
    tuple[ws.u64, str | None, Size]: [(2**64 - 1, None, Size.SMALL), (0, "", Size.LARGE)],
    tuple[bytes]: [(b"",)],
    dict[str, list[int | None] | None]: [{"z": None, "": [], "a\0": [None, 2**53 + 1], "Z": [1]}, {}],
    list[list[dict[str, Point | None] | None] | None]: [[None, [], [None, {}, {"p": None, "q": Point(1.0)}]], []],
}


def columns():
    """Each type as it is, optional, in a list and in a dict, with values for it."""
    for kind, values in (LEAVES | NESTED).items():
        yield kind, values
        yield kind | None, [*values, None]
        yield list[kind | None] | None, [[*values, None], None, []]
        yield dict[str, kind], [{str(at): value for at, value in enumerate(values)}, {}]


def _optional(inner):
    return inner[0] | None, st.none() | inner[1]


def _record(name, members):
    cls = declare(name, ws.Record, {f"f{at}": kind for at, (kind, _) in enumerate(members)})
    return cls, st.builds(cls, *(values for _, values in members))


def _union(cases):
    first, second = (_record(name, members) for name, members in zip(("One", "Other"), cases, strict=True))
    return first[0] | second[0], first[1] | second[1]


def _containers(inner):
    some = st.lists(inner, min_size=1, max_size=3)
    return st.one_of(
        inner.map(_optional),
        inner.map(lambda item: (list[item[0]], st.lists(item[1], max_size=3))),
        inner.map(lambda item: (dict[str, item[0]], st.dictionaries(st.text(max_size=2), item[1], max_size=3))),
        some.map(lambda items: (tuple[*(kind for kind, _ in items)], st.tuples(*(values for _, values in items)))),
        some.map(lambda members: _record("Nested", members)),
        st.tuples(some, st.lists(inner, max_size=2)).map(_union),
    )


_RANDOM = {
    int: st.integers(-(2**63), 2**63 - 1),
    ws.u64: st.integers(0, 2**64 - 1),
    float: st.floats(),
    ws.f32: st.floats(width=32),
    str: st.text(),
    bytes: st.binary(),
    datetime: st.datetimes().map(lambda time: time.replace(tzinfo=UTC, fold=0)),
    timedelta: st.timedeltas(-LONGEST, LONGEST),
}
_leaves = st.sampled_from(
    [(kind, st.sampled_from(all) | _RANDOM.get(kind, st.nothing())) for kind, all in LEAVES.items()]
)
_shallow = _leaves | _containers(_leaves)
types = _containers(_shallow | _containers(_shallow))
"""Pairs of an annotation and a strategy for its values."""
