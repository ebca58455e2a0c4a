"""Moves the oldest events from memory to the archive, and finds them again for a restore or a past moment."""

import logging
from collections import Counter
from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa

from worldstore.declare.types import Cells
from worldstore.engine.engine import Engine
from worldstore.engine.events import EVENT_COUNTER, first_in_memory
from worldstore.engine.transaction import Transaction
from worldstore.history.archive import event_files
from worldstore.history.archive.chapter import cells_of
from worldstore.history.archive.event_files import EventFiles
from worldstore.history.archive.forgetting import clear, forgotten_events
from worldstore.storage.data_folder import as_storage_error
from worldstore.storage.state import State
from worldstore.tables.table import Table

logger = logging.getLogger("worldstore")


def rotate_events(engine: Engine, files: EventFiles) -> int:
    """A file at a time, until `recent_events` are left. Gives how many went."""
    with engine.reading() as state:
        wanted = len(state.by_name["_events"]) - engine.module.config.history.recent_events
    for done in range(0, wanted, event_files.MAX_FILE_EVENTS):
        with as_storage_error("archive events"):
            _rotate(engine, files, min(event_files.MAX_FILE_EVENTS, wanted - done))
    return max(0, wanted)


def _rotate(engine: Engine, files: EventFiles, count: int) -> None:
    with engine.reading() as state:
        table, tx, forgotten = state.by_name["_events"], state.tx, forgotten_events(state)
        sequences = table.entities()[:count]
        pinned = table.pin(table.row_map.get_many(sequences))
    engine.wait_durable(tx)
    files.forget_from(int(sequences[0]))
    files.add(event_files.without_kinds(event_files.as_arrow(pinned), forgotten))

    def delete(tx: Transaction) -> None:
        tx._work.overlay(tx._work.events).delete_many(sequences)

    engine.wait_durable(engine.run_own("world.rotate_events", delete, arguments={"last": int(sequences[-1])}))


def last_sequence(state: State) -> int:
    return int((state.by_name["_counters"].read(EVENT_COUNTER) or ("", 0))[1])


def recall_recent(engine: Engine, files: EventFiles, past: State) -> None:
    """Give a state from the archive, which has no events, those that were recent then."""
    last = last_sequence(past)
    after = max(0, last - engine.module.config.history.recent_events)
    with engine.reading() as state:
        table = state.by_name["_events"]
        rotated = first_in_memory(table, last_sequence(state)) - 1
        pinned = table.pin(table.row_map.get_many(np.arange(max(after, rotated) + 1, last + 1, dtype=np.uint64)))
    for events in (*files.between(after, min(last, rotated)), event_files.as_arrow(pinned)):
        event_files.put_events(past.by_name["_events"], events)


def keep_events(present: State, restored: State, files: EventFiles, its_files: EventFiles | None) -> int:
    """Events are irreversible, so the restored state gets the present ones, and after them any that only it has.

    A world with none of its own gives way, so that events keep their numbers in a new folder. Gives the last number.
    """
    events, recorded = restored.by_name["_events"], present.by_name["_events"]
    rotated = first_in_memory(events, last_sequence(restored)) - 1
    if present.tx <= 1 or not last_sequence(present) or (its_files and _is_start_of(present, restored, its_files)):
        known = [file.path.name for file in files.list()]
        for file in its_files.list() if its_files else ():
            if file.last <= rotated and file.path.name not in known:
                files.copy_in(file)
        return last_sequence(restored)
    if its_files and rotated > last_sequence(present):
        logger.warning("This world has events of its own, so the archived ones of the restored state are left out.")
    last, lacking = last_sequence(present), _lacking(present, events, files)
    clear(events)
    sequences, *fields = recorded.pages.gather(range(len(recorded)), range(len(recorded.schema.columns)))
    events.insert_many(sequences, fields)
    for sequence, cells in enumerate(lacking, last + 1):
        events.put(sequence, cells)
    return last + len(lacking)


def _is_start_of(present: State, restored: State, its_files: EventFiles) -> bool:
    """Whether the present's events are the first of the restored state's."""
    events, last = restored.by_name["_events"], last_sequence(present)
    found = [events.read(last), *_rows(events, its_files.between(last - 1, last))]
    return last <= last_sequence(restored) and present.by_name["_events"].read(last) in [row for row in found if row]


def _lacking(present: State, events: Table, files: EventFiles) -> list[Cells]:
    recorded, forgotten = present.by_name["_events"], forgotten_events(present)
    rotated = first_in_memory(recorded, last_sequence(present)) - 1
    # What has expired, or was not worth keeping, is not brought back.
    expired = min([rotated, *(file.first - 1 for file in files.list()[:1])])

    def candidates(sequences: Iterable[int]) -> Iterator[tuple[int, Cells]]:
        rows = ((sequence, events.read(sequence) or ()) for sequence in sequences if sequence > expired)
        return (row for row in rows if row[0] > rotated or row[1][2] not in forgotten)

    sequences = events.entities().tolist()
    newest = next(candidates(reversed(sequences)), None)
    # An event has its transaction and its time, so two histories that agree on one agree on those before it.
    if newest is None or newest[1] == recorded.read(newest[0]):
        return []
    if newest[0] <= rotated and newest[1] in _rows(events, files.between(newest[0] - 1, newest[0])):
        return []
    wanted = [cells for _, cells in candidates(sequences)]
    unknown = Counter(wanted)
    unknown.subtract(filter(unknown.__contains__, _rows(events, files.between(0, rotated))))
    unknown.subtract(filter(unknown.__contains__, filter(None, map(recorded.read, recorded.entities().tolist()))))
    lacking = []
    for cells in reversed(wanted):
        if unknown[cells] > 0:
            unknown[cells] -= 1
            lacking.append(cells)
    return lacking[::-1]


def _rows(table: Table, parts: Iterable[pa.Table]) -> Iterator[Cells]:
    for events in parts:
        yield from zip(*(cells_of(field.type, events[field.name]) for field in table.schema.fields), strict=True)
