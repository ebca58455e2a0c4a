"""Emitting events, and running their hooks."""

from collections.abc import Iterable
from typing import Any

import msgspec

from worldstore.catalog.names import check_names
from worldstore.declare.archetypes import as_names
from worldstore.engine.write_set import WriteSet
from worldstore.errors import LimitExceeded

EVENT_COUNTER = "event"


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
    work.write(work.events, sequence, (work.state.tx + 1, work.now, codec.schema.name, checked_tags, payload))
    if type(event) in work.module.event_hooks:
        extras.unhandled.append(codec.unpack(cells))


def run_event_hooks(work: WriteSet, tx: object) -> None:
    """In the order of emitting. A hook's own events join the end of the queue."""
    while work.extras is not None and work.extras.unhandled:
        event = work.extras.unhandled.popleft()
        for hook in work.module.event_hooks[type(event)]:
            hook(tx, event)
