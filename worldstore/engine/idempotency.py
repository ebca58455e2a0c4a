"""Idempotency keys. An entry commits with its call, so neither survives a crash without the other."""

import hashlib
from dataclasses import dataclass
from itertools import islice
from typing import Any

import msgspec

from worldstore.engine.write_set import WriteSet
from worldstore.errors import Busy, ConstraintViolation, InvalidArguments
from worldstore.tables.index import HIGHEST, Span

MAX_KEY_CHARACTERS = 255
_EXPIRED_PER_CALL = 8
"""More than the one entry that a call adds, so the table shrinks back to the keys that are still kept."""


@dataclass(frozen=True)
class RequestKey:
    """`fingerprint` stands for the whole request, and `position` for one call's place in it."""

    key: str
    fingerprint: bytes
    position: int = 0
    settled: int = 0
    """The calls under this key up to that position will never be repeated, so their entries can go."""

    def __post_init__(self) -> None:
        if not 0 < len(self.key) <= MAX_KEY_CHARACTERS or not self.key.isprintable():
            message = f"An idempotency key is 1 to {MAX_KEY_CHARACTERS} printable characters."
            raise InvalidArguments("invalid_idempotency_key", message)


def fingerprint(request: Any) -> bytes:
    try:
        return hashlib.sha256(msgspec.json.encode(request, order="sorted")).digest()[:16]
    except (TypeError, RecursionError):
        raise InvalidArguments("wrong_type", "The arguments have no JSON form.") from None


def recall(work: WriteSet, key: RequestKey) -> tuple[int, Any] | None:
    """The transaction and the JSON result of the call that this one repeats."""
    table, caller = work.idempotency, str.__str__(work.caller.identity or "")
    own = (caller, key.key, key.position)
    # One kept entry speaks for the whole request. Only its first call searches for one, past any that have expired.
    candidates = work.scan(table, table.indexes[0], Span.of(own[:2])) if key.position == 0 else [own]
    for found in candidates:
        cells = table.read(found)
        if cells is None or cells[-1] < _oldest_kept(work):
            continue
        entry = table.unpack(cells)
        if entry.fingerprint != key.fingerprint:
            message = "This idempotency key was used for a different request."
            raise ConstraintViolation("idempotency_conflict", message, "Use a new key for each new request.")
        return (entry.tx, msgspec.json.decode(entry.result)) if found == own else None
    return None


def is_kept(work: WriteSet, key: str, position: int | None) -> bool:
    """Whether the caller's key has an entry at `position`, or without one at any."""
    table, own = work.idempotency, (str.__str__(work.caller.identity or ""), key)
    found = work.scan(table, table.indexes[0], Span.of(own)) if position is None else [(*own, position)]
    return any(cells is not None and cells[-1] >= _oldest_kept(work) for cells in map(table.read, found))


def remember(work: WriteSet, key: RequestKey, result: Any) -> None:
    table, limit = work.idempotency, work.module.config.limits.idempotency_keys
    expired = list(
        islice(work.scan(table, table.indexes[1], Span((), (_oldest_kept(work) - 1, HIGHEST))), _EXPIRED_PER_CALL)
    )
    row = (str.__str__(work.caller.identity or ""), key.key, key.position)
    if key.settled:
        expired += work.scan(table, table.indexes[0], Span(row[:2], (*row[:2], key.settled, HIGHEST)))
    if len(table) >= limit and not expired:
        message = f"The world already keeps {limit} idempotency keys (limits.idempotency_keys)."
        raise Busy("too_many_idempotency_keys", message, "Try again when some have expired.")
    for old in expired:
        work.write(table, old, None)
    work.write(table, row, (*row, key.fingerprint, work.state.tx + 1, msgspec.json.encode(result), work.now))


def _oldest_kept(work: WriteSet) -> int:
    return work.now - int(work.module.config.limits.idempotency_seconds * 1e6)
