"""Compiles an expression of DuckDB's tree to a function of one row, with SQL's three-valued logic."""

import operator
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from worldstore.declare import types as t
from worldstore.errors import QueryError, quote
from worldstore.live import values
from worldstore.live.values import NUMBERS, Value, constant, derived, mapped, meeting, refusal
from worldstore.sql.tree import Node, arguments, fold

MAX_NODES = 256
"""Of one query, without the items of its IN lists. The writer runs its filter for each row that may concern it."""
MAX_DEPTH = 32
MAX_LISTED = 10_000
"""Of all its IN lists together."""

_COMPARISONS = {
    "COMPARE_EQUAL": operator.eq,
    "COMPARE_NOTEQUAL": operator.ne,
    "COMPARE_LESSTHAN": operator.lt,
    "COMPARE_LESSTHANOREQUALTO": operator.le,
    "COMPARE_GREATERTHAN": operator.gt,
    "COMPARE_GREATERTHANOREQUALTO": operator.ge,
}
_ARITHMETIC = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv}
_CASTS = {
    **dict.fromkeys(("timestamptz", "timestamp with time zone"), "time"),
    **dict.fromkeys(("ubigint", "bigint", "integer", "int"), "integer"),
    **dict.fromkeys(("varchar", "text"), "text"),
    **dict.fromkeys(("boolean", "bool"), "boolean"),
    "double": "double",
}
_HINT = "A filter has comparisons, IN, BETWEEN, IS NULL, LIKE, AND, OR, NOT, + - * /, abs and list_contains."

Terms = tuple[int, frozenset[t.Cell]]
"""A column, and the only cells in it that can pass."""


class Compiler:
    """`column` gives the value that a column's path names."""

    def __init__(self, column: Callable[[Sequence[str]], Value], parameters: Mapping[str, Any]) -> None:
        self._column = column
        self._parameters = parameters
        self._nodes = self._depth = self._listed = 0
        self._terms: dict[int, Terms] = {}

    def condition(self, node: Node) -> Value:
        value = self.value(node)
        if value.kind not in ("boolean", "null"):
            raise refusal(f"a condition in it is of the type {value.kind}, and not true or false")
        return value

    def terms(self, node: Node) -> Terms | None:
        """Of a condition that has been compiled, if an index can stand in for it."""
        return self._terms.get(id(node))

    def value(self, node: Node) -> Value:
        self._nodes, self._depth = self._nodes + 1, self._depth + 1
        if self._nodes > MAX_NODES or self._depth > MAX_DEPTH:
            raise refusal(f"it has more than {MAX_NODES} parts, or nests them more than {MAX_DEPTH} deep")
        value = self._compile(node)
        self._depth -= 1
        return value

    def _compile(self, node: Node) -> Value:
        kind = node.get("type", "")
        match node:
            case {"class": "CONSTANT", "literal": literal}:
                return values.of_literal(literal["kind"], literal.get("text", ""))
            case {"class": "PARAMETER"}:
                return values.of_parameter(self._parameter(node))
            case {"class": "COLUMN_REF"}:
                return self._column(node["column_names"])
            case {"class": "CAST", "try_cast": False}:
                return self._cast(self.value(node["child"]), fold(node["type_expr"].get("type_name", "")))
            case {"class": "COMPARISON"}:
                return self._comparison(node, *meeting(self.value(node["left"]), self.value(node["right"])))
            case {"class": "BETWEEN"}:
                subject, low, high = meeting(*(self.value(node[part]) for part in ("input", "lower", "upper")))
                return _all([_compared(operator.ge, subject, low), _compared(operator.le, subject, high)], True)
            case {"class": "CONJUNCTION"}:
                return self._conjunction(node, every=kind == "CONJUNCTION_AND")
            case {"type": "OPERATOR_NOT", "children": [child]}:
                return mapped("boolean", operator.not_, self.condition(child))
            case {"type": "OPERATOR_IS_NULL" | "OPERATOR_IS_NOT_NULL", "children": [child]}:
                get, wanted = (value := self.value(child)).get, kind == "OPERATOR_IS_NULL"
                return derived("boolean", lambda key, cells: (get(key, cells) is None) is wanted, value)
            case {"type": "COMPARE_IN", "children": [subject, *listed]}:
                self._count_listed(len(listed))
                self._nodes -= len(listed)
                return self._among(node, self.value(subject), list(map(self.value, listed)))
            case {"class": "FUNCTION", "qualified_name": {"path": [name]}}:
                return self._function(node, fold(name), arguments(node))
        raise refusal("it has a subquery" if kind == "SUBQUERY" else f"it has an expression of the kind {kind}", _HINT)

    def _parameter(self, node: Node) -> Any:
        name = fold(node["identifier"])
        if name not in self._parameters:
            raise QueryError("invalid_parameters", f"The parameter {quote(name)} has no value.")
        return self._parameters[name]

    def _cast(self, value: Value, name: str) -> Value:
        kind = _CASTS.get(name)
        if kind is not None and (value.kind in (*values.UNTYPED, kind) or (kind == "double" and value.kind in NUMBERS)):
            return values.converted(value, kind)
        raise refusal(f"it casts {value.kind} to {name}", _HINT)

    def _comparison(self, node: Node, left: Value, right: Value) -> Value:
        if node["type"] in _COMPARISONS:
            for column, other in ((left, right), (right, left)) if node["type"] == "COMPARE_EQUAL" else ():
                self._note_terms(node, column, [other])
            return _compared(_COMPARISONS[node["type"]], left, right)
        one, other_one, same = _ordered(left).get, _ordered(right).get, node["type"] == "COMPARE_NOT_DISTINCT_FROM"
        return derived("boolean", lambda key, cells: (one(key, cells) == other_one(key, cells)) is same, left, right)

    def _note_terms(self, node: Node, column: Value, wanted: Sequence[Value]) -> None:
        exact = column.kind not in ("decimal", "float", "double")
        if exact and column.column is not None and not any(each.sides for each in wanted):
            self._terms[id(node)] = column.column, frozenset(each.constant for each in wanted) - {None}

    def _conjunction(self, node: Node, *, every: bool) -> Value:
        value = _all(list(map(self.condition, node["children"])), every)
        terms = list(map(self.terms, node["children"]))
        if not every and None not in terms and len(value.sides) == len({each[0] for each in terms if each}) == 1:
            found = [each for each in terms if each]
            self._terms[id(node)] = found[0][0], frozenset[t.Cell]().union(*(cells for _, cells in found))
        return value

    def _count_listed(self, count: int) -> None:
        self._listed += count
        if self._listed > MAX_LISTED:
            raise refusal(f"its IN lists have more than {MAX_LISTED} constants")

    def _among(self, node: Node, subject: Value, listed: list[Value], *, nulls_count: bool = True) -> Value:
        if any(each.sides for each in listed):
            raise refusal("IN takes only constants")
        subject, *listed = meeting(subject, *listed)
        self._note_terms(node, subject, listed)
        wanted = {_ordered(each).constant for each in listed}
        otherwise = None if nulls_count and None in wanted else False
        return mapped("boolean", lambda cell: cell in wanted or otherwise, _ordered(subject))

    def _function(self, node: Node, name: str, given: list[Node]) -> Value:
        if name in ("contains", "list_contains") and len(given) == 2 and given[0].get("class") == "PARAMETER":
            if not isinstance(listed := self._parameter(given[0]), list):
                raise QueryError("invalid_parameters", f"IN takes a list, not {quote(listed)}.")
            self._count_listed(len(listed))
            return self._among(node, self.value(given[1]), list(map(values.of_parameter, listed)), nulls_count=False)
        operands = list(map(self.value, given))
        match name, operands:
            case (("-" | "abs"), [value]) if value.kind in NUMBERS:
                return mapped(value.kind, abs if name == "abs" else operator.neg, value)
            case (("+" | "-" | "*" | "/"), [left, right]) if {left.kind, right.kind}.issubset(NUMBERS):
                return _arithmetic(name, left, right)
            case (("~~" | "!~~"), [Value(kind="text") as text, Value(kind="string") as pattern]):
                like, wanted = _like(pattern.constant), name == "~~"
                return mapped("boolean", lambda cell: like(cell) is wanted, text)
            case (("contains" | "list_contains"), [Value(type=kind) as items, item]) if kind and not item.sides:
                return _list_contains(items, t.required(kind), item)
        raise refusal(f"it calls {quote(name)} in a way that is not supported", _HINT)


