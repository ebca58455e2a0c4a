"""Python values to cells and back. Packing is also the check: msgspec trusts what a constructor is given."""

import re
import struct
from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from datetime import UTC, datetime, timedelta
from typing import Any, TypeAlias

import numpy as np

from worldstore.declare import types as t
from worldstore.declare.identity import IDENTITY_PATTERN, Identity
from worldstore.errors import Error, quote, suggest

Convert: TypeAlias = Callable[[Any], Any]
StaticKeys: TypeAlias = Mapping[str, Mapping[str, Any]]
"""The rows of each static table by key, by the table's name. References to a table not listed are not checked."""

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
MICROSECOND = timedelta(microseconds=1)
# A 64-bit integer has at most 20 digits.
SIGNED_TEXT = re.compile(r"-?[0-9]{1,20}")
UNSIGNED_TEXT = re.compile(r"[0-9]{1,20}")
_F32 = struct.Struct("<f")


class Mismatch(Exception):
    """A value does not fit its type. Whoever catches it knows whose fault that is, and so which error to raise."""

    def __init__(
        self, problem: str, hint: str | None = None, code: str = "wrong_type", vague: str | None = None
    ) -> None:
        super().__init__(problem)
        self.problem = problem
        self.hint = hint
        self.code = code
        self.vague = vague or "the value does not fit"
        """The problem, without the value."""
        self.path = ""
        self.static_table: str | None = None
        """The table whose keys the hint is drawn from."""

    def inside(self, step: str | int) -> "Mismatch":
        self.path = (f"[{step}]" if isinstance(step, int) else f".{step}") + self.path
        return self

    def describe(self, subject: str) -> str:
        return f"{subject}{self.path}: {self.problem}."

    def as_error(self, cls: type[Error], subject: str, code: str | None = None) -> Error:
        error = cls(code or self.code, self.describe(subject), self.hint)
        return error._quoting(self.static_table) if self.static_table else error


def wrong_type(expected: str, value: object) -> Mismatch:
    return Mismatch(f"expected {expected}, got {quote(value)}")


def out_of_range(value: object, bounds: str) -> Mismatch:
    return Mismatch(
        f"{quote(value)} is out of range for {bounds}", None, "out_of_range", f"the value is out of range for {bounds}"
    )


def convert_each(steps: Iterable[str | int], converters: Iterable[Convert], values: Iterable[Any]) -> t.Cells:
    """Convert values pairwise, and name the step at which one fails."""
    cells = []
    for step, convert, value in zip(steps, converters, values, strict=False):
        try:
            cells.append(convert(value))
        except Mismatch as mismatch:
            mismatch.inside(step)
            raise
    return tuple(cells)


def check_names(given: Iterable[Any], known: Container[str], names: Iterable[str], noun: str = "field") -> None:
    for name in given:
        if name not in known:
            raise Mismatch(f"there is no {noun} {quote(name)}", suggest(name, names), f"unknown_{noun}")


def to_micros(time: datetime) -> int:
    return (time - EPOCH) // MICROSECOND


def from_micros(micros: int) -> datetime:
    return EPOCH + timedelta(microseconds=micros)


def packer(kind: t.Type, keys: StaticKeys) -> Convert:
    """A function from a Python value to its cell, which raises `Mismatch`."""
    match kind:
        case t.IntType():
            return _integer(kind)
        case t.FloatType(bits):
            return _f32 if bits == 32 else _f64
        case t.EnumType(cls):
            return lambda value: _exactly(cls, value)._name_
        case t.RefType(table):
            return _reference(table, keys)
        case t.RecordType(cls, fields):
            names, packs = [field.name for field in fields], [packer(field.type, keys) for field in fields]
            return lambda value: convert_each(names, packs, map(_exactly(cls, value).__getattribute__, names))
        case t.UnionType():
            return _union(kind, keys)
        case t.OptionalType() | t.ListType() | t.TupleType() | t.MapType():
            return container(kind, [packer(child, keys) for child in t.children(kind)])
    return _LEAVES[type(kind)]


def container(kind: t.OptionalType | t.ListType | t.TupleType | t.MapType, inner: Sequence[Convert]) -> Convert:
    """Packs a container, which is the same in Python and in JSON, given the converters of its contents."""
    first = inner[0]

    def pack_list(value: Any) -> t.Cell:
        items = value.tolist() if isinstance(value, np.ndarray) else value
        if not isinstance(items, list | tuple):
            raise wrong_type(t.describe(kind), value)
        if isinstance(kind, t.TupleType) and len(items) != len(inner):
            raise wrong_type(f"{len(inner)} values", value)
        return convert_each(range(len(items)), inner if isinstance(kind, t.TupleType) else [first] * len(items), items)

    def pack_map(value: Any) -> t.Cell:
        if not isinstance(value, dict):
            raise wrong_type(t.describe(kind), value)
        names = [text(name) for name in value]
        return tuple(zip(names, convert_each(names, [first] * len(names), value.values()), strict=True))

    if isinstance(kind, t.OptionalType):
        return lambda value: None if value is None else first(value)
    return pack_map if isinstance(kind, t.MapType) else pack_list


