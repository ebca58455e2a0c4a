"""Finds the conditions that each table of a SELECT can be narrowed by, without changing the answer.

A conjunct of WHERE that compares a bare column with constants rejects NULL. So a row that fails it gives no output,
and neither does the row of NULLs that an outer join makes once that row is gone. WHERE still runs afterwards, so any
superset of the passing rows will do. That argument fails where a row's fate depends on other rows of its table: in
samples, and in ASOF, POSITIONAL and NEAREST joins.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Literal, TypeAlias

from worldstore.declare import types as t
from worldstore.sql.tree import Node, alias_of, arguments, fold, literal

Operator: TypeAlias = Literal["in", "in_list", "between", "<", "<=", ">", ">="]

_COMPARISONS: dict[str, tuple[Operator, Operator]] = {
    "COMPARE_EQUAL": ("in", "in"),
    "COMPARE_LESSTHAN": ("<", ">"),
    "COMPARE_LESSTHANOREQUALTO": ("<=", ">="),
    "COMPARE_GREATERTHAN": (">", "<"),
    "COMPARE_GREATERTHANOREQUALTO": (">=", "<="),
}
"""With the column on the left, and on the right."""


@dataclass(frozen=True)
class Parameter:
    name: str


@dataclass(frozen=True)
class Condition:
    """Operands are literal values and parameters. That of `in_list` is one parameter that holds a list."""

    operator: Operator
    operands: tuple[object, ...]


Conditions: TypeAlias = dict[str, list[Condition]]
"""By folded column name."""


@dataclass(eq=False)
class Source:
    """An item of FROM. `columns` is empty unless it is plainly one of the world's tables."""

    node: Node
    join: Node | None
    """The join that has this as its right side."""
    columns: Mapping[str, t.Type]
    conditions: Conditions = field(default_factory=dict)


Column: TypeAlias = tuple[Source, str]


def narrow(select: Node, columns_of: Callable[[Node], Mapping[str, t.Type]]) -> tuple[list[Source], bool]:
    """The items of FROM with their conditions, and whether those conditions are all of WHERE."""
    sources = sources_of(select, columns_of)
    if not sources or "where_clause" not in select:
        return [], False
    complete = True
    for conjunct in conjuncts(select["where_clause"]):
        found = _condition(conjunct)
        column = found and resolve(found[0], sources)
        if found and column:
            column[0].conditions.setdefault(column[1], []).append(found[1])
        else:
            complete = False
    if _keeps_left_rows_first(sources):
        _carry_across_joins(sources)
    return sources, complete


def sources_of(select: Node, columns_of: Callable[[Node], Mapping[str, t.Type]]) -> list[Source]:
    """From left to right. A join in brackets on the right is one item, of unknown columns."""
    sources, node = [], select.get("from_table", {})
    while node.get("type") == "JOIN":
        plain = node["ref_type"] in ("REGULAR", "CROSS", "NATURAL") and not node.keys() & {"sample", "alias"}
        if not plain or node["join_type"] not in ("INNER", "LEFT", "RIGHT", "FULL", "OUTER", "SEMI", "ANTI"):
            return []
        hidden = node["join_type"] in ("SEMI", "ANTI")
        sources.append(Source(node["right"], node, {} if hidden else columns_of(node["right"])))
        node = node["left"]
    return [] if "sample" in select else [Source(node, None, columns_of(node)), *reversed(sources)]


def _keeps_left_rows_first(sources: list[Source]) -> bool:
    """Whether a column named in USING is always that of the left side."""
    return all(source.join["join_type"] in ("INNER", "LEFT") for source in sources if source.join)


def resolve(reference: Node, sources: list[Source]) -> Column | None:
    """The column that a reference surely means, if the query binds at all."""
    path = [fold(part) for part in reference.get("column_names", ())]
    if len(path) == 2:
        named = [source for source in sources if alias_of(source.node) == path[0]]
        return (named[0], path[1]) if len(named) == 1 and path[1] in named[0].columns else None
    return _resolve_name(path[0], sources) if len(path) == 1 else None


