"""Who makes a call."""

import re
import secrets
from typing import Self

from worldstore.errors import InvalidArguments, quote

IDENTITY_PATTERN = re.compile(r"[0-9a-fA-F]{64}")


class Identity(str):
    """32 bytes that name a caller, held as 64 lower-case hex digits. `bytes(identity)` gives the bytes."""

    __slots__ = ()

    def __new__(cls, value: str | bytes) -> Self:
        text = value.hex() if isinstance(value, bytes) else value
        if not isinstance(text, str) or not IDENTITY_PATTERN.fullmatch(text):
            raise InvalidArguments("invalid_identity", f"An identity is 32 bytes or 64 hex digits, not {quote(value)}.")
        return super().__new__(cls, text.lower())

    @classmethod
    def generate(cls) -> Self:
        """A new random identity."""
        return cls(secrets.token_bytes(32))

    def __bytes__(self) -> bytes:
        return bytes.fromhex(self)


ADMIN = Identity(bytes(32))
"""The identity of the admin token, of embedded calls and of `on_init` hooks."""
