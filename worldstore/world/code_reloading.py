"""Replacing a running world's code by what its folder holds now."""

from collections.abc import Callable

from worldstore.catalog.catalog import Catalog
from worldstore.declare.loader import load_folder
from worldstore.declare.module import Module
from worldstore.engine.engine import Engine
from worldstore.engine.following import follow_catalog
from worldstore.engine.transaction import Transaction
from worldstore.errors import UsageError
from worldstore.history import Snapshots
from worldstore.history.restoring import copy_rows
from worldstore.migrate import migrate_without_files
from worldstore.storage.state import State


def changed_code(engine: Engine) -> Module | None:
    """`None` if it is as it was."""
    old = engine.module
    new = old if old.folder is None else load_folder(old.folder)
    if old.is_region and old.config.region in new.config.region_ids:
        new = new.as_region(old.config.region)
    if new.config != old.config:
        raise UsageError("restart_needed", "world.toml has changed, which a running world cannot take.", "Restart it.")
    same_files = [file.name for file in new.migrations] == [file.name for file in old.migrations]
    gains_models = new.has_models and not old.has_models
    return None if new.code_hash == old.code_hash and same_files and not gains_models else new


def reload_code(engine: Engine, snapshots: Snapshots, module: Module, take_up: Callable[[], None]) -> list[str]:
    """All of it, or raise and change nothing. Calls wait until `take_up` has run. Gives the changes of schema."""
    catalog = Catalog(module, engine.catalog)
    keys = dict(catalog.static_data.cells)
    with engine.reading() as live:
        migrated = migrate_without_files(live, module, catalog, keys, engine.now())
        with engine.trying_module(module, catalog, keys):
            if migrated is None:
                engine.use(_with_new_classes(live, engine.empty_state()))
                engine.run_own("world.reload", _follow)
            else:
                state = migrated.state
                engine.detached(state).run_own("world.reload", _follow)
                state.tx = live.tx + 1
                snapshots._create(lambda tx: snapshots._free_name(f"before-migrate-{tx}"))
                engine.rebase(state, "world.migrate", "the declared schema")
        take_up()
    engine.wait_durable(engine.last_tx)
    return [] if migrated is None else [*migrated.changes, *migrated.warnings]


def _with_new_classes(live: State, empty: State) -> State:
    """A table is compiled for its class. The built-in ones keep theirs, so they are shared and not copied."""
    for id, table in live.stored.items():
        if table.schema.name.startswith("_"):
            empty.stored[id] = empty.by_name[table.schema.name] = table
        else:
            copy_rows(table, empty.stored[id])
    empty.tx, empty.time = live.tx, live.time
    return empty


def _follow(tx: Transaction) -> None:
    follow_catalog(tx._work, running=True)
