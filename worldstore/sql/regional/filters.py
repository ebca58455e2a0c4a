"""Turns a condition of DuckDB's tree into sqlglot's, if a region gives it the same value as the whole query would.

So it names columns of one table only, and has no subquery, and no function of chance or of the clock.
"""

import re
from collections.abc import Callable

from sqlglot import exp

from worldstore.sql.predicates import Condition, Parameter
from worldstore.sql.tree import Node, arguments, depth, fold

MAX_DEPTH = 64
"""Of a condition that is pushed, in levels of the tree."""

_NUMBER = re.compile(r"-?[0-9]+(\.[0-9]+)?([eE][+-]?[0-9]+)?")
_COMPARISONS: dict[str, type[exp.Binary]] = {
    "COMPARE_EQUAL": exp.EQ,
    "COMPARE_NOTEQUAL": exp.NEQ,
    "COMPARE_LESSTHAN": exp.LT,
    "COMPARE_LESSTHANOREQUALTO": exp.LTE,
    "COMPARE_GREATERTHAN": exp.GT,
    "COMPARE_GREATERTHANOREQUALTO": exp.GTE,
}
_NULL_SAFE: dict[str, type[exp.Binary]] = {
    "COMPARE_DISTINCT_FROM": exp.NullSafeNEQ,
    "COMPARE_NOT_DISTINCT_FROM": exp.NullSafeEQ,
}
_ORDERINGS: dict[str, type[exp.Binary]] = {"<": exp.LT, "<=": exp.LTE, ">": exp.GT, ">=": exp.GTE}
_FUNCTION_NAMES = """
    + - * / // % ** & | << >> ~~ ~~* !~~ !~~* ->> abs ceil floor round sqrt pow power trunc isnan
    lower upper length len starts_with ends_with prefix suffix contains regexp_matches regexp_full_match
    list_contains list_has_any to_days to_hours to_minutes to_seconds
"""
_FUNCTIONS = frozenset(_FUNCTION_NAMES.split())
"""Each depends on its arguments alone, and gives NULL if one of them is."""
_TYPE_NAMES = """
    boolean tinyint smallint integer bigint hugeint utinyint usmallint uinteger ubigint float double varchar
    date timestamp timestamptz interval
"""
_TYPES = {name: name for name in _TYPE_NAMES.split()} | {"timestamp with time zone": "timestamptz"}


class NotPushed(Exception):
    pass


def translate(node: Node, column: Callable[[Node], exp.Expr], parameter: Callable[[str], exp.Expr]) -> exp.Expr:
    """Raises `NotPushed`, as `column` may."""
    if depth(node) > MAX_DEPTH:
        raise NotPushed

    def visit(node: Node) -> exp.Expr:
        match node:
            case {"class": "COLUMN_REF"}:
                return column(node)
            case {"class": "PARAMETER", "identifier": name}:
                return parameter(fold(name))
            case {"class": "CONSTANT", "literal": literal}:
                return _literal(literal["kind"], literal.get("text", ""))
            case {"class": "CAST", "child": child, "try_cast": False, "type_expr": kind} if _is_simple(kind):
                return exp.Cast(this=visit(child), to=exp.var(_TYPES[fold(kind["type_name"])]))
            case {"class": "FUNCTION", "function_name": name} if fold(name) in _FUNCTIONS and _is_plain(node):
                called = exp.to_identifier(fold(name), quoted=True)
                return exp.Anonymous(this=called, expressions=[visit(each) for each in arguments(node)])
            case {"type": "OPERATOR_COALESCE", "children": [first, *rest]}:
                return exp.Coalesce(this=visit(first), expressions=[visit(each) for each in rest])
        return exp.Paren(this=_operator(node, visit))

    return visit(node)


