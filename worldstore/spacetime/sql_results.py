"""A query's result as SpacetimeDB's `sql` route gives it."""

from typing import Any

from worldstore.sql.json_form import as_text, json_columns
from worldstore.sql.result import QueryResult

_INTEGERS = {
    f"{prefix}{name}": f"{letter}{bits}"
    for prefix, letter in (("", "I"), ("u", "U"))
    for name, bits in (("tinyint", 8), ("smallint", 16), ("integer", 32), ("bigint", 64), ("hugeint", 128))
}
_OTHERS = {"boolean": "Bool", "float": "F32", "double": "F64"}


def statement_result(result: QueryResult, micros: int) -> dict[str, Any]:
    columns = [_column(kind.id, values) for kind, values in zip(result.types, json_columns(result), strict=True)]
    elements = [_element(name, kind) for name, (kind, _) in zip(result.table.column_names, columns, strict=True)]
    return {
        "schema": {"elements": elements},
        "rows": list(zip(*(values for _, values in columns), strict=True)),
        "total_duration_micros": micros,
        "stats": {"rows_inserted": 0, "rows_deleted": 0, "rows_updated": 0},
    }


def _column(sql_type: str, values: list[Any]) -> tuple[Any, list[Any]]:
    """Its type and values. SQL does not say which columns can be null, so an option is one that has a null."""
    if sql_type not in _OTHERS:
        convert = int if sql_type in _INTEGERS else as_text
        values = [None if value is None else convert(value) for value in values]
    kind: Any = {_INTEGERS.get(sql_type) or _OTHERS.get(sql_type, "String"): []}
    if None not in values:
        return kind, values
    option = {"Sum": {"variants": [_element("some", kind), _element("none", {"Product": {"elements": []}})]}}
    return option, [[1, []] if value is None else [0, value] for value in values]


def _element(name: str, kind: Any) -> dict[str, Any]:
    return {"name": {"some": name}, "algebraic_type": kind}
