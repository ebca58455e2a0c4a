"""Cells to and from BSATN, which is little-endian, has no names, and puts a u32 before anything of varying length."""

import struct
from collections.abc import Callable, Sequence
from itertools import repeat
from typing import Any

import msgspec

from worldstore.declare import types as t
from worldstore.declare.values import Mismatch, convert_each, out_of_range
from worldstore.errors import UsageError, quote

MAX_TAGS = 256
"""A sum's tag is one byte. An enum with more members goes as a member's name."""

Write = Callable[[t.Cell], bytes]
Read = Callable[["Reader"], t.Cell]

_U32 = struct.Struct("<I")
_BYTE_ORDER_MARK = "\ufeff"
SOME, NONE = b"\0", b"\1"
u32 = _U32.pack


def sized(data: bytes) -> bytes:
    return u32(len(data)) + data


def string(text: str) -> bytes:
    return sized(text.encode())


def guarded_string(text: str) -> bytes:
    """The SDK drops one U+FEFF from the start of a string. Two keys would become one, and a row replace another."""
    return sized((_BYTE_ORDER_MARK + text if text.startswith(_BYTE_ORDER_MARK) else text).encode())


def array(items: Sequence[bytes]) -> bytes:
    return u32(len(items)) + b"".join(items)


def identity(digits: str) -> bytes:
    """A u256, of which the hex digits give the highest byte first."""
    return bytes.fromhex(digits)[::-1]


def tags_of(kind: t.EnumType | t.UnionType) -> list[str] | None:
    """The name that each tag stands for. `None` for an enum that has too many."""
    if isinstance(kind, t.EnumType):
        names = [member.name for member in kind.cls]
        return names if len(names) <= MAX_TAGS else None
    if len(kind.cases) > MAX_TAGS:
        message = f"The union of {kind.cases[0].name} has more than {MAX_TAGS} cases, which SpacetimeDB cannot hold."
        raise UsageError("unsupported_type", message)
    return [case.name for case in kind.cases]


def _code(kind: t.Type) -> str | None:
    """In `struct`'s notation, for a type of fixed width."""
    match kind:
        case t.BoolType():
            return "?"
        case t.IntType(bits, signed):
            code = {8: "b", 16: "h", 32: "i", 64: "q"}[bits]
            return code if signed else code.upper()
        case t.FloatType(bits):
            return "f" if bits == 32 else "d"
        case t.TimeType() | t.DurationType():
            return "q"
    return None


def writer(kind: t.Type, text: Write = string) -> Write:
    if code := _code(kind):
        return struct.Struct(f"<{code}").pack
    if isinstance(kind, t.TupleType | t.RecordType):
        return _product_writer(t.children(kind), text)
    inner = [writer(child, text) for child in t.children(kind)]
    match kind:
        case t.BytesType():
            return sized
        case t.IdentityType():
            return identity
        case t.AnyType():
            return lambda cell: sized(msgspec.json.encode(cell))
        case t.OptionalType():
            return lambda cell: NONE if cell is None else SOME + inner[0](cell)
        case t.ListType():
            return lambda cell: array(list(map(inner[0], cell)))
        case t.MapType():
            return lambda cell: array([text(key) + inner[0](item) for key, item in cell])
        case t.EnumType() if (names := tags_of(kind)) is not None:
            return {name: bytes([tag]) for tag, name in enumerate(names)}.__getitem__
        case t.UnionType():
            tags = {name: tag for tag, name in enumerate(tags_of(kind) or ())}
            return lambda cell: bytes([tag := tags[cell[0]]]) + inner[tag](cell[1])
    return text


def _product_writer(kinds: Sequence[t.Type], text: Write) -> Write:
    if len(codes := [code for code in map(_code, kinds) if code]) == len(kinds):
        pack = struct.Struct("<" + "".join(codes)).pack
        return lambda cells: pack(*cells)
    writers = [writer(kind, text) for kind in kinds]
    return lambda cells: b"".join([write(cell) for write, cell in zip(writers, cells, strict=True)])


