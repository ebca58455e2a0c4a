"""The values in a subscription's filter, and how two of different types meet, as DuckDB has it."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from fractions import Fraction
from typing import Any

import numpy as np

from worldstore.declare import types as t
from worldstore.declare.values import SIGNED_TEXT, to_micros
from worldstore.errors import QueryError, quote
from worldstore.live.columns import Getter

NUMBERS = ("integer", "decimal", "float", "double")
"""Where two meet, both become the later."""
UNTYPED = ("null", "string")
"""These take the type of what they meet."""


@dataclass(frozen=True)
class Value:
    """`get` gives `None` for NULL."""

    kind: str
    get: Getter
    sides: frozenset[int] = frozenset()
    """The tables that it reads. A constant reads none."""
    column: int | None = None
    """Set if it is just that column's cell."""
    type: t.Type | None = None
    """Set for a column, and for a field inside one."""

    @property
    def constant(self) -> Any:
        return self.get(None, ())


def refusal(reason: str, hint: str | None = None) -> QueryError:
    return QueryError("cannot_subscribe", f"The query cannot be kept up to date: {reason}.", hint)


def constant(kind: str, value: Any) -> Value:
    return Value(kind, lambda key, cells: value)


def derived(kind: str, get: Getter, *operands: Value) -> Value:
    sides = frozenset[int]().union(*(each.sides for each in operands))
    return Value(kind, get, sides) if sides else constant(kind, get(None, ()))


def mapped(kind: str, function: Callable[[Any], Any], value: Value) -> Value:
    get = value.get
    return derived(kind, lambda key, cells: None if (cell := get(key, cells)) is None else function(cell), value)


def kind_of(column: t.Type) -> str:
    match t.required(column):
        case t.BoolType():
            return "boolean"
        case t.IntType():
            return "integer"
        case t.FloatType(bits):
            return "float" if bits == 32 else "double"
        case t.StrType() | t.EnumType() | t.RefType() | t.IdentityType():
            return "text"
        case t.TimeType():
            return "time"
    return t.describe(t.required(column))


def of_literal(kind: str, text: str) -> Value:
    if kind == "NULL_LITERAL":
        return constant("null", None)
    if kind == "INTEGER" and len(text) < 38:
        return constant("integer", int(text))
    if kind in ("INTEGER", "NUMERIC"):
        exact = "e" not in text.lower() and len(text) < 38
        return constant("decimal", Fraction(text.replace("_", ""))) if exact else constant("double", float(text))
    if kind in ("STRING", "BOOLEAN"):
        return constant("string", text) if kind == "STRING" else constant("boolean", text.lower() == "true")
    raise refusal(f"it has a literal of the type {kind}")


def of_parameter(value: Any) -> Value:
    kinds = {type(None): "null", bool: "boolean", int: "integer", float: "double", str: "string"}
    if type(value) not in kinds or (type(value) is int and value.bit_length() > 126):
        raise QueryError(
            "invalid_parameters", f"A parameter here is a number, text, a boolean or null, not {quote(value)}."
        )
    return constant(kinds[type(value)], value)


def meeting(*values: Value) -> list[Value]:
    """In one type."""
    kinds = {value.kind for value in values} - set(UNTYPED) or {"text"}
    if len(kinds) > 1 and not kinds.issubset(NUMBERS):
        raise refusal(f"it compares {' with '.join(sorted(kinds))}")
    kind = max(kinds, key=NUMBERS.index) if len(kinds) > 1 else kinds.pop()
    if kind not in (*NUMBERS, "text", "boolean", "time"):
        raise refusal(f"it compares values of the type {kind}", "Test those with IS NULL, or by their fields.")
    return [converted(value, kind) for value in values]


def converted(value: Value, kind: str) -> Value:
    if value.kind == "string":
        return constant(kind, _parsed(value.constant, kind))
    if value.kind == kind or kind not in _ROUNDING:
        return replace(value, kind=kind)
    return mapped(kind, _ROUNDING[kind], value)


def rounding(kind: str) -> Callable[[Any], Any]:
    return _ROUNDING.get(kind, lambda number: number)


def _to_f64(number: Any) -> float:
    """Integers and decimals are exact, so a product of them can be beyond any double."""
    try:
        return float(number)
    except OverflowError:
        return math.inf if number > 0 else -math.inf


def _to_f32(number: Any) -> float:
    double = _to_f64(number)
    return float(np.float32(double)) if abs(double) < 3.4028235677973366e38 else double * math.inf


_ROUNDING: dict[str, Callable[[Any], Any]] = {"float": _to_f32, "double": _to_f64}


def _parsed(text: str, kind: str) -> Any:
    try:
        if kind == "text":
            return text
        if kind == "integer" and SIGNED_TEXT.fullmatch(text):
            return int(text)
        if kind in _ROUNDING:
            return _ROUNDING[kind](text)
        if kind == "boolean":
            return {"true": True, "false": False}[text.lower()]
        if kind == "time":
            time = datetime.fromisoformat(text)
            return to_micros(time if time.tzinfo else time.replace(tzinfo=UTC))
    except (ValueError, KeyError, OverflowError):
        pass
    raise QueryError("invalid_query", f"{quote(text)} cannot be read as {kind}.")
