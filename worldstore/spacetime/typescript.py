"""Bindings for SpacetimeDB's TypeScript SDK: one module, of all that is not the admin's alone."""

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from string import Template

from worldstore.declare import types as t
from worldstore.declare.identity import Identity
from worldstore.declare.module import Module
from worldstore.declare.schema import TableSchema
from worldstore.engine.caller import Caller
from worldstore.engine.visibility import knows_of
from worldstore.errors import UsageError
from worldstore.spacetime import bsatn, fingerprints
from worldstore.spacetime.layouts import call_layout, can_be_key, row_layout
from worldstore.spacetime.names import property_name, spelled, type_name, unused, variant_name
from worldstore.storage.data_folder import as_storage_error
from worldstore.storage.files import Files, write_atomically

FILE_NAME = "index.ts"
HEADER = "// Written by `worldstore generate typescript`, which replaces it each time."

# No Python name has a `$`, so a world's types cannot hide the module's own.
_MODULE = Template("""\
$header
/* eslint-disable */
import * as $$sdk from "spacetimedb";

const $$t = $$sdk.t;

$types
const $$tables = $$sdk.schema($tables).schemaType;

$parameters
const $$reducers = $$sdk.reducers($reducers).reducersType.reducers;

const $$procedures = $$sdk.procedures($procedures).procedures;

const $$module = {
  versionInfo: { cliVersion: "2.0.0" as const },
  tables: $$tables.tables,
  reducers: $$reducers,
  procedures: $$procedures,
};
type $$Module = typeof $$module;

const $$fingerprints: string[] = $fingerprints;

export const tables: $$sdk.QueryBuilder<typeof $$tables> = $$sdk.makeQueryBuilder($$tables);
export const reducers = $$sdk.convertToAccessorMap($$reducers);
export const procedures = $$sdk.convertToAccessorMap($$procedures);

export type EventContext = $$sdk.EventContextInterface<$$Module>;
export type ReducerEventContext = $$sdk.ReducerEventContextInterface<$$Module>;
export type SubscriptionEventContext = $$sdk.SubscriptionEventContextInterface<$$Module>;
export type ErrorContext = $$sdk.ErrorContextInterface<$$Module>;
export type SubscriptionHandle = $$sdk.SubscriptionHandleImpl<$$Module>;
export type SubscriptionBuilder = $$sdk.SubscriptionBuilderImpl<$$Module>;
export type DbConnectionBuilder = $$sdk.DbConnectionBuilder<DbConnection>;

export class DbConnection extends $$sdk.DbConnectionImpl<$$Module> {
  static builder(): DbConnectionBuilder {
    return new $$sdk.DbConnectionBuilder<DbConnection>($$module, (config) => new DbConnection(config));
  }

  // The SDK decodes by position. This goes out first, so that the server can refuse whatever has changed since.
  constructor(config: $$sdk.DbConnectionConfig<$$Module>) {
    super(config);
    const writer = new $$sdk.BinaryWriter(1024);
    $$t.string().serialize(writer, $$fingerprints.join(" "));
    void this.callProcedure($procedure, writer.getBuffer());
  }
}
""")
_EXPORTED = frozenset(re.findall(r"^export \w+ (\w+)", _MODULE.template, re.MULTILINE))
_CACHE_MEMBERS = frozenset(
    {"applyOperations", "constructor", "count", "delete", "emitter", "hasPrimaryKey", "insert", "iter", "rows"}
    | {
        "tableDef",
        "update",
        *(f"{verb}{kind}" for verb in ("on", "removeOn") for kind in ("Insert", "Update", "Delete")),
    }
)
"""The SDK puts each index on its table's cache, in place of any member with that name."""
_OBJECT_MEMBERS = frozenset(
    {"constructor", "hasOwnProperty", "isPrototypeOf", "propertyIsEnumerable", "toLocaleString", "toString", "valueOf"}
)
"""Every object inherits these, so the SDK would send a function for an option of that name that is left out."""
_SPELLED_BY_THE_SDK = re.compile(r"[a-z][a-z0-9]*(_[a-z0-9]+)*")
_LEAVES: dict[type, str] = {
    t.BoolType: "bool",
    t.BytesType: "byteArray",
    t.TimeType: "timestamp",
    t.DurationType: "timeDuration",
    t.IdentityType: "identity",
}


