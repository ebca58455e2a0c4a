"""What the server sends. A row, and a view's share of a commit, are encoded once for everyone."""

import secrets
import struct
import time
from collections.abc import Mapping, Sequence
from itertools import accumulate
from typing import NamedTuple

from worldstore.declare.schema import TableSchema
from worldstore.engine.caller import Caller
from worldstore.errors import Error
from worldstore.live.deltas import Delta, Row, TableDelta
from worldstore.live.event_view import KIND, fields_of
from worldstore.live.subscriber import Update
from worldstore.server.failures import error_to_json
from worldstore.spacetime import bsatn
from worldstore.spacetime.bsatn import NONE, SOME, array, sized, string, u32
from worldstore.spacetime.layouts import row_layout
from worldstore.spacetime.requests import Id, Tag

UNCOMPRESSED = b"\0"
"""A frame's first byte. The SDK would apply a compressed frame later than a plain one that follows it."""
QUERY_BITS = 32
"""The hub knows a query by its set's id, shifted by this, and its place in the set."""

_CONNECTED, _SUBSCRIBED, _UNSUBSCRIBED, _REFUSED, _UPDATE, _QUERIED, _REDUCED, _RETURNED = (
    bytes([tag]) for tag in range(8)
)
_OK, _FAILED = b"\0", b"\1"
_REJECTED, _CRASHED = b"\2", b"\3"
_ROWS, _EVENTS = b"\0", b"\1"
_FIXED_SIZE, _OFFSETS = b"\0", b"\1"
_NO_CHANGES = array(())
_NOW, _BEFORE = "bsatn", "bsatn before"
"""Keys of `encoded`."""

_i64 = struct.Struct("<q").pack

Events = Mapping[str, TableSchema]


class Returned(NamedTuple):
    """`time` is that of the call's own transaction, if it made one."""

    value: bytes
    time: int | None = None


def greeting(identity: str, token: str) -> bytes:
    return _CONNECTED + bsatn.identity(identity) + secrets.token_bytes(16) + string(token)


def described(error: Error, caller: Caller) -> str:
    """The protocol has only text, so the code comes first in it."""
    told = error_to_json(error, caller)
    text = f"{told['code']}: {told['message']} {told['hint'] or ''}".rstrip()
    return text if error.failure_id is None else f"{text} This is failure {error.failure_id}."


def refusal(id: Id, error: Error, caller: Caller) -> bytes:
    text = string(described(error, caller))
    match id.tag:
        case Tag.QUERY:
            return _QUERIED + u32(id.request) + _FAILED + text
        case Tag.REDUCER:
            outcome = _CRASHED + text if error.status >= 500 else _REJECTED + sized(text)
            return _REDUCED + u32(id.request) + _time(None) + outcome
        case Tag.PROCEDURE:
            return _RETURNED + _FAILED + text + _time(None) + _i64(0) + u32(id.request)
    return _REFUSED + SOME + u32(id.request) + u32(id.query_set) + text


def turning_away(error: Error, caller: Caller) -> bytes:
    """The SDK logs it, and does not connect again by itself."""
    return _REFUSED + NONE + u32(0) + string(described(error, caller))


def result(id: Id, returned: Returned, changes: bytes = _NO_CHANGES) -> bytes:
    """Only a reducer's can have `changes`."""
    if id.tag is Tag.REDUCER:
        return _REDUCED + u32(id.request) + _time(returned.time) + _OK + sized(returned.value) + changes
    return _RETURNED + _OK + sized(returned.value) + _time(returned.time) + _i64(0) + u32(id.request)


def rows(id: Id, found: Delta) -> bytes:
    """For a subscribe, an unsubscribe or a query."""
    tables = array([string(each.shape.name) + _row_list(list(map(_row, each.inserts))) for each in found.tables])
    if id.tag is Tag.QUERY:
        return _QUERIED + u32(id.request) + _OK + tables
    head = u32(id.request) + u32(id.query_set)
    if id.tag is Tag.SUBSCRIBE:
        return _SUBSCRIBED + head + tables
    return _UNSUBSCRIBED + head + (SOME + tables if id.with_rows else NONE)


def transaction(changes: bytes) -> bytes:
    return _UPDATE + changes


def changes(update: Update, events: Events) -> bytes:
    """The SDK counts the queries that have a row, so a row comes once for each. It would repeat an event that did."""
    sets: dict[int, list[bytes]] = {}
    kinds: dict[str, tuple[int, set[Row]]] = {}
    for id, delta in update.parts:
        for row in delta.events:
            kinds.setdefault(row.cells[KIND], (id, set()))[1].add(row)
        if delta.tables:
            sets.setdefault(id >> QUERY_BITS, []).append(table_changes(delta))
    for kind, (id, found) in kinds.items():
        listed = _row_list([_event(row, events[kind]) for row in sorted(found, key=lambda row: row.key)])
        sets.setdefault(id >> QUERY_BITS, []).append(string(kind) + array([_EVENTS + listed]))
    return array([u32(query_set) + array(tables) for query_set, tables in sets.items()])


def table_changes(delta: Delta) -> bytes:
    """An update is a delete of the old row and an insert of the new."""
    if _NOW not in delta.encoded:
        (table,) = delta.tables
        inserts = list(map(_row, (*table.inserts, *table.updates)))
        deletes = [*map(_row, table.deletes), *(_row_before(row, table) for row in table.updates)]
        delta.encoded[_NOW] = string(table.shape.name) + array([_ROWS + _row_list(inserts) + _row_list(deletes)])
    encoded: bytes = delta.encoded[_NOW]
    return encoded


def _row(row: Row) -> bytes:
    if _NOW not in row.encoded:
        row.encoded[_NOW] = row_layout(row.shape.schema).encode(row.key, row.shape.whole(row.key, row.cells))
    encoded: bytes = row.encoded[_NOW]
    return encoded


def _row_before(row: Row, table: TableDelta) -> bytes:
    if _BEFORE not in row.encoded:
        row.encoded[_BEFORE] = _row(Row(row.shape, row.key, table.before[row.key] or ()))
    encoded: bytes = row.encoded[_BEFORE]
    return encoded


def _event(row: Row, event: TableSchema) -> bytes:
    if _NOW not in row.encoded:
        row.encoded[_NOW] = row_layout(event).encode(row.key, fields_of(row, event))
    encoded: bytes = row.encoded[_NOW]
    return encoded


def _row_list(listed: Sequence[bytes]) -> bytes:
    sizes = list(map(len, listed))
    if len(set(sizes)) == 1 and sizes[0] < 1 << 16:
        hint = _FIXED_SIZE + struct.pack("<H", sizes[0])
    else:
        hint = _OFFSETS + struct.pack(f"<I{len(sizes)}Q", len(sizes), *list(accumulate(sizes, initial=0))[:-1])
    return hint + sized(b"".join(listed))


def _time(micros: int | None) -> bytes:
    return _i64(time.time_ns() // 1000 if micros is None else micros)
