"""Messages to and from frames, in JSON or msgpack."""

from collections.abc import Iterable, Iterator
from typing import Any

import msgspec

from worldstore.errors import InvalidArguments, LimitExceeded, UsageError, quote

_ARRAY_BYTES = 5
"""The most that either format puts around a frame's messages."""


class Format:
    def __init__(self, name: str) -> None:
        if name not in ("json", "msgpack"):
            raise UsageError("unknown_format", f"The format is 'json' or 'msgpack', not {quote(name)}.")
        self.subprotocol = f"worldstore.v1.{name}"
        self.is_text = name == "json"
        self._codec: Any = msgspec.json if self.is_text else msgspec.msgpack

    def encode(self, value: Any) -> bytes:
        try:
            return bytes(self._codec.encode(value))
        except UnicodeEncodeError:
            raise InvalidArguments("wrong_type", "Text with a lone surrogate cannot be sent.") from None

    def encode_request(self, message: dict[str, Any], frame_bytes: int) -> bytes:
        encoded = self.encode(message)
        if len(encoded) + _ARRAY_BYTES > frame_bytes:
            problem = f"The request has {len(encoded)} bytes, and a frame at most {frame_bytes} (limits.frame_bytes)."
            raise LimitExceeded("frame_too_large", problem)
        return encoded

    def pack(self, requests: Iterable[bytes], frame_bytes: int) -> Iterator[bytes]:
        """In as few frames as will hold them."""
        frame: list[msgspec.Raw] = []
        size = _ARRAY_BYTES
        for request in requests:
            if frame and size + len(request) > frame_bytes:
                yield self.encode(frame)
                frame, size = [], _ARRAY_BYTES
            frame.append(msgspec.Raw(request))
            size += len(request) + 1
        if frame:
            yield self.encode(frame)

    def as_json(self, encoded: msgspec.Raw) -> bytes:
        return msgspec.json.encode(self._codec.decode(encoded))

    def decode(self, frame: bytes) -> list[dict[str, Any]]:
        return list(self._codec.decode(frame))
