"""JSON replies, over bare ASGI."""

from collections.abc import Sequence
from typing import Any

import msgspec
from starlette.types import Send

from worldstore.engine.caller import Caller
from worldstore.errors import Error
from worldstore.server.failures import WrongMethod, error_to_json

Header = tuple[bytes, bytes]

SEND_AT_ONCE = "worldstore.send_at_once"
"""The key in an ASGI scope of `Connection.send_at_once`."""

_JSON = (b"content-type", b"application/json")
_HEADERS_BY_STATUS = {401: [(b"www-authenticate", b"Bearer")], 429: [(b"retry-after", b"1")]}

encode_json = msgspec.json.Encoder().encode


async def send_json(send: Send, status: int, body: bytes, headers: Sequence[Header] = ()) -> None:
    length = (b"content-length", b"%d" % len(body))
    await send({"type": "http.response.start", "status": status, "headers": [_JSON, length, *headers]})
    await send({"type": "http.response.body", "body": body})


async def send_error(send: Send, error: Error, caller: Caller) -> None:
    reply: dict[str, Any] = {"error": error_to_json(error, caller)}
    if error.index is not None:
        reply["index"] = error.index
    await send_json(send, error.status, encode_json(reply), headers_for(error))


def headers_for(error: Error) -> list[Header]:
    if isinstance(error, WrongMethod):
        return [(b"allow", error.allowed.encode())]
    return _HEADERS_BY_STATUS.get(error.status, [])
