"""RON values to edits and cells: the type model's visitor for RON."""

import dataclasses
from collections.abc import Collection, Iterable
from typing import Any

from worldstore import ron
from worldstore.catalog.archetypes import edits
from worldstore.catalog.archetypes.edits import Assign, Edit, Merge
from worldstore.catalog.archetypes.report import Abandoned, Report, Wrong
from worldstore.declare import json_form, values
from worldstore.declare import types as t
from worldstore.declare.values import Convert, Mismatch, StaticKeys
from worldstore.errors import quote, suggest

_EXAMPLES: dict[type, str] = {
    t.BoolType: "true or false",
    t.IntType: "a whole number, such as 3",
    t.EntityType: "an entity id",
    t.FloatType: "a number, such as 1.5",
    t.StrType: "text in double quotes",
    t.RefType: "a key in double quotes",
    t.IdentityType: "64 hex digits in double quotes",
    t.BytesType: 'a byte string: b"..."',
    t.TimeType: 'a time in double quotes: "2024-01-31T18:30:00Z"',
    t.DurationType: 'a duration in double quotes: "PT90S"',
    t.EnumType: "a member's name, without quotes",
    t.ListType: "a list: [a, b]",
    t.TupleType: "a tuple: (a, b)",
    t.MapType: 'a map: {"key": value}',
    t.RecordType: "its fields in parentheses: (name: value)",
    t.UnionType: "a case, with its fields in parentheses",
}


class ValueReader:
    """Its methods raise `Abandoned`. A wrong member of a record or a map is left out, so that the rest is checked."""

    def __init__(self, keys: StaticKeys, report: Report) -> None:
        self._keys = keys
        self.report = report

    def cell(self, node: ron.Node, kind: t.Type) -> t.Cell:
        """A whole value, over the defaults."""
        errors = self.report.errors
        cell = edits.apply(self.edit(node, kind), kind, edits.UNSET, {})
        if self.report.errors > errors:
            raise Abandoned
        for path in edits.unset_paths(kind, cell):
            raise Wrong(node, "missing_field", f"The field {'.'.join(path)} has no default.", "Give it a value.")
        return cell

    def value(self, node: ron.Node, kind: t.Type) -> Any:
        return values.unpacker(kind)(self.cell(node, kind))

    def edit(self, node: ron.Node, kind: t.Type, check: Convert | None = None) -> Edit:
        """`check` is a column's own packer, for rules beyond its type."""
        if (inner := unwrapped(node, "Replace")) is not None and not _is_called(kind, "Replace"):
            edit = self.edit(inner, kind, check)
            return dataclasses.replace(edit, fresh=True) if isinstance(edit, Merge) else edit
        if isinstance(kind, t.OptionalType):
            if is_none(node):
                return Assign(None, node)
            return self.edit(unwrapped(node, "Some") or node, kind.inner, check)
        match kind:
            case t.RecordType():
                return self.record(node, kind)
            case t.UnionType():
                return self._union(node, kind)
            case t.MapType():
                return Merge(self._entries(node, kind), node)
            case t.ListType() | t.TupleType():
                return Assign(self._sequence(node, kind), node)
        return Assign(self._scalar(node, kind, check), node)

    def record(self, node: ron.Node, kind: t.RecordType, checks: list[Convert] | None = None) -> Merge:
        if (inner := unwrapped(node, "Replace")) is not None and kind.name != "Replace":
            return dataclasses.replace(self.record(inner, kind, checks), fresh=True)
        name = name_of(node)
        if not isinstance(node, ron.Struct | ron.Tuple | ron.Name) or (name and loose(name) != loose(kind.name)):
            raise mistyped(node, kind)
        return self.fields(node, kind, checks)

    def fields(self, node: ron.Node, kind: t.RecordType, checks: list[Convert] | None = None) -> Merge:
        """The fields in a bracket, by name or by position, whatever name stands before it."""
        items = node.items if isinstance(node, ron.Tuple) else []
        # `Linger((ticks: 40))` is how Rust writes a case that wraps a struct.
        if len(items) == 1 and isinstance(items[0], ron.Struct) and kind.fields and t.is_scalar(kind.fields[0].type):
            return self.fields(items[0], kind, checks)
        if len(items) > len(kind.fields):
            repair = f"Its fields are: {', '.join(field.name for field in kind.fields) or 'none'}."
            raise Wrong(items[len(kind.fields)], "wrong_type", f"{kind.name} has {len(kind.fields)} fields.", repair)
        given = dict(enumerate(items))
        positions = _field_positions(kind)
        for name, value in node.fields if isinstance(node, ron.Struct) else ():
            if name.name not in positions:
                repair = suggest(name.name, [field.name for field in kind.fields]) or "Remove it."
                self.report.add(name, "unknown_field", f"{kind.name} has no field {quote(name.name)}.", repair)
            elif given.setdefault(positions[name.name], value) is not value:
                self.report.add(name, "duplicate_field", "The field is already given.", "Remove one of the two.")
        members = {}
        for at, value in given.items():
            with self.report:
                members[kind.fields[at].name] = self.edit(value, kind.fields[at].type, checks[at] if checks else None)
        return Merge(members, node)

    def _union(self, node: ron.Node, kind: t.UnionType) -> Merge:
        if (name := name_of(node)) is None:
            raise mistyped(node, kind)
        cases = {case.name: case for case in kind.cases}
        case = cases[choose(node, name, cases, "unknown_case", f"{t.describe(kind)} has no case")]
        return dataclasses.replace(self.fields(node, case), case=case.name)

    def _entries(self, node: ron.Node, kind: t.MapType) -> dict[str, Edit]:
        if not isinstance(node, ron.Map):
            raise mistyped(node, kind)
        members = {}
        for key, value in node.entries:
            with self.report:
                name = self.cell(key, t.StrType())
                members[name] = self.edit(value, kind.value)
        return members

    def _sequence(self, node: ron.Node, kind: t.ListType | t.TupleType) -> t.Cells:
        if isinstance(kind, t.ListType) and isinstance(node, ron.List):
            kinds: Iterable[t.Type] = [kind.item] * len(node.items)
        elif isinstance(kind, t.TupleType) and isinstance(node, ron.Tuple | ron.List) and name_of(node) != "Some":
            if len(node.items) != len(kind.items):
                raise mistyped(node, kind)
            kinds = kind.items
        else:
            raise mistyped(node, kind)
        cells = []
        for item, item_kind in zip(node.items, kinds, strict=True):
            with self.report:
                cells.append(self.cell(item, item_kind))
        if len(cells) < len(node.items):
            raise Abandoned
        return tuple(cells)

    def _scalar(self, node: ron.Node, kind: t.Type, check: Convert | None) -> t.Cell:
        if isinstance(kind, t.EnumType) and isinstance(node, ron.Name):
            members = kind.cls.__members__
            return members[
                choose(node, node.name, members, "unknown_member", f"{kind.cls.__name__} has no member")
            ].name
        if not isinstance(node, ron.Scalar | ron.Char):
            raise mistyped(node, kind)
        try:
            as_text = isinstance(kind, t.TimeType | t.DurationType | t.EnumType)
            cell = (json_form.parser if as_text else values.packer)(kind, self._keys)(node.value)
            return check(values.unpacker(kind)(cell)) if check else cell
        except Mismatch as mismatch:
            if mismatch.code == "wrong_type" and not mismatch.hint:
                raise mistyped(node, kind) from None
            repair = mismatch.hint or ("Use a key of that table." if mismatch.code == "unknown_key" else "Change it.")
            code = "out_of_range" if mismatch.code == "invalid_coordinate" else mismatch.code
            raise Wrong(node, code, f"{mismatch.problem}.", repair) from None


