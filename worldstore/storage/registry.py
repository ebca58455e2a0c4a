"""Service tokens and bans. They are no part of a world's state, so no restore takes them back."""

import hashlib
import secrets
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import filelock
import msgspec
from msgspec.structs import replace

from worldstore.declare.identity import token_identity
from worldstore.errors import (
    ConstraintViolation,
    Error,
    Forbidden,
    LimitExceeded,
    NotFound,
    Unauthorized,
    UsageError,
    quote,
    suggest,
)
from worldstore.storage import envelope
from worldstore.storage.data_folder import as_storage_error
from worldstore.storage.files import Files, write_atomically
from worldstore.storage.takeover import region_of

REGISTRY_FILE = "access.registry"
POINTER_FILE = "access.folder"
TOKEN_PREFIX = "wst_"
MAX_TOKENS = 10_000
MAX_BANS = 100_000
LOCK_SECONDS = 10
LOOK_SECONDS = 0.25
"""How often to look for the changes of other processes."""

_LOCK_FILE = "access.lock"
_MAGIC, _BANS_MAGIC = b"WSACCESS", b"WSBANNED"
_HEAD_BYTES = 64
"""They include the stamp. A file's time and size can stay the same across a change."""


class ServiceToken(msgspec.Struct, frozen=True):
    name: str
    role: str
    identity: str
    created: int
    """Times are microseconds since 1970."""
    revoked: int | None = None


class Ban(msgspec.Struct, frozen=True):
    reason: str
    time: int
    lifted: bool = False
    """A lifted ban is remembered, so that an older shipment does not bring it back."""


class _Contents(msgspec.Struct):
    stamp: str = ""
    tokens: dict[str, ServiceToken] = {}
    """By the SHA-256 of the secret, oldest first."""
    bans: dict[str, Ban] = {}


def access_folder(data: Path) -> Path:
    """Where a data folder's secrets, tokens and bans are: in it, or in the folder that its `access.folder` names."""
    if (region := region_of(data)) is not None:  # The regions of a cluster share those of its root.
        data = region[0]
    pointer = data / POINTER_FILE
    with as_storage_error(f"read {pointer}"):
        if not pointer.exists():
            return data
        named = pointer.read_text("utf-8-sig", "replace").strip()
        if not named or not (data / named).is_dir():  # Going on without it would forget every ban.
            message = f"{pointer} names {quote(named)}, which is not a folder."
            raise UsageError("no_access_folder", message, "Make or mount that folder, or delete the file.")
    return data / named


