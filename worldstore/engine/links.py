"""The entity ids inside a cell, at any depth."""

from collections.abc import Iterator, Mapping
from typing import Any

from worldstore.declare import types as t

OUTSIDE: Any = object()
"""Stands for a value that needs an entity that has no new id."""


def entities_in(kind: t.Type, cell: t.Cell) -> Iterator[int]:
    if cell is not None:
        if kind == t.ENTITY:
            yield cell
        for inner, inner_cell in t.contents(kind, cell):
            yield from entities_in(inner, inner_cell)


def remap(kind: t.Type, cell: t.Cell, ids: Mapping[int, int]) -> t.Cell:
    """The cell with new ids. What names any other entity is emptied by the nearest optional, list or dict around it."""
    if cell is None:
        return None
    if kind == t.ENTITY:
        return ids.get(cell, OUTSIDE)
    inner = [remap(child, value, ids) for child, value in t.contents(kind, cell)]
    match kind:
        case t.OptionalType():
            return None if inner[0] is OUTSIDE else inner[0]
        case t.ListType():
            return tuple(item for item in inner if item is not OUTSIDE)
        case t.MapType():
            return tuple((key, item) for (key, _), item in zip(cell, inner, strict=True) if item is not OUTSIDE)
        case t.TupleType() | t.RecordType() | t.UnionType():
            return OUTSIDE if OUTSIDE in inner else (cell[0], *inner) if isinstance(kind, t.UnionType) else tuple(inner)
    return cell
