"""Tokens of the OIDC issuers in `world.toml`. Checking one never waits: keys are fetched on another thread."""

import hashlib
import logging
import math
import threading
import time
from collections.abc import Sequence
from concurrent.futures import Future
from typing import Any, NamedTuple

import jwt
import msgspec

from worldstore.declare.config import Issuer
from worldstore.declare.identity import Identity
from worldstore.engine.caller import Caller
from worldstore.errors import Unauthorized, printable, quote
from worldstore.server import jwks
from worldstore.server.failures import IssuerUnavailable, KeysPending, TokenExpired

MAX_TOKEN_BYTES = 8192
MAX_CACHED_TOKENS = 4096
KEYS_KEPT_SECONDS = 86_400
"""While an issuer cannot be reached, its last keys serve for this long."""

logger = logging.getLogger("worldstore")


def identity_of(issuer: str, subject: str) -> Identity:
    """It needs no secret and no table, so it is the same after any restore, and in every world."""
    return Identity(hashlib.sha256(b"worldstore-oidc" + msgspec.json.encode([issuer, subject])).digest())


class _Keys:
    """One issuer's. There is one fetch at a time, and `retry_seconds` between two, whatever tokens arrive."""

    def __init__(self, issuer: Issuer) -> None:
        self.issuer = issuer
        self._keys: list[jwks.Key] | None = None
        self._fetched_at = self._tried_at = -math.inf
        self._fetch: Future[None] | None = None

    @property
    def present(self) -> list[jwks.Key] | None:
        return self._keys if time.monotonic() - self._fetched_at < KEYS_KEPT_SECONDS else None

    def refresh_if_old(self) -> None:
        if time.monotonic() - self._fetched_at >= self.issuer.refresh_seconds:
            self.refresh()

    def refresh(self) -> Future[None] | None:
        """The fetch that is under way, unless it is too soon for one."""
        if self._fetch is None or self._fetch.done():
            if time.monotonic() - self._tried_at < self.issuer.retry_seconds:
                return None
            self._fetch = Future()
            self._fetch.set_running_or_notify_cancel()  # so that no waiter can cancel it for the others
            threading.Thread(target=self._run, args=[self._fetch], name="worldstore-jwks", daemon=True).start()
        return self._fetch

    def _run(self, fetch: Future[None]) -> None:
        try:
            self._keys, self._fetched_at = jwks.fetch_keys(self.issuer), time.monotonic()
        except Exception as error:
            cause = printable(str(error) or type(error).__name__)
            logger.warning("Could not fetch the keys of %s: %s.", self.issuer.issuer, cause.rstrip("."))
        finally:
            self._tried_at = time.monotonic()
            fetch.set_result(None)


class _Checked(NamedTuple):
    identity: Identity
    until: float
    keys: _Keys
    by: list[jwks.Key]


class Issuers:
    """For one thread."""

    def __init__(self, issuers: Sequence[Issuer]) -> None:
        self._keys = {issuer.issuer: _Keys(issuer) for issuer in issuers}
        self._checked: dict[bytes, _Checked] = {}

    def refresh_old_keys(self) -> None:
        for keys in self._keys.values():
            keys.refresh_if_old()

    def caller(self, token: bytes, *, fetch: bool) -> Caller | None:
        """`None` unless it claims to be of one of these issuers. Only with `fetch` may it raise `KeysPending`."""
        checked = self._checked.pop(token, None)
        if checked is None or time.time() >= checked.until or checked.keys.present is not checked.by:
            checked = self._check(token, fetch)
        if checked is None:
            return None
        if len(self._checked) >= MAX_CACHED_TOKENS:
            del self._checked[next(iter(self._checked))]
        self._checked[token] = checked
        return Caller(checked.identity, until=checked.until if checked.keys.issuer.close_at_expiry else None)

    def _check(self, token: bytes, fetch: bool) -> _Checked | None:
        try:
            unchecked = jwt.decode_complete(token[: MAX_TOKEN_BYTES + 1], options={"verify_signature": False})
            header, keys = unchecked["header"], self._keys[unchecked["payload"]["iss"]]
        except (jwt.PyJWTError, LookupError, TypeError, ValueError, RecursionError):
            return None
        if len(token) > MAX_TOKEN_BYTES:
            return None
        if header.get("alg") not in jwks.ALGORITHMS:
            raise Unauthorized("invalid_token", f"The token's algorithm, {quote(header.get('alg'))}, is not accepted.")
        present = keys.present
        if present and (claims := _claims(token, header, present, keys.issuer)):
            until = int(claims["exp"]) + keys.issuer.leeway_seconds
            return _Checked(identity_of(keys.issuer.issuer, claims["sub"]), until, keys, present)
        if fetch and (pending := keys.refresh()) is not None:  # The issuer may have a new key.
            raise KeysPending(pending)
        if keys.present is not present:  # A fetch has just ended.
            return self._check(token, fetch=False)
        if present is None:
            raise IssuerUnavailable
        raise Unauthorized("invalid_token", "The token is not signed by a key of its issuer.")


def _claims(token: bytes, header: dict[str, Any], keys: list[jwks.Key], issuer: Issuer) -> dict[str, Any] | None:
    """`None` if no key signed it. A token may leave out its key's id only if the issuer has just one."""
    named = keys if "kid" not in header and len(keys) == 1 else [key for key in keys if key.id == header.get("kid")]
    for key in named:
        try:
            claims = jwt.decode(
                token,
                key.public,
                key.algorithms,
                {"require": ["exp", "iss", "aud", "sub"]},
                audience=issuer.audience,
                issuer=issuer.issuer,
                leeway=issuer.leeway_seconds,
            )
            identity_of(issuer.issuer, claims["sub"])
        except (jwt.InvalidSignatureError, jwt.InvalidAlgorithmError):
            continue
        except jwt.ExpiredSignatureError:
            raise TokenExpired() from None
        except (jwt.PyJWTError, TypeError, ValueError, OverflowError) as error:
            raise Unauthorized("invalid_token", f"The token is refused: {printable(str(error))}.") from None
        if not claims["sub"]:
            raise Unauthorized("invalid_token", "The token's subject is empty.")
        return claims
    return None