def unpacker(kind: t.Type) -> Convert:
    """A function from a cell to a Python value, with lists and dicts of its own. It is `same` if nothing changes."""
    inner = [unpacker(child) for child in t.children(kind)]
    match kind:
        case t.TimeType():
            return from_micros
        case t.DurationType():
            return MICROSECOND.__mul__
        case t.IdentityType():
            return lambda cell: str.__new__(Identity, cell)
        case t.EnumType(cls):
            return dict(cls.__members__).__getitem__
        case t.OptionalType() if inner[0] is not same:
            return lambda cell: None if cell is None else inner[0](cell)
        case t.ListType():
            return list if inner[0] is same else lambda cell: list(map(inner[0], cell))
        case t.TupleType():
            return lambda cell: tuple(unpack(item) for unpack, item in zip(inner, cell, strict=True))
        case t.MapType():
            return lambda cell: {key: inner[0](item) for key, item in cell}
        case t.RecordType(cls, fields):
            named = [(field.name, unpack) for field, unpack in zip(fields, inner, strict=True)]
            return lambda cell: cls(**{name: unpack(item) for (name, unpack), item in zip(named, cell, strict=True)})
        case t.UnionType(cases):
            by_name = {case.name: unpack for case, unpack in zip(cases, inner, strict=True)}
            return lambda cell: by_name[cell[0]](cell[1])
    return same


def same(value: Any) -> Any:
    return value


def already_a_cell(kind: t.Type, name: str) -> str:
    """Source for a quick test that the variable `name` needs no packing. It may say no to a value that is fine."""
    match kind:
        case t.BoolType():
            return f"type({name}) is bool"
        case t.IntType():
            return f"(type({name}) is int and {name} >= {kind.low} and {name} <= {kind.high})"
        case t.FloatType(64):
            return f"type({name}) is float"
        case t.StrType():
            return f"(type({name}) is str and {name}.isascii())"
        case t.BytesType():
            return f"type({name}) is bytes"
        case t.OptionalType(inner):
            return f"({name} is None or {already_a_cell(inner, name)})"
    return "False"


def text(value: Any) -> str:
    if not isinstance(value, str):
        raise wrong_type("a string", value)
    try:
        value.encode()
    except UnicodeEncodeError:
        raise Mismatch(f"{quote(value)} has a lone surrogate, so it is not valid Unicode") from None
    return str.__str__(value)


def _exactly(cls: type[Any], value: Any) -> Any:
    if type(value) is not cls:
        raise wrong_type(f"a {cls.__name__}", value)
    return value


def _boolean(value: Any) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise wrong_type("true or false", value)
    return bool(value)


def _integer(kind: t.IntType) -> Convert:
    low, high = kind.low, kind.high

    def pack(value: Any) -> int:
        if type(value) is not int:
            if isinstance(value, bool | np.timedelta64) or not isinstance(value, int | np.integer):
                raise wrong_type("an entity id" if kind == t.ENTITY else "an integer", value)
            value = int(value)
        if not low <= value <= high:
            raise out_of_range(value, f"{t.describe(kind)} ({low} to {high})")
        return int(value)

    return pack


def _f64(value: Any) -> float:
    if type(value) is float:
        return value
    if isinstance(value, bool | np.timedelta64) or not isinstance(value, float | int | np.floating | np.integer):
        raise wrong_type("a number", value)
    try:
        return float(value)
    except OverflowError:
        raise out_of_range(value, "f64") from None


def _f32(value: Any) -> float:
    try:
        return float(_F32.unpack(_F32.pack(_f64(value)))[0])
    except OverflowError:
        raise out_of_range(value, "f32") from None


def _bytes(value: Any) -> bytes:
    if not isinstance(value, bytes | bytearray | memoryview):
        raise wrong_type("bytes", value)
    return bytes(value)


def _time(value: Any) -> int:
    if not isinstance(value, datetime):
        raise wrong_type("a datetime", value)
    if value.utcoffset() is None:
        raise Mismatch(f"{value.isoformat()} has no time zone", "Give one, such as UTC.")
    micros = to_micros(value)
    if not t.TimeType.low <= micros <= t.TimeType.high:
        raise out_of_range(value.isoformat(), "datetime (the years 1 to 9999 in UTC)")
    return micros


def _duration(value: Any) -> int:
    if not isinstance(value, timedelta):
        raise wrong_type("a timedelta", value)
    micros = value // MICROSECOND
    if not t.DurationType.low <= micros <= t.DurationType.high:
        raise out_of_range(str(value), "timedelta (292 years either way)")
    return micros


def _identity(value: Any) -> str:
    if not isinstance(value, str) or not IDENTITY_PATTERN.fullmatch(value):
        raise wrong_type("an identity of 64 hex digits", value)
    return value.lower()


def _reference(table: str, keys: StaticKeys) -> Convert:
    def pack(value: Any) -> str:
        key = text(value)
        if table in keys and key not in keys[table]:
            hint, vague = suggest(key, keys[table]), f"{table} has no such key"
            mismatch = Mismatch(f"{table} has no key {quote(key)}", hint, "unknown_key", vague)
            mismatch.static_table = table
            raise mismatch
        return key

    return pack


def _union(kind: t.UnionType, keys: StaticKeys) -> Convert:
    packs = {case.cls: packer(case, keys) for case in kind.cases}

    def pack(value: Any) -> t.Cell:
        if type(value) not in packs:
            raise wrong_type(t.describe(kind), value)
        return type(value).__name__, packs[type(value)](value)

    return pack


_LEAVES: dict[type, Convert] = {
    t.BoolType: _boolean,
    t.StrType: text,
    t.BytesType: _bytes,
    t.TimeType: _time,
    t.DurationType: _duration,
    t.IdentityType: _identity,
    t.AnyType: same,
}
