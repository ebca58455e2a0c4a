"""The tree of a document. Two nodes are equal if they say the same, wherever they stand."""

from collections.abc import Hashable
from dataclasses import dataclass, field

from worldstore.ron.source import Source

_NOWHERE = Source("")


@dataclass(slots=True, eq=False)
class Node:
    """`start` and `end` are offsets in `source.text`."""

    source: Source = field(default=_NOWHERE, kw_only=True, repr=False)
    start: int = field(default=0, kw_only=True, repr=False)
    end: int = field(default=0, kw_only=True, repr=False)

    @property
    def line(self) -> int:
        return self.source.place(self.start)[0]

    @property
    def column(self) -> int:
        return self.source.place(self.start)[1]

    def content(self) -> Hashable:
        raise NotImplementedError

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and self.content() == other.content()

    def __hash__(self) -> int:
        return hash(self.content())


@dataclass(slots=True, eq=False)
class Scalar(Node):
    """A byte such as `b'a'` is an integer, and a number's suffix is checked and dropped."""

    value: bool | int | float | str | bytes

    def content(self) -> Hashable:
        # By `repr`, NaN equals itself and -0.0 is not 0.0.
        return type(self.value).__name__, repr(self.value) if isinstance(self.value, float) else self.value


@dataclass(slots=True, eq=False)
class Char(Node):
    value: str

    def content(self) -> Hashable:
        return self.value


@dataclass(slots=True, eq=False)
class Name(Node):
    """A bare identifier: a unit struct, an enum's unit variant, `None`, or a field's name."""

    name: str

    def content(self) -> Hashable:
        return self.name


@dataclass(slots=True, eq=False)
class Tuple(Node):
    """`(1, 2)`, `Point(1, 2)`, `Some(1)`, and the unit `()`."""

    name: str | None
    items: list[Node]

    def content(self) -> Hashable:
        return self.name, *self.items


@dataclass(slots=True, eq=False)
class Struct(Node):
    """`(x: 1)` or `Point(x: 1)`. It has at least one field."""

    name: str | None
    fields: list[tuple[Name, Node]]

    def content(self) -> Hashable:
        return self.name, frozenset(self.fields)


@dataclass(slots=True, eq=False)
class List(Node):
    items: list[Node]

    def content(self) -> Hashable:
        return tuple(self.items)


@dataclass(slots=True, eq=False)
class Map(Node):
    entries: list[tuple[Node, Node]]

    def content(self) -> Hashable:
        return frozenset(self.entries)
