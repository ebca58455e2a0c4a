"""Checks at open that no edit to the static data has taken away a key that stored rows refer to."""

from collections.abc import Iterator

from worldstore.declare import types as t
from worldstore.declare.values import StaticKeys
from worldstore.errors import Diagnostic, InvalidWorld, quote
from worldstore.storage.state import State


def check_static_references(state: State, keys: StaticKeys) -> None:
    problems = []
    for table in state.stored.values():
        for position, field in enumerate(table.schema.fields):
            if any(isinstance(kind, t.RefType) for kind in t.walk(field.type)):
                cells = set(table.gather(range(len(table)), [position])[0].tolist())
                used = {reference for cell in cells for reference in _references(field.type, cell)}
                problems += [
                    Diagnostic(
                        code="unknown_key",
                        object=f"{table.schema.cls.__name__}.{field.name}",
                        message=f"Stored rows refer to {quote(key)}, which is no longer in {target}.",
                        repair="Put the key back, and change those rows before removing it.",
                    )
                    for target, key in sorted(used)
                    if key not in keys[target]
                ]
    if problems:
        raise InvalidWorld(problems)


def _references(kind: t.Type, cell: t.Cell) -> Iterator[tuple[str, str]]:
    if cell is not None:
        if isinstance(kind, t.RefType):
            yield kind.table, cell
        for child, inner in t.contents(kind, cell):
            yield from _references(child, inner)
