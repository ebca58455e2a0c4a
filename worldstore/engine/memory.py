"""How much memory each table takes: a report, and the running count that a ceiling needs."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from worldstore.changes.commit import ColumnChange, Commit
from worldstore.storage.state import State
from worldstore.tables.footprint import Footprint
from worldstore.tables.row_map import BLOCK_BITS
from worldstore.tables.spilled_table import SpilledTable
from worldstore.tables.table import Table

if TYPE_CHECKING:
    from worldstore.engine.engine import Engine


@dataclass(frozen=True)
class TableMemory:
    name: str
    rows: int
    bytes: int
    """An estimate."""
    disk_bytes: int
    """Of the temporary files that hold archived records."""


def table_memory(engine: "Engine") -> list[TableMemory]:
    """Every table, by name. It reads at most `SAMPLED_ROWS` rows of each, and under a ceiling none."""
    with engine.reading() as state:
        return _report(state, None if engine.ceiling is None else engine.ceiling.ledger)


def _report(state: State, ledger: "Ledger | None") -> list[TableMemory]:
    found = []
    for name, table in sorted(state.by_name.items()):
        footprint = Footprint(table)
        cell_bytes = footprint.sampled_cell_bytes() if ledger is None else ledger.cell_bytes[table]
        disk_bytes = table.spill.disk_bytes if isinstance(table, SpilledTable) else 0
        found.append(TableMemory(name, len(table), footprint.structure_bytes() + cell_bytes, disk_bytes))
    return found


@dataclass(slots=True)
class Growth:
    """What a commit adds to one table. Either may be negative."""

    rows: int = 0
    cell_bytes: int = 0


class Ledger:
    """It stays right as long as each commit is entered just before it is applied."""

    def __init__(self, state: State) -> None:
        self._stored = state.stored
        self.footprints = {table: Footprint(table) for table in state.by_name.values()}
        self.cell_bytes = {table: footprint.counted_cell_bytes() for table, footprint in self.footprints.items()}
        self._structure_bytes = dict.fromkeys(self.footprints, 0)
        self._changed = set(self.footprints)
        """The tables whose structures have yet to be measured again."""
        self._total_bytes = sum(self.cell_bytes.values())

    def total_bytes(self) -> int:
        for table in self._changed:
            size = self.footprints[table].structure_bytes()
            self._total_bytes += size - self._structure_bytes[table]
            self._structure_bytes[table] = size
        self._changed.clear()
        return self._total_bytes

    def enter(self, growths: dict[Table, Growth]) -> None:
        for table, growth in growths.items():
            self.cell_bytes[table] += growth.cell_bytes
            self._total_bytes += growth.cell_bytes
            self._changed.add(table)

    def price(self, commit: Commit) -> dict[Table, Growth]:
        growths: dict[Table, Growth] = {}
        for id, key, cells in commit.rows:
            table = self._stored[id]
            footprint, growth = self.footprints[table], growths.get(table) or growths.setdefault(table, Growth())
            growth.rows += (cells is not None) - table.has(key)
            if footprint.fields:
                growth.cell_bytes += footprint.cells_bytes(cells) - footprint.cells_bytes(table.read(key))
        for change in commit.columns:
            self._price_columns(change, growths.setdefault(self._stored[change.table], Growth()))
        return growths

    def _price_columns(self, change: ColumnChange, growth: Growth) -> None:
        table = self._stored[change.table]
        footprint = self.footprints[table]
        growth.rows += {"insert": 1, "update": 0, "delete": -1}[change.operation] * len(change.entities)
        written = [field for field in footprint.fields if field in change.columns]
        growth.cell_bytes += sum(footprint.column_bytes(field, change.columns[field]) for field in written)
        replaced = {"insert": [], "update": written, "delete": list(footprint.fields)}[change.operation]
        if replaced:
            growth.cell_bytes -= footprint.stored_bytes(table.row_map.get_many(change.entities), replaced)

    def opening_bytes(self, commit: Commit) -> int:
        """What the commit's new components add to row maps and chunk trees."""
        opened: dict[Table, tuple[list[int], list[int]]] = {}
        for table, entities, chunks in self._inserts(commit):
            known = opened.setdefault(table, ([], []))
            known[0].extend(entities)
            known[1].extend(chunks)
        return sum(self.footprints[table].opening_bytes(*found) for table, found in opened.items())

    def _inserts(self, commit: Commit) -> Iterator[tuple[Table, list[int], list[int]]]:
        """An entity of each block of ids, and each chunk."""
        for id, key, cells in commit.rows:
            table = self._stored[id]
            if table.first_field and cells is not None and not table.has(key):
                yield table, [key], [] if table.chunks is None else [table.place(cells)[1]]
        for change in commit.columns:
            table = self._stored[change.table]
            if change.operation == "insert":
                chunks = [] if table.chunks is None else np.unique(table.place_many(change.columns.get)[1]).tolist()
                yield table, (np.unique(change.entities >> BLOCK_BITS) << BLOCK_BITS).tolist(), chunks
