"""The events that a caller may see, of some kinds or with some tags."""

from collections.abc import Iterable
from functools import lru_cache

import msgspec

from worldstore.catalog.composition import unknown
from worldstore.declare import json_form
from worldstore.declare import types as t
from worldstore.declare.schema import TableSchema
from worldstore.declare.values import Convert
from worldstore.engine.caller import Caller
from worldstore.engine.visibility import knows_of, sees_all
from worldstore.live.columns import Getter
from worldstore.live.deltas import Changes, Delta, Row
from worldstore.live.routing import ADDRESSEE, ANY, Routers, Watch
from worldstore.live.view import View
from worldstore.tables.table import Table

KIND, TAGS, PAYLOAD = 2, 3, 4
"""Fields of an event's row."""


class Events(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """An event needs one of `kinds` and one of `tags`, where those are given."""

    kinds: tuple[str, ...] = ()
    tags: tuple[str, ...] = ()


class EventView(View):
    def __init__(self, routers: Routers, touched_views: dict[View, None], caller: Caller, wanted: Events) -> None:
        super().__init__(routers, touched_views, caller)
        schemas = [codec.schema for codec in self._work.event_codecs.values() if knows_of(caller, codec.schema)]
        known = {schema.name: schema for schema in schemas}
        for kind in wanted.kinds:
            if kind not in known:
                raise unknown("event", kind, known)
        self._schemas = [known[kind] for kind in dict.fromkeys(wanted.kinds)] or schemas
        self._every_kind = caller.admin and not wanted.kinds
        self._tags = frozenset(wanted.tags)

    @property
    def tables(self) -> list[Table]:
        return []

    @property
    def is_personal(self) -> bool:
        return any(schema.audience for schema in self._schemas)

    def open(self) -> None:
        events, admin = self._work.events, self._caller.admin
        watch, kinds = Watch(events, self._toucher(events)), {schema.name for schema in self._schemas}
        if self._every_kind:
            self._place(watch, None, ANY, [None])
            return
        self._place(watch, None, KIND, [schema.name for schema in self._schemas if sees_all(self._caller, schema)])
        if self.is_personal and not admin:
            addressed = Watch(events, lambda key, cells: watch.hit(key, cells) if cells[KIND] in kinds else None)
            self._place(addressed, None, ADDRESSEE, [self._caller.identity])

    def rows(self) -> dict[Table, Iterable[t.Cell]]:
        return {}

    def _settle(self, touched: dict[Table, set[t.Cell]], changes: Changes) -> Delta:
        events = self._work.events
        rows = ((sequence, events.read(sequence)) for sequence in sorted(touched[events]))
        found = [
            (key, cells) for key, cells in rows if cells and (not self._tags or not self._tags.isdisjoint(cells[TAGS]))
        ]
        return Delta([], [changes.row(events, *row) for row in found])


class FilteredEventView(EventView):
    """The events of one kind whose fields pass a test."""

    def __init__(
        self, routers: Routers, touched_views: dict[View, None], caller: Caller, event: TableSchema, test: Getter
    ) -> None:
        super().__init__(routers, touched_views, caller, Events(kinds=(event.name,)))
        self._event, self._test = event, test

    def _settle(self, touched: dict[Table, set[t.Cell]], changes: Changes) -> Delta:
        found = super()._settle(touched, changes).events
        return Delta([], [row for row in found if self._test(row.key, fields_of(row, self._event))])


def fields_of(row: Row, event: TableSchema) -> t.Cells:
    """The cells of an event's payload."""
    if event not in row.encoded:
        row.encoded[event] = _parser(event)(msgspec.json.decode(row.cells[PAYLOAD]))
    cells: t.Cells = row.encoded[event]
    return cells


@lru_cache(maxsize=1024)
def _parser(event: TableSchema) -> Convert:
    return json_form.parser(event.record, {})
