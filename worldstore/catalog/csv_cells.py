"""The text of a CSV cell to a cell of its column's type."""

import json
from collections.abc import Iterator
from contextlib import suppress
from enum import Enum
from typing import Any

from worldstore.catalog.csv_numbers import NumberStyle
from worldstore.catalog.csv_sheet import loose
from worldstore.declare import json_form, values
from worldstore.declare import types as t
from worldstore.declare.values import Convert, Mismatch, StaticKeys
from worldstore.errors import quote, suggest

LIST_SEPARATOR = "|"

# A spreadsheet saves a boolean in its own language.
_TRUE = ("true", "yes", "y", "t", "on", "1", "1.0", "wahr", "vrai", "verdadero", "verdadeiro", "vero", "waar")
_FALSE = ("false", "no", "n", "f", "off", "0", "0.0", "falsch", "faux", "falso", "onwaar")
_BOOLEANS = dict.fromkeys(_TRUE, True) | dict.fromkeys(_FALSE, False)
_FORMULA_ERRORS = frozenset({"#DIV/0!", "#N/A", "#NAME?", "#NULL!", "#NUM!", "#REF!", "#SPILL!", "#VALUE!", "#ERROR!"})


def column_reader(field: t.Field, keys: StaticKeys, numbers: NumberStyle) -> Convert:
    """A function from a cell's text, which may be empty, to its cell. It raises `Mismatch`."""
    read, pack = _reader(field.type, keys, numbers), values.packer(field.type, keys)

    def read_cell(text: str) -> t.Cell:
        if text in _FORMULA_ERRORS:
            raise Mismatch(f"{text} is a spreadsheet's error, not a value", "Repair the formula.", "formula_error")
        if text or isinstance(field.type, t.OptionalType):
            return read(text)
        if field.default is not None:
            return pack(field.default())
        if isinstance(field.type, t.StrType | t.ListType):
            return "" if isinstance(field.type, t.StrType) else ()
        raise Mismatch("the cell is empty", "Fill it in, or give the field a default or `| None`.", "empty_cell")

    return read_cell


def number_texts(kind: t.Type, text: str) -> Iterator[str]:
    """The numbers in a cell that can show how the file writes them."""
    match t.required(kind):
        case t.IntType() | t.FloatType():
            yield text
        case t.ListType(item) if LIST_SEPARATOR in text and t.is_scalar(item):
            for part in text.split(LIST_SEPARATOR):
                yield from number_texts(item, part.strip())


def _reader(kind: t.Type, keys: StaticKeys, numbers: NumberStyle) -> Convert:
    parse = json_form.parser(kind, keys)
    match kind:
        case t.OptionalType(inner):
            read = _reader(inner, keys, numbers)
            return lambda text: read(text) if text else None
        case t.BoolType():
            return lambda text: parse(_BOOLEANS.get(text.lower(), text))
        case t.IntType():
            return lambda text: parse(numbers.read_integer(text))
        case t.FloatType():
            return lambda text: parse(numbers.read_float(text))
        case t.EnumType(cls):
            return _enum(cls)
        case t.ListType(item) if t.is_scalar(item):
            return _joined_list(item, _reader(item, keys, numbers), parse, numbers)
        case t.UnionType():
            return lambda text: parse(text if text.isidentifier() else _load_json(text))
    return parse if t.is_scalar(kind) else lambda text: parse(_load_json(text))


def _enum(cls: type[Enum]) -> Convert:
    spellings: dict[str, set[str]] = {}
    for name, member in cls.__members__.items():
        for spelling in (name, member.value) if isinstance(member.value, str) else (name,):
            spellings.setdefault(loose(spelling), set()).add(member._name_)

    def read(text: str) -> str:
        names = {cls[text]._name_} if text in cls.__members__ else spellings.get(loose(text))
        if not names:
            raise Mismatch(f"{cls.__name__} has no member {quote(text)}", suggest(text, cls.__members__))
        if len(names) > 1:
            raise Mismatch(f"{quote(text)} may be {' or '.join(sorted(names))}", "Write the member's exact name.")
        return next(iter(names))

    return read


def _joined_list(item: t.Type, read_item: Convert, parse_json: Convert, numbers: NumberStyle) -> Convert:
    is_float = isinstance(t.required(item), t.FloatType)
    is_number = is_float or isinstance(t.required(item), t.IntType)
    commas_are_decimal = is_float and numbers.decimal_mark == ","
    repair = f"Put one {LIST_SEPARATOR} between each two items."

    def read(text: str) -> t.Cells:
        if (array := _json_array(text)) is not None:
            return tuple(parse_json(array))
        parts = [part.strip() for part in text.split(LIST_SEPARATOR)]
        if is_number and len(parts) == 1 and ("," in text or " " in text) and not commas_are_decimal:
            raise Mismatch(f"{quote(text)} may be one number or several", repair, "ambiguous_number")
        if not all(parts) and not isinstance(item, t.OptionalType):
            raise Mismatch(f"{quote(text)} has an empty item", repair, "empty_cell")
        return values.convert_each(range(len(parts)), [read_item] * len(parts), parts)

    return read


def _json_array(text: str) -> Any:
    """JSON is the way to write an item that holds the separator. Other text in brackets is just text."""
    with suppress(Mismatch):
        return _load_json(text) if text.startswith("[") else None
    return None


def _load_json(text: str) -> Any:
    try:
        return json.loads(text, object_pairs_hook=_distinct_fields)
    except (ValueError, RecursionError) as error:
        cause = f"{error.msg} at character {error.pos + 1}" if isinstance(error, json.JSONDecodeError) else "too large"
        repair = 'Write it like {"name": "text", "items": [1, 2]}, with straight double quotes.'
        raise Mismatch(f"{quote(text)} is not JSON ({cause})", repair, "invalid_json") from None


def _distinct_fields(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    for name, value in pairs:
        if name in fields:
            raise Mismatch(f"the JSON gives {quote(name)} twice", "Keep one.", "invalid_json")
        fields[name] = value
    return fields