class Reader:
    """Raises `Mismatch`. The items of all its arrays together are counted before any is read."""

    def __init__(self, data: bytes, max_items: int) -> None:
        self._data, self._at = data, 0
        self._max_items = self._items_left = max_items

    @property
    def left(self) -> int:
        return len(self._data) - self._at

    def take(self, size: int) -> bytes:
        if size > self.left:
            raise Mismatch(f"the data ends too soon, with {self.left} of the {size} bytes that come at byte {self._at}")
        self._at += size
        return self._data[self._at - size : self._at]

    def tag(self, count: int) -> int:
        if (tag := self.take(1)[0]) >= count:
            raise Mismatch(f"byte {self._at - 1} is {tag}, where only a tag below {count} can be")
        return tag

    def sized(self) -> bytes:
        return self.take(_U32.unpack(self.take(4))[0])

    def string(self) -> str:
        try:
            return self.sized().decode()
        except UnicodeDecodeError:
            raise Mismatch(f"the string that ends at byte {self._at} is not UTF-8") from None

    def count(self, items: int) -> int:
        self._items_left -= items
        if self._items_left < 0:
            raise Mismatch(f"there are more than {self._max_items} items")
        return items

    def array(self, read: Read) -> t.Cells:
        return convert_each(range(self.count(_U32.unpack(self.take(4))[0])), repeat(read), repeat(self))

    def finish(self) -> None:
        if self.left:
            raise Mismatch(f"the data should end at byte {self._at}, and has {self.left} more")


def reader(kind: t.Type) -> Read:
    """Its cells are sound but for references and the names of a large enum, which only the world can check."""
    inner = [reader(child) for child in t.children(kind)]
    match kind:
        case t.BoolType():
            return lambda source: bool(source.tag(2))
        case t.IntType() | t.FloatType():
            fixed = struct.Struct(f"<{_code(kind)}")
            return lambda source: fixed.unpack(source.take(fixed.size))[0]
        case t.TimeType() | t.DurationType():
            return lambda source: _within(kind, int.from_bytes(source.take(8), "little", signed=True))
        case t.BytesType():
            return Reader.sized
        case t.IdentityType():
            return lambda source: source.take(32)[::-1].hex()
        case t.AnyType():
            return lambda source: _from_json(source.string())
        case t.OptionalType():
            return lambda source: None if source.tag(2) else inner[0](source)
        case t.ListType():
            return lambda source: source.array(inner[0])
        case t.MapType():
            return lambda source: _distinct(source.array(lambda entry: (entry.string(), inner[0](entry))))
        case t.TupleType() | t.RecordType():
            steps = [field.name for field in kind.fields] if isinstance(kind, t.RecordType) else range(len(inner))
            return lambda source: convert_each(steps, inner, repeat(source))
        case t.EnumType() if (names := tags_of(kind)) is not None:
            return lambda source: names[source.tag(len(names))]
        case t.UnionType():
            cases = tags_of(kind) or []
            return lambda source: (cases[tag := source.tag(len(cases))], inner[tag](source))
    return Reader.string


def _within(kind: t.TimeType | t.DurationType, micros: int) -> int:
    if not kind.low <= micros <= kind.high:
        raise out_of_range(micros, f"{t.describe(kind)} ({kind.low} to {kind.high} microseconds)")
    return micros


def _distinct(entries: t.Cells) -> t.Cells:
    seen = set()
    for key, _ in entries:
        if key in seen:
            raise Mismatch(f"the key {quote(key)} is given twice")
        seen.add(key)
    return entries


def _from_json(text: str) -> Any:
    try:
        return msgspec.json.decode(text)
    except (msgspec.DecodeError, RecursionError):
        raise Mismatch(f"{quote(text)} is not JSON") from None
