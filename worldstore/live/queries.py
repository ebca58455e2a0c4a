"""From a subscription's SQL to the one or two filtered tables that it is made of."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache, reduce
from operator import itemgetter
from typing import Any

from worldstore.declare import types as t
from worldstore.declare.config import Limits
from worldstore.declare.schema import TableSchema
from worldstore.engine.caller import Caller
from worldstore.engine.visibility import knows_of
from worldstore.engine.write_set import WriteSet
from worldstore.errors import NotFound, QueryError, quote, suggest
from worldstore.live import columns, values
from worldstore.live.columns import Getter
from worldstore.live.filters import Compiler, Terms
from worldstore.live.values import Value, refusal
from worldstore.sql import failures, parsing
from worldstore.sql.predicates import is_bare
from worldstore.sql.sandbox import Sandbox
from worldstore.sql.tree import Node, alias_of, fold, walk
from worldstore.tables.table import Table

MAX_CACHED_TREES = 512
MAX_CACHED_CHARACTERS = 2048

_SHAPE = "Write SELECT * FROM a WHERE ..., or SELECT a.* FROM a JOIN b ON a.x = b.y WHERE ..."
_PLAIN_TABLE = {"type", "alias", "table_name", "qualified_name", "query_location", "query_location_length"}
_PLAIN_STAR = {"class", "type", "relation_name", "query_location", "query_location_length"}
_VIEW_HINTS = {"events": "Subscribe to events in place of sql.", "entities": "An area can have it as a component."}


@dataclass
class Side:
    """One table of a query."""

    table: Table
    alias: str
    conditions: list[Getter] = field(default_factory=list)
    terms: list[Terms] = field(default_factory=list)
    joined_by: int | None = None


class Parser:
    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self._sandbox = Sandbox(limits)
        self._cached = lru_cache(MAX_CACHED_TREES)(self._parse)

    def parse(self, sql: str) -> Node:
        parsing.check_text(sql, self._limits.sql_characters)
        return (self._cached if len(sql) <= MAX_CACHED_CHARACTERS else self._parse)(sql)

    def _parse(self, sql: str) -> Node:
        import duckdb

        try:
            with self._sandbox.connection() as connection:
                tree, as_written = parsing.parse(connection, sql)
        except duckdb.Error as error:
            raise failures.translate(error, self._limits, {}, ()) from None
        if not as_written or tree.get("type") != "SELECT_NODE" or not is_bare(tree, ("where_clause",)):
            raise refusal(
                "it is more than a SELECT with FROM and WHERE, as it groups, orders, limits or combines", _SHAPE
            )
        return tree

    def close(self) -> None:
        self._sandbox.close()


def sides_of(
    work: WriteSet, caller: Caller, select: Node, params: Sequence[Any] | Mapping[str, Any] | None
) -> list[Side]:
    """The table whose rows are wanted, and then any that it is joined to."""
    source = select["from_table"]
    joined = source.get("type") == "JOIN"
    if joined and (source["join_type"] not in ("INNER", "SEMI") or source["ref_type"] not in ("REGULAR", "CROSS")):
        raise refusal("only an inner join can be", _SHAPE)
    sides = [_side(work, caller, node) for node in ((source["left"], source["right"]) if joined else (source,))]
    if joined and (sides[0].alias == sides[1].alias or source.keys() & {"alias", "sample"}):
        raise refusal("its two tables need an alias each, and their join none", _SHAPE)
    scope = _Scope(sides, [fold(name) for name in source.get("using_columns", ())])
    compiler = Compiler(scope.column, _parameters(select, params))
    for name in scope.using:
        scope.join(scope.column([sides[0].alias, name]), scope.column([sides[1].alias, name]))
    for node in _conjuncts([each for each in (source.get("condition"), select.get("where_clause")) if each]):
        scope.add(compiler, node)
    if joined and sides[0].joined_by is None:
        raise refusal("its tables are not joined by an equality of two columns", _SHAPE)
    return sides[::-1] if _selected(select, [side.alias for side in sides]) else sides


def event_of(work: WriteSet, caller: Caller, select: Node) -> TableSchema | None:
    """The kind of event that a query reads in place of a table, if it does."""
    source, schemas = select["from_table"], (codec.schema for codec in work.event_codecs.values())
    events = {fold(schema.name): schema for schema in schemas if knows_of(caller, schema)}
    if source.get("type") != "JOIN":
        return events.get(fold(_table_name(source)))
    if any(fold(_table_name(source[side])) in events for side in ("left", "right")):
        raise refusal("an event cannot be joined")
    return None


def event_filter(event: TableSchema, select: Node) -> Getter:
    """Of the cells of the event's own fields."""
    alias, whole = (
        alias_of(select["from_table"]),
        Value("event", lambda _, cells: cells, frozenset([0]), None, event.record),
    )
    _selected(select, [alias])

    def column(given: Sequence[str]) -> Value:
        path = [fold(part) for part in given]
        return reduce(_field_of, path[1:] if len(path) > 1 and path[0] == alias else path, whole)

    where = select.get("where_clause")
    return Compiler(column, {}).condition(where).get if where else lambda key, cells: True


def _table_name(node: Node) -> str:
    if node.get("type") != "BASE_TABLE" or not node.keys() <= _PLAIN_TABLE or len(node["qualified_name"]["path"]) > 1:
        raise refusal("it reads something other than one or two of the world's tables", _SHAPE)
    return str(node["table_name"])


