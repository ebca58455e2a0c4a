"""Runs `on_add` and `on_remove` hooks, inside the operation that sets them off."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any

from worldstore.engine.write_set import WriteSet
from worldstore.errors import LimitExceeded
from worldstore.tables.table import Table

MAX_HOOK_DEPTH = 32


def added(work: WriteSet, entity: int, tables: Iterable[Table]) -> None:
    """Call this once the entity has all of the components."""
    for table in [table for table in tables if table in work.add_hooks]:
        _run(work, work.add_hooks[table], table, entity)


def removing(work: WriteSet, entities: Sequence[int], tables: Sequence[Table]) -> AbstractContextManager[None]:
    """Around the removal of those of the components that the entities have. The hooks run first, on whole entities."""
    return _removing(work, entities, tables) if work.remove_hooks else nullcontext()


@contextmanager
def _removing(work: WriteSet, entities: Sequence[int], tables: Sequence[Table]) -> Iterator[None]:
    # A hook may itself remove what is on its way out, which must not start that hook again.
    leaving, started = work.more().leaving, []
    hooked = [table for table in tables if table in work.remove_hooks]
    try:
        for entity in entities:
            for table in hooked:
                if (table, entity) not in leaving and work.read(table, entity) is not None:
                    leaving.add((table, entity))
                    started.append((table, entity))
                    _run(work, work.remove_hooks[table], table, entity)
        yield
    finally:
        leaving.difference_update(started)


def _run(work: WriteSet, hooks: Iterable[Callable[..., Any]], table: Table, entity: int) -> None:
    extras = work.more()
    extras.hook_depth += 1
    try:
        with work.all_or_nothing(), work.open_transaction(work) as tx:
            if extras.hook_depth > MAX_HOOK_DEPTH:
                message = f"Hooks set each other off more than {MAX_HOOK_DEPTH} deep, at {table.schema.cls.__name__}."
                raise LimitExceeded(
                    "hooks_too_deep", message, "For a long chain, emit an event or use a delete policy."
                )
            for hook in hooks:
                if (cells := work.read(table, entity)) is not None:  # An earlier hook may have taken it away.
                    hook(tx, entity, table.unpack(cells))
    finally:
        extras.hook_depth -= 1
