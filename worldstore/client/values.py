"""From a value's JSON form to Python, by its type as the live protocol writes types."""

import base64
import math
from collections.abc import Callable, Iterator, Mapping
from datetime import datetime, timedelta
from typing import Any, NoReturn, TypeAlias

import msgspec

from worldstore.declare.identity import Identity

Read: TypeAlias = Callable[[Any], Any]


class Row:
    """A row, a record or an event's payload. Read a field as `row.name` or `row["name"]`, and all with `dict(row)`.

    It is no `Mapping`, whose methods would hide columns such as `items`.
    """

    def __init__(self, fields: Mapping[str, Any] | None = None, /, **named: Any) -> None:
        self.__dict__.update(fields or (), **named)

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(f"The row has no field {name!r}. It has: {', '.join(self.__dict__)}.")

    def __setattr__(self, name: str, value: object) -> NoReturn:
        raise AttributeError("A row is read-only. Call a reducer to change the world.")

    def __getitem__(self, name: str) -> Any:
        return self.__dict__[name]

    def __iter__(self) -> Iterator[tuple[str, Any]]:
        return iter(self.__dict__.items())

    def __contains__(self, name: object) -> bool:
        return name in self.__dict__

    def __eq__(self, other: object) -> bool:
        return self.__dict__ == other.__dict__ if isinstance(other, Row) else NotImplemented

    def __repr__(self) -> str:
        return f"Row({', '.join(f'{name}={value!r}' for name, value in self)})"


def as_given(value: Any) -> Any:
    return value


def _float(value: float | str) -> float:
    # Containers compare by identity first, so with one NaN object an unchanged row equals itself.
    return math.nan if value == "NaN" else float(value)


_LEAVES: dict[str, Read] = {
    "entity": int,
    "u64": int,
    "i64": int,
    "f32": _float,
    "f64": _float,
    "bytes": base64.b64decode,
    "datetime": datetime.fromisoformat,
    "timedelta": lambda text: msgspec.convert(text, timedelta),
    "identity": Identity,
}


def reader(kind: Any) -> Read:
    """A value of an unknown type stays in its JSON form."""
    match kind:
        case str():
            return _LEAVES.get(kind, as_given)
        case {"optional": inner}:
            read = reader(inner)
            return lambda value: None if value is None else read(value)
        case {"list": inner}:
            read = reader(inner)
            return lambda value: list(map(read, value))
        case {"map": inner}:
            read = reader(inner)
            return lambda value: {key: read(item) for key, item in value.items()}
        case {"tuple": items}:
            each = list(map(reader, items))
            return lambda value: tuple(read(item) for read, item in zip(each, value, strict=True))
        case {"record": fields}:
            named = {name: reader(field) for name, field in fields}
            return lambda value: Row({name: named.get(name, as_given)(item) for name, item in value.items()})
        case {"union": cases}:
            named = {name: reader(case) for name, case in cases}
            return lambda value: {name: named[name](item) for name, item in value.items()}
    return as_given
