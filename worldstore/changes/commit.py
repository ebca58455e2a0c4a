"""What one transaction changed. Events, counters and idempotency entries are rows of built-in tables."""

from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

import msgspec

from worldstore.declare.arrow_form import Array
from worldstore.declare.types import Cell, Cells

RowChange: TypeAlias = tuple[int, Cell, Cells | None]
"""A table id, a key, and the whole new row, or `None` for a delete."""
Operation: TypeAlias = Literal["insert", "update", "delete"]


@dataclass(frozen=True, slots=True)
class ColumnChange:
    """Many rows of one component. An insert has every field, an update those that changed, and a delete none."""

    table: int
    operation: Operation
    entities: Array
    """Ascending."""
    columns: dict[int, Array]
    """By field position."""


class Commit(msgspec.Struct, array_like=True, omit_defaults=True, tag=0, gc=False):
    """A log record. A key appears at most once across `rows` and `columns`, so their order does not matter.

    The fields are positional on disk: add new ones at the end, with a default.
    """

    tx: int
    time: int
    """Microseconds since 1970. It never decreases."""
    caller: bytes | None
    """An identity, or `None` for the admin."""
    reducer: str
    arguments: dict[str, Any] | None
    """In JSON form. `None` for a reducer with `history=False`."""
    code_hash: bytes
    rows: list[RowChange]
    seed: bytes | None = None
    """Of `tx.random`, if it was used."""
    columns: tuple[Any, ...] = ()
    """Each is a `ColumnChange` in memory, and a `PackedColumns` on disk."""


class Rebase(msgspec.Struct, array_like=True, tag=1):
    """A log record that replaces the whole state by a checkpoint, as a restore or a migration does.

    Replay never crosses one: recovery must start from that checkpoint or a later one.
    """

    tx: int
    time: int
    reason: str
    checkpoint_hash: str
    reducer: str = "world.restore"
    """What the log shows it as: that, or "world.migrate"."""
