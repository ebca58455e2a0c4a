"""Version 1 of the protocol: what a client may send, and reading that from a frame."""

from typing import Annotated, Any

import msgspec
from msgspec import Meta

from worldstore.errors import Error, InvalidArguments, printable
from worldstore.live.area_view import Area
from worldstore.live.event_view import Events
from worldstore.server.failures import BadRequest
from worldstore.server.json_input import decode_json

VERSION = 1

Id = Annotated[int, Meta(ge=0, le=2**53)]


class _Message(msgspec.Struct, tag_field="type", tag=str.lower, forbid_unknown_fields=True, gc=False):
    pass


class Hello(_Message):
    token: str | None = None
    schema_hash: str | None = None
    session: Annotated[str, Meta(pattern=r"\A[!-~]{1,64}\Z")] | None = None
    follow: int | str | None = None


class Call(_Message):
    id: Id
    reducer: str
    args: Any = msgspec.field(default_factory=dict)
    key: str | None = None
    seq: Annotated[int, Meta(ge=1, lt=2**32)] | None = None
    settled: Annotated[int, Meta(ge=0, lt=2**32)] = 0


class Subscribe(_Message):
    id: Id
    sql: str | None = None
    params: list[Any] | dict[str, Any] | None = None
    area: Area | None = None
    events: Events | None = None


class Unsubscribe(_Message):
    id: Id


class Invalid(msgspec.Struct):
    """A message that is wrong, and has an id to say so under."""

    id: int
    error: Error


class Unread(msgspec.Struct, gc=False):
    """One of a frame in which some are wrong. Telling what is wrong is slow, so it waits for its turn."""

    given: Any


Message = Hello | Call | Subscribe | Unsubscribe


def read_frame(data: bytes, *, binary: bool) -> list[Message | Unread]:
    """A frame is one message, or an array of them."""
    decoded = _decode_msgpack(data) if binary else decode_json(data)
    listed = decoded if type(decoded) is list else [decoded]
    try:
        return list(msgspec.convert(listed, list[Message]))
    except msgspec.ValidationError:
        return list(map(Unread, listed))


def _decode_msgpack(data: bytes) -> Any:
    try:
        return msgspec.msgpack.decode(data)
    except (ValueError, TypeError, OverflowError, RecursionError) as error:
        raise BadRequest("invalid_msgpack", printable(f"The frame is not valid msgpack: {error}.")) from None


def read_one(given: Any) -> Message | Invalid:
    """Raises if there is no telling which request is wrong."""
    try:
        message: Message = msgspec.convert(given, Message)
    except msgspec.ValidationError as cause:
        # A hello's is left out, as it may quote the token.
        hello = type(given) is dict and given.get("type") == "hello"
        error = InvalidArguments(
            "invalid_message", "The hello is wrong." if hello else printable(f"{str(cause)[:300]}.")
        )
        id = given.get("id") if type(given) is dict else None
        if type(id) is not int or not 0 <= id <= 2**53:
            raise error from None
        return Invalid(id, error)
    return message
