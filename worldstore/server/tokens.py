"""Who a bearer token stands for. The admin's token is a secret, and any other is a signed identity."""

import hmac
import os
import re
import secrets
from functools import lru_cache
from pathlib import Path

import jwt

from worldstore.declare.config import Limits
from worldstore.declare.identity import ADMIN, IDENTITY_PATTERN, Identity
from worldstore.engine.caller import ADMIN_CALLER, Caller
from worldstore.errors import DamagedData, Unauthorized, UsageError
from worldstore.storage.data_folder import as_storage_error
from worldstore.storage.files import Files, write_atomically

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
    token, source = _from_environment(), ADMIN_TOKEN_VARIABLE
    if token is None:
        path = data / ADMIN_TOKEN_FILE
        with as_storage_error("read the admin token"):
            token, source = _read(path).decode("utf-8-sig", "replace").strip() or None, str(path)
    return token and _check_sendable(token, source)


class Tokens:
    def __init__(self, files: Files, data: Path | None) -> None:
        """Read the secrets in `data`, and make those that are missing. Without a folder they last until the exit."""
        if data is None:
            admin = _check_sendable(_from_environment() or secrets.token_hex(32), ADMIN_TOKEN_VARIABLE)
            self._key = secrets.token_hex(32).encode()
        else:
            admin = read_admin_token(data) or _generate(files, data / ADMIN_TOKEN_FILE)
            self._key = _signing_key(files, data / SIGNING_KEY_FILE)
        self._admin = admin.encode()
        # A failure raises and so is not cached: bad tokens cannot push good ones out.
        self._verified = lru_cache(MAX_CACHED_TOKENS)(self._verify)

    def issue(self) -> tuple[Identity, str]:
        """A new identity, and its token."""
        identity = Identity.generate()
        return identity, jwt.encode({"sub": str(identity)}, self._key, _ALGORITHM)

    def caller(self, token: bytes) -> Caller:
        """Raises `Unauthorized`."""
        return ADMIN_CALLER if hmac.compare_digest(token, self._admin) else self._verified(token)

    def _verify(self, token: bytes) -> Caller:
        try:
            subject = jwt.decode(token, self._key, [_ALGORITHM]).get("sub") if len(token) <= MAX_TOKEN_BYTES else None
        except jwt.PyJWTError:
            subject = None
        if not isinstance(subject, str) or not IDENTITY_PATTERN.fullmatch(subject) or subject == ADMIN:
            raise Unauthorized("invalid_token", "The token is not one of this world's.", "POST /v1/identity gives one.")
        return Caller(Identity(subject))


def bearer_token(authorization: bytes) -> bytes:
    scheme, _, token = authorization.partition(b" ")
    if scheme.lower() != b"bearer":
        raise Unauthorized("invalid_token", "The Authorization header must be 'Bearer <token>'.")
    return token.lstrip()


def check_may_read(caller: Caller, limits: Limits) -> None:
    if caller.identity is None and not limits.anonymous_reads:
        raise Unauthorized("missing_token", "Reading this world needs a token.", "POST /v1/identity gives one.")


def _from_environment() -> str | None:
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
