"""The SQL that shows each table's changes under today's names, whatever migrations lie between them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from worldstore.declare import arrow_form
from worldstore.declare import types as t
from worldstore.declare.identity import TOKEN_IDENTITY_PATTERN
from worldstore.declare.reflection import reflected_table
from worldstore.declare.schema import TableSchema
from worldstore.declare.stored import StoredTable
from worldstore.history.archive.chapter import changes_schema, key_column
from worldstore.history.archive.forgetting import hidden_today
from worldstore.history.archive.transcriber import migrations_of
from worldstore.storage.state import State

SUFFIX = "_changes"
BUILT_IN = {
    "_entities": "entities",
    "_owners": "entity_owners",
    "_parents": "entity_parents",
    "_archived": "archived_entities",
}
"""The built-in tables whose changes are shown, and under what name."""
_WITHOUT_VALUES = ("_entities", "_archived")

Migrations = Sequence[tuple[int, dict[str, str]]]


@dataclass(frozen=True)
class Era:
    """A table as it was from the migration `migrated_tx` to the next."""

    table: StoredTable
    migrated_tx: int


def is_shown(table: StoredTable) -> bool:
    return table.history and (table.name in BUILT_IN or not table.name.startswith("_"))


def shown_columns(table: TableSchema) -> list[str]:
    hidden = ("before", "after") if table.name in _WITHOUT_VALUES else ()
    return [name for name in changes_schema(table).names if name not in hidden]


def todays_names(era: Era, migrations: Migrations) -> tuple[str, dict[str, str]]:
    """The table's name, and the era's name of each column by today's."""
    name, columns = era.table.name, {column.name: column.name for column in era.table.columns}
    for renames in (renames for tx, renames in migrations if tx > era.migrated_tx):
        name = next((new for new, old in renames.items() if old == name and "." not in new), name)
        paths = ((new.partition("."), old.rpartition(".")[2]) for new, old in renames.items() if new.count(".") == 1)
        new_names = {old: column for (table, _, column), old in paths if table == name and old in columns}
        columns = {
            now: was for now, was in columns.items() if now not in new_names and now not in new_names.values()
        } | {new: columns[old] for old, new in new_names.items()}
    return BUILT_IN.get(name, name), columns


@dataclass(frozen=True)
class Today:
    """What one state says of the eras before it."""

    migrations: Migrations
    hidden: set[str]
    eras: list[Era]
    """Of its own tables."""

    @classmethod
    def of(cls, state: State) -> "Today":
        migrations = migrations_of(state)
        eras = [Era(table, migrations[-1][0] if migrations else 0) for table in state.schema.tables]
        return cls(migrations, hidden_today(state), eras)

    def shows(self, era: Era) -> bool:
        return is_shown(era.table) and todays_names(era, self.migrations)[0] not in self.hidden


def changes_query(sources: Sequence[tuple[Era, str]], migrations: Migrations) -> str:
    """Over the eras of one table, newest first, each with the SQL for its rows. A dropped column is still there.

    A column whose type has changed is JSON, unless it was a number each time.
    """
    eras = [(reflected_table(era.table), todays_names(era, migrations)[1], source) for era, source in sources]
    types: dict[str, list[t.Type]] = {}
    for table, columns, _ in eras:
        by_position = sorted(columns, key=lambda name: table.positions[columns[name]])
        for name in by_position:
            types.setdefault(name, []).append(table.fields[table.positions[columns[name]]].type)
    keys = [key[1] for table, _, _ in eras if (key := key_column(table)) and key[0] == "key"]
    selects = []
    for table, columns, source in eras:
        items = {name: identifier(name) for name in shown_columns(table)}
        if "key" in items:
            items["key"] = _common('"key"', keys)
        # Where nothing differs the structs pass through whole, and a filter on them reaches the files.
        if len(eras) > 1:
            items |= {side: _renamed(side, columns, types) for side in ("before", "after") if side in items}
        selects.append(
            f"select {', '.join(f'{sql} as {identifier(name)}' for name, sql in items.items())} from {source}"
        )
    return " union all by name ".join(selects)


def _renamed(side: str, columns: dict[str, str], types: dict[str, list[t.Type]]) -> str:
    # SQL ignores case, so of two names that differ only in that, the newer stands.
    distinct = {name.lower(): name for name in reversed(types)}.values()
    fields = (
        f"{identifier(name)} := "
        + (
            _common(f"struct_extract({identifier(side)}, {literal(columns[name])})", kinds)
            if name in columns
            else "null"
        )
        for name, kinds in types.items()
        if name in distinct
    )
    return f"case when {identifier(side)} is not null then struct_pack({', '.join(fields)}) end"


def _common(sql: str, kinds: Iterable[t.Type]) -> str:
    kinds = list(map(t.required, kinds))
    numbers = all(isinstance(kind, t.IntType | t.FloatType) for kind in kinds)
    return sql if numbers or len({arrow_form.arrow_type(kind) for kind in kinds}) == 1 else f"to_json({sql})"


def by_todays_name(eras: Iterable[Era], today: Today) -> dict[str, list[list[Era]]]:
    """With today's own. Newest first, in groups that have the same columns under the same names."""
    found: dict[str, dict[Any, list[Era]]] = {}
    for era in sorted([*today.eras, *eras], key=lambda era: -era.migrated_tx):
        name, columns = todays_names(era, today.migrations)
        if today.shows(era):
            shape = changes_schema(reflected_table(era.table)), frozenset(columns.items())
            found.setdefault(name, {}).setdefault(shape, []).append(era)
    return {name: list(groups.values()) for name, groups in found.items()}


def transactions_query(source: str) -> str:
    """With `token`, which is `token_name` of the caller."""
    name = f"decode(unhex(regexp_extract(caller, {literal(TOKEN_IDENTITY_PATTERN.pattern)}, 1)))"
    return f"select *, nullif({name}, '') as token from ({with_json(source, 'arguments')})"


def with_json(source: str, column: str) -> str:
    return f"select * replace ({identifier(column)}::json as {identifier(column)}) from {source}"


def identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"
