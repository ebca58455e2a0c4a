"""Who a bearer token stands for: the admin, a service with a role, or an identity that we or an issuer signed."""

import hmac
import os
import re
import secrets
import time
from collections.abc import Sequence
from contextlib import nullcontext
from functools import lru_cache
from pathlib import Path

import jwt

from worldstore.declare.config import Issuer, Limits
from worldstore.declare.identity import ADMIN, IDENTITY_PATTERN, Identity
from worldstore.engine.caller import ADMIN_CALLER, Caller
from worldstore.errors import DamagedData, Unauthorized, UsageError
from worldstore.server.failures import TokenExpired
from worldstore.storage.data_folder import as_storage_error
from worldstore.storage.files import Files, write_atomically
from worldstore.storage.registry import TOKEN_PREFIX, Registry, access_folder

ADMIN_TOKEN_VARIABLE = "WORLDSTORE_ADMIN_TOKEN"
ADMIN_TOKEN_FILE = "admin.token"
SIGNING_KEY_FILE = "signing.key"
MAX_TOKEN_BYTES = 512
MAX_CACHED_TOKENS = 16_384

_ALGORITHM = "HS256"
_SENDABLE = re.compile(r"[!-~]+( +[!-~]+)*")
_SIGNING_KEY = re.compile(rb"[0-9a-f]{64}")


def read_admin_token(data: Path) -> str | None:
    """The token in the environment, or else the one that a server has put in the data folder."""
    return _admin_token_in(access_folder(data))


def _admin_token_in(data: Path) -> str | None:
    token, source = admin_token_in_environment(), ADMIN_TOKEN_VARIABLE
    if token is None:
        path = data / ADMIN_TOKEN_FILE
        with as_storage_error("read the admin token"):
            token, source = _read(path).decode("utf-8-sig", "replace").strip() or None, str(path)
    return token and _check_sendable(token, source)


class _NotOurs(Exception):
    """The token may yet be an issuer's."""


class Tokens:
    """The secrets, service tokens and bans of one folder, which any number of processes may share."""

    def __init__(
        self, files: Files, data: Path | None, registry: Registry | None = None, issuers: Sequence[Issuer] = ()
    ) -> None:
        """Read the secrets of `data`, and make those that are missing. Without a folder they last until the exit."""
        self.registry = registry or Registry(files, data)
        if (folder := self.registry.folder) is None:
            admin = _check_sendable(admin_token_in_environment() or secrets.token_hex(32), ADMIN_TOKEN_VARIABLE)
            self._key = secrets.token_hex(32).encode()
        else:
            # Servers that start together must end up with the same secrets. Once there are some, a frozen copy of a
            # region that holds the lock must not keep the next from starting.
            made = _admin_token_in(folder) is not None and (folder / SIGNING_KEY_FILE).exists()
            with nullcontext() if made else self.registry.locked():
                admin = _admin_token_in(folder) or _generate(files, folder / ADMIN_TOKEN_FILE)
                self._key = _signing_key(files, folder / SIGNING_KEY_FILE)
        self._admin = admin.encode()
        self.may_expire = any(issuer.close_at_expiry for issuer in issuers)
        self._issuers = None
        if issuers:
            from worldstore.server.oidc import Issuers

            self._issuers = Issuers(issuers)
        # A failure raises and so is not cached: bad tokens cannot push good ones out.
        self._verified = lru_cache(MAX_CACHED_TOKENS)(self._verify)
        self._stamp = self.registry.stamp

    def issue(self) -> tuple[Identity, str]:
        """A new identity, and its token."""
        identity = Identity.generate()
        return identity, jwt.encode({"sub": str(identity)}, self._key, _ALGORITHM)

    def caller(self, token: bytes, fetch: bool = True) -> Caller:
        """Raises `Unauthorized`, or `Forbidden` for a ban. With `fetch` it may raise `KeysPending`."""
        try:
            return ADMIN_CALLER if hmac.compare_digest(token, self._admin) else self._verified(token)
        except _NotOurs:
            pass
        if self._issuers is None or (caller := self._issuers.caller(token, fetch=fetch)) is None:
            raise Unauthorized("invalid_token", "The token is not one of this world's.", "POST /v1/identity gives one.")
        return self.check(caller)

    def check(self, caller: Caller) -> Caller:
        """Raises if the caller has been banned, or their token revoked, or their time is over."""
        if caller.until is not None and time.time() >= caller.until:
            raise TokenExpired
        self.registry.check(caller.identity, caller.role)
        return caller

    def follow(self) -> bool:
        """Take up what the registry has last read or written. Gives whether that is new."""
        if self._stamp == (stamp := self.registry.stamp):
            return False
        self._stamp = stamp
        self._verified.cache_clear()  # So a request with a known token needs no look at the registry.
        return True

    def refresh_old_keys(self) -> None:
        if self._issuers is not None:
            self._issuers.refresh_old_keys()

    def _verify(self, token: bytes) -> Caller:
        if token.startswith(TOKEN_PREFIX.encode()):
            found = self.registry.find(token)
            return self.check(Caller(Identity(found.identity), found.role))
        try:
            subject = jwt.decode(token, self._key, [_ALGORITHM]).get("sub") if len(token) <= MAX_TOKEN_BYTES else None
        except jwt.PyJWTError:
            subject = None
        if not isinstance(subject, str) or not IDENTITY_PATTERN.fullmatch(subject) or subject == ADMIN:
            raise _NotOurs
        return self.check(Caller(Identity(subject)))


def bearer_token(authorization: bytes) -> bytes:
    scheme, _, token = authorization.partition(b" ")
    if scheme.lower() != b"bearer":
        raise Unauthorized("invalid_token", "The Authorization header must be 'Bearer <token>'.")
    return token.lstrip()


def check_may_read(caller: Caller, limits: Limits) -> None:
    if caller.identity is None and not limits.anonymous_reads:
        raise Unauthorized("missing_token", "Reading this world needs a token.", "POST /v1/identity gives one.")


def admin_token_in_environment() -> str | None:
    return os.environ.get(ADMIN_TOKEN_VARIABLE, "").strip() or None


def _check_sendable(token: str, source: str) -> str:
    if not _SENDABLE.fullmatch(token):
        raise UsageError("invalid_admin_token", f"The admin token in {source} must be one line of printable ASCII.")
    return token


def _read(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except FileNotFoundError:
        return b""


def _generate(files: Files, path: Path) -> str:
    secret = secrets.token_hex(32)
    with as_storage_error(f"write {path}"):
        write_atomically(files, path, f"{secret}\n".encode(), 0o600)
    return secret


def _signing_key(files: Files, path: Path) -> bytes:
    with as_storage_error("read the signing key"):
        key = files.read(path).strip() if path.exists() else _generate(files, path).encode()
    if not _SIGNING_KEY.fullmatch(key):
        hint = "Restore it, or delete it to have a new one made, which ends every identity's token."
        raise DamagedData(path, 0, "the signing key is not 64 hex digits", hint)
    return key
