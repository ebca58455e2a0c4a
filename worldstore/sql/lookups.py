"""Finds the rows within some bounds through a table's key, indexes or chunk tree. This runs under the writer's lock."""

import math
from collections.abc import Iterator, Sequence
from itertools import chain, islice, product
from typing import NamedTuple

import numpy as np

from worldstore.declare import types as t
from worldstore.declare.arrow_form import Array
from worldstore.sql.bounds import Bounds, Filter
from worldstore.sql.tree import fold
from worldstore.tables import grid
from worldstore.tables.chunk_tree import ChunkTree
from worldstore.tables.index import HIGHEST, NULL, Index, Span
from worldstore.tables.row_map import ABSENT, BLOCK_BITS, BLOCK_SIZE, RowMap
from worldstore.tables.table import Table

MAX_LOOKUP_ROWS = 8192
"""A look-up copies its rows while the writer waits. A scan copies none."""
MAX_LOOKUP_STRIPS = 256


class Found(NamedTuple):
    rows: Array
    """In the order that a scan would give."""
    exact: bool
    """Whether they are just the rows that pass, and not a superset."""


def find_rows(table: Table, filters: Sequence[Filter]) -> Found | None:
    """The rows that pass any of `filters`, or `None` if the table is better scanned."""
    found: list[Found] = []
    for wanted in filters:
        one = _find(table, wanted)
        if one is None or len(one.rows) + sum(len(other.rows) for other in found) > MAX_LOOKUP_ROWS:
            return None
        found.append(one)
    return found[0] if len(found) == 1 else Found(np.unique(np.concatenate([one.rows for one in found])), False)


def _find(table: Table, wanted: Filter) -> Found | None:
    usable = {name: b for name, b in wanted.items() if (b.cells, b.low, b.high) != (None, None, None)}
    for columns, finder in sorted(_finders(table, usable), key=lambda way: _rank(way[0], usable)):
        bounds = [usable[column] for column in columns]
        if isinstance(finder, Index):
            rows = _by_index(table, finder, bounds)
        else:
            rows = _by_entity(finder, bounds[0]) if isinstance(finder, RowMap) else _by_chunk(finder, bounds[0])
        if rows is not None and len(rows) <= MAX_LOOKUP_ROWS:
            return Found(np.sort(rows), len(columns) == len(wanted) and all(each.exact for each in bounds))
    return None


def _finders(table: Table, usable: Filter) -> Iterator[tuple[list[str], RowMap | Index | ChunkTree]]:
    """Each structure that can help, with the columns that it would use."""
    if isinstance(table.rows, RowMap) and "entity_id" in usable:
        yield ["entity_id"], table.rows
    for index in table.indexes:
        columns = []
        for name in (fold(table.schema.fields[at].name) for at in index.schema.columns):
            if name in usable:
                columns.append(name)
            if name not in usable or usable[name].cells is None:
                break
        if columns:
            yield columns, index
    if table.chunks is not None and "chunk_index" in usable:
        yield ["chunk_index"], table.chunks


def _rank(columns: list[str], usable: Filter) -> tuple[int, int]:
    """More equalities first, then more columns."""
    return -sum(usable[column].cells is not None for column in columns), -len(columns)


def _by_entity(row_map: RowMap, bounds: Bounds) -> Array | None:
    low, high = u64_range(bounds)
    if bounds.cells is not None:
        entities = u64_cells(bounds)
    elif high - low < MAX_LOOKUP_ROWS:
        entities = list(range(low, high + 1))
    else:
        first, last = low >> BLOCK_BITS, high >> BLOCK_BITS
        blocks = [block << BLOCK_BITS for block in row_map.starts if first <= block <= last]
        if len(blocks) * BLOCK_SIZE > MAX_LOOKUP_ROWS:
            return None
        entities = [entity for at in blocks for entity in range(max(low, at), min(high + 1, at + BLOCK_SIZE))]
    return rows_of_entities(row_map, entities) if len(entities) <= MAX_LOOKUP_ROWS else None


def rows_of_entities(row_map: RowMap, entities: Sequence[int] | Array) -> Array:
    """The rows of those that have one."""
    if len(entities) == 1:
        rows = np.array([row_map.get(int(entities[0]))], np.int32)
    else:
        rows = row_map.get_many(np.asarray(entities, np.uint64))
    return np.asarray(rows[rows != ABSENT])


def _by_chunk(tree: ChunkTree, bounds: Bounds) -> Array | None:
    if bounds.cells is not None:
        return tree.rows_in_chunks(u64_cells(bounds)) if len(bounds.cells) <= MAX_LOOKUP_ROWS else None
    low, high = u64_range(bounds)
    if (high - low) >> grid.AXIS_BITS >= MAX_LOOKUP_STRIPS:
        return tree.rows_between(low, high) if tree.count <= MAX_LOOKUP_ROWS else None
    # A strip at a time, so that a range over most of the world is given up early.
    parts, count = [np.empty(0, np.int32)], 0
    for start in range(low, high + 1, 1 << grid.AXIS_BITS):
        parts.append(tree.rows_between(start, min(high, start + grid.AXIS_MASK)))
        if (count := count + len(parts[-1])) > MAX_LOOKUP_ROWS:
            return None
    return np.concatenate(parts)


def u64_range(bounds: Bounds) -> tuple[int, int]:
    return max(bounds.low or 0, 0), t.U64.high if bounds.high is None else min(bounds.high, t.U64.high)


def u64_cells(bounds: Bounds) -> list[int]:
    return [cell for cell in bounds.listed() if cell >= 0]


def _by_index(table: Table, index: Index, bounds: list[Bounds]) -> Array | None:
    """All of `bounds` list their cells, but perhaps the last."""
    if math.prod(len(each.cells) for each in bounds if each.cells is not None) > MAX_LOOKUP_ROWS:
        return None
    prefixes = product(*(each.listed() for each in bounds if each.cells is not None))
    last = bounds[-1]
    if last.cells is None:
        low = () if last.low is None else (last.low,)
        high = (HIGHEST,) if last.high is None else (last.high, HIGHEST)
        # NULL sorts first, and passes no comparison.
        spans = [Span((*prefix, *(low or (NULL, HIGHEST))), (*prefix, *high)) for prefix in prefixes]
    else:
        spans = [Span.of(prefix) for prefix in prefixes]
    keys = [entry[-1] for entry in islice(chain.from_iterable(map(index.scan, spans)), MAX_LOOKUP_ROWS + 1)]
    if len(keys) > MAX_LOOKUP_ROWS:
        return None
    return np.fromiter(map(table.row_of, keys), np.int32, len(keys))