def write_bindings(module: Module, folder: Path, role: str | None = None) -> Path:
    """Gives the file. One that is there already is replaced only if it was written this way."""
    text, path = bindings(module, role), folder / FILE_NAME
    with as_storage_error(f"write {path}"):
        if path.exists() and HEADER.encode() not in path.read_bytes():
            raise UsageError(
                "file_exists", f"{path} was not written by worldstore.", "Remove it, or use another folder."
            )
        folder.mkdir(parents=True, exist_ok=True)
        write_atomically(Files(), path, text.encode())
    return path


def bindings(module: Module, role: str | None = None) -> str:
    """For a player, or for a service token of `role`."""
    caller = Caller(Identity.generate(), role)
    tables = {table.name: table for table in module.tables if knows_of(caller, table)}
    calls = {
        name: call_layout(reducer)
        for name, reducer in sorted(module.reducers.items())
        if reducer.is_open_to(caller.rank)
    }
    types = _Types(tables.values())
    accessors = spelled(tables, property_name, "The tables")
    listed = {accessors[name]: types.table(table) for name, table in tables.items()}
    accessors = spelled(calls, property_name, "The reducers")
    parameters = {name: types.members(call.parameters, call.name) for name, call in calls.items()}
    reducers = [_call("reducerSchema", name, accessors[name]) for name in calls]
    procedures = [
        _call("procedureSchema", name, accessors[name], types.builder(call.result))
        for name, call in calls.items()
        if call.result
    ]

    words = fingerprints.announcement([*map(row_layout, tables.values()), *calls.values()])
    return _MODULE.substitute(
        header=HEADER,
        types="\n".join(types.declarations),
        tables=_object(listed),
        parameters="".join(f"const ${accessors[name]}$ = {_object(each)};\n" for name, each in parameters.items()),
        reducers=_lines("", reducers, ""),
        procedures=_lines("", procedures, ""),
        fingerprints=_lines("[", map(json.dumps, words), "]"),
        procedure=json.dumps(fingerprints.PROCEDURE),
    )


def _call(function: str, name: str, accessor: str, *result: str) -> str:
    """For a name such as `_reset` or `mod:cast`, the SDK's own accessor is awkward, or differs from its type."""
    made = f"$sdk.{function}({', '.join([json.dumps(name), f'${accessor}$', *result])})"
    return made if _SPELLED_BY_THE_SDK.fullmatch(name) else f'{{ ...{made}, accessorName: "{accessor}" as const }}'


