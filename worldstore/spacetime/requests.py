"""What a client may send, and reading that from a frame."""

from enum import IntEnum
from typing import NamedTuple

from worldstore.declare import types as t
from worldstore.declare.values import Mismatch
from worldstore.server.failures import BadRequest
from worldstore.spacetime import bsatn, fingerprints

MAX_FRAME_ITEMS = 65_536
"""Of a frame's messages and queries together. The SDK's batches are at most 256 KiB, and so have fewer."""
MAX_ANNOUNCEMENT_BYTES = 1 << 20

_U32, _FLAGS, _TEXT = t.IntType(32, signed=False), t.IntType(8, signed=False), t.StrType()


class Tag(IntEnum):
    SUBSCRIBE = 0
    UNSUBSCRIBE = 1
    QUERY = 2
    REDUCER = 3
    PROCEDURE = 4


class Id(NamedTuple):
    """All that a reply needs of its request."""

    tag: Tag
    request: int
    query_set: int = 0
    with_rows: bool = True


class Queries(NamedTuple):
    """To subscribe to, or to run once. An unsubscribe has none."""

    id: Id
    texts: tuple[str, ...] = ()


class Call(NamedTuple):
    id: Id
    reducer: str
    arguments: bytes


class Announcement(NamedTuple):
    id: Id
    text: str


Request = Queries | Call | Announcement

_CALL = (_U32, _FLAGS, _TEXT, t.BytesType())
_READERS = [
    bsatn.reader(t.TupleType(kinds))
    for kinds in ((_U32, _U32, t.ListType(_TEXT)), (_U32, _U32, t.BoolType()), (_U32, _TEXT), _CALL, _CALL)
]


def read_frame(data: bytes, *, batched: bool) -> list[Request]:
    """One message or, if `batched`, one or more. None of a frame counts unless all of it can be read."""
    source = bsatn.Reader(data, MAX_FRAME_ITEMS)
    try:
        found = [_read_one(source)]
        while batched and source.left:
            found.append(_read_one(source))
        source.finish()
    except Mismatch as mismatch:
        raise BadRequest("invalid_frame", f"The frame cannot be read: {mismatch.problem}.") from None
    return found


def _read_one(source: bsatn.Reader) -> Request:
    source.count(1)
    tag = Tag(source.tag(len(Tag)))
    request, *rest = _READERS[tag](source)
    match tag:
        case Tag.SUBSCRIBE:
            return Queries(Id(tag, request, rest[0]), rest[1])
        case Tag.UNSUBSCRIBE:
            return Queries(Id(tag, request, *rest))
        case Tag.QUERY:
            return Queries(Id(tag, request), tuple(rest))
    _, name, arguments = rest
    if tag is Tag.PROCEDURE and name == fingerprints.PROCEDURE:
        # Read here, so that one that is wrong ends the connection, and never leaves it unchecked.
        if len(arguments) > MAX_ANNOUNCEMENT_BYTES:
            raise Mismatch(f"the fingerprints of the bindings have more than {MAX_ANNOUNCEMENT_BYTES} bytes")
        return Announcement(Id(tag, request), bsatn.Reader(arguments, 0).string())
    return Call(Id(tag, request), name, arguments)
