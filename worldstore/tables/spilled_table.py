"""A component whose last field, a string, is kept out of memory."""

import dataclasses
import sys
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from worldstore.declare import types as t
from worldstore.declare.arrow_form import Array
from worldstore.declare.row_codec import RowCodec
from worldstore.declare.schema import TableSchema
from worldstore.declare.types import Cell, Cells
from worldstore.declare.values import StaticKeys
from worldstore.tables.mapped_text import mapped_text
from worldstore.tables.pages import Page, Rows
from worldstore.tables.pinned import PinnedRows
from worldstore.tables.spill import OFFSET_BITS, OFFSET_MASK, Spill, frame, read_text
from worldstore.tables.table import Table

BATCH_ROWS = 2048
"""How many texts are in the heap at once, where more are written or read."""
RECLAIM_STEP_BYTES = 64 << 10

_POINTER = (t.Field("place", t.U64), t.Field("size", t.IntType(32, signed=False)))
_WHERE = (0, -2, -1)
"""The page columns that find a text and check it: the entity, the place and the size."""


class SpilledTable(Table):
    """The pages hold each text's place and size in its stead. Reading a text can raise `DamagedData`; a write reads
    none, and cannot fail.
    """

    def __init__(self, id: int, schema: TableSchema, static_keys: StaticKeys, folder: Path | None) -> None:
        super().__init__(id, dataclasses.replace(schema, fields=(*schema.fields[:-1], *_POINTER)), static_keys)
        self.schema, self.codec = schema, RowCodec(schema, static_keys)
        self.pack, self.unpack, self.patch = self.codec.pack, self.codec.unpack, self.codec.patch
        self.spill = Spill(folder)
        self._text_field = len(schema.fields) - 1
        self._read_held, self._put_held = self.read, self.put
        self.read, self.fetch, self.differences, self.put = self._read, self._fetch, self._differences, self._put
        self._released_bytes = 0
        """Since the last step of reclaiming."""
        self._emptying = 0
        self._to_move: Array = np.empty(0, np.uint64)
        """The entities that had their texts in the file `_emptying`, and have not been looked at yet."""

    def _read(self, key: Cell) -> Cells | None:
        held = self._read_held(key)
        return None if held is None else (*held[:-2], read_text(self.spill.files, key, *held[-2:]).decode())

    def _fetch(self, key: Cell) -> Any:
        cells = self._read(key)
        return None if cells is None else self.unpack(cells)

    def _differences(self, pending: dict[Cell, Cells | None], found: list[tuple[int, Cell, Cells | None]]) -> bool:
        for key, cells in pending.items():
            if self.has(key) if cells is None else cells != self._read(key):
                found.append((self.id, key, cells))
        return False

    def _put(self, key: Cell, cells: Cells | None) -> None:
        before = self._read_held(key)
        if cells is not None:
            data = frame(key, cells[-1])
            # A replayed row comes with strings of its own, which would be an object for each entity.
            shared = (sys.intern(cell) if type(cell) is str else cell for cell in cells[:-1])
            cells = (*shared, self.spill.append([data]), len(data))
        self._put_held(key, cells)
        if before is not None:
            self._release([before[-2:]])

    def gather(self, rows: Rows, fields: Iterable[int]) -> list[Array]:
        return [self._texts(rows) if at == self._text_field else self.pages.gather(rows, [1 + at])[0] for at in fields]

    def _texts(self, rows: Rows) -> Array:
        where = zip(*(column.tolist() for column in self.pages.gather(rows, _WHERE)), strict=True)
        return np.fromiter((read_text(self.spill.files, *each).decode() for each in where), object, len(rows))

    def insert_many(self, entities: Array | None, fields: Sequence[Array]) -> None:
        if entities is None:
            raise TypeError(f"{self.schema.name} is a component")
        super().insert_many(entities, [*fields[:-1], *self._write(entities, fields[-1])])

    def update_many(self, entities: Array, fields: dict[int, Array]) -> None:
        if self._text_field not in fields:
            super().update_many(entities, fields)
            return
        replaced = self._pointers(entities)
        places, sizes = self._write(entities, fields[self._text_field])
        super().update_many(entities, fields | {self._text_field: places, self._text_field + 1: sizes})
        self._release(replaced)

    def delete_many(self, entities: Array) -> None:
        deleted = self._pointers(entities)
        super().delete_many(entities)
        self._release(deleted)

    def _pointers(self, entities: Array) -> Iterator[Cells]:
        return zip(*(column.tolist() for column in self.pages.gather(self._rows_of(entities), _WHERE[1:])), strict=True)

    def _write(self, entities: Array, texts: Array) -> tuple[Array, Array]:
        places, sizes = np.empty(len(entities), np.uint64), np.empty(len(entities), np.uint32)
        for start in range(0, len(entities), BATCH_ROWS):
            batch = slice(start, start + BATCH_ROWS)
            frames = list(map(frame, entities[batch].tolist(), texts[batch]))
            sizes[batch] = list(map(len, frames))
            places[batch] = np.cumsum(sizes[batch], dtype=np.uint64) - sizes[batch] + self.spill.append(frames)
        return places, sizes

    def _release(self, pointers: Iterable[Cells]) -> None:
        for place, size in pointers:
            self.spill.release(place, size)
            self._released_bytes += size
        if self._released_bytes >= RECLAIM_STEP_BYTES:
            budget_bytes, self._released_bytes = 2 * self._released_bytes, 0
            self._reclaim(budget_bytes)

    def _reclaim(self, budget_bytes: int) -> None:
        """Move texts out of half-dead files. The work follows what was released, and so the size of the commit."""
        while budget_bytes > 0 and not self.spill.buffered_bytes and (len(self._to_move) or self._choose_file()):
            entity, self._to_move = int(self._to_move[0]), self._to_move[1:]
            held = self._read_held(entity)
            if held is None or held[-2] >> OFFSET_BITS != self._emptying:
                continue
            *cells, place, size = held
            try:
                data = self.spill.files[self._emptying].read_frame(place & OFFSET_MASK, size)
            except OSError:  # Whoever needs this text will be told.
                return
            self._put_held(entity, (*cells, self.spill.append([data.ljust(size)]), size))
            self.spill.release(place, size)
            budget_bytes -= size

    def _choose_file(self) -> bool:
        number = self.spill.emptiest()
        if number is not None:
            rows = self.pages.rows_where(-2, lambda places: places >> OFFSET_BITS == number)
            self._emptying, (self._to_move,) = number, self.pages.gather(rows, [0])
        return len(self._to_move) > 0

    def pin(self, rows: Rows | None = None) -> "SpilledRows":
        return SpilledRows(self.schema, self._pages_of(rows), self.spill)


class SpilledRows(PinnedRows):
    """It holds the files that its rows point into, and reads no text until one is asked for."""

    def __init__(self, schema: TableSchema, pages: Sequence[tuple[Page, int]], spill: Spill) -> None:
        super().__init__(schema, pages)
        self.folder = spill.folder
        self._files = dict(spill.files)

    def texts(self, wanted: Array | None = None) -> Iterator[bytes]:
        """As UTF-8, of all rows or of those that the mask `wanted` marks."""
        first = 0
        for page, count in self._pages:
            rows = np.arange(count) if wanted is None else np.flatnonzero(wanted[first : first + count])
            first += count
            for start in range(0, len(rows), BATCH_ROWS):
                where = (page.arrays[column][rows[start : start + BATCH_ROWS]].tolist() for column in _WHERE)
                for entity, place, size in zip(*where, strict=True):
                    yield read_text(self._files, entity, place, size)

    def _column(self, position: int) -> pa.ChunkedArray:
        if position < len(self.schema.columns) - 1:
            return super()._column(position)
        return pa.chunked_array([mapped_text(self.texts(), self.folder)])

    def release(self) -> None:
        super().release()
        self._files = {}