class Registry:
    """Any number of threads and processes may share a folder. Each sees the others' changes at its next `refresh`."""

    def __init__(self, files: Files, data: Path | None) -> None:
        """Without a data folder, nothing outlasts the object."""
        self.files, self.folder = files, data and access_folder(data)
        self.has_written = False
        self._is_shared, self._fresh_until = self.folder != data, 0.0
        self._lock = threading.RLock()
        self._head = b""
        self._take(_Contents())
        self.refresh()

    def _take(self, contents: _Contents) -> None:
        """In an order that lets readers go without the lock."""
        self._live = {token.identity for token in contents.tokens.values() if token.revoked is None}
        self._contents = contents
        self.stamp = contents.stamp
        """It differs after every change."""

    def refresh(self) -> None:
        """If the file has gone, or this raises, what was last read stays in force."""
        if self.folder is None:
            return
        path = self.folder / REGISTRY_FILE
        with self._lock, as_storage_error(f"read {path}"):
            if path.exists() and self.files.read(path, _HEAD_BYTES) != self._head:
                data = self.files.read(path)
                hint = "Put back a copy, or delete it, which ends every service token and lifts every ban."
                self._take(envelope.unseal(_MAGIC, _Contents, path, data, hint)[0])
                self._head = data[:_HEAD_BYTES]

    def refresh_if_shared(self) -> None:
        """For a world without a server. It seldom reads, and goes by what it last read if it cannot."""
        if self._is_shared and (now := time.monotonic()) >= self._fresh_until:
            self._fresh_until = now + LOOK_SECONDS
            with suppress(Error):
                self.refresh()

    @contextmanager
    def locked(self) -> Iterator[None]:
        """No other thread or process changes the folder meanwhile."""
        if self.folder is None:
            with self._lock:
                yield
            return
        lock = filelock.FileLock(self.folder / _LOCK_FILE, timeout=LOCK_SECONDS, mode=0o600)
        with as_storage_error(f"change the tokens and bans in {self.folder}"), lock, self._lock:
            yield

    @contextmanager
    def _changing(self) -> Iterator[_Contents]:
        """A copy of the latest contents. They are durable before anyone here acts on them."""
        with self.locked():
            self.refresh()
            changed = _Contents(secrets.token_hex(16), dict(self._contents.tokens), dict(self._contents.bans))
            yield changed
            if self.folder is not None:
                data = envelope.seal(_MAGIC, changed)
                write_atomically(self.files, self.folder / REGISTRY_FILE, data, 0o600)
                self._head, self.has_written = data[:_HEAD_BYTES], True
            self._take(changed)

    def tokens(self) -> list[ServiceToken]:
        self.refresh()
        return list(self._contents.tokens.values())

    def create(self, name: str, role: str) -> tuple[ServiceToken, str]:
        """The token and its secret, of which only a hash is kept."""
        secret = TOKEN_PREFIX + secrets.token_hex(32)
        token = ServiceToken(name, role, str(token_identity(name, secrets.token_bytes(4))), _now())
        with self._changing() as contents:
            tokens = contents.tokens
            if any(each.name == name and each.revoked is None for each in tokens.values()):
                hint = "Revoke it first, or choose another name."
                raise ConstraintViolation("token_exists", f"There is a token {quote(name)} already.", hint)
            if len(tokens) >= MAX_TOKENS:
                if (oldest := next((key for key in tokens if tokens[key].revoked), None)) is None:
                    raise LimitExceeded("too_many_tokens", f"There are {MAX_TOKENS} tokens.", "Revoke some.")
                del tokens[oldest]
            tokens[_hash(secret.encode())] = token
        return token, secret

    def revoke(self, name: str) -> ServiceToken:
        """Revoking again changes nothing."""
        with self._changing() as contents:
            newest = {token.name: key for key, token in contents.tokens.items()}
            if name not in newest:
                raise NotFound("unknown_token", f"There is no token {quote(name)}.", suggest(name, newest))
            token = contents.tokens[newest[name]]
            token = contents.tokens[newest[name]] = replace(token, revoked=token.revoked or _now())
        return token

    def find(self, secret: bytes) -> ServiceToken:
        """It may have been revoked. One that another process has only just made is found too."""
        if (key := _hash(secret)) not in self._contents.tokens and self._is_shared:
            with suppress(Error):
                self.refresh()
        if (token := self._contents.tokens.get(key)) is None:
            raise Unauthorized("invalid_token", "The token is not one of this world's.")
        return token

    def check(self, identity: str | None, role: str | None) -> None:
        """Raise if the identity is banned, or is that of a service token that is no longer good."""
        if role is not None and identity not in self._live:
            raise Unauthorized("token_revoked", "The token has been revoked.")
        if (ban := self._contents.bans.get(identity or "")) is not None and not ban.lifted:
            raise Forbidden("banned", "The identity is banned.", ban.reason or None)

    def bans(self) -> dict[str, Ban]:
        """Those in force, by identity."""
        self.refresh()
        return {identity: ban for identity, ban in self._contents.bans.items() if not ban.lifted}

    def ban(self, identity: str, reason: str) -> Ban:
        with self._changing() as contents:
            bans = contents.bans
            ban = Ban(reason, _after(bans.pop(identity, None)))
            if len(bans) >= MAX_BANS:
                if (oldest := next((key for key in bans if bans[key].lifted), None)) is None:
                    raise LimitExceeded("too_many_bans", f"There are {MAX_BANS} bans.", "Lift some.")
                del bans[oldest]
            bans[identity] = ban
        return ban

    def unban(self, identity: str) -> None:
        with self._changing() as contents:
            if (ban := contents.bans.get(identity)) is None or ban.lifted:
                raise NotFound("not_banned", f"The identity {identity} is not banned.")
            contents.bans[identity] = Ban("", _after(ban), lifted=True)

    def bans_to_ship(self) -> bytes | None:
        self.refresh()
        return envelope.seal(_BANS_MAGIC, self._contents.bans) if self._contents.bans else None

    def merge_shipped(self, path: Path, data: bytes) -> None:
        """For each identity, the later of the two decisions holds."""
        hint = "Delete it to restore without the bans."
        shipped = envelope.unseal(_BANS_MAGIC, dict[str, Ban], path, data, hint)[0]
        with self._changing() as contents:
            own = contents.bans
            own |= {key: ban for key, ban in shipped.items() if key not in own or own[key].time < ban.time}


def _hash(secret: bytes) -> str:
    """A secret is 256 random bits, so it needs no salt and no slow hash."""
    return hashlib.sha256(secret).hexdigest()


def _now() -> int:
    return time.time_ns() // 1000


def _after(earlier: Ban | None) -> int:
    return max(_now(), earlier.time + 1 if earlier else 0)