def _resolve_name(name: str, sources: list[Source]) -> Column | None:
    having = [source for source in sources if name in source.columns]
    if not having or any(source.node["type"] == "JOIN" for source in sources):
        return None
    joins = [source.join for source in sources if source.join]
    if not any(join["ref_type"] == "NATURAL" or name in _using(join) for join in joins):
        return (having[0], name) if len(having) == 1 else None
    return (sources[0], name) if having[0] is sources[0] and _keeps_left_rows_first(sources) else None


def _carry_across_joins(sources: list[Source]) -> None:
    """`a.id = b.id` and `a.id = 5` give `b.id = 5`.

    Leftwards comes first, and carries only what WHERE implies. What goes rightwards over a LEFT JOIN is not implied,
    since an unmatched row survives, and must not come back.
    """
    pairs = [pair for at in range(1, len(sources)) for pair in _equal_columns(sources[: at + 1])]
    for (source, name), (target, column) in [*((right, left) for left, right in reversed(pairs)), *pairs]:
        known = target.conditions.get(column, [])
        if added := [condition for condition in source.conditions.get(name, ()) if condition not in known]:
            target.conditions[column] = known + added


def _equal_columns(sources: list[Source]) -> Iterator[tuple[Column, Column]]:
    """The columns that the last source's join compares, the left one first."""
    right, join = sources[-1], sources[-1].join or {}
    pairs = [(_resolve_name(name, sources[:-1]), _resolve_name(name, [right])) for name in _using(join)]
    for conjunct in conjuncts(join.get("condition", {})):
        if conjunct.get("type") == "COMPARE_EQUAL":
            one, other = resolve(conjunct["left"], sources), resolve(conjunct["right"], sources)
            pairs += [(one, other), (other, one)]
    for one, other in pairs:
        if one and other and one[0] is not right and other[0] is right:
            kinds = {t.required(source.columns[name]) for source, name in (one, other)}
            if len(kinds) == 1 or all(isinstance(kind, t.IntType) for kind in kinds):
                yield one, other


def _using(join: Node) -> list[str]:
    return [fold(name) for name in join.get("using_columns", ())]


def conjuncts(expression: Node) -> list[Node]:
    found = [expression]
    for node in found:
        found += node["children"] if node.get("type") == "CONJUNCTION_AND" else ()
    return [node for node in found if node.get("type") != "CONJUNCTION_AND"]


def _condition(node: Node) -> tuple[Node, Condition] | None:
    """What a conjunct tests, and how, if all else in it is constant."""
    shape = _shape(node)
    if shape is None:
        return None
    subject, operator, given = shape
    operands = tuple(Parameter(fold(item["identifier"])) if "identifier" in item else literal(item) for item in given)
    return None if None in operands else (subject, Condition(operator, operands))


def _shape(node: Node) -> tuple[Node, Operator, list[Node]] | None:
    match node:
        case {"class": "COMPARISON", "type": kind, "left": left, "right": right} if kind in _COMPARISONS:
            forwards, backwards = _COMPARISONS[kind]
            return (left, forwards, [right]) if "column_names" in left else (right, backwards, [left])
        case {"type": "COMPARE_IN", "children": [subject, *values]}:
            return subject, "in", values
        case {"type": "COMPARE_BETWEEN", "input": subject, "lower": lower, "upper": upper}:
            return subject, "between", [lower, upper]
        case {"qualified_name": {"path": ["contains"]}, "arguments": [_, _]}:  # x IN ?
            listed, subject = arguments(node)
            return subject, "in_list", [listed]
        case {"subquery_type": "ANY", "comparison_type": "COMPARE_EQUAL", "subquery": {"node": query}}:  # x = ANY(?)
            match query:
                case {"select_list": [{"function_name": "unnest", "arguments": [only]}]} if is_bare(query, ()):
                    return (node["child"], "in_list", [only["expression"]]) if _has_no_from(query) else None
    return None


def is_bare(select: Node, clauses: tuple[str, ...]) -> bool:
    """Whether a SELECT has nothing but its list, its FROM and `clauses`."""
    present = {key for key, value in select.items() if value}
    bare = {"type", "select_list", "from_table", "aggregate_handling", *clauses}
    return present <= bare and select.get("aggregate_handling") == "STANDARD_HANDLING"


def _has_no_from(select: Node) -> bool:
    return bool(select["from_table"]["type"] == "EMPTY")