def _ordered(value: Value) -> Value:
    """In SQL, NaN equals itself and is above all else."""
    if value.kind not in ("float", "double"):
        return value
    return mapped(value.kind, lambda number: (False, number) if number == number else (True, 0.0), value)


def _compared(compare: Callable[[Any, Any], bool], left: Value, right: Value) -> Value:
    return _of_both("boolean", compare, _ordered(left), _ordered(right))


def _of_both(kind: str, function: Callable[[Any, Any], Any], left: Value, right: Value) -> Value:
    first, second = left.get, right.get

    def get(key: t.Cell, cells: t.Cells) -> Any:
        one, other = first(key, cells), second(key, cells)
        return None if one is None or other is None else function(one, other)

    return derived(kind, get, left, right)


def _all(conditions: list[Value], every: bool) -> Value:
    """AND, or without `every`, OR."""
    getters = [each.get for each in conditions]

    def get(key: t.Cell, cells: t.Cells) -> bool | None:
        outcome: bool | None = every
        for getter in getters:
            if (found := getter(key, cells)) is None:
                outcome = None
            elif found is not every:
                return not every
        return outcome

    return derived("boolean", get, *conditions)


def _arithmetic(name: str, left: Value, right: Value) -> Value:
    left, right = meeting(left, right)
    if name == "/":
        if left.kind in ("integer", "decimal"):
            left, right = values.converted(left, "double"), values.converted(right, "double")
        if right.sides or not right.constant:
            raise refusal("it divides by something other than a constant, or by zero")
    compute, rounded = _ARITHMETIC[name], values.rounding(left.kind)
    return _of_both(left.kind, lambda one, other: rounded(compute(one, other)), left, right)


def _list_contains(items: Value, kind: t.Type, item: Value) -> Value:
    if not isinstance(kind, t.ListType) or values.kind_of(kind.item) not in ("integer", "text"):
        raise refusal("list_contains takes a list of integers or of text")
    _, wanted = meeting(constant(values.kind_of(kind.item), None), item)
    return _of_both("boolean", operator.contains, items, wanted)


def _like(pattern: str) -> Callable[[str], bool]:
    """Each piece between two `%` is taken where it first fits, so no pattern can make this backtrack."""
    if len(pattern) > MAX_NODES:
        raise refusal(f"a LIKE pattern has at most {MAX_NODES} characters")
    first, *rest = ("".join("." if each == "_" else re.escape(each) for each in piece) for piece in pattern.split("%"))
    middle = "".join(f"(?>.*?{piece})" for piece in rest[:-1])
    matches = re.compile(first + middle + (f".*{rest[-1]}" if rest else ""), re.DOTALL).fullmatch
    return lambda text: matches(text) is not None
