"""Columns of cells to and from Arrow, in types that DuckDB and Parquet both take.

In memory a column is a NumPy array: of numbers where the type has a fixed width, and otherwise of cells.
"""

from collections.abc import Sequence
from itertools import chain, pairwise
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from worldstore.declare import types as t

Array: TypeAlias = NDArray[Any]


def dtype(kind: t.Type) -> np.dtype[Any]:
    match kind:
        case t.BoolType():
            return np.dtype(np.bool_)
        case t.IntType(bits, signed):
            return np.dtype(f"{'int' if signed else 'uint'}{bits}")
        case t.FloatType(bits):
            return np.dtype(f"float{bits}")
        case t.TimeType() | t.DurationType():
            return np.dtype(np.int64)
    return np.dtype(object)


def column_of(kind: t.Type, cells: Sequence[t.Cell]) -> Array:
    return np.fromiter(cells, dtype(kind), len(cells))


def repeat(kind: t.Type, cell: t.Cell, count: int) -> Array:
    """A read-only column of one cell, which takes no memory per row."""
    return np.broadcast_to(column_of(kind, [cell]), (count,))


def is_repeated(column: Array) -> bool:
    return len(column) > 0 and column.strides[0] == 0


def arrow_type(kind: t.Type) -> pa.DataType:
    """Offsets are 64 bits wide, so that no page is too large to convert."""
    match kind:
        case t.TimeType():
            return pa.timestamp("us", "UTC")
        case t.DurationType():
            return pa.duration("us")
        case t.BoolType() | t.IntType() | t.FloatType():
            return pa.from_numpy_dtype(dtype(kind))
        case t.BytesType():
            return pa.large_binary()
        case t.OptionalType(inner):
            return arrow_type(inner)
        case t.MapType(value):
            return pa.map_(pa.large_string(), arrow_type(value))
    if item := _list_item(kind):
        return pa.large_list(arrow_type(item))
    if members := _members(kind):
        return pa.struct([(name, arrow_type(member)) for name, member in members])
    return pa.large_string()


def _list_item(kind: t.Type) -> t.Type | None:
    """A tuple of one type is a list: Parquet cannot hold a null fixed-size list."""
    if isinstance(kind, t.ListType):
        return kind.item
    return kind.items[0] if isinstance(kind, t.TupleType) and len(set(kind.items)) == 1 else None


def _members(kind: t.Type) -> list[tuple[str, t.Type]]:
    match kind:
        case t.TupleType(items):
            return [(f"item{position}", item) for position, item in enumerate(items, 1)]
        case t.RecordType(_, fields):
            return [(field.name, field.type) for field in fields]
        case t.UnionType(cases):
            return [("tag", t.StrType()), *((case.name, case) for case in cases if case.fields)]
    return []


def to_arrow(kind: t.Type, column: Array) -> pa.Array:
    """Shares the memory of a numeric column."""
    if not column.dtype.hasobject:
        return pa.array(column, arrow_type(kind))
    return _cells_to_arrow(t.required(kind), column.tolist())


def _cells_to_arrow(kind: t.Type, cells: list[t.Cell]) -> pa.Array:
    kind = t.required(kind)
    if t.is_scalar(kind):
        return pa.array(cells, arrow_type(kind))
    nulls = pa.array([cell is None for cell in cells], pa.bool_())
    item = _list_item(kind)
    if item or isinstance(kind, t.MapType):
        offsets = np.cumsum([0, *(len(cell or ()) for cell in cells)])
        flat = list(chain.from_iterable(filter(None, cells)))
        if isinstance(kind, t.MapType):
            keys = pa.array([key for key, _ in flat], pa.large_string())
            items = _cells_to_arrow(kind.value, [value for _, value in flat])
            return pa.MapArray.from_arrays(pa.array(offsets, pa.int32()), keys, items, mask=nulls)
        return pa.LargeListArray.from_arrays(pa.array(offsets), _cells_to_arrow(item or kind, flat), mask=nulls)
    members = _members(kind)
    if isinstance(kind, t.UnionType):
        cells = [
            cell and (cell[0], *(cell[1] if cell[0] == name else None for name, _ in members[1:])) for cell in cells
        ]
    arrays = [_cells_to_arrow(member, [cell and cell[at] for cell in cells]) for at, (_, member) in enumerate(members)]
    return pa.StructArray.from_arrays(arrays, [name for name, _ in members], mask=nulls)


def from_arrow(kind: t.Type, array: pa.Array) -> Array:
    """The column that `to_arrow` was given. It also reads what DuckDB and Parquet make of that array."""
    if not dtype(kind).hasobject:
        return np.asarray(_as_cells(array).to_numpy(zero_copy_only=False))
    if pa.types.is_string(array.type) or pa.types.is_large_string(array.type) or pa.types.is_integer(array.type):
        # Equal values share one object, which matters for enums and for references of either kind.
        encoded = pc.dictionary_encode(array, null_encoding="encode")
        return column_of(kind, encoded.dictionary.to_pylist()).take(np.asarray(encoded.indices))
    return column_of(kind, _arrow_to_cells(kind, array))


def _as_cells(array: pa.Array) -> pa.Array:
    """Times and durations as microseconds."""
    if array.type == pa.month_day_nano_interval():
        parts = np.frombuffer(array.buffers()[1] or b"", [("months", "i4"), ("days", "i4"), ("nanos", "i8")])
        parts = parts[array.offset : array.offset + len(array)]
        micros = parts["days"].astype(np.int64) * 86_400_000_000 + parts["nanos"] // 1000
        return pa.array(micros, mask=array.is_null().to_numpy(zero_copy_only=False))
    return array.cast(pa.int64()) if pa.types.is_temporal(array.type) else array


def _arrow_to_cells(kind: t.Type, array: pa.Array) -> list[t.Cell]:
    kind = t.required(kind)
    if t.is_scalar(kind):
        return list(_as_cells(array).to_pylist())
    if array.null_count:
        # What lies under a null is undefined, so read only the rest.
        present = iter(_arrow_to_cells(kind, array.drop_null()))
        return [next(present) if valid else None for valid in array.is_valid().to_pylist()]
    if not len(array):
        return []
    item = _list_item(kind)
    if isinstance(kind, t.TupleType):  # A stored schema does not say whether two records of one shape are one class.
        item = None if pa.types.is_struct(array.type) else kind.items[0]
    if item or isinstance(kind, t.MapType):
        offsets = array.offsets.to_numpy()
        used = array.values.slice(offsets[0], offsets[-1] - offsets[0])
        if isinstance(kind, t.MapType):
            flat = list(zip(used.field(0).to_pylist(), _arrow_to_cells(kind.value, used.field(1)), strict=True))
        else:
            flat = _arrow_to_cells(item or kind, used)
        return [tuple(flat[start:end]) for start, end in pairwise((offsets - offsets[0]).tolist())]
    members = {name: _arrow_to_cells(member, array.field(at)) for at, (name, member) in enumerate(_members(kind))}
    if isinstance(kind, t.UnionType):
        return [(tag, members[tag][row] if tag in members else ()) for row, tag in enumerate(members["tag"])]
    return list(zip(*members.values(), strict=True))
