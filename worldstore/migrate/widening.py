"""The changes of type that lose nothing, and so need no file."""

from collections.abc import Sequence

from worldstore.declare import arrow_form
from worldstore.declare import types as t
from worldstore.declare.arrow_form import Array
from worldstore.declare.values import Convert, same
from worldstore.migrate.plan import Plan

_EXACT_INTEGER_BITS = {32: 24, 64: 53}


class Lossy(Exception):
    """Some value of the old type has no one counterpart in the new. The text says where."""


def widened(old: t.Type, new: t.Type, cells: Array, path: str, plan: Plan) -> Array:
    convert = widener(old, new, path, plan)
    if not cells.dtype.hasobject:
        numbers = cells.astype(arrow_form.dtype(t.required(new)), copy=False)
        return numbers.astype(arrow_form.dtype(new), copy=False)
    return cells if convert is same else arrow_form.column_of(new, [convert(cell) for cell in cells])


def widener(old: t.Type, new: t.Type, path: str, plan: Plan) -> Convert:
    """From a cell of one reflected type to that of another. It is `same` if cells stay as they are."""
    match old, new:
        case _ if old == new:
            return same
        case _, t.OptionalType(inner):
            convert = widener(t.required(old), inner, path, plan)
            return same if convert is same else lambda cell: None if cell is None else convert(cell)
        case t.ListType(was), t.ListType(now):
            convert = widener(was, now, path, plan)
            return same if convert is same else lambda cell: tuple(map(convert, cell))
        case t.MapType(was), t.MapType(now):
            convert = widener(was, now, path, plan)
            return same if convert is same else lambda cell: tuple((key, convert(item)) for key, item in cell)
        case t.TupleType(before), t.TupleType(after) if len(before) == len(after):
            return _parts([(at, widener(was, after[at], f"{path}.{at}", plan)) for at, was in enumerate(before)])
        case t.RecordType() as was, t.RecordType() as now:
            return _record(was, now, path, plan)
        case t.UnionType() as was, t.UnionType() as now:
            return _union(was, now, path, plan)
    return _scalar(old, new, path)


def _scalar(old: t.Type, new: t.Type, path: str) -> Convert:
    match old, new:
        case t.IntType() as was, t.IntType() as now if t.ENTITY not in (was, now):
            if now.low <= was.low and was.high <= now.high:
                return same
        case t.IntType(bits), t.FloatType(width) if bits <= _EXACT_INTEGER_BITS[width]:
            return float
        case (t.FloatType(32), t.FloatType(64)) | (t.StrType() | t.RefType(), t.StrType() | t.RefType()):
            return same
        case t.EnumType(before), t.EnumType(after):
            if gone := [name for name in before.__members__ if name not in after.__members__]:
                raise Lossy(f"{path} no longer has the member {', '.join(gone)}")
            return same
    raise Lossy(f"{path} was {t.describe(old)} and is now {t.describe(new)}")


def _record(old: t.RecordType, new: t.RecordType, path: str, plan: Plan) -> Convert:
    positions = {field.name: at for at, field in enumerate(old.fields)}
    sources = plan.sources(path, [field.name for field in new.fields], positions)
    if gone := [name for name in positions if name not in sources.values()]:
        raise Lossy(f"{path}.{gone[0]} is no longer declared")
    parts: list[tuple[int | None, Convert]] = []
    for field in new.fields:
        inside = f"{path}.{field.name}"
        if field.name in sources:
            at = positions[sources[field.name]]
            parts.append((at, widener(old.fields[at].type, field.type, inside, plan)))
        elif inside in plan.defaults:
            parts.append((None, _constant(plan.default(inside, field.type))))
        else:
            raise Lossy(f"{inside} is new, and has no default")
    return _parts(parts)


def _union(old: t.UnionType, new: t.UnionType, path: str, plan: Plan) -> Convert:
    cases = {case.name: case for case in new.cases}
    if gone := [case.name for case in old.cases if case.name not in cases]:
        raise Lossy(f"{path} no longer has the case {', '.join(gone)}")
    by_name = {case.name: widener(case, cases[case.name], f"{path}.{case.name}", plan) for case in old.cases}
    if all(convert is same for convert in by_name.values()):
        return same
    return lambda cell: (cell[0], by_name[cell[0]](cell[1]))


def _parts(parts: Sequence[tuple[int | None, Convert]]) -> Convert:
    """Each part has the position that it comes from, if it is not new."""
    if all(source == at and convert is same for at, (source, convert) in enumerate(parts)):
        return same
    return lambda cell: tuple([convert(None if at is None else cell[at]) for at, convert in parts])


def _constant(cell: t.Cell) -> Convert:
    return lambda _: cell
