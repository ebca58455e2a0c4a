"""Checks a query's parameters, and gives them the plain types that DuckDB takes."""

from collections.abc import Mapping, Sequence, Set
from datetime import date, time, timedelta
from decimal import Decimal
from enum import Enum
from typing import Any
from uuid import UUID

import numpy as np

from worldstore.declare import types as t
from worldstore.declare.values import SIGNED_TEXT
from worldstore.errors import QueryError, quote, suggest
from worldstore.sql.plans import Plan
from worldstore.sql.predicates import Parameter
from worldstore.sql.tree import fold

MAX_PARAMETER_DEPTH = 16


def check_parameters(plan: Plan, given: object) -> dict[str, Any]:
    """By folded name. The names of `?` parameters are "1", "2" and so on."""
    named = _by_name(plan.parameters, () if given is None else given)
    values = {name: _plain(name, value, 0) for name, value in named.items()}
    for name in _integer_lists(plan):
        if isinstance(values[name], list):
            values[name] = [int(v) if isinstance(v, str) and SIGNED_TEXT.fullmatch(v) else v for v in values[name]]
    return values


def _by_name(expected: frozenset[str], given: object) -> dict[str, Any]:
    if isinstance(given, Mapping):
        named = {fold(key) if isinstance(key, str) else quote(key): value for key, value in given.items()}
        if len(named) < len(given):
            raise _invalid("Two parameters have names that differ only in case.")
    elif not isinstance(given, Sequence) or isinstance(given, str | bytes | bytearray):
        raise _invalid(f"Parameters are a list or a mapping, not a {type(given).__name__}.")
    elif not all(name.isdigit() for name in expected):
        raise _invalid(f"The query names its parameters ({', '.join(sorted(expected))}), so they must be a mapping.")
    elif len(given) != len(expected):
        raise _invalid(f"The number of parameters is {len(expected)} in the query, but {len(given)} given.")
    else:
        named = {str(position): value for position, value in enumerate(given, 1)}
    for name in sorted(named.keys() - expected):
        raise _invalid(f"The query has no parameter {quote(name)}.", suggest(name, expected))
    for name in sorted(expected - named.keys()):
        raise _invalid(f"The parameter {quote(name)} has no value.")
    return named


def _plain(name: str, value: Any, depth: int) -> Any:
    if depth > MAX_PARAMETER_DEPTH:
        raise _invalid(f"Parameter {name} is nested more than {MAX_PARAMETER_DEPTH} deep.")
    match value:
        case Enum():
            return value.name
        case np.datetime64() | np.timedelta64():
            return value.astype(f"{value.dtype.char}8[us]").item()
        case np.generic() | np.ndarray():
            return _plain(name, value.tolist(), depth + 1)
        case None | bool() | float() | bytes() | date() | time() | timedelta() | Decimal() | UUID():
            return value
        case int():
            if not -(2**127) <= value < 2**127:
                raise _invalid(f"Parameter {name} is an integer that does not fit in 128 bits.")
            return int(value)
        case str():
            try:
                return value.encode().decode()
            except UnicodeEncodeError:
                raise _invalid(f"Parameter {name} contains a lone surrogate.") from None
        case bytearray() | memoryview():
            return bytes(value)
        case list() | tuple() | range() | Set():
            return [_plain(name, item, depth + 1) for item in value]
        case Mapping() if all(isinstance(key, str) for key in value):
            return {_plain(name, key, depth + 1): _plain(name, item, depth + 1) for key, item in value.items()}
    raise _invalid(f"Parameter {name} is a {type(value).__name__}, which has no SQL type.")


def _integer_lists(plan: Plan) -> set[str]:
    """The parameters in `integer_column IN ?`. DuckDB reads one id from a string, as JSON has it, but not a list."""
    return {
        operand.name
        for read in plan.reads
        for conditions in read.conditions
        for column, listed in conditions.items()
        for condition in listed
        if condition.operator == "in_list" and isinstance(t.required(read.relation.kinds[column]), t.IntType)
        for operand in condition.operands
        if isinstance(operand, Parameter)
    }


def _invalid(message: str, hint: str | None = None) -> QueryError:
    return QueryError("invalid_parameters", message, hint)
