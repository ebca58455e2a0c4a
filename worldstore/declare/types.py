"""The type model. Every other form of a type or a value is derived from these classes.

Inside the engine a value is a *cell*: immutable, already checked, and free of the world's classes, so that it can be
shared, compared and logged as it is.

| Type | Cell |
| --- | --- |
| bool, integer, entity, float, str, bytes | the value |
| datetime, timedelta | microseconds; for a datetime, since 1970 in UTC |
| enum, identity, static reference | the member's name, the hex digits, the key |
| optional | `None` or the inner cell |
| list, tuple, record | a tuple of cells |
| dict | a tuple of `(key, cell)` pairs |
| union | `(case name, tuple of cells)` |
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from enum import Enum
from typing import Any, TypeAlias

Cell: TypeAlias = Any
Cells: TypeAlias = tuple[Cell, ...]

MAX_TYPE_DEPTH = 16


@dataclass(frozen=True)
class BoolType:
    pass


@dataclass(frozen=True)
class IntType:
    bits: int
    signed: bool

    @property
    def low(self) -> int:
        return -(1 << self.bits - 1) if self.signed else 0

    @property
    def high(self) -> int:
        return (1 << self.bits - self.signed) - 1


@dataclass(frozen=True)
class EntityType(IntType):
    bits: int = 64
    signed: bool = False


@dataclass(frozen=True)
class FloatType:
    bits: int


@dataclass(frozen=True)
class StrType:
    pass


@dataclass(frozen=True)
class BytesType:
    pass


@dataclass(frozen=True)
class TimeType:
    """The years 1 to 9999, as in Python."""

    low = -62_135_596_800_000_000
    high = 253_402_300_799_999_999


@dataclass(frozen=True)
class DurationType:
    """About 292 years either way: DuckDB hands intervals to Arrow as 64-bit nanoseconds."""

    high = (2**63 - 1) // 1000
    low = -high


@dataclass(frozen=True)
class IdentityType:
    pass


@dataclass(frozen=True)
class EnumType:
    cls: type[Enum]


@dataclass(frozen=True)
class RefType:
    """The key of a row in the static table with this SQL name."""

    table: str


@dataclass(frozen=True)
class OptionalType:
    inner: "Type"


@dataclass(frozen=True)
class ListType:
    item: "Type"


@dataclass(frozen=True)
class TupleType:
    items: tuple["Type", ...]


@dataclass(frozen=True)
class MapType:
    value: "Type"


@dataclass(frozen=True)
class Field:
    """A named value in a record, a row or a reducer's arguments. `default` makes a Python value, not a cell."""

    name: str
    type: "Type"
    default: Callable[[], Any] | None = field(default=None, compare=False)
    marks: tuple[object, ...] = field(default=(), compare=False)


@dataclass(frozen=True)
class RecordType:
    cls: type[Any]
    fields: tuple[Field, ...]

    @property
    def name(self) -> str:
        return self.cls.__name__


@dataclass(frozen=True)
class UnionType:
    cases: tuple[RecordType, ...]


@dataclass(frozen=True)
class AnyType:
    """Anything that has a JSON form. Arguments and results may have this type; columns may not."""


Type: TypeAlias = (
    BoolType
    | IntType
    | FloatType
    | StrType
    | BytesType
    | TimeType
    | DurationType
    | IdentityType
    | EnumType
    | RefType
    | OptionalType
    | ListType
    | TupleType
    | MapType
    | RecordType
    | UnionType
    | AnyType
)

ENTITY = EntityType()
U64 = IntType(64, signed=False)


def children(kind: Type) -> tuple[Type, ...]:
    """The types directly inside `kind`."""
    match kind:
        case OptionalType(inner) | ListType(inner) | MapType(inner):
            return (inner,)
        case TupleType(items):
            return items
        case RecordType(_, fields):
            return tuple(field.type for field in fields)
        case UnionType(cases):
            return cases
    return ()


def contents(kind: Type, cell: Cell) -> Iterable[tuple[Type, Cell]]:
    """The cells directly inside a cell that is not `None`, each with its type."""
    match kind:
        case OptionalType(inner):
            return [(inner, cell)]
        case ListType(item):
            return [(item, inner) for inner in cell]
        case MapType(value):
            return [(value, inner) for _, inner in cell]
        case TupleType() | RecordType():
            return zip(children(kind), cell, strict=True)
        case UnionType(cases):
            return [(case, cell[1]) for case in cases if case.name == cell[0]]
    return ()


def walk(kind: Type) -> Iterator[Type]:
    """`kind` and every type inside it."""
    yield kind
    for child in children(kind):
        yield from walk(child)


def required(kind: Type) -> Type:
    """`kind` without its `| None`."""
    return kind.inner if isinstance(kind, OptionalType) else kind


def is_scalar(kind: Type) -> bool:
    """Whether cells of this type are single values with an order, as keys and indexes need."""
    return not isinstance(required(kind), ListType | TupleType | MapType | RecordType | UnionType | AnyType)


def describe(kind: Type) -> str:
    """The type's name in messages and in `/v1/schema`."""
    match kind:
        case EntityType():
            return "entity"
        case IntType(bits, signed):
            return f"{'i' if signed else 'u'}{bits}"
        case FloatType(bits):
            return f"f{bits}"
        case EnumType(cls) | RecordType(cls):
            return cls.__name__
        case RefType(table):
            return f"ref[{table}]"
        case OptionalType(inner):
            return f"{describe(inner)} | None"
        case ListType(item):
            return f"list[{describe(item)}]"
        case TupleType(items):
            return f"tuple[{', '.join(map(describe, items))}]"
        case MapType(value):
            return f"dict[str, {describe(value)}]"
        case UnionType(cases):
            return " | ".join(case.name for case in cases)
    return _PLAIN_NAMES[type(kind)]


_PLAIN_NAMES: dict[type, str] = {
    BoolType: "bool",
    StrType: "str",
    BytesType: "bytes",
    TimeType: "datetime",
    DurationType: "timedelta",
    IdentityType: "identity",
    AnyType: "any",
}
