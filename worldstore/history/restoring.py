"""Replacing the whole world by an earlier state of it."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from worldstore.declare.types import Cells
from worldstore.engine.engine import Engine
from worldstore.engine.events import EVENT_COUNTER
from worldstore.engine.following import follow_catalog
from worldstore.errors import NotFound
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


def restore(engine: Engine, snapshots: Snapshots, state: State, source: str, progress: Progress) -> Restored:
    """Calls wait meanwhile, so that none is acknowledged after the snapshot that can undo this, and then lost."""
    source_tx = state.tx
    with engine.reading() as present:
        if engine.log.failure is not None:
            raise engine.log.error()
        tx = max(present.tx, source_tx) + 1
        state.tx, state.time = tx - 1, max(engine.now(), state.time)
        _keep_counters(present, state)
        _keep_events(present, state)
        # Before anything is written: a state that today's files cannot follow would not open.
        engine.detached(state).run_own("world.reload", lambda tx: follow_catalog(tx._work, running=False))
        state.tx = tx
        undo = snapshots._create(lambda tx: snapshots._free_name(f"before-restore-{tx}"), part(progress, 0, 0.5))
        progress("Writing the restored state", 0.5)
        engine.rebase(state, "world.restore", source)
    return Restored(tx, source_tx, undo.name)


def _keep_counters(present: State, restored: State) -> None:
    """No id is handed out twice."""
    counters, now = restored.by_name["_counters"], present.by_name["_counters"]
    for name, last in zip(*(column.tolist() for column in now.gather(range(len(now)), [0, 1])), strict=True):
        if last > (counters.read(name) or (name, 0))[1]:
            counters.put(name, (name, last))


def _keep_events(present: State, restored: State) -> None:
    """Events are irreversible, and numbered without gaps. Those that only the restored state has come last.

    A world that has only just been made gives way, so that a snapshot's events keep their numbers in a new folder.
    """
    events, recorded = restored.by_name["_events"], present.by_name["_events"]
    if present.tx > 1 and not _starts_with(events, recorded):
        lacking = [] if _starts_with(recorded, events) else _lacking(recorded, events)
        if len(events):
            events.delete_many(events.entities())
        sequences, *fields = recorded.pages.gather(range(len(recorded)), range(len(recorded.schema.columns)))
        events.insert_many(sequences, fields)
        for cells in lacking:
            events.put(len(events) + 1, cells)
    counters = restored.by_name["_counters"]
    if counters.read(EVENT_COUNTER) is not None:
        counters.put(EVENT_COUNTER, (EVENT_COUNTER, len(events)))


def _starts_with(events: Table, first: Table) -> bool:
    """An event has its transaction and its time, so two histories that agree on one agree on those before it."""
    return not len(first) or events.read(len(first)) == first.read(len(first))


def _lacking(recorded: Table, events: Table) -> list[Cells | None]:
    known, lacking = Counter(map(recorded.read, range(1, len(recorded) + 1))), []
    for cells in map(events.read, range(1, len(events) + 1)):
        known[cells] -= 1
        if known[cells] < 0:
            lacking.append(cells)
    return lacking
