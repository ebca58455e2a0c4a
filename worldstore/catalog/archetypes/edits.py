"""What one archetype says about one value, and how that merges over what it inherits."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, TypeAlias

from worldstore.catalog.archetypes.report import Place
from worldstore.declare import types as t
from worldstore.declare import values

UNSET: Any = object()
"""The cell of a field that has no default and has not been given yet."""

Path: TypeAlias = tuple[str, ...]
Origins: TypeAlias = dict[Path, Place | None]
"""Who set each value, with all that is inside it. `None` stands for the defaults."""


@dataclass(frozen=True)
class Assign:
    """A scalar, a list, a tuple or `None`: it replaces."""

    cell: t.Cell
    place: Place


@dataclass(frozen=True)
class Merge:
    """Some fields of a record or of a union's `case`, or some keys of a map."""

    members: dict[str, "Edit"]
    place: Place
    case: str | None = None
    fresh: bool = False
    """Start from the defaults, as `Replace(...)` does."""


Edit: TypeAlias = Assign | Merge


def apply(edit: Edit, kind: t.Type, cell: t.Cell, origins: Origins, path: Path = ()) -> t.Cell:
    """The edited cell. `origins` is changed to match."""
    if isinstance(edit, Assign):
        _restart(origins, path, edit.place, kind, cell)
        return edit.cell
    kind = t.required(kind)
    fresh = edit.fresh or cell is None or cell is UNSET
    if isinstance(kind, t.UnionType):
        case = next(case for case in kind.cases if case.name == edit.case)
        if fresh or cell[0] != edit.case:
            _restart(origins, path, edit.place, kind, cell)
            return edit.case, apply(edit, case, UNSET, origins, (*path, case.name))
        return edit.case, apply(edit, case, cell[1], origins, (*path, case.name))
    if fresh:
        _restart(origins, path, edit.place if isinstance(kind, t.MapType) else None, kind, cell)
    if isinstance(kind, t.MapType):
        entries = {} if fresh else dict(cell)
        for key, member in edit.members.items():
            entries[key] = apply(member, kind.value, entries.get(key, UNSET), origins, (*path, key))
        return tuple(entries.items())
    if not isinstance(kind, t.RecordType):
        raise TypeError(f"{t.describe(kind)} does not merge")
    return tuple(
        apply(edit.members[field.name], field.type, inner, origins, (*path, field.name))
        if field.name in edit.members
        else inner
        for field, inner in zip(kind.fields, defaults(kind) if fresh else cell, strict=True)
    )


def defaults(record: t.RecordType) -> t.Cells:
    return tuple(values.packer(f.type, {})(f.default()) if f.default else UNSET for f in record.fields)


def unset_paths(kind: t.Type, cell: t.Cell, path: Path = ()) -> Iterator[Path]:
    if cell is UNSET:
        yield path
    else:
        for name, inner, inner_cell in members(kind, cell):
            yield from unset_paths(inner, inner_cell, (*path, name))


def members(kind: t.Type, cell: t.Cell) -> list[tuple[str, t.Type, t.Cell]]:
    """The parts of a cell that merge one by one, each with its name and type."""
    kind = t.required(kind)
    if cell is None or cell is UNSET:
        return []
    if isinstance(kind, t.RecordType):
        return [(field.name, field.type, inner) for field, inner in zip(kind.fields, cell, strict=True)]
    if isinstance(kind, t.MapType):
        return [(key, kind.value, inner) for key, inner in cell]
    if isinstance(kind, t.UnionType):
        return [(case.name, case, cell[1]) for case in kind.cases if case.name == cell[0] and case.fields]
    return []


def _restart(origins: Origins, path: Path, place: Place | None, kind: t.Type, old: t.Cell) -> None:
    _forget(origins, path, kind, old)
    origins[path] = place


def _forget(origins: Origins, path: Path, kind: t.Type, cell: t.Cell) -> None:
    """This walks the value that is replaced. Searching `origins` would be quadratic in the size of a map."""
    origins.pop(path, None)
    for name, inner, inner_cell in members(kind, cell):
        _forget(origins, (*path, name), inner, inner_cell)
