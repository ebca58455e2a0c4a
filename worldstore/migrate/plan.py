"""All that a migration needs of the world's code, as plain data, so that it can be kept and applied again."""

import hashlib
import zlib
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Any

import msgspec

from worldstore.catalog.archetypes.explain import partial_json
from worldstore.catalog.catalog import Catalog
from worldstore.declare import json_form, values
from worldstore.declare import types as t
from worldstore.declare.marks import AutoIncrement, former_names
from worldstore.declare.module import Module
from worldstore.declare.stored import StoredSchema, stored_schema, stored_tables
from worldstore.engine.records import Rows
from worldstore.storage.state import State


class Plan(msgspec.Struct, frozen=True):
    """A *path* is a table's name, then those of fields and union cases and the positions in tuples, joined by dots."""

    before: str
    after: str
    """The fingerprints of the states that it takes and gives."""
    schema: StoredSchema
    former: dict[str, list[str]]
    """The old names that marks give, by path."""
    defaults: dict[str, Any]
    """As JSON, by path."""
    files: list[str]
    templates: dict[str, Rows]
    """What the archetypes say, by `template_name`, for the fields that the files write."""

    def default(self, path: str, kind: t.Type) -> t.Cell:
        return json_form.parser(kind, {})(self.defaults[path])

    def sources(self, path: str, wanted: Sequence[str], present: Collection[str]) -> dict[str, str]:
        """For each wanted name inside `path`, the present one that holds its values, if any does.

        A mark counts only while its own name is not there, so it is harmless once it has been applied.
        """
        found = {name: name for name in wanted if name in present}
        lacking = [name for name in wanted if name not in found]
        for name in lacking:
            marked = self.former.get(f"{path}.{name}" if path else name, ())
            free = [old for old in marked if old in present and (found.get(old) == old or old not in found.values())]
            if free:
                old = found[name] = min(free, key=lambda old: old in wanted)
                if found.get(old) == old:  # The name has passed to another field, which may have a mark of its own.
                    del found[old]
                    lacking.append(old)
        return found

    def encode(self) -> bytes:
        return zlib.compress(msgspec.json.encode(self))

    @classmethod
    def decode(cls, data: bytes) -> "Plan":
        return msgspec.json.decode(zlib.decompress(data), type=cls)


def make_plan(state: State, applied: Collection[str], module: Module, catalog: Catalog) -> Plan:
    """From a state that has had the `applied` files, to the declared schema."""
    schema, tables = stored_schema(module), stored_tables(module).values()
    files = [file.name for file in module.migrations if file.name not in applied]
    fields = dict(found for table in tables for found in _fields(table.name, table.record))
    former = {table.name: list(table.renamed_from) for table in tables if table.renamed_from}
    return Plan(
        before=fingerprint(state.schema, applied),
        after=fingerprint(schema, [*applied, *files]),
        schema=schema,
        former=former | {path: names for path, field in fields.items() if (names := former_names(field))},
        defaults={path: _default(f) for path, f in fields.items() if f.default or AutoIncrement in f.marks},
        files=files,
        templates=dict(_templates(state, catalog)) if files else {},
    )


def fingerprint(schema: StoredSchema, applied: Iterable[str]) -> str:
    return hashlib.sha256(msgspec.json.encode([schema, sorted(applied)])).hexdigest()


def template_name(archetype: str | None, variant: str | None) -> str:
    return f"{archetype}#{variant or ''}"


def inner_paths(path: str, kind: t.Type) -> list[tuple[str, t.Type]]:
    """`t.children`, each with its path."""
    match kind:
        case t.RecordType(_, fields):
            return [(f"{path}.{field.name}", field.type) for field in fields]
        case t.UnionType(cases):
            return [(f"{path}.{case.name}", case) for case in cases]
        case t.TupleType(items):
            return [(f"{path}.{at}", item) for at, item in enumerate(items)]
    return [(path, child) for child in t.children(kind)]


def _fields(path: str, kind: t.Type) -> Iterator[tuple[str, t.Field]]:
    if isinstance(kind, t.RecordType):
        yield from ((f"{path}.{field.name}", field) for field in kind.fields)
    for inner in inner_paths(path, kind):
        yield from _fields(*inner)


def _default(field: t.Field) -> Any:
    return json_form.writer(field.type)(values.packer(field.type, {})(field.default() if field.default else 0))


def _templates(state: State, catalog: Catalog) -> Iterator[tuple[str, Rows]]:
    kinds = state.by_name["_kinds"]
    names = kinds.gather(range(len(kinds)), [kinds.schema.positions[name] for name in ("archetype", "variant")])
    for archetype, variant in dict.fromkeys(zip(*names, strict=True)):
        if template := archetype and catalog.template(archetype, variant):
            rows = {schema.name: partial_json(schema.record, cells) for schema, cells in template.components.items()}
            yield template_name(archetype, variant), rows
