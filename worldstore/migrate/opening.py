"""Migrating a data folder: as it is opened, or by itself."""

import logging
import os
from dataclasses import dataclass, field
from pathlib import Path

from worldstore.declare.loader import load_folder
from worldstore.declare.module import Module
from worldstore.engine import lifecycle
from worldstore.engine.engine import Engine
from worldstore.errors import NotFound, UsageError
from worldstore.history.snapshots import Snapshots
from worldstore.migrate import journal
from worldstore.migrate.forwarding import Migrated, is_current, migrate_state
from worldstore.storage import takeover
from worldstore.storage.data_folder import as_storage_error
from worldstore.storage.files import Files
from worldstore.storage.lock import FolderLock
from worldstore.storage.recovery import Recovery
from worldstore.storage.segment import list_segments
from worldstore.storage.state import State

logger = logging.getLogger("worldstore")


@dataclass(frozen=True)
class MigrationReport:
    """`tx` is the migration's transaction, and `snapshot` names the state before it. A dry run has neither."""

    needed: bool
    changes: list[str] = field(default_factory=list)
    files: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    tx: int | None = None
    snapshot: str | None = None


def at_open(engine: Engine) -> list[str]:
    """Migrate the stored world, if it needs that. Gives what its operator should know."""
    report = _migrate(engine)
    if not report.needed:
        return []
    done = "; ".join([*report.changes, *(f"{name} ran" for name in report.files)]) or "no row changed"
    notes = [f"Migrated the world: {done}. The snapshot {report.snapshot} has it as it was.", *report.warnings]
    for note in notes:
        logger.warning("%s", note)
    return notes


def migrate_folder(
    source: str | os.PathLike[str] | Module = ".", data: str | os.PathLike[str] | None = None, *, dry_run: bool = False
) -> MigrationReport:
    """Migrate a saved world, as opening it would. A dry run does all of it in memory, and writes nothing."""
    module = source if isinstance(source, Module) else load_folder(source)
    if data is None:
        if module.folder is None:
            raise UsageError("no_data_folder", "A world made from a Module needs data=, the folder that it is in.")
        data = module.folder / "data"
    path = Path(data).absolute()
    if (found := takeover.region_of(path)) is None:
        takeover.refuse_cluster_data(path)
        return _migrate_in(module, Files(), path, dry_run)
    module = module.as_region(found[1])
    if dry_run:
        return _migrate_in(module, Files(), path, dry_run)
    with takeover.claiming(Files(), *found, take_over=False) as files:
        return _migrate_in(module, files, files.folder, dry_run)


def _migrate_in(module: Module, files: Files, path: Path, dry_run: bool) -> MigrationReport:
    with as_storage_error(f"read the data folder {path}"):
        if not list_segments(files, path):
            raise NotFound("no_saved_world", f"There is no saved world in {path}.", "A new world needs no migration.")
        if dry_run:
            return _rehearse(Engine(module, None, None, None, files), files, path)
    engine = Engine(module, path, None, None, files)
    try:
        report = _migrate(engine)
        engine.stored.log.seal()
        return report
    finally:
        engine.close()
        engine.stored.lock.release()


def _rehearse(engine: Engine, files: Files, path: Path) -> MigrationReport:
    """Recovery only reads, where opening would also repair."""
    lock = FolderLock(path)
    try:
        state = Recovery(files, path, engine.empty_state).run()
    finally:
        lock.release()
    if state is None or not _is_behind(engine, state):
        return MigrationReport(needed=False)
    done = _in_memory(engine, state, path)
    return MigrationReport(True, done.changes, done.files, done.warnings)


def _migrate(engine: Engine) -> MigrationReport:
    state = engine.outdated or engine.state
    if not _is_behind(engine, state):
        if engine.outdated is not None:  # A crash came before the first transaction, so this is a new world after all.
            engine.stored.log.schema, engine.outdated = engine.stored_schema, None
        return MigrationReport(needed=False)
    engine.outdated = state  # Until the rebase, so that a failure does not even seal the log.
    with engine.reading():
        done = _in_memory(engine, state, engine.stored.path)
        snapshots = Snapshots(engine)
        snapshot = snapshots._create(lambda tx: snapshots._free_name(f"before-migrate-{tx}"))
        done.state.tx += 1
        engine.rebase(done.state, "world.migrate", ", ".join(done.files) or "the declared schema")
    return MigrationReport(True, done.changes, done.files, done.warnings, done.state.tx, snapshot.name)


def _is_behind(engine: Engine, state: State) -> bool:
    return state.tx > 0 and not is_current(state, engine.module, engine.stored_schema, journal.applied_files(state))


def _in_memory(engine: Engine, state: State, path: Path) -> Migrated:
    time = max(engine.now(), state.time)
    done = migrate_state(state, engine.module, engine.catalog, engine.empty_state, time, f"the world saved in {path}")
    lifecycle.start_within_migration(engine.detached(done.state))
    return done
