"""Checks that no edit to the static data has taken away a key that stored rows refer to."""

from collections.abc import Iterator

from worldstore.declare import types as t
from worldstore.engine.write_set import WriteSet
from worldstore.errors import Diagnostic, InvalidWorld, quote
from worldstore.tables.table import Table

MAX_KEYS_LISTED = 20


def check_static_references(work: WriteSet) -> None:
    problems, keys = [], work.catalog.static_data.cells
    for table in work.state.stored.values():
        for position, field in enumerate(table.schema.fields):
            if any(isinstance(kind, t.RefType) for kind in t.walk(field.type)):
                used = {found for cell in _cells(work, table, position) for found in _references(field.type, cell)}
                problems += [
                    Diagnostic(
                        code="unknown_key",
                        object=f"{table.schema.cls.__name__}.{field.name}",
                        message=f"Stored rows refer to {quote(key)}, which is no longer in {target}.",
                        repair="Put the key back, and change those rows before removing it.",
                    )
                    for target, key in sorted(used)
                    if key not in keys[target]
                ][:MAX_KEYS_LISTED]
    if problems:
        raise InvalidWorld(problems)


def _cells(work: WriteSet, table: Table, position: int) -> set[t.Cell]:
    if table.first_field and table in work.writes:
        return set(work.gather(table, work.entities_with(table), [position])[0].tolist())
    return set(table.gather(range(len(table)), [position])[0].tolist())


def _references(kind: t.Type, cell: t.Cell) -> Iterator[tuple[str, str]]:
    if cell is not None:
        if isinstance(kind, t.RefType):
            yield kind.table, cell
        for child, inner in t.contents(kind, cell):
            yield from _references(child, inner)
