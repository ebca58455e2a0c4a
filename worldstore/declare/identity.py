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

# A service token's identity spells its name: "tok:", four random bytes, and the name padded with zeros. So whatever
# records a caller also names the token, for good, with no look-up and no cost to a commit.
TOKEN_NAME_PATTERN = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,23}")
TOKEN_IDENTITY_PATTERN = re.compile(r"^746f6b3a.{8}((?:[2-7][0-9a-f])+)(?:00)*$")


def token_identity(name: str, salt: bytes) -> Identity:
    """The four bytes of `salt` tell apart the tokens that have had one name."""
    return Identity(b"tok:" + salt + name.encode().ljust(24, b"\0"))


def token_name(identity: str) -> str | None:
    """`None` unless the identity is a service token's."""
    found = TOKEN_IDENTITY_PATTERN.match(identity)
    return bytes.fromhex(found[1]).decode() if found else None
