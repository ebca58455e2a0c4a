"""Turns conditions and parameter values into bounds on a column's cells.

A value is used only where Python compares it with cells just as DuckDB does. Any other is left to DuckDB.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any, TypeAlias

from worldstore.declare import types as t
from worldstore.declare.values import MICROSECOND, SIGNED_TEXT, from_micros
from worldstore.sql.predicates import Condition, Conditions, Parameter

FLOAT_SLACK = 1e-6
"""DuckDB may round a constant to 32 bits before it compares, so bounds on a float are widened by more than that."""


@dataclass
class Bounds:
    """The cells from `low` to `high`, both included, and only those in `cells` if it is given. NULL never passes."""

    cells: set[t.Cell] | None = None
    low: t.Cell = None
    high: t.Cell = None
    exact: bool = True
    """False if cells that fail the conditions may be within the bounds."""

    def restrict(self, low: t.Cell = None, high: t.Cell = None) -> None:
        if low is not None and (self.low is None or low > self.low):
            self.low = low
        if high is not None and (self.high is None or high < self.high):
            self.high = high

    def listed(self) -> list[t.Cell]:
        """Those of `cells` that are from `low` to `high`."""
        low, high = self.low, self.high
        return [cell for cell in self.cells or () if (low is None or low <= cell) and (high is None or cell <= high)]


Filter: TypeAlias = dict[str, Bounds]
"""By folded column name. A column whose conditions cannot be used has bounds that are open and not exact."""


def bind(conditions: Conditions, kinds: Mapping[str, t.Type], parameters: Mapping[str, Any]) -> Filter:
    bound: Filter = {column: Bounds() for column in conditions}
    for column, bounds in bound.items():
        kind = t.required(kinds[column])
        for condition in conditions[column]:
            cells = [_cell(kind, value) for value in _values(condition, parameters)]
            if None in cells:
                bounds.exact = False
            else:
                _apply(bounds, condition, kind, cells)
    return bound


def _values(condition: Condition, parameters: Mapping[str, Any]) -> list[Any]:
    values = [parameters[item.name] if isinstance(item, Parameter) else item for item in condition.operands]
    if condition.operator != "in_list":
        return values
    # A list has one element type, so DuckDB converts the items of a mixed one.
    return values[0] if isinstance(values[0], list) and len(set(map(type, values[0]))) == 1 else [None]


def _cell(kind: t.Type, value: Any) -> t.Cell:
    match kind, value:
        case t.BoolType(), bool():
            return value
        case _, bool():
            return None
        case t.IntType(), int() if -(2**63) <= value < 2**64:
            return value
        case t.IntType() as sized, str() if SIGNED_TEXT.fullmatch(value) and sized.low <= int(value) <= sized.high:
            return int(value)
        case t.FloatType(), int() | float() if abs(value) < 1e38:
            return float(value)
        case (t.StrType() | t.EnumType() | t.RefType() | t.IdentityType(), str()) | (t.BytesType(), bytes()):
            return value
        case t.TimeType(), datetime() if value.utcoffset() is not None:
            return (value - from_micros(0)) // MICROSECOND
    return None


def _apply(bounds: Bounds, condition: Condition, kind: t.Type, cells: list[t.Cell]) -> None:
    operator = condition.operator
    if operator in ("in", "in_list") and not isinstance(kind, t.FloatType):
        bounds.cells = set(cells) if bounds.cells is None else bounds.cells.intersection(cells)
        return
    low, high = (cells[0], cells[1]) if operator == "between" else (min(cells), max(cells))
    if isinstance(kind, t.FloatType):
        low, high = low - (abs(low) + 1) * FLOAT_SLACK, high + (abs(high) + 1) * FLOAT_SLACK
        bounds.exact = False
    elif operator in ("<", ">") and isinstance(kind, t.IntType | t.TimeType):
        low, high = low + 1, high - 1
    elif operator in ("<", ">"):
        bounds.exact = False
    bounds.restrict(None if operator in ("<", "<=") else low, None if operator in (">", ">=") else high)
