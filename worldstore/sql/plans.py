"""What a query reads: which relations, which of their columns, and under what conditions."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from worldstore.declare import types as t
from worldstore.errors import NotFound, quote, suggest
from worldstore.sql import functions
from worldstore.sql.predicates import Conditions, Source, is_bare, narrow, resolve
from worldstore.sql.relations import Relation
from worldstore.sql.tree import Node, Place, alias_of, fold

_CATALOG_VIEWS = ("duckdb_tables", "duckdb_views", "duckdb_columns", "sqlite_master", "sqlite_schema")
_AGGREGATES = ("count", "count_star", "sum", "avg", "min", "max")
_PLAIN_TABLE = {"type", "alias", "table_name", "qualified_name", "query_location", "query_location_length"}
_PLAIN_STAR = {"class", "type", "relation_name", "query_location", "query_location_length"}


@dataclass(frozen=True)
class Read:
    relation: Relation
    columns: list[str]
    conditions: list[Conditions]
    """One for each mention of the relation. A row is needed if it passes any."""


@dataclass(frozen=True)
class Plan:
    reads: list[Read]
    listed: list[Relation]
    """Relations whose rows are not needed, but which the query may list or describe."""
    parameters: frozenset[str]
    projection: list[tuple[str, str]] | None
    """The output names and their columns, if the query is no more than a look-up in its one relation."""


def gives_one_row(root: Node) -> bool:
    """Whether it surely does: it selects only some common aggregates, with no clause but WHERE."""
    if root.get("type") != "SELECT_NODE" or not is_bare(root, ("where_clause",)):
        return False
    items = root["select_list"]
    return all(item["class"] == "FUNCTION" and fold(item["function_name"]) in _AGGREGATES for item in items)


def unknown_table(name: str, relations: Mapping[str, Relation]) -> NotFound:
    return NotFound("unknown_table", f"There is no table {quote(name)}.", suggest(name, relations))


class Planner:
    """Each doubt is settled towards reading more: every row, or every column."""

    def __init__(self, places: Sequence[Place], relations: Mapping[str, Relation], *, admin: bool) -> None:
        self._places = places
        self._relations = relations
        self._admin = admin
        self._ctes = frozenset().union(*{place.ctes for place in places})
        self._mentions: dict[str, list[Place]] = {}
        self._lists_tables = self._reads_any_table = False
        self._names: set[str] = set()
        """Every word that may name a column."""
        self._whole_rows: set[str] = set()
        """Every word that may name a table's whole row."""
        self._wide: set[int] = set()
        """The SELECTs, by id, that use columns without naming them."""
        self._sources: dict[int, Source] = {}

    def plan(self, *, as_written: bool) -> Plan:
        root, projection = self._places[0].node, None
        for place in self._places:
            self._note_table(place)
            self._note_columns(place)
            if place.node.get("type") == "SELECT_NODE":
                sources, complete = narrow(place.node, self._columns_of)
                self._sources |= {id(source.node): source for source in sources}
                if place.node is root and as_written and complete and len(sources) == 1:
                    projection = self._projection(root, sources[0])
        names = list(self._relations if self._reads_any_table else self._mentions)
        listed = [relation for name, relation in self._relations.items() if self._lists_tables and name not in names]
        parameters = (node["identifier"] for node, _, _ in self._places if node.get("class") == "PARAMETER")
        return Plan([self._read(name) for name in names], listed, frozenset(map(fold, parameters)), projection)

    def _note_table(self, place: Place) -> None:
        node = place.node
        if node.get("type") == "BASE_TABLE" or node.get("show_type") == "SHOW":
            path = node["qualified_name"].get("path", [""])
            *schemas, name = map(fold, path)
            if "information_schema" in schemas:
                self._lists_tables = True
            elif name in self._relations:
                self._mentions.setdefault(name, []).append(place)
            elif name in place.ctes and schemas in ([], ["recurring"]):
                pass
            elif name in _CATALOG_VIEWS or (self._admin and name.startswith(functions.ADMIN_CATALOG_PREFIXES)):
                self._lists_tables = True
            else:
                raise unknown_table(path[-1], self._relations)
        elif node.get("type") == "SHOW_REF":
            self._lists_tables |= "query" not in node
        elif node.get("type") == "TABLE_FUNCTION":
            name = fold(node["function"].get("function_name", ""))
            self._lists_tables |= name.startswith(functions.ADMIN_CATALOG_PREFIXES)
            self._reads_any_table |= name in functions.READ_ANY_TABLE

    def _note_columns(self, place: Place) -> None:
        node = place.node
        path = node.get("column_names", [])
        if "function_name" in node:
            path = node["qualified_name"]["path"][:-1]  # name.upper()
        elif "relation_name" in node:
            path = [node["relation_name"]]
        elif node.get("type") in ("STAR", "POSITIONAL_REFERENCE", "PIVOT") or node.get("ref_type") == "NATURAL":
            self._wide.add(id(place.select))
        self._names.update(map(fold, [*path, *node.get("using_columns", ())]))
        self._whole_rows.update(map(fold, path[-1:]))

    def _columns_of(self, node: Node) -> Mapping[str, t.Type]:
        """Nothing for a table that is sampled, qualified or given column aliases, or that a CTE may shadow."""
        name = fold(node.get("table_name", ""))
        plain = node.get("type") == "BASE_TABLE" and node.keys() <= _PLAIN_TABLE and name not in self._ctes
        return self._relations[name].kinds if plain and name in self._relations else {}

    def _read(self, name: str) -> Read:
        relation, mentions = self._relations[name], self._mentions.get(name, [])
        columns = list(relation.columns)
        if self._reads_any_table:
            return Read(relation, columns, [{}])
        if not self._lists_tables and not any(map(self._needs_every_column, mentions)):
            columns = [column for column in columns if fold(column) in self._names] or columns[:1]
        sources = [self._sources.get(id(place.node)) for place in mentions]
        return Read(relation, columns, [source.conditions if source else {} for source in sources])

    def _needs_every_column(self, place: Place) -> bool:
        unnamed = id(place.select) in self._wide or alias_of(place.node) in self._whole_rows
        return unnamed or "column_name_alias" in place.node

    def _projection(self, select: Node, source: Source) -> list[tuple[str, str]] | None:
        if not is_bare(select, ("where_clause",)):
            return None
        relation = self._relations[fold(source.node["table_name"])]
        declared = {fold(column): column for column in relation.columns}
        projection = []
        for item in select["select_list"]:
            if column := resolve(item, [source]):
                projection.append((item.get("alias") or declared[column[1]], declared[column[1]]))
            elif _is_star_of(item, alias_of(source.node)):
                projection += [(name, name) for name in relation.columns]
            else:
                return None
        # Arrow cannot cast a nested duration to the interval that DuckDB would give.
        nested = (relation.columns[name] for _, name in projection if not t.is_scalar(relation.columns[name]))
        return None if any(t.DurationType() in t.walk(kind) for kind in nested) else projection


def _is_star_of(item: Node, alias: str) -> bool:
    plain = item["class"] == "STAR" and {key for key, value in item.items() if value} <= _PLAIN_STAR
    return plain and fold(item.get("relation_name", alias)) == alias