class _Types:
    """Declares each record and enum as it is first needed, so before whatever uses it."""

    def __init__(self, tables: Iterable[TableSchema]) -> None:
        self.declarations: list[str] = []
        self._taken = set(_EXPORTED)
        self._rows = {table: self._name_for(table.cls) for table in tables}
        self._declared: dict[type, str] = {}

    def _name_for(self, cls: type) -> str:
        return unused(spelled([cls.__name__], type_name, cls.__module__)[cls.__name__], self._taken)

    def _declare(self, name: str, function: str, members: str) -> str:
        made = f'export const {name} = $t.{function}("{name}", {members});'
        self.declarations.append(f"{made}\nexport type {name} = $sdk.Infer<typeof {name}>;\n")
        return name

    def members(self, fields: Sequence[t.Field], owner: str) -> dict[str, str]:
        names = spelled((field.name for field in fields), property_name, owner)
        taken = set(names.values())
        for field in fields:
            if isinstance(field.type, t.OptionalType) and names[field.name] in _OBJECT_MEMBERS:
                names[field.name] = unused(names[field.name], taken)
        return {names[field.name]: self.builder(field.type) for field in fields}

    def builder(self, kind: t.Type) -> str:
        match kind:
            case t.IntType(bits, signed):
                return f"$t.{'i' if signed else 'u'}{bits}()"
            case t.FloatType(bits):
                return f"$t.f{bits}()"
            case t.ListType(t.IntType(8, False)):  # The SDK gives a Uint8Array for this, whatever the type says.
                return "$t.byteArray()"
            case t.OptionalType(inner):
                return f"$t.option({self.builder(inner)})"
            case t.ListType(item):
                return f"$t.array({self.builder(item)})"
            case t.MapType(value):
                return f'$t.array($t.object("Entry", {{ key: $t.string(), value: {self.builder(value)} }}))'
            case t.TupleType(items):
                members = ", ".join(f"item{at}: {self.builder(item)}" for at, item in enumerate(items, 1))
                return f'$t.object("Tuple", {{ {members} }})'
            case t.UnionType(cases):
                tags = spelled(bsatn.tags_of(kind) or (), variant_name, t.describe(kind))
                payloads = (
                    f"{tags[case.name]}: {self.builder(case) if case.fields else '$t.unit()'}" for case in cases
                )
                return f'$t.enum("Union", {{ {", ".join(payloads)} }})'
            case t.RecordType() | t.EnumType() if isinstance(kind, t.RecordType) or bsatn.tags_of(kind) is not None:
                if kind.cls not in self._declared:
                    self._declared[kind.cls] = self._named(kind)
                return self._declared[kind.cls]
        return f"$t.{_LEAVES.get(type(kind), 'string')}()"

    def _named(self, kind: t.RecordType | t.EnumType) -> str:
        name, owner = self._name_for(kind.cls), kind.cls.__name__
        if isinstance(kind, t.RecordType):
            return self._declare(name, "object", _object(self.members(kind.fields, owner)))
        tags = spelled(bsatn.tags_of(kind) or (), variant_name, owner)
        return self._declare(name, "enum", _object(dict.fromkeys(tags.values(), "$t.unit()")))

    def table(self, schema: TableSchema) -> str:
        """Declares its row. The query builder joins only on what the bindings say is indexed."""
        layout = row_layout(schema)
        names = spelled((column.name for column in layout.columns), property_name, schema.cls.__name__)
        indexes = {tuple(schema.fields[at].name for at in each.columns): each.unique for each in schema.indexes}
        indexes |= {("chunk_index",): False} if schema.spatial else {}
        taken, columns = {*_CACHE_MEMBERS, *names.values()}, {}
        accessors = set(_CACHE_MEMBERS)
        for column in layout.columns:
            builder = self.builder(column.type)
            if column is layout.key or (indexes.get((column.name,)) and can_be_key(column.type)):
                indexes.pop((column.name,), None)
                builder += ".primaryKey()" if column is layout.key else ".unique()"
                if names[column.name] in _CACHE_MEMBERS:
                    names[column.name] = unused(names[column.name], taken)
                accessors.add(names[column.name])
            renamed = f".name({json.dumps(column.name)})" if names[column.name] != column.name else ""
            columns[names[column.name]] = builder + renamed
        options = [f"name: {json.dumps(schema.name)}", *["event: true"] * (schema.kind == "event")]
        listed = [
            f'{{ accessor: "{unused(property_name("_".join(index)), accessors)}", algorithm: "btree", '
            f"columns: {json.dumps([names[name] for name in index])} }}"
            for index in indexes
        ]
        options += [f"indexes: {_lines('[', listed, ']')}".replace("\n", "\n  ")] if listed else []
        return f"$sdk.table({{ {', '.join(options)} }}, {self._declare(self._rows[schema], 'row', _object(columns))})"


def _object(members: Mapping[str, str]) -> str:
    return _lines("{", (f"{name}: {value}" for name, value in members.items()), "}")


def _lines(opening: str, items: Iterable[str], closing: str) -> str:
    lines = "".join(f"  {item},\n" for item in items)
    return f"{opening}\n{lines}{closing}" if lines else opening + closing