def _side(work: WriteSet, caller: Caller, node: Node) -> Side:
    return Side(known_table(work, caller, _table_name(node)), alias_of(node))


def known_table(work: WriteSet, caller: Caller, name: str) -> Table:
    """By its name or its component key."""
    known = {table.schema.name: table for table in work.tables.values() if knows_of(caller, table.schema)}
    for table in known.values():
        if fold(name) == fold(table.schema.name) or name == table.schema.key:
            return table
    if fold(name) in _VIEW_HINTS:
        raise refusal(f"{fold(name)} is a view, and not a table", _VIEW_HINTS[fold(name)])
    raise NotFound("unknown_table", f"There is no table {quote(name)} to subscribe to.", suggest(name, known))


def _selected(select: Node, aliases: list[str]) -> int:
    item, *more = select["select_list"]
    if more or item["class"] != "STAR" or not {key for key, value in item.items() if value} <= _PLAIN_STAR:
        raise refusal("it selects something other than whole rows", _SHAPE)
    if select["from_table"].get("join_type") == "SEMI":
        aliases.pop()
    name = fold(item.get("relation_name", "")) or (aliases[0] if len(aliases) == 1 else None)
    if name not in aliases:
        raise refusal("it does not select the rows of just one of its tables", _SHAPE)
    return aliases.index(name)


def _parameters(select: Node, given: Sequence[Any] | Mapping[str, Any] | None) -> dict[str, Any]:
    listed = given.items() if isinstance(given, Mapping) else enumerate(given or (), 1)
    named = {fold(str(name)): value for name, value in listed}
    used = {fold(node["identifier"]) for node, _, _ in walk(select) if node.get("class") == "PARAMETER"}
    for name in sorted(named.keys() - used):
        raise QueryError("invalid_parameters", f"The query has no parameter {quote(name)}.", suggest(name, used))
    return named


def _conjuncts(found: list[Node]) -> list[Node]:
    for node in found:
        found += node["children"] if node.get("type") == "CONJUNCTION_AND" else ()
    return [node for node in found if node.get("type") != "CONJUNCTION_AND"]


class _Scope:
    def __init__(self, sides: list[Side], using: list[str]) -> None:
        self._sides = sides
        self._columns = [{fold(name): found for name, found in columns.columns_of(s.table).items()} for s in sides]
        self.using = using

    def column(self, given: Sequence[str]) -> Value:
        path, aliases = [fold(part) for part in given], [side.alias for side in self._sides]
        if len(path) > 1 and path[0] in aliases and path[1] in self._columns[aliases.index(path[0])]:
            having = [aliases.index(path.pop(0))]
        else:
            having = [at for at, known in enumerate(self._columns) if path[0] in known]
        if not having:
            hint = suggest(given[-1], [name for known in self._columns for name in known])
            raise QueryError("unknown_column", f"There is no column {quote('.'.join(given))}.", hint)
        if len(having) > 1 and path[0] not in self.using:
            raise QueryError("invalid_query", f"Both tables have a column {quote(path[0])}.", "Put an alias before it.")
        column, kind = self._columns[having[0]][path[0]]
        get = columns.getter(self._sides[having[0]].table, column)
        value = Value(values.kind_of(kind), get, frozenset(having[:1]), column, kind)
        for name in path[1:]:
            value = _field_of(value, name)
        return value

    def add(self, compiler: Compiler, node: Node) -> None:
        if node.get("type") == "COMPARE_EQUAL" and all(
            node[side]["class"] == "COLUMN_REF" for side in ("left", "right")
        ):
            one, other = (self.column(node[side]["column_names"]) for side in ("left", "right"))
            if one.sides != other.sides:
                return self.join(*sorted((one, other), key=lambda value: min(value.sides)))
        condition = compiler.condition(node)
        if len(condition.sides) > 1:
            raise refusal("a condition other than the join's reads both tables")
        side = self._sides[min(condition.sides, default=0)]
        side.conditions.append(condition.get)
        side.terms += filter(None, [compiler.terms(node)])
        return None

    def join(self, *ends: Value) -> None:
        if self._sides[0].joined_by is not None:
            raise refusal("its tables are joined on more than one column")
        if ends[0].kind != ends[1].kind or ends[0].kind not in ("integer", "text", "boolean", "time"):
            raise refusal(f"it joins {ends[0].kind} to {ends[1].kind}")
        for side, end in zip(self._sides, ends, strict=True):
            if end.column is None or not columns.is_indexed(side.table, end.column):
                hint = "Join on a key, or mark the column ws.Index."
                raise refusal(f"the column of {side.table.schema.name} that it joins on has no index", hint)
            side.joined_by = end.column


def _field_of(value: Value, name: str) -> Value:
    record = value.type and t.required(value.type)
    fields = (
        {fold(field.name): at for at, field in enumerate(record.fields)} if isinstance(record, t.RecordType) else {}
    )
    if not isinstance(record, t.RecordType) or name not in fields:
        raise refusal(f"{quote(name)} is not a field of a record", suggest(name, fields))
    kind = record.fields[fields[name]].type
    return replace(values.mapped(values.kind_of(kind), itemgetter(fields[name]), value), type=kind)
