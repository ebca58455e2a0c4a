"""The event feed: a page at a time, from the archive and then from memory."""

import logging
from contextlib import suppress
from typing import Any

import msgspec
import pyarrow as pa
import pyarrow.compute as pc

from worldstore.catalog.composition import unknown
from worldstore.declare import json_form
from worldstore.engine.caller import Caller
from worldstore.engine.engine import Engine
from worldstore.engine.events import EVENT_COUNTER, first_in_memory
from worldstore.engine.read_options import check_count, check_label
from worldstore.engine.visibility import EventSight
from worldstore.engine.write_set import WriteSet
from worldstore.errors import DamagedData, Error, StorageFailed
from worldstore.history.archive.event_files import EVENTS, EventFiles, in_sequences
from worldstore.storage.data_folder import as_storage_error
from worldstore.world.reads import check_page_size, read_durably

MAX_EVENTS_SCANNED = 20_000
"""In memory, for one page, so that a filter that matches little cannot hold up the writer."""
MAX_ARCHIVED_SCANNED = 200_000
MAX_FILES_READ = 256

logger = logging.getLogger("worldstore")


def read_feed(
    engine: Engine, files: EventFiles | None, caller: Caller, after: int, limit: int, kind: Any, tag: str | None
) -> dict[str, Any]:
    page = read_durably(engine, lambda work: _Page(work, caller, after, limit, kind, tag))
    # Events may rotate between two steps, so memory is asked again after the archive.
    while files is not None and page.rotated > page.next and page.from_archive(files):
        page = read_durably(engine, page.continued)
    more = page.next < page.last
    # The admin may also ask for a kind that is no longer declared.
    if (
        page.kind is not None
        and page.kind not in page.sight.kinds
        and not (caller.admin and (page.events or after or more))
    ):
        raise unknown("event", page.kind, sorted(page.sight.kinds))
    return {"tx": page.tx, "events": page.events, "next": page.next, "more": more}


class _Page:
    def __init__(self, work: WriteSet, caller: Caller, after: int, limit: int, kind: Any, tag: str | None) -> None:
        self._count, self.next = check_page_size(work, limit), check_count("after", after)
        self.kind = work.event_codecs[kind].schema.name if isinstance(kind, type) else kind
        check_label("tag", tag)
        check_label("kind", self.kind)
        self._tag, self._admin = tag, caller.admin
        self.sight = EventSight(work, caller)
        self.events: list[dict[str, Any]] = []
        self._from_memory(work)

    def continued(self, work: WriteSet) -> "_Page":
        """A copy, since the state that it is read from may turn out not to be durable."""
        page = object.__new__(_Page)
        vars(page).update(vars(self), events=list(self.events))
        page._from_memory(work)
        return page

    def _from_memory(self, work: WriteSet) -> None:
        self.tx, self.last = work.state.tx, work.counter(EVENT_COUNTER)
        self.rotated = first_in_memory(work.events, self.last) - 1
        self.next = min(self.next, self.last)
        stop = min(self.last, self.next + MAX_EVENTS_SCANNED)
        while self.rotated <= self.next < stop and len(self.events) < self._count:
            self.next += 1
            cells = work.events.read(self.next)
            if cells and self._matches(cells[2], cells[3], cells[5]):
                self._add(self.next, *cells)

    def _matches(self, kind: str, tags: tuple[str, ...], audience: tuple[str, ...] | None) -> bool:
        return self.kind in (None, kind) and self._tag in (None, *tags) and self.sight.sees(kind, audience)

    def from_archive(self, files: EventFiles) -> bool:
        """Gives whether it got as far as the events in memory."""
        try:
            with as_storage_error("read archived events"):
                return self._from_files(files)
        except (DamagedData, StorageFailed) as error:
            if self._admin:
                raise
            logger.error("%s", error)
            raise Error("damaged_data", "Archived events cannot be read.") from None

    def _from_files(self, files: EventFiles) -> bool:
        wanted = [file for file in files.list() if self.next < file.last and file.first <= self.rotated]
        start = max(self.next, wanted[0].first) if wanted else 0
        for number, file in enumerate(wanted):
            if number == MAX_FILES_READ or self.next - start > MAX_ARCHIVED_SCANNED:
                return False
            with suppress(FileNotFoundError):  # It has just expired.
                self._add_matching(in_sequences(files.read(file), self.next, self.rotated))
            if len(self.events) == self._count:
                self.next = self.events[-1]["sequence"]
                return False
            self.next = min(file.last, self.rotated)
        self.next = self.rotated
        return True

    def _add_matching(self, rows: pa.Table) -> None:
        if "audience" not in rows.column_names:  # in format 1
            rows = rows.append_column("audience", pa.nulls(len(rows), EVENTS.field("audience").type))
        rows = rows.filter(self.sight.mask(rows))
        if self.kind is not None:
            rows = rows.filter(pc.equal(rows["kind"], self.kind))
        if self._tag is not None:
            tags = rows["tags"].combine_chunks()
            rows = rows.take(pc.unique(pc.list_parent_indices(tags).filter(pc.equal(tags.flatten(), self._tag))))
        rows = rows.slice(0, self._count - len(self.events))
        columns = (rows[name].cast(pa.int64()) if name == "time" else rows[name] for name in EVENTS.names)
        for cells in zip(*(column.to_pylist() for column in columns), strict=True):
            self._add(*cells)

    def _add(self, sequence: int, tx: int, time: int, kind: str, tags: Any, payload: str, audience: Any) -> None:
        event = {"sequence": sequence, "tx": tx, "time": json_form.time_to_json(time), "kind": kind}
        event |= {"tags": list(tags), "payload": msgspec.json.decode(payload)}
        if self._admin and audience is not None:
            event["audience"] = list(audience)
        self.events.append(event)
