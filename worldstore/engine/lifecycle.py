"""The engine's own transactions: a new world's first, those of a restart, and a reload."""

import logging
from functools import partial

from worldstore.catalog.catalog import Catalog
from worldstore.engine import held_schedules, presence, restarting
from worldstore.engine.applied_migrations import count_all_as_applied
from worldstore.engine.engine import Engine
from worldstore.engine.following import follow_catalog, note_data_hash
from worldstore.engine.transaction import Transaction

logger = logging.getLogger("worldstore")


def start(engine: Engine) -> list[str]:
    """Make the world ready for calls. Gives what its operator should know."""
    warnings = []
    if not engine.state.tx:
        engine.run_own("world.init", _initialise, blame="on_init")
    else:
        presence.end_all(engine)  # First, so that the hooks find what they would have at a clean close.
        if spared := _end_session(engine):
            warnings.append(
                f"{len(spared)} Session entities, such as {min(spared)}, stay because of a restricting column."
            )
        engine.run_own("world.reload", lambda tx: follow_catalog(tx._work, running=False))
        review_schedules(engine)
    engine.wait_durable(engine.last_tx)
    if offline := len(engine.state.by_name["_offline"]):
        warnings.append(f"Entities that are offline: {offline}. The table offline_entities says why.")
    for warning in warnings:
        logger.warning("%s", warning)
    return warnings


def review_schedules(engine: Engine) -> None:
    """Hold the schedules that the code does not fit, and release those that it fits again."""
    with engine.reading() as state:
        engine.run_own("world.review_schedules", lambda tx: held_schedules.review(tx._work))
        for warning in held_schedules.warnings(state):
            logger.warning("%s", warning)
    engine.bell.ring()


def start_within_migration(detached: Engine) -> None:
    """What `start` would do next, so that a migration after which the world would not open is never stored."""
    tx = detached.state.tx
    presence.match(detached, ())
    _end_session(detached)
    detached.state.tx = tx  # All of it is the migration's one transaction.
    detached.run_own("world.reload", lambda tx: follow_catalog(tx._work, running=False))
    detached.state.tx = tx


def reload(engine: Engine, catalog: Catalog) -> None:
    """Switch to `catalog` in one transaction, or raise and change nothing."""
    with engine.trying_catalog(catalog):
        engine.run_own("world.reload", lambda tx: follow_catalog(tx._work, running=True))
    engine.wait_durable(engine.last_tx)


def _initialise(tx: Transaction) -> None:
    work = tx._work
    note_data_hash(work)
    count_all_as_applied(work)
    for schema in work.module.tables:
        if schema.kind == "singleton":
            tx.table(schema.name).upsert(schema.cls())
    for hook in work.module.init_hooks:
        hook(tx)


def _end_session(engine: Engine) -> set[int]:
    """A saved row that restricts a despawn must not keep the world from opening, so its target is spared."""
    spared: set[int] = set()
    while True:
        try:
            engine.run_own("world.restart", partial(_despawn_session, spared))
        except restarting.StillNamed as error:
            with engine.viewing() as work:
                needed = restarting.with_dependencies(work, error.entities)
            if needed <= spared:  # A hook is despawning it.
                raise
            spared |= needed
        else:
            return spared


def _despawn_session(spared: set[int], tx: Transaction) -> None:
    restarting.end_session(tx._work, spared)
