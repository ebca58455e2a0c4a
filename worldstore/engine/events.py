"""Emitting events, and running their hooks."""

from collections.abc import Callable, Iterable
from typing import Any

import msgspec

from worldstore.catalog.names import check_names
from worldstore.declare.archetypes import as_names
from worldstore.declare.types import Cells
from worldstore.engine.visibility import audience_of
from worldstore.engine.write_set import WriteSet
from worldstore.errors import LimitExceeded
from worldstore.tables.row_map import BLOCK_BITS
from worldstore.tables.table import Table

EVENT_COUNTER = "event"
_FORGOTTEN = "events_without_history"


def emit(work: WriteSet, event: Any, tags: Iterable[str]) -> None:
    codec, extras = work.event_codecs[type(event)], work.more()
    cells, checked_tags = codec.pack(event), check_names("tags", as_names(tags))
    limit = work.module.config.limits.events_per_transaction
    if extras.emitted >= limit:
        message = f"A transaction emits at most {limit} events (limits.events_per_transaction)."
        raise LimitExceeded("too_many_events", message, "Does an on_event hook emit its own event?")
    extras.emitted += 1
    sequence = work.counter(EVENT_COUNTER) + 1
    work.set_counter(EVENT_COUNTER, sequence)
    payload = msgspec.json.encode(codec.to_json(cells)).decode()
    work.write(work.events, sequence, (work.state.tx + 1, work.now, codec.schema.name, checked_tags, payload, None))
    if codec.schema.audience is not None:
        extras.addressed.append((sequence, codec.schema, cells))
    if type(event) in work.module.event_hooks:
        extras.unhandled.append(codec.unpack(cells))


def fix_audiences(work: WriteSet) -> None:
    """Once no more of the world's code will run."""
    for sequence, schema, cells in work.more().addressed:
        audience = tuple(sorted(audience_of(work, schema, None, cells)))
        work.write(work.events, sequence, (*(work.read(work.events, sequence) or ())[:-1], audience))


def first_in_memory(events: Table, last: int) -> int:
    """The sequence number of the oldest event that has not rotated, or of the next one."""
    start = min(events.row_map.starts, default=last >> BLOCK_BITS) << BLOCK_BITS
    return next(filter(events.has, range(start, last + 1)), last + 1)


def note_forgotten_kinds(work: WriteSet) -> None:
    """In the state, for readers that lack the world's code. A kind that is no longer declared stays as it was."""
    known = forgotten_kinds(lambda name: work.read(work.properties, name))
    history = dict.fromkeys(known, False) | {
        each.schema.name: each.schema.history for each in work.event_codecs.values()
    }
    if (kinds := sorted(kind for kind in history if not history[kind])) != known:
        work.write(work.properties, _FORGOTTEN, (_FORGOTTEN, msgspec.json.encode(kinds).decode()))


def forgotten_kinds(read_property: Callable[[str], Cells | None]) -> list[str]:
    """The events that have `history=False`."""
    cells = read_property(_FORGOTTEN)
    return [] if cells is None else msgspec.json.decode(cells[1], type=list[str])


def run_event_hooks(work: WriteSet, tx: object) -> None:
    """In the order of emitting. A hook's own events join the end of the queue."""
    while work.extras is not None and work.extras.unhandled:
        event = work.extras.unhandled.popleft()
        for hook in work.module.event_hooks[type(event)]:
            hook(tx, event)
