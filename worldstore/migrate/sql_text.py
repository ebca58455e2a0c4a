"""SQL that is written for a migration: names, literals, and expressions from one type to another."""

import json
from contextlib import suppress

from worldstore.declare import types as t
from worldstore.declare.values import Mismatch
from worldstore.migrate.plan import Plan, inner_paths

_INTEGERS = {8: "tinyint", 16: "smallint", 32: "integer", 64: "bigint"}
_SQL_TYPES: dict[type, str] = {
    t.BoolType: "boolean",
    t.BytesType: "blob",
    t.TimeType: "timestamptz",
    t.DurationType: "interval",
}
_NUMBERS = t.IntType | t.FloatType | t.BoolType
_TEXTS = t.StrType | t.RefType | t.IdentityType | t.EnumType


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def call(method: str, *arguments: str) -> str:
    """A line of a migration file."""
    written = (repr(text) if '"' in text else json.dumps(text, ensure_ascii=False) for text in arguments)
    return f"m.{method}({', '.join(written)})"


def literal(kind: t.Type, cell: t.Cell) -> str:
    if cell is None:
        return "null"
    inner = [literal(*content) for content in t.contents(kind, cell)]
    match kind:
        case t.OptionalType():
            return inner[0]
        case t.ListType():
            return f"[{', '.join(inner)}]"
        case t.TupleType():
            return _tuple(kind, inner)
        case t.MapType():
            return f"map([{', '.join(_text(key) for key, _ in cell)}], [{', '.join(inner)}])"
        case t.RecordType(_, fields):
            return _struct({field.name: value for field, value in zip(fields, inner, strict=True)})
        case t.UnionType():
            return _struct({"tag": _text(cell[0])} | ({cell[0]: inner[0]} if cell[1] else {}))
        case t.FloatType():
            return f"'{cell!r}'::{_sql_type(kind)}"
        case t.BytesType():
            return f"from_hex('{cell.hex()}')"
        case t.TimeType():
            return f"make_timestamptz({cell})"
        case t.DurationType():
            return f"to_microseconds({cell})"
    return _text(cell) if isinstance(cell, str) else str(cell).lower()