def _operator(node: Node, visit: Callable[[Node], exp.Expr]) -> exp.Expr:
    match node:
        case {"class": "COMPARISON", "type": kind, "left": left, "right": right} if kind in _COMPARISONS | _NULL_SAFE:
            return (_COMPARISONS | _NULL_SAFE)[kind](this=visit(left), expression=visit(right))
        case {"type": "CONJUNCTION_AND", "children": children}:
            return exp.and_(*map(visit, children), copy=False)
        case {"type": "CONJUNCTION_OR", "children": children}:
            return exp.or_(*map(visit, children), copy=False)
        case {"type": "OPERATOR_NOT", "children": [child]}:
            return exp.Not(this=visit(child))
        case {"type": "OPERATOR_IS_NULL", "children": [child]}:
            return exp.Is(this=visit(child), expression=exp.Null())
        case {"type": "OPERATOR_IS_NOT_NULL", "children": [child]}:
            return exp.Not(this=exp.Paren(this=exp.Is(this=visit(child), expression=exp.Null())))
        case {"type": "COMPARE_IN", "children": [subject, *values]}:
            return exp.In(this=visit(subject), expressions=[visit(value) for value in values])
        case {"type": "COMPARE_BETWEEN", "input": subject, "lower": lower, "upper": upper}:
            return exp.Between(this=visit(subject), low=visit(lower), high=visit(upper))
    raise NotPushed


def _literal(kind: str, text: str) -> exp.Expr:
    if kind == "STRING" and "\0" not in text:
        return exp.Literal.string(text)
    if kind in ("INTEGER", "NUMERIC") and _NUMBER.fullmatch(text):
        return exp.Literal(this=text, is_string=False)  # As written, since that decides its type.
    if kind == "BOOLEAN":
        return exp.Boolean(this=text.lower() == "true")
    if kind.startswith("NULL"):
        return exp.Null()
    raise NotPushed


def _is_simple(kind: Node) -> bool:
    return fold(kind.get("type_name", "")) in _TYPES and "children" not in kind


def _is_plain(call: Node) -> bool:
    """Not `text.f()`, and with no named argument, DISTINCT, FILTER or ORDER BY."""
    by_position = all(argument.keys() == {"expression"} for argument in call.get("arguments", ()))
    modified = call.get("distinct") or call.get("export_state") or "filter" in call or "orders" in call["order_bys"]
    return by_position and not modified and len(call["qualified_name"]["path"]) == 1


def rejects_nulls(node: Node) -> bool:
    """Whether a condition that `translate` takes surely fails the row of NULLs that an outer join makes."""
    match node:
        case {"type": "CONJUNCTION_AND", "children": children}:
            return any(map(rejects_nulls, children))
        case {"type": "CONJUNCTION_OR", "children": children}:
            return all(map(rejects_nulls, children))
        case {"type": "OPERATOR_IS_NOT_NULL", "children": [child]}:
            return _is_null(child)
    return _is_null(node)


def _is_null(node: Node) -> bool:
    match node:
        case {"class": "COLUMN_REF"}:
            return True
        case {"class": "COMPARISON", "type": kind, "left": left, "right": right} if kind in _COMPARISONS:
            return _is_null(left) or _is_null(right)
        case {"class": "FUNCTION"}:
            return any(map(_is_null, arguments(node)))
        case {"class": "CAST", "child": child} | {"type": "COMPARE_BETWEEN", "input": child}:
            return _is_null(child)
        case {"type": "OPERATOR_NOT" | "COMPARE_IN", "children": [child, *_]}:
            return _is_null(child)
    return False


def of_condition(column: exp.Expr, condition: Condition, parameter: Callable[[str], exp.Expr]) -> exp.Expr:
    """One that the planner found, or carried across a join. It has lost a decimal's digits, so those are not pushed."""
    operands = []
    for operand in condition.operands:
        if isinstance(operand, Parameter):
            operands.append(parameter(operand.name))
        elif type(operand) in (int, str):
            operands.append(_literal("STRING" if isinstance(operand, str) else "INTEGER", str(operand)))
        else:
            raise NotPushed
    match condition.operator, operands:
        case "in", [only]:
            return exp.Paren(this=exp.EQ(this=column, expression=only))
        case "in", _:
            return exp.Paren(this=exp.In(this=column, expressions=operands))
        case "in_list", [listed]:
            return exp.Anonymous(this=exp.to_identifier("contains", quoted=True), expressions=[listed, column])
        case "between", [low, high]:
            return exp.Paren(this=exp.Between(this=column, low=low, high=high))
    return exp.Paren(this=_ORDERINGS[condition.operator](this=column, expression=operands[0]))
