"""From Python values to what a request carries."""

import dataclasses
from collections.abc import Callable, Mapping, Set
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from enum import Enum
from typing import Any
from uuid import UUID

import numpy as np

from worldstore.client.values import Row
from worldstore.declare import rows
from worldstore.declare.json_form import MAX_VALUE_DEPTH, any_to_json
from worldstore.declare.values import Mismatch
from worldstore.errors import InvalidArguments


def to_json(value: Any, kind: Any = None) -> Any:
    """`kind` is needed only to see where a record stands for a case of a union."""
    return _convert(value, kind, any_to_json, 0)


def parameters_to_json(parameters: Any) -> Any:
    return _convert(parameters, None, _sql_text, 0)


def _sql_text(value: Any) -> Any:
    """A parameter has no declared type, so it goes as text that SQL casts to what it is compared with."""
    match value:
        case bytes():
            return "".join(f"\\x{byte:02X}" for byte in value)
        case timedelta():
            return f"{value // timedelta(microseconds=1)} microseconds"
        case date() | time() | Decimal() | UUID() if not isinstance(value, datetime):
            return str(value)
    return any_to_json(value)


def _convert(value: Any, kind: Any, leaf: Callable[[Any], Any], depth: int) -> Any:
    if depth > MAX_VALUE_DEPTH:
        raise InvalidArguments("out_of_range", f"A value is nested more than {MAX_VALUE_DEPTH} deep.")
    if isinstance(kind, dict):
        kind = kind.get("optional", kind)
    match value:
        case Enum():
            return value.name
        case None | bool():
            return value
        case int() if -(2**63) <= value < 2**64:  # Both formats hold these exactly, and SQL then sees a number.
            return int(value)
        case np.ndarray() | np.generic():
            plain = value.astype(f"{value.dtype.char}8[us]") if value.dtype.kind in "mM" else value
            return _convert(plain.tolist(), kind, leaf, depth + 1)
        case list() | tuple() | range() | Set():
            return [_convert(item, _inside(kind, at), leaf, depth + 1) for at, item in enumerate(value)]
        case Mapping():
            return {
                str(_checked(any_to_json, key)): _convert(item, _inside(kind, key), leaf, depth + 1)
                for key, item in value.items()
            }
        case bytearray() | memoryview():
            return leaf(bytes(value))
    if (fields := _fields(value)) is None:
        return _checked(leaf, value)
    is_case = isinstance(kind, dict) and "union" in kind
    return _convert({type(value).__name__: fields} if is_case else fields, kind, leaf, depth)


def _fields(value: Any) -> dict[str, Any] | None:
    if isinstance(value, Row):
        return vars(value)
    if isinstance(value, rows.Row):
        return {name: getattr(value, name) for name in value.__struct_fields__}
    if dataclasses.is_dataclass(type(value)):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    return None


def _inside(kind: Any, place: Any) -> Any:
    match kind:
        case {"list": inner} | {"map": inner}:
            return inner
        case {"record": named} | {"union": named}:
            return next((inner for name, inner in named if name == place), None)
        case {"tuple": items} if place in range(len(items)):
            return items[place]
    return None


def _checked(leaf: Callable[[Any], Any], value: Any) -> Any:
    try:
        return leaf(value)
    except Mismatch as problem:
        raise InvalidArguments(problem.code, f"A value cannot be sent: {problem.problem}.", problem.hint) from None
