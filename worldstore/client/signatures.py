"""The types of arguments, results and payloads, from `/v1/schema`, in the form that the live protocol gives columns."""

import re
from typing import Any

from worldstore.client.values import Read, as_given, reader

_GENERIC = re.compile(r"(list|dict|tuple)\[(.*)\]")


class Signatures:
    def __init__(self, schema: dict[str, Any] | None = None) -> None:
        tables, reducers, events = ((schema or {}).get(part, ()) for part in ("tables", "reducers", "events"))
        self.tables = {table["name"] for table in tables} | {"entities"}
        self.arguments = {each["name"]: _from_json_schema(each["arguments_schema"]) for each in reducers}
        self._results = {each["name"]: reader(_from_json_schema(each["result_schema"])) for each in reducers}
        self._payloads = {
            each["name"]: reader({"record": [(field["name"], _from_name(field["type"])) for field in each["fields"]]})
            for each in events
        }

    def result(self, reducer: str, value: Any) -> Any:
        return _read_if_it_fits(self._results.get(reducer, as_given), value, as_given)

    def payload(self, kind: str, value: Any) -> Any:
        return _read_if_it_fits(self._payloads.get(kind, _untyped_record), value, _untyped_record)


_untyped_record = reader({"record": ()})


def _read_if_it_fits(read: Read, value: Any, otherwise: Read) -> Any:
    """A past event, or the kept result of a repeated call, may be older than the schema."""
    try:
        return read(value)
    except Exception:
        return otherwise(value)


def _from_json_schema(schema: dict[str, Any]) -> Any:
    match schema:
        case {"anyOf": [inner, {"type": "null"}]}:
            return {"optional": _from_json_schema(inner)}
        case {"anyOf": forms}:
            return "i64" if any(form.get("type") == "integer" for form in forms) else "f64"
        case {"oneOf": cases}:
            return {"union": [pair for case in cases for pair in _from_json_schema(case)["record"]]}
        case {"prefixItems": items}:
            return {"tuple": list(map(_from_json_schema, items))}
        case {"items": item}:
            return {"list": _from_json_schema(item)}
        case {"properties": fields}:
            return {"record": [(name, _from_json_schema(field)) for name, field in fields.items()]}
        case {"additionalProperties": item}:
            return {"map": _from_json_schema(item)}
        case {"contentEncoding": "base64"}:
            return "bytes"
        case {"format": "date-time"}:
            return "datetime"
        case {"format": "duration"}:
            return "timedelta"
        case {"pattern": "^[0-9a-fA-F]{64}$"}:
            return "identity"
    return "any"


def _from_name(name: str) -> Any:
    """An event's fields have only names for types, such as `list[entity | None]`. A record's says nothing more."""
    if name.endswith(" | None"):
        return {"optional": _from_name(name.removesuffix(" | None"))}
    if (generic := _GENERIC.fullmatch(name)) is None:
        return name
    inner = list(map(_from_name, _split_outermost(generic[2])))
    return {"list": {"list": inner[0]}, "dict": {"map": inner[-1]}, "tuple": {"tuple": inner}}[generic[1]]


def _split_outermost(names: str) -> list[str]:
    parts: list[str] = []
    for piece in names.split(", "):
        if parts and parts[-1].count("[") > parts[-1].count("]"):
            parts[-1] += f", {piece}"
        else:
            parts.append(piece)
    return parts
