"""What the server sends, in JSON or msgpack. A row, and a view's share of a commit, are encoded once for everyone."""

from collections.abc import Callable, Iterable
from typing import Any

import msgspec
from msgspec import Raw

from worldstore.declare import json_form
from worldstore.declare.stored import stored_type
from worldstore.live.deltas import Delta, Row, TableDelta
from worldstore.live.subscriber import Subscribed, Update
from worldstore.server.failures import TooSlow


class Result(msgspec.Struct, tag_field="type", tag="result", gc=False):
    id: Any
    tx: int
    result: Any


def size_of_parts(sizes: Iterable[int], room: int) -> int:
    """Of one update. Subscriptions can repeat a row, so all but the largest part must fit in `room`."""
    total = largest = 0
    for size in sizes:
        total, largest = total + size, max(largest, size)
        if total - largest > room:
            raise TooSlow(room)
    return total


class Format:
    def __init__(self, name: str, encode: Callable[[Any], bytes], *, binary: bool) -> None:
        self.subprotocol = f"worldstore.v1.{name}"
        self.encode = encode
        self.binary = binary

    def subscribed(self, item: Subscribed) -> dict[str, Any]:
        tables = {
            each.shape.name: {
                "key": each.shape.key,
                "columns": [{"name": name, "type": stored_type(kind)} for name, kind in each.shape.columns.items()],
                "rows": [row.shape.to_json(row.key, row.cells) for row in each.inserts],
            }
            for each in item.rows.tables
        }
        return {"type": "subscribed", "id": item.id, "tx": item.tx, "tables": tables}

    def size(self, item: Update, room: int) -> int:
        """Of its rows and events."""
        total = size_of_parts((len(self._tables(delta)) for _, delta in item.parts if not delta.events), room)
        return total + sum(len(self._event(row)) for row in {row for _, delta in item.parts for row in delta.events})

    def update(self, item: Update) -> dict[str, Any]:
        message: dict[str, Any] = {"type": "update", "tx": item.tx, "time": json_form.time_to_json(item.time)}
        message["changes"] = [{"id": id, "tables": self._tables(delta)} for id, delta in item.parts if not delta.events]
        # An event that several of a client's subscriptions want is sent once.
        if events := {row.key: row for _, delta in item.parts for row in delta.events}:
            message["events"] = [self._event(events[sequence]) for sequence in sorted(events)]
        return message

    def _tables(self, delta: Delta) -> Raw:
        if self not in delta.encoded:
            delta.encoded[self] = Raw(
                self.encode({each.shape.name: self._table(each) for each in delta.tables if each})
            )
        encoded: Raw = delta.encoded[self]
        return encoded

    def _table(self, delta: TableDelta) -> dict[str, Any]:
        found: dict[str, Any] = {}
        if delta.inserts:
            found["inserts"] = list(map(self._row, delta.inserts))
        if delta.updates:
            found["updates"] = list(map(self._row, delta.updates))
        if delta.deletes:
            found["deletes"] = list(map(self._key, delta.deletes))
        return found

    def _row(self, row: Row) -> Any:
        if self not in row.encoded:
            row.encoded[self] = Raw(self.encode(row.shape.to_json(row.key, row.cells)))
        return row.encoded[self]

    def _key(self, row: Row) -> Any:
        """A deleted row is never the same object as one that is sent whole."""
        if self not in row.encoded:
            row.encoded[self] = Raw(self.encode(row.shape.key_to_json(row.key)))
        return row.encoded[self]

    def _event(self, row: Row) -> Any:
        if self not in row.encoded:
            tx, time, kind, tags, payload, _ = row.cells
            event = {"sequence": row.key, "tx": tx, "time": json_form.time_to_json(time), "kind": kind, "tags": tags}
            row.encoded[self] = Raw(self.encode({**event, "payload": msgspec.json.decode(payload)}))
        return row.encoded[self]


JSON = Format("json", msgspec.json.Encoder().encode, binary=False)
MSGPACK = Format("msgpack", msgspec.msgpack.Encoder().encode, binary=True)
FORMATS = {each.subprotocol: each for each in (JSON, MSGPACK)}
