"""Checks that no edit to the static data has taken away a key that something stored refers to."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from typing import Any

import msgspec

from worldstore.declare import json_form
from worldstore.declare import types as t
from worldstore.declare.loader import relative_to
from worldstore.declare.placements import ModelPlacement
from worldstore.declare.values import Mismatch, StaticKeys
from worldstore.engine import archived, held_schedules, schedules, stored_arguments
from worldstore.engine.write_set import WriteSet
from worldstore.errors import Diagnostic, InvalidWorld, quote
from worldstore.tables.table import Table

MAX_KEYS_LISTED = 20

Key = tuple[str, str]
"""A static table's name, and a key of it."""


def check_static_references(work: WriteSet, *, with_schedules: bool = False) -> None:
    problems = []
    for table in work.state.stored.values():
        for position, field in enumerate(table.schema.fields):
            if _refers(field) and table.schema.cls is not ModelPlacement:
                uses: Counter[Key] = Counter()
                for cell, count in Counter(_cells(work, table, position)).items():
                    uses.update(dict.fromkeys(_missing(work, field.type, cell), count))
                subject = f"{table.schema.cls.__name__}.{field.name}"
                problems += _problems(work, subject, uses, "Stored rows", "change those rows")
    by_reducer: dict[str, Counter[Key]] = {}
    for row, keys in _dangling_schedules(work) if with_schedules else ():
        by_reducer.setdefault(row.reducer, Counter()).update(keys)
    for reducer, uses in by_reducer.items():
        problems += _problems(work, reducer, uses, "Pending schedules", "cancel them or let them run")
    if problems:
        raise InvalidWorld(relative_to(work.module.folder, problems) if work.module.folder else problems)


def hold_dangling_schedules(work: WriteSet) -> None:
    """At a start, where a refusal would leave no way to cancel them."""
    for row, _ in list(_dangling_schedules(work)):
        held_schedules.check(work, row.id)


def stranded_warnings(work: WriteSet, before: StaticKeys) -> list[str]:
    """For each key of `before` that is gone, the archived entities that cannot be revived without it."""
    now = work.catalog.static_data.cells
    fields = {table.schema.name: list(filter(_refers, table.schema.fields)) for table in work.rules.components}
    kinds = (kind for each in fields.values() for field in each for kind in t.walk(field.type))
    targets = {kind.table for kind in kinds if isinstance(kind, t.RefType)}
    gone = {(table, key) for table in targets for key in before.get(table, ()) if key not in now[table]}
    texts = [msgspec.json.encode(key).decode() for _, key in gone]
    stranded: dict[Key, list[int]] = {}
    for entity in work.entities_with(work.archived).tolist() if gone else ():
        text = (work.read(work.archived, entity) or ())[-1]
        if len(texts) > MAX_KEYS_LISTED or any(each in text for each in texts):  # Searching is quicker than parsing.
            rows = archived.components_json(archived.decode_record(text), {})
            for key in gone & {key for name in rows for key in _missing_in(work, fields.get(name, ()), rows[name])}:
                stranded.setdefault(key, []).append(entity)
    return [
        f"Archived entities ({len(entities)}, such as {min(entities)}) refer to {quote(key)}, "
        f"which is no longer in {table}. They cannot be revived until it is back."
        for (table, key), entities in sorted(stranded.items())[:MAX_KEYS_LISTED]
    ]


def _problems(work: WriteSet, subject: str, uses: Counter[Key], users: str, remedy: str) -> list[Diagnostic]:
    folder, sources = work.module.static_data, {schema.name: schema.source for schema in work.module.tables}
    return [
        Diagnostic(
            code="unknown_key",
            file=str(folder.absolute() / str(sources[target])) if folder else None,
            object=subject,
            message=f"{users} ({count}) refer to {quote(key)}, which is no longer in {target}.",
            repair=f"Put the key back, and {remedy} before removing it.",
        )
        for (target, key), count in sorted(uses.items())[:MAX_KEYS_LISTED]
    ]


def _dangling_schedules(work: WriteSet) -> Iterator[tuple[schedules.Schedule, set[Key]]]:
    """Not those that are held, or whose reducer has changed: `held_schedules.review` judges them."""
    reducers = {name: each for name, each in work.reducers().items() if any(map(_refers, each.schema.parameters))}
    table = work.schedules
    if not reducers:
        return
    columns = table.gather(range(len(table)), [table.schema.positions[name] for name in ("id", "reducer")])
    for id, name in zip(*(column.tolist() for column in columns), strict=True):
        row = schedules.read(work, id) if name in reducers else None
        if row is None or row.held or (reducer := reducers.get(row.reducer)) is None:
            continue
        if row.signature == stored_arguments.signature(reducer.schema) and (text := schedules.arguments_of(work, row)):
            arguments = stored_arguments.from_text(reducer, text)
            if keys := set(_missing_in(work, filter(_refers, reducer.schema.parameters), arguments)):
                yield row, keys


def _cells(work: WriteSet, table: Table, position: int) -> list[t.Cell]:
    if table.first_field and table in work.writes:
        return list(work.gather(table, work.entities_with(table), [position])[0].tolist())
    return list(table.gather(range(len(table)), [position])[0].tolist())


def _refers(field: t.Field) -> bool:
    return any(isinstance(kind, t.RefType) for kind in t.walk(field.type))


def _missing_in(work: WriteSet, fields: Iterable[t.Field], values: Mapping[str, Any]) -> Iterator[Key]:
    """`values` are in JSON form."""
    for field in fields:
        if field.name in values:
            with suppress(Mismatch):  # That is another fault, and is reported when the value is used.
                yield from _missing(work, field.type, json_form.parser(field.type, {})(values[field.name]))


def _missing(work: WriteSet, kind: t.Type, cell: t.Cell) -> Iterator[Key]:
    if cell is not None:
        if isinstance(kind, t.RefType) and cell not in work.catalog.static_data.cells[kind.table]:
            yield kind.table, cell
        for child, inner in t.contents(kind, cell):
            yield from _missing(work, child, inner)
