"""Short-lived tokens. A browser cannot give a WebSocket a header, and a URL may be logged on its way."""

import secrets
import time

import jwt

from worldstore.declare.identity import ADMIN, Identity
from worldstore.engine.caller import ADMIN_CALLER, Caller
from worldstore.server.tokens import MAX_TOKEN_BYTES

TICKET_SECONDS = 60

_ALGORITHM = "HS256"


class Tickets:
    """Their key is never stored, so nothing else takes one for a token, and no file can be used to make the admin's."""

    def __init__(self) -> None:
        self._key = secrets.token_bytes(32)

    def issue(self, caller: Caller) -> str:
        claims = {"sub": caller.identity, "role": caller.role, "exp": int(time.time()) + TICKET_SECONDS}
        return jwt.encode(claims | {"until": caller.until}, self._key, _ALGORITHM)

    def caller(self, ticket: bytes) -> Caller | None:
        """`None` for anything but a ticket that is still good."""
        try:
            claims = jwt.decode(ticket[:MAX_TOKEN_BYTES], self._key, [_ALGORITHM])
        except jwt.PyJWTError:
            return None
        return (
            ADMIN_CALLER if claims["sub"] == ADMIN else Caller(Identity(claims["sub"]), claims["role"], claims["until"])
        )
