"""Replacing the whole world by an earlier state of it."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from worldstore.engine import lifecycle, presence
from worldstore.engine.engine import Engine
from worldstore.engine.events import EVENT_COUNTER
from worldstore.engine.following import follow_catalog
from worldstore.errors import NotFound
from worldstore.history.archive.event_files import EventFiles
from worldstore.history.event_rotation import keep_events
from worldstore.history.progress import Progress, part
from worldstore.history.snapshots import Snapshots
from worldstore.storage.data_folder import as_storage_error
from worldstore.storage.snapshot_file import load_snapshot
from worldstore.storage.state import State
from worldstore.tables.table import Table


@dataclass(frozen=True)
class Restored:
    tx: int
    """The restore's own transaction."""
    source_tx: int
    undo: str
    """The name of the snapshot of the state that was replaced."""


def state_of_snapshot(engine: Engine, path: Path) -> State:
    """In the schema that it was taken with."""
    if not path.is_file():
        raise NotFound("unknown_snapshot", f"There is no file {path}.")
    with as_storage_error(f"read the snapshot {path}"):
        return load_snapshot(engine.stored.files, path.absolute(), engine.empty_state)


def restore(
    engine: Engine,
    snapshots: Snapshots,
    state: State,
    source: str,
    complete: Callable[[State], None],
    progress: Progress,
    its_events: EventFiles | None = None,
    undo_name: str | None = None,
) -> Restored:
    """Calls wait meanwhile, so that none is acknowledged after the snapshot that can undo this, and then lost.

    `complete` is given the present state, to take from it what `state` lacks. `its_events` are the archived events
    of the world that `state` is of, if that may be another.
    """
    source_tx = state.tx
    with engine.reading() as present:
        if engine.log.failure is not None:
            raise engine.log.error()
        tx = max(present.tx, source_tx) + 1
        state.tx, state.time = tx - 1, max(engine.now(), state.time)
        complete(present)
        with as_storage_error("read archived events"):
            last_event = keep_events(present, state, EventFiles(engine.stored.files, engine.stored.path), its_events)
        _keep_counters(present, state)
        if state.by_name["_counters"].has(EVENT_COUNTER):
            state.by_name["_counters"].put(EVENT_COUNTER, (EVENT_COUNTER, last_event))
        # Before anything is written: a state that today's files cannot follow would not open.
        detached = engine.detached(state)
        detached.run_own("world.reload", lambda tx: follow_catalog(tx._work, running=False))
        state.tx = tx - 1
        lifecycle.review_schedules(detached)
        state.tx = tx - 1
        presence.match(detached, presence.connections(present))
        state.tx = tx
        undo = snapshots._create(
            lambda tx: undo_name or snapshots._free_name(f"before-restore-{tx}"), part(progress, 0, 0.5)
        )
        progress("Writing the restored state", 0.5)
        engine.rebase(state, "world.restore", source)
        engine.restores += 1
        engine.task_bell.ring()
    return Restored(tx, source_tx, undo.name)


def _keep_counters(present: State, restored: State) -> None:
    """No id is handed out twice."""
    counters, now = restored.by_name["_counters"], present.by_name["_counters"]
    for name, last in zip(*(column.tolist() for column in now.gather(range(len(now)), [0, 1])), strict=True):
        if last > (counters.read(name) or (name, 0))[1]:
            counters.put(name, (name, last))


def copy_rows(source: Table, target: Table) -> None:
    """Into an empty declared table of the same shape."""
    if len(source):
        columns = source.pages.gather(range(len(source)), range(len(source.schema.stored_columns)))
        target.insert_many(columns[0] if source.first_field else None, columns[source.first_field :])
