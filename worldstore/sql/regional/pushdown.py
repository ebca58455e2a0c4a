"""What a query needs of each region, as a SELECT for each table that sqlglot writes.

The query itself runs unchanged on what comes back, so any superset of the rows that matter will do. It is read from
DuckDB's tree, as on one machine: a second parser could take it to mean something else, and drop a row.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

from sqlglot import exp

from worldstore.sql.plans import Planner, Read
from worldstore.sql.predicates import Source, conjuncts, resolve, sources_of
from worldstore.sql.regional import filters
from worldstore.sql.regional.filters import NotPushed
from worldstore.sql.regional.gathered_relation import OTHER, Gathered
from worldstore.sql.regional.messages import Scan
from worldstore.sql.tree import Node, Place, fold, walk

HERE = "here"
"""The parameter that stands for the region's number."""


class Statement(NamedTuple):
    sql: str
    parameters: Sequence[str]


@dataclass
class Mention:
    """One place where the query reads a table, with the conditions that a row must meet there."""

    of_rows: dict[str, exp.Expr] = field(default_factory=dict)
    of_region: dict[str, exp.Expr] = field(default_factory=dict)
    """Those that name no column but the region's number. Both are by their text, so that none is there twice."""

    def add(self, condition: exp.Expr) -> None:
        (self.of_rows if condition.find(exp.Column) else self.of_region)[_text(condition)] = condition

    def choice(self, regions: Sequence[int]) -> Statement | None:
        """A query that gives those of `regions` that it needs, unless it needs all."""
        if not self.of_region:
            return None
        condition = exp.and_(*self.of_region.values()).transform(
            lambda node: exp.column(HERE) if isinstance(node, exp.Placeholder) and node.name == HERE else node
        )
        rows = exp.values([(region,) for region in regions], alias="regions", columns=[HERE])
        return _statement(exp.select(HERE).from_(rows).where(condition, copy=False))


@dataclass
class Wanted:
    relation: Gathered
    columns: Sequence[str]
    mentions: Sequence[Mention]

    def statements(self, mentions: Sequence[int]) -> tuple[Statement, str | None]:
        """The `query` and the `test` of a scan for some of the mentions."""
        stored = [name for name in self.columns if name != self.relation.region_column] or self.relation.stored.names[
            :1
        ]
        table = exp.table_(self.relation.name, quoted=True)
        query = exp.select(*(exp.column(name, quoted=True) for name in stored)).from_(table)
        alternatives = [self.mentions[at].of_rows.values() for at in mentions]
        if not all(alternatives):
            return _statement(query), None
        condition = exp.or_(*(exp.and_(*each) for each in alternatives), copy=False)
        test = exp.select(exp.cast(condition, "boolean")).from_(table)
        return _statement(query.where(condition, copy=False)), _text(test)


def scan_of(query: Statement, test: str | None, parameters: Mapping[str, Any]) -> Scan:
    return Scan(query.sql, test, {name: parameters[name] for name in query.parameters})


class Pushdown(Planner):
    def __init__(self, places: Sequence[Place], relations: Mapping[str, Gathered], *, admin: bool) -> None:
        super().__init__(places, relations, admin=admin)
        self._gathered = relations
        self.parameter_names: dict[str, str] = {}
        """The name in the regions' queries of each of the query's parameters that is pushed."""

    def wanted(self, read: Read) -> Wanted:
        """For a read of its `plan`."""
        name = fold(read.relation.name)
        relation = self._gathered[name]
        if self._reads_any_table:
            return Wanted(relation, read.columns, [Mention()])
        describing = (node for node, _, _ in self._places if node.get("show_type") in ("DESCRIBE", "SHOW"))
        described = {id(place.node) for node in describing for place in walk(node)}
        places = [place for place in self._mentions[name] if id(place.node) not in described]
        return Wanted(relation, read.columns, [self._mention(place, relation) for place in places])

    def _mention(self, place: Place, relation: Gathered) -> Mention:
        mention, select = Mention(), place.select or {}
        sources = sources_of(select, self._columns_of)
        at = next((at for at, source in enumerate(sources) if source.node is place.node and source.columns), None)
        if at is None:
            return mention
        for node, scope, unless_null in _candidates(select, sources, at):
            with suppress(NotPushed):
                column = partial(_resolved, relation, scope, sources[at])
                condition = filters.translate(node, column, self._parameter)
                if not unless_null or filters.rejects_nulls(node):
                    mention.add(condition)
        found = self._sources.get(id(place.node))
        for name, conditions in found.conditions.items() if found else ():
            for each in conditions if relation.kinds[name] != OTHER else ():
                with suppress(NotPushed):
                    mention.add(filters.of_condition(_column(relation, name), each, self._parameter))
        return mention

    def _parameter(self, name: str) -> exp.Expr:
        return exp.Placeholder(this=self.parameter_names.setdefault(name, f"p{len(self.parameter_names) + 1}"))


def _candidates(select: Node, sources: list[Source], at: int) -> Iterator[tuple[Node, list[Source], bool]]:
    """The conditions that may narrow a source, each with the sources in its scope, and whether it must reject NULLs.

    Dropping a row makes an outer join give NULLs in its place, which WHERE must then drop too.
    """
    own, *later = ((source.join or {}).get("join_type") for source in sources[at:])
    nullable = own in ("LEFT", "FULL", "OUTER") or any(kind in ("RIGHT", "FULL", "OUTER") for kind in later)
    if "where_clause" in select:
        yield from ((node, sources, nullable) for node in conjuncts(select["where_clause"]))
    if own in ("INNER", "LEFT") and (on := (sources[at].join or {}).get("condition")):
        yield from ((node, sources[: at + 1], False) for node in conjuncts(on))


def _resolved(relation: Gathered, scope: list[Source], source: Source, reference: Node) -> exp.Expr:
    found = resolve(reference, scope)
    if found is None or found[0] is not source:
        raise NotPushed
    return _column(relation, found[1])


def _column(relation: Gathered, name: str) -> exp.Expr:
    if name == relation.region_column:
        return exp.cast(exp.Placeholder(this=HERE), "integer")
    return exp.column(name, quoted=True)


def _text(expression: exp.Expr) -> str:
    return str(expression.sql("duckdb", normalize_functions=False))


def _statement(query: exp.Expr) -> Statement:
    return Statement(_text(query), sorted({each.name for each in query.find_all(exp.Placeholder)}))
