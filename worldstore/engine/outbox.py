"""Work that leaves the transaction. It is rows, so it commits and rolls back with the rest."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from worldstore.engine.write_set import WriteSet
from worldstore.errors import Busy, Error, LimitExceeded, printable, text_of
from worldstore.tables.index import HIGHEST, Span

DEAD = ""
"""The lane of the tasks that have been given up."""
TASKS = Span(("A",), (HIGHEST,))
"""The lanes of pending tasks. Those of regions are numbers, which sort before any name."""
MAX_ERROR_CHARACTERS = 1000
_COUNTER = "outbox"


class Entry(NamedTuple):
    """The cells of an `OutboxRow`, with any that are private filled in."""

    id: int
    lane: str
    due: int
    target: str
    enqueued: int
    enqueued_by: str
    then: str | None = None
    otherwise: str | None = None
    failures: int = 0
    error: str | None = None
    private: bool = False
    arguments: str | None = None
    then_arguments: str | None = None
    result: str | None = None


_PUBLIC_CELLS = Entry._fields.index("arguments")


def read(work: WriteSet, id: int) -> Entry | None:
    """`arguments` is `None` if they were private, and the state came from an archive."""
    if (cells := work.read(work.outbox, id)) is None:
        return None
    private = work.read(work.private_outbox, id)
    return Entry(*cells) if private is None else Entry(*cells[:_PUBLIC_CELLS], *private[1:])


def write(work: WriteSet, entry: Entry) -> None:
    if entry.private:
        work.write(work.private_outbox, entry.id, (entry.id, *entry[_PUBLIC_CELLS:]))
        entry = entry._replace(arguments=None, then_arguments=None, result=None)
    work.write(work.outbox, entry.id, tuple(entry))


def delete(work: WriteSet, id: int) -> None:
    work.write(work.outbox, id, None)
    if work.has(work.private_outbox, id):
        work.write(work.private_outbox, id, None)


def check_room(work: WriteSet) -> None:
    if work.count(work.outbox) >= (limit := work.module.config.limits.outbox_entries):
        message = f"The outbox already has {limit} entries (limits.outbox_entries)."
        raise Busy("outbox_full", message, "Dead tasks count too: retry or cancel them.")


def new_entry(work: WriteSet, lane: str, due: int, target: str) -> Entry:
    """It takes an id, so check all else first."""
    id = last_id(work) + 1
    work.set_counter(_COUNTER, id)
    return Entry(id, lane, due, target, work.now, str.__str__(work.caller.identity or ""))


def post(work: WriteSet, region: int, target: str, arguments: str, **fields: Any) -> int:
    """Put something at the end of a region's lane. Gives its id."""
    entry = new_entry(work, str(region), 0, target)._replace(arguments=arguments, **fields)
    write(work, entry)
    (work.post_bell if work.is_region and region != work.module.config.region else work.task_bell).ring()
    return entry.id


def describe(error: BaseException, *, private: bool) -> str:
    """A message may quote the arguments, and the row goes into the archive."""
    kind, message = (error.code, error.message) if isinstance(error, Error) else (type(error).__name__, text_of(error))
    return printable(f"{kind}: {message}" if message and not private else kind)[:MAX_ERROR_CHARACTERS]


def last_id(work: WriteSet) -> int:
    return work.counter(_COUNTER)


def check_size(work: WriteSet, noun: str, *texts: str) -> None:
    size, limit = sum(len(text.encode()) for text in texts), work.module.config.limits.outbox_entry_bytes
    if size > limit:
        message = f"{noun} would take {size} bytes as JSON, and the limit is {limit} (limits.outbox_entry_bytes)."
        raise LimitExceeded("outbox_entry_too_large", message)


def queue(work: WriteSet, lane: str) -> Iterator[tuple[int, int]]:
    """The due time and the id of each entry of a lane, in that order. Finish with it before the next write."""
    return ((due, id) for _, due, id in work.entries(work.outbox, work.outbox.indexes[1], Span.of([lane])))


def lanes(work: WriteSet) -> list[str]:
    """Those that have entries, but for `DEAD`."""
    found = [DEAD]
    while entry := next(work.entries(work.outbox, work.outbox.indexes[1], Span((found[-1], HIGHEST), (HIGHEST,))), ()):
        found.append(entry[0])
    return found[1:]


def is_task(lane: str) -> bool:
    return not lane[:1].isdigit()