def name_of(node: ron.Node) -> str | None:
    return node.name if isinstance(node, ron.Name | ron.Tuple | ron.Struct) else None


def is_none(node: ron.Node) -> bool:
    return isinstance(node, ron.Name) and node.name == "None"


def unwrapped(node: ron.Node, wrapper: str) -> ron.Node | None:
    """The `x` of `Wrapper(x)`. In `Wrapper(a: 1)` it is `(a: 1)`, and in `Wrapper()` it is `()`."""
    if isinstance(node, ron.Tuple | ron.Struct) and node.name == wrapper:
        return (
            node.items[0]
            if isinstance(node, ron.Tuple) and len(node.items) == 1
            else dataclasses.replace(node, name=None)
        )
    return None


def choose(node: ron.Node, name: str, valid: Collection[str], code: str, lacking: str) -> str:
    """The valid name that `name` means: RON writes `AfterCorpse` where Python writes `AFTER_CORPSE`."""
    matches = [name] if name in valid else [other for other in valid if loose(other) == loose(name)]
    if len(matches) != 1:
        raise Wrong(node, code, f"{lacking} {quote(name)}.", suggest(name, valid) or "Use one that is declared.")
    return matches[0]


def mistyped(node: ron.Node, kind: t.Type) -> Wrong:
    found = node.source.text[node.start : node.end].partition("\n")[0][:40]
    repair = f"Write {_EXAMPLES.get(type(t.required(kind)), 'a value of that type')}."
    return Wrong(node, "wrong_type", f"Expected {t.describe(kind)}, and found {found}.", repair)


def loose(name: str) -> str:
    return name.replace("_", "").lower()


def _is_called(kind: t.Type, name: str) -> bool:
    kind = t.required(kind)
    return any(case.name == name for case in kind.cases) if isinstance(kind, t.UnionType) else False


def _field_positions(kind: t.RecordType) -> dict[str, int]:
    """A field that Python will not let be called `def` is `def_`, or is renamed by `ws.field(name=...)`."""
    names = [field.name for field in kind.fields]
    aliases = [
        *(name.removesuffix("_") for name in names),
        *getattr(kind.cls, "__struct_encode_fields__", names),
        *names,
    ]
    return {alias: at % len(names) for at, alias in enumerate(aliases)}