class Expressions:
    """First drafts, for a person to read and correct."""

    def __init__(self, plan: Plan) -> None:
        self._plan = plan

    def fallback(self, kind: t.Type, path: str) -> str:
        """The default, or else the plainest value of the type."""
        return literal(kind, self._cell(kind, path))

    def converted(self, old: t.Type, new: t.Type, value: str, path: str) -> str:
        """Keeps what can be kept of `value`."""
        match old, new:
            case _ if old == new:
                return value
            case t.OptionalType(inner), _:
                empty = "null" if isinstance(new, t.OptionalType) else self.fallback(new, path)
                return f"case when {value} is null then {empty} else {self.converted(inner, new, value, path)} end"
            case _, t.OptionalType(inner):
                return self.converted(old, inner, value, path)
            case t.ListType(was), t.ListType(now):
                return f"list_transform({value}, lambda item: {self.converted(was, now, 'item', path)})"
            case t.MapType(was), t.MapType(now):
                items = self.converted(t.ListType(was), t.ListType(now), f"map_values({value})", path)
                return f"map(map_keys({value}), {items})"
            case t.TupleType() as was, t.TupleType() as now:
                return self._tuple(was, now, value, path)
            case t.RecordType() as was, t.RecordType() as now:
                return self._record(was, now, value, path)
            case t.UnionType() as was, t.UnionType() as now:
                return self._union(was, now, value, path)
            case _, t.ListType(now) if t.is_scalar(old):
                return f"[{self.converted(old, now, value, path)}]"
        return self._scalar(old, new, value, path)

    def _scalar(self, old: t.Type, new: t.Type, value: str, path: str) -> str:
        if isinstance(new, t.EnumType) and isinstance(old, _TEXTS):
            members = ", ".join(map(_text, new.cls.__members__))
            return f"case when {value} in ({members}) then {value} else {self.fallback(new, path)} end"
        numbers = isinstance(old, _NUMBERS) and isinstance(new, _NUMBERS)
        # An enum is stored as its name, which is no number and no time.
        named = isinstance(old, t.EnumType) and not isinstance(new, _TEXTS)
        if numbers or isinstance(new, t.StrType) or (isinstance(old, _TEXTS) and t.is_scalar(new) and not named):
            return f"cast({value} as {_sql_type(new)})"
        return self.fallback(new, path)

    def _tuple(self, old: t.TupleType, new: t.TupleType, value: str, path: str) -> str:
        access = "{}[{}]" if len(set(old.items)) == 1 else '({})."item{}"'
        items = [
            self.converted(old.items[at], kind, access.format(value, at + 1), inside)
            if at < len(old.items)
            else self.fallback(kind, inside)
            for at, (inside, kind) in enumerate(inner_paths(path, new))
        ]
        return _tuple(new, items)

    def _record(self, old: t.RecordType, new: t.RecordType, value: str, path: str) -> str:
        kinds = {field.name: field.type for field in old.fields}
        sources, members = self._plan.sources(path, [field.name for field in new.fields], kinds), {}
        for field in new.fields:
            inside, source = f"{path}.{field.name}", sources.get(field.name)
            members[field.name] = (
                self.converted(kinds[source], field.type, f"({value}).{quoted(source)}", inside)
                if source
                else self.fallback(field.type, inside)
            )
        return _struct(members)

    def _union(self, old: t.UnionType, new: t.UnionType, value: str, path: str) -> str:
        before, tag = {case.name: case for case in old.cases}, f'({value})."tag"'
        names = ", ".join(_text(case.name) for case in new.cases)
        members = {"tag": f"case when {tag} in ({names}) then {tag} else {_text(self._cell(new, path)[0])} end"}
        for case in (case for case in new.cases if case.fields):
            inside = f"{path}.{case.name}"
            members[case.name] = otherwise = self.fallback(case, inside)
            if case.name in before:
                kept = self.converted(before[case.name], case, f"({value}).{quoted(case.name)}", inside)
                members[case.name] = f"case when {tag} = {_text(case.name)} then {kept} else {otherwise} end"
        return _struct(members)

    def _cell(self, kind: t.Type, path: str) -> t.Cell:
        if path in self._plan.defaults:
            # The items of a list share its path, and its default is not theirs.
            with suppress(Mismatch):
                return self._plan.default(path, kind)
        match kind:
            case t.RecordType() | t.TupleType():
                return tuple(self._cell(inner, inside) for inside, inner in inner_paths(path, kind))
            case t.UnionType(cases):
                return cases[0].name, self._cell(cases[0], f"{path}.{cases[0].name}")
            case t.EnumType(cls):
                return next(iter(cls.__members__))
        return _PLAINEST.get(type(kind), 0)


_PLAINEST: dict[type, t.Cell] = {
    **dict.fromkeys((t.ListType, t.MapType), ()),
    **dict.fromkeys((t.StrType, t.RefType), ""),
    t.OptionalType: None,
    t.BoolType: False,
    t.FloatType: 0.0,
    t.BytesType: b"",
    t.IdentityType: "0" * 64,
}


def _sql_type(kind: t.Type) -> str:
    match kind:
        case t.IntType(bits, signed):
            return _INTEGERS[bits] if signed else f"u{_INTEGERS[bits]}"
        case t.FloatType(bits):
            return "float" if bits == 32 else "double"
    return _SQL_TYPES.get(type(kind), "varchar")


def _text(text: str) -> str:
    return " || chr(0) || ".join("'" + part.replace("'", "''") + "'" for part in text.split("\0"))


def _struct(members: dict[str, str]) -> str:
    return "{" + ", ".join(f"{_text(name)}: {value}" for name, value in members.items()) + "}"


def _tuple(kind: t.TupleType, items: list[str]) -> str:
    if len(set(kind.items)) == 1:
        return f"[{', '.join(items)}]"
    return _struct({f"item{at}": item for at, item in enumerate(items, 1)})
