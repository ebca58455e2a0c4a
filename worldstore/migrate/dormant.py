"""The rows of tables that are no longer declared. A component's stay with their entities, so a despawn ends them."""

from collections.abc import Mapping

import msgspec
import pyarrow as pa
from msgspec.structs import replace

from worldstore.declare import arrow_form, json_form
from worldstore.declare.reflection import reflected_type
from worldstore.declare.stored import StoredColumn, StoredTable
from worldstore.migrate.sheet import ENTITY_ID, Sheet, record_type
from worldstore.storage.state import State

_COMPONENTS = msgspec.json.Decoder(dict[str, msgspec.Raw])


def shapes(state: State) -> dict[str, StoredTable]:
    table = state.by_name.get("_dormant_tables")
    if table is None:
        return {}
    (texts,) = table.gather(range(len(table)), [table.schema.positions["schema"]])
    return {shape.name: shape for shape in (msgspec.json.decode(text, type=StoredTable) for text in texts)}


def wake(shape: StoredTable, components: Sheet, state: State) -> Sheet:
    """`components` is the sheet of `_dormant`."""
    if shape.kind == "component":
        parse = json_form.parser(record_type(shape), {})
        found = (
            (id, _COMPONENTS.decode(text).get(shape.name)) for id, text in components.rows(ENTITY_ID, "components")
        )
        return Sheet.of_rows(shape, [(id, *parse(msgspec.json.decode(row))) for id, row in found if row is not None])
    rows = pa.ipc.open_stream(state.by_name["_dormant_tables"].fetch(shape.name).rows).read_all()
    arrays = [arrow_form.from_arrow(reflected_type(c.type), rows[c.name].combine_chunks()) for c in shape.columns]
    return Sheet.of(shape, arrays)


def store(sleeping: Mapping[str, Sheet], woken: set[str], tables: Sheet, components: Sheet) -> None:
    """In the sheets of `_dormant_tables` and `_dormant`, put `sleeping` in place of the tables that were `woken`."""
    kept = {name: _present_shape(name, sheet) for name, sheet in sleeping.items() if len(sheet)}
    rows = [row for row in tables.rows("name", "schema", "rows") if row[0] not in woken]
    for name, shape in kept.items():
        packed = b"" if shape.kind == "component" else _packed(sleeping[name].to_arrow())
        rows.append((name, msgspec.json.encode(shape).decode(), packed))
    for at, column in enumerate(("name", "schema", "rows")):
        tables[column] = [row[at] for row in rows]
    _store_components(
        [(shape, sleeping[n]) for n, shape in kept.items() if shape.kind == "component"], woken, components
    )


def _store_components(sleeping: list[tuple[StoredTable, Sheet]], woken: set[str], components: Sheet) -> None:
    held: dict[int, dict[str, msgspec.Raw]] = {}
    for entity, text in components.rows(ENTITY_ID, "components"):
        if left := {name: row for name, row in _COMPONENTS.decode(text).items() if name not in woken}:
            held[entity] = left
    for shape, sheet in sleeping:
        to_json = json_form.writer(record_type(shape))
        for entity, *cells in sheet.rows(ENTITY_ID, *(column.name for column in shape.columns)):
            held.setdefault(entity, {})[shape.name] = msgspec.Raw(msgspec.json.encode(to_json(cells)))
    components[ENTITY_ID] = list(held)
    components["components"] = [msgspec.json.encode(rows).decode() for rows in held.values()]


def _present_shape(name: str, sheet: Sheet) -> StoredTable:
    """A file may have changed the columns. Constraints are whatever is declared when it returns."""
    fields = [item for item in sheet.columns.items() if item[0] != ENTITY_ID or sheet.shape.kind != "component"]
    columns = [
        StoredColumn(at, field, column.type, None, bool(column.origin and column.origin.auto_increment))
        for at, (field, column) in enumerate(fields, 1)
    ]
    return replace(sheet.shape, name=name, columns=columns)


def _packed(rows: pa.Table) -> bytes:
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, rows.schema) as writer:
        writer.write_table(rows)
    return bytes(sink.getvalue())
