"""Many pending rows of one component, held as columns: what `spawn_many` and `tx.columns` write."""

from collections.abc import Iterable, Iterator

import numpy as np

from worldstore.changes.commit import ColumnChange
from worldstore.declare import arrow_form
from worldstore.declare.arrow_form import Array
from worldstore.declare.types import Cells
from worldstore.engine.column_checks import check_bounds
from worldstore.tables.index import Index
from worldstore.tables.pages import Rows, as_range
from worldstore.tables.row_map import ABSENT
from worldstore.tables.table import Table


class Block:
    """While a block is *lent*, its arrays are in a reducer's hands: they can change at any time, and are unchecked."""

    def __init__(self, table: Table, entities: Array, columns: dict[int, Array], *, lent: bool) -> None:
        """A block that is not lent holds new entities. `columns` has every field, unless all rows are as committed."""
        self.table = table
        self.entities = entities
        self.columns = columns
        """A field that is not here is as committed."""
        self.lent = lent
        self.views: dict[int, Array] = {}
        """The arrays that a reducer holds, by field. They share the memory of `columns`."""
        self.live: Array | None = None
        """Which rows have not been superseded, or `None` for all of them."""
        self.unchecked = set() if lent else set(columns)
        """The fields written as columns since constraints were last checked."""
        # What `block_search` has sorted, and how often it was asked.
        self.indexes: dict[Index, Index] = {}
        self.by_chunk: tuple[Array, Array] | None = None
        self.searches = 0
        self.low, self.high = int(entities[0]), int(entities[-1])
        self._rows = (table.run_of(entities) or table.row_map.get_many(entities).astype(np.intp)) if lent else None

    def live_mask(self) -> Array:
        return np.ones(len(self.entities), np.bool_) if self.live is None else self.live

    def count_new(self) -> int:
        """How many of the rows are inserts."""
        return int(np.count_nonzero(self._new()))

    def _new(self) -> Array:
        if isinstance(self._rows, range):
            return np.zeros(len(self.entities), np.bool_)
        return self.live_mask() if self._rows is None else self.live_mask() & (self._rows == ABSENT)

    def find(self, entity: int) -> int:
        """The entity's position, or `ABSENT`."""
        if not self.low <= entity <= self.high:
            return ABSENT
        at = int(self.entities.searchsorted(np.uint64(entity)))
        return at if self.entities[at] == entity and (self.live is None or self.live[at]) else ABSENT

    def find_many(self, entities: Array) -> tuple[Array, Array]:
        """Which of `entities` are here, and the positions of those."""
        at = np.minimum(self.entities.searchsorted(entities), len(self.entities) - 1)
        found = self.entities[at] == entities
        if self.live is not None:
            found &= self.live[at]
        return found, at[found]

    def column(self, field: int) -> Array:
        if field not in self.columns:
            (self.columns[field],) = self.table.gather(self._committed_rows(slice(None)), [field])
        return self.columns[field]

    def will_change(self, field: int) -> None:
        """Call before a whole column is assigned, or handed to a reducer."""
        self.unchecked.add(field)
        self.indexes = {index: own for index, own in self.indexes.items() if field not in index.schema.columns}

    def touches(self, fields: Iterable[int]) -> bool:
        return not self.columns.keys().isdisjoint(fields)

    def read(self, at: int) -> Cells:
        fields = range(len(self.table.schema.fields))
        committed = self.table.read(int(self.entities[at])) or ()
        return tuple([self.columns[field].item(at) if field in self.columns else committed[field] for field in fields])

    def write(self, at: int, cells: Cells) -> None:
        self._reindex(at, cells)
        for field, (before, after) in enumerate(zip(self.read(at), cells, strict=True)):
            if before != after or type(after) in (float, tuple):  # which can differ by the sign of a zero
                self.column(field)[at] = after

    def supersede(self, at: int) -> None:
        self._reindex(at, None)
        self.live = self.live_mask()
        self.live[at] = False

    def supersede_many(self, at: Array) -> None:
        for index in self.indexes.values():
            index.remove_many(self.entities[at], [self.columns[field][at] for field in index.schema.columns])
        if len(at):
            self.live = self.live_mask()
            self.live[at] = False

    def _reindex(self, at: int, cells: Cells | None) -> None:
        for index in self.indexes.values():
            index.replace(int(self.entities[at]), self.read(at), cells)

    def take_back(self, *, copy: bool) -> None:
        """Check the columns and end the loan. Without `copy`, no more of the reducer's code may run."""
        for field, column in self.columns.items():
            check_bounds(self.table.schema, field, column if self.live is None else column[self.live])
        self.end_loan()
        if copy:
            self.columns = {field: column.copy() for field, column in self.columns.items()}

    def end_loan(self) -> None:
        """A write to the lent arrays would be lost from now on, so make it raise."""
        for array in (*self.views.values(), *self.columns.values()):
            array.flags.writeable = False
        self.lent = False
        self.views.clear()

    def changes(self) -> Iterator[ColumnChange]:
        """The net change to the committed rows."""
        live, new = self.live_mask(), self._new()
        if new.any():
            at = _selector(new)
            columns = {field: _select(column, at) for field, column in self.columns.items()}
            yield ColumnChange(self.table.id, "insert", self.entities[at], columns)
        existing = live & ~new
        if self.columns and existing.any():
            yield from self._updates(_selector(existing))

    def _updates(self, at: Array | slice) -> Iterator[ColumnChange]:
        changed = np.zeros(len(self.entities[at]), np.bool_)
        pages, committed, columns = self.table.pages, self._committed_rows(at), {}
        for field, column in self.columns.items():
            values, all_changed = column[at], changed.all()
            for places, differs in pages.differing(committed, self.table.first_field + field, values):
                if differs.any():
                    columns[field] = values
                    if all_changed:
                        break
                    changed[places] |= differs
        if columns:
            rows = _selector(changed)
            columns = {field: column[rows] for field, column in columns.items()}
            yield ColumnChange(self.table.id, "update", self.entities[at][rows], columns)

    def _committed_rows(self, at: Array | slice) -> Rows:
        if self._rows is None:
            raise TypeError("the block's entities are new")
        if isinstance(self._rows, range):
            return self._rows[at] if isinstance(at, slice) else as_range(at + self._rows.start)
        return as_range(self._rows[at])


def _selector(mask: Array) -> Array | slice:
    """A slice selects without copying."""
    return slice(None) if mask.all() else np.flatnonzero(mask)


def _select(column: Array, at: Array | slice) -> Array:
    return column[: len(at)] if arrow_form.is_repeated(column) and not isinstance(at, slice) else column[at]
