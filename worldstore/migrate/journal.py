"""The rows of `_migrations`: which files a state has had, and the plans that it went through."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from worldstore.declare.migration_files import MigrationFile, number_of
from worldstore.errors import SchemaChanged
from worldstore.storage.state import State


class Entry(NamedTuple):
    """The cells of a `MigrationRow`, after its number."""

    tx: int
    time: int
    files: tuple[str, ...]
    changes: tuple[str, ...]
    renames: tuple[tuple[str, str], ...]
    plan: bytes


def entries(state: State) -> list[Entry]:
    """Oldest first. They are numbered from 1, without gaps."""
    table = state.by_name.get("_migrations")
    return [] if table is None else [Entry(*(table.read(at + 1) or ())[1:]) for at in range(len(table))]


def applied_files(state: State) -> set[str]:
    return {name for entry in entries(state) for name in entry.files}


def append(state: State, entry: Entry) -> None:
    table = state.by_name["_migrations"]
    table.put(len(table) + 1, (len(table) + 1, *entry))


def merge(state: State, present: Sequence[Entry]) -> None:
    """Give a past state the present's entries. Its others are another world's, whose numbers mean nothing here."""
    foreign = [entry._replace(tx=0) for entry in entries(state) if entry not in present]
    for number, entry in enumerate([*present, *(entry for entry in foreign if entry not in present)], 1):
        state.by_name["_migrations"].put(number, (number, *entry))


def check_order(files: Sequence[MigrationFile], applied: Collection[str], source: str) -> None:
    """The files that a state has had must be the first of those that there are."""
    if missing := sorted(set(applied) - {file.name for file in files}, key=number_of):
        message = f"The migration {', '.join(missing)} was applied to {source}, and is not in migrations/."
        hint = "This code may be older than the data. Use the newer code, or put the file back under that name."
        raise SchemaChanged("migration_missing", message, hint)
    last = max(applied, key=number_of, default=None)
    for file in files:
        if last is not None and file.name not in applied and file.number < number_of(last):
            message = f"The migration {file.name} comes before {last}, which was applied to {source} without it."
            raise SchemaChanged("migration_out_of_order", message, "Give it a number above the others.")
