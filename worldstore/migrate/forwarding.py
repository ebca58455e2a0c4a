"""Takes a state to the declared schema, in memory."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from worldstore.catalog.catalog import Catalog
from worldstore.declare.module import Module
from worldstore.declare.stored import StoredSchema, stored_schema, stored_tables
from worldstore.declare.values import StaticKeys
from worldstore.engine.engine import Engine
from worldstore.errors import ConstraintViolation, MigrationFailed, SchemaChanged
from worldstore.migrate import checks, dormant, journal
from worldstore.migrate.applying import Applied, apply
from worldstore.migrate.plan import Plan, fingerprint, make_plan
from worldstore.migrate.refusals import Refused, unfit
from worldstore.migrate.settling import settle
from worldstore.storage.state import State, StateMaker


@dataclass(frozen=True)
class Migrated:
    state: State
    """It has the number of the state that it came from. Its last `_migrations` row names the next."""
    changes: list[str]
    files: list[str]
    warnings: list[str]


def is_current(state: State, module: Module, schema: StoredSchema, applied: Collection[str]) -> bool:
    marked = {old for table in module.tables for old in table.renamed_from}
    same_files = set(applied) == {file.name for file in module.migrations}
    return state.schema == schema and same_files and marked.isdisjoint(dormant.shapes(state))


def migrate_state(
    state: State, module: Module, catalog: Catalog, empty_state: StateMaker, time: int, source: str
) -> Migrated:
    """The present state's next migration. `state` stays as it is."""
    applied = journal.applied_files(state)
    journal.check_order(module.migrations, applied, source)
    plan = make_plan(state, applied, module, catalog)
    with _refusing(module, source):
        done = apply(state, plan, module.migrations, empty_state, catalog.static_data.cells)
        _finish(done.state, module, catalog, done.returned)
    changes, renames = tuple(done.changes), tuple(done.renames.items())
    journal.append(done.state, journal.Entry(state.tx + 1, time, tuple(plan.files), changes, renames, plan.encode()))
    done.state.time = time
    return Migrated(done.state, done.changes, plan.files, done.warnings)


def migrate_without_files(
    state: State, module: Module, catalog: Catalog, keys: StaticKeys, time: int
) -> Migrated | None:
    """For reloading code: a live state in the schema of a new module, or `None` if it needs no migration.

    `keys` are the static rows that the new state's checkers are to hold. Raises `SchemaChanged` if a file is needed,
    and with the code "migration_pending" if one is waiting. Call it within `Engine.reading`.
    """
    schema, applied = stored_schema(module), journal.applied_files(state)
    if is_current(state, module, schema, applied):
        return None
    if pending := [file.name for file in module.migrations if file.name not in applied]:
        message = f"The migration {', '.join(pending)} cannot be applied to a running world."
        raise SchemaChanged("migration_pending", message, "Restart it.")
    empty = State(schema, stored_tables(module), keys, state.scratch)
    empty.load_static_tables(module, keys)
    return migrate_state(state, module, catalog, lambda _: empty, time, "the running world")


def bring_forward(engine: Engine, state: State, source: str, *, strict: bool = True) -> State:
    """A past state, or a snapshot's, in the declared schema. It may be `state` itself.

    One that is only to be read need not be `strict`: its rows may then break constraints that came after them.
    """
    with engine.reading() as live:
        present, module, catalog = journal.entries(live), engine.module, engine.catalog
    own, applied, first = journal.entries(state), journal.applied_files(state), state
    journal.check_order(module.migrations, applied, source)
    returned: set[str] = set()
    with _refusing(module, source):
        for plan in (Plan.decode(entry.plan) for entry in present if entry.plan and entry.tx and entry not in own):
            if plan.before == fingerprint(state.schema, applied):
                try:
                    done = apply(state, plan, module.migrations, engine.empty_state, {})
                except (Refused, MigrationFailed):
                    break  # Its files may have been edited since, to suit today's marks.
                state, applied, returned = done.state, applied | set(plan.files), _returned(done, returned)
        if not is_current(state, module, engine.stored_schema, applied):
            done = apply(state, make_plan(state, applied, module, catalog), module.migrations, engine.empty_state, {})
            state, returned = done.state, _returned(done, returned)
        if state is not first:
            _finish(state, module, catalog, returned, strict=strict)
    journal.merge(state, present)
    return state


def fit(engine: Engine, state: State, names: set[str], source: str) -> None:
    """Settle rows from another time in the tables `names`, and check the whole state against today's constraints."""
    with _refusing(engine.module, source):
        _finish(state, engine.module, engine.catalog, names)


def _returned(done: Applied, earlier: set[str]) -> set[str]:
    return done.returned | {name for name in done.state.by_name if done.renames.get(name, name) in earlier}


def _finish(state: State, module: Module, catalog: Catalog, returned: set[str], *, strict: bool = True) -> None:
    try:
        if returned:
            settle(state, module, catalog, sorted(returned))
    except ConstraintViolation as error:
        if strict:
            raise unfit([error.message.rstrip(".")]) from None
    if strict:
        checks.check_constraints(state)


@contextmanager
def _refusing(module: Module, source: str) -> Iterator[None]:
    try:
        yield
    except Refused as refused:
        raise refused.as_error(source, max((file.number for file in module.migrations), default=0) + 1) from None
