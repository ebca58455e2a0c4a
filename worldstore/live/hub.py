"""Keeps every view up to date, under the writer's lock, and fills the subscribers' outboxes."""

import logging
from collections.abc import Callable, Iterable, Mapping, Sequence
from time import perf_counter
from typing import Any

import msgspec

from worldstore.changes.commit import Commit
from worldstore.declare import types as t
from worldstore.declare.schema import TableSchema
from worldstore.engine.engine import Engine
from worldstore.engine.transaction import open_transaction
from worldstore.engine.write_set import WriteSet
from worldstore.errors import InvalidArguments, LimitExceeded, NotFound
from worldstore.live.area_view import Area, AreaView
from worldstore.live.deltas import Changes, Delta, Shape, TableDelta
from worldstore.live.event_view import Events, EventView, FilteredEventView
from worldstore.live.queries import Parser, event_filter, event_of, sides_of
from worldstore.live.query_view import QueryView
from worldstore.live.routing import Router, Routers, Watch
from worldstore.live.shares import Shares
from worldstore.live.subscriber import Reset, Subscribed, Subscriber, Update
from worldstore.live.view import View
from worldstore.tables.table import Table

BYTES_PER_WAITING_ROW = 64
"""What a row in an outbox counts as towards `limits.client_queue_bytes`."""
CHARACTERS_PER_KEY = 16
"""So much of a request's text counts as one towards `limits.subscription_keys`."""

logger = logging.getLogger("worldstore")


class Query(msgspec.Struct, frozen=True):
    sql: str
    params: Sequence[Any] | Mapping[str, Any] | None = None


class QueryOrEvents(Query, frozen=True):
    """Its table may also be a kind of event."""


Request = Query | Area | Events
Check = Callable[[TableSchema], None]
"""Is given the table or event that a query selects, before any row is read. It may refuse by raising."""


class Hub:
    """`notify` is given each subscriber that has something new. It runs under the writer's lock, on any thread."""

    def __init__(self, engine: Engine, notify: Callable[[Subscriber], None]) -> None:
        self._engine = engine
        self._notify = notify
        self._limits = engine.module.config.limits
        self._parser = Parser(self._limits)
        self._shares = Shares()
        self.subscribers: set[Subscriber] = set()
        self._changes = Changes(self._shape_of)
        with engine.reading():
            self._start()
            engine.watcher = self

    def _start(self) -> None:
        engine = self._engine
        self._world = engine.state, engine.module, engine.catalog.hash
        # One of its own, with no pending writes, so that it reads the committed state even during a commit.
        self._work = WriteSet(engine.module, engine.catalog, engine.state, bytes, open_transaction)
        self._routers = Routers(self._work)
        self._views: dict[object, View] = {}
        self._touched: dict[View, None] = {}
        self._shapes: dict[Table, Shape] = {}

    def close(self) -> None:
        self._engine.watcher = None
        self._parser.close()

    def subscribe(self, subscriber: Subscriber, id: int, request: Request) -> int:
        """Its rows go to the outbox, ahead of every later commit. Gives how many there are."""
        return self.subscribe_all(subscriber, id, {id: request})

    def subscribe_all(
        self, subscriber: Subscriber, reply_id: Any, requests: Mapping[int, Request], check: Check = lambda _: None
    ) -> int:
        """All of them or none, with the rows of one state in one `Subscribed`. They start within the limits of one."""
        if len(subscriber.views) + len(requests) > (limit := self._limits.subscriptions_per_client):
            message = f"A client has at most {limit} subscriptions (limits.subscriptions_per_client)."
            raise LimitExceeded("too_many_subscriptions", message)
        for id in requests.keys() & subscriber.views.keys():
            raise InvalidArguments("duplicate_id", f"There is already a subscription {id}.")
        texts = {id: repr(request) for id, request in requests.items()}
        self._check_room(subscriber, sum(map(len, texts.values())) // CHARACTERS_PER_KEY)
        trees = {id: self._parser.parse(each.sql) if isinstance(each, Query) else {} for id, each in requests.items()}

        def enter(id: int) -> View:
            view = self._view_for(subscriber, requests[id], texts[id], trees[id], check)
            view.subscribers[subscriber, id], subscriber.views[id] = None, view
            subscriber.size += view.size
            return view

        with self._engine.reading() as state:
            try:
                rows = self._rows_of(map(enter, requests))
            except BaseException:
                for id in requests.keys() & subscriber.views.keys():
                    self._leave(subscriber, id)
                raise
            self._send(subscriber, state.tx, Subscribed(reply_id, state.tx, rows))
        return len(rows)

    def _rows_of(self, views: Iterable[View]) -> Delta:
        """Each view keeps to the limits by itself, so this only holds several to them together."""
        limits, found, count = self._limits, Delta([]), 0
        deadline = perf_counter() + limits.subscription_seconds
        for at, view in enumerate(views):
            for table, keys in view.rows().items():
                found.tables.append(inserts := self._inserts(table, keys))
                count += len(inserts)
            if at and count > limits.subscription_rows:
                message = f"The queries have more than {limits.subscription_rows} rows (limits.subscription_rows)."
                raise LimitExceeded("too_many_rows", message, "Narrow them, or subscribe to them apart.")
            if at and perf_counter() > deadline:
                message = "Finding the queries' rows takes too long (limits.subscription_seconds)."
                raise LimitExceeded("too_costly", message, "Narrow them, or subscribe to them apart.")
        return found

    def _check_room(self, subscriber: Subscriber, size: int) -> None:
        if subscriber.size + size > (limit := self._limits.subscription_keys):
            message = f"A client's subscriptions watch at most {limit} keys and chunks (limits.subscription_keys)."
            raise LimitExceeded("subscriptions_too_large", message, "Use shorter lists or smaller areas.")

    def _view_for(self, subscriber: Subscriber, request: Request, text: str, tree: Any, check: Check) -> View:
        """Each request is checked for its own caller, and only then shares the view of an equal one."""
        caller = subscriber.caller
        view: View
        if isinstance(request, QueryOrEvents) and (event := event_of(self._work, caller, tree)):
            check(event)
            view = FilteredEventView(self._routers, self._touched, caller, event, event_filter(event, tree))
        elif isinstance(request, Query):
            sides = sides_of(self._work, caller, tree, request.params)
            check(sides[0].table.schema)
            view = QueryView(self._routers, self._touched, caller, sides)
        elif isinstance(request, Area):
            view = AreaView(self._routers, self._touched, caller, request)
        else:
            view = EventView(self._routers, self._touched, caller, request)
        viewer = caller.identity if caller.admin or view.is_personal else None
        view.key = viewer, caller.role, tuple(view.tables), text
        view.size = view.watched_keys + len(text) // CHARACTERS_PER_KEY
        self._check_room(subscriber, view.size)
        if view.key not in self._views:
            view.open()
            self._views[view.key] = view
        return self._views[view.key]

    def _inserts(self, table: Table, keys: Iterable[t.Cell]) -> TableDelta:
        shape = self._shape_of(table)
        return TableDelta(shape, [shape.row(key, table.read(key) or ()) for key in sorted(keys)])

    def _shape_of(self, table: Table) -> Shape:
        if table not in self._shapes:
            self._shapes[table] = Shape(self._work, table)
        return self._shapes[table]

    def unsubscribe(self, subscriber: Subscriber, id: int) -> None:
        with self._engine.reading():
            if id not in subscriber.views:
                raise NotFound("unknown_subscription", f"There is no subscription {id}.")
            self._leave(subscriber, id)

    def unsubscribe_all(self, subscriber: Subscriber, reply_id: Any, ids: Iterable[int], *, with_rows: bool) -> int:
        """A `Subscribed` goes to the outbox, which may have the rows that they end with. Gives how many there are."""
        with self._engine.reading() as state:
            held = [id for id in ids if id in subscriber.views]  # After a reset, none is.
            rows = self._rows_of(subscriber.views[id] for id in held if with_rows)
            for id in held:
                self._leave(subscriber, id)
            self._send(subscriber, state.tx, Subscribed(reply_id, state.tx, rows))
        return len(rows)

    def watch(self, watched: Iterable[tuple[Table, int, t.Cell]], changed: Callable[[], None]) -> Callable[[], None]:
        """Rows that have a cell in a column, until the next reset. Use it under the lock. Gives what ends it sooner."""
        routers = self._routers
        placed = [(Watch(table, lambda *_: changed()), None, column, (cell,)) for table, column, cell in watched]
        for each in placed:
            routers.add(*each)

        def stop() -> None:
            with self._engine.reading():
                for each in placed if routers is self._routers else ():
                    routers.remove(*each)

        return stop

    def join(self, subscriber: Subscriber) -> None:
        self.subscribers.add(subscriber)

    def remove(self, subscriber: Subscriber) -> None:
        with self._engine.reading():
            self.subscribers.discard(subscriber)
            self._leave_all(subscriber)

    def _leave_all(self, subscriber: Subscriber) -> None:
        for id in list(subscriber.views):
            self._leave(subscriber, id)

    def _leave(self, subscriber: Subscriber, id: int) -> None:
        view = subscriber.views.pop(id)
        subscriber.size -= view.size
        del view.subscribers[subscriber, id]
        if not view.subscribers:
            view.close()
            del self._views[view.key]

    def _send(self, subscriber: Subscriber, tx: int, item: object) -> None:
        subscriber.outbox.append((tx, item))
        self._notify(subscriber)

    def replaced(self) -> None:
        state, module, data_hash = self._world
        engine = self._engine
        if engine.module is not module or engine.catalog.hash != data_hash:
            self._reset("reloaded")
        elif engine.state is not state:
            self._reset("restored")

    def _reset(self, reason: str) -> None:
        self._start()
        for subscriber in list(self.subscribers):
            subscriber.views, subscriber.size = {}, 0
            self._send(subscriber, 0, Reset(reason))

    def before_commit(self, commit: Commit) -> bool:
        routers = self._routers
        try:
            if not commit.columns:
                for id, key, cells in commit.rows:
                    if id in routers and routers[id].concerns(key, cells):
                        break
                else:
                    return False
            self._changes = Changes(self._shape_of)
            self._route(commit, applied=False)
        except Exception:
            self._give_up()
            return False
        return True

    def after_commit(self, commit: Commit) -> None:
        try:
            self._route(commit, applied=True)
            self._deliver(commit)
        except Exception:
            self._give_up()
        self._changes = Changes(self._shape_of)

    def _give_up(self) -> None:
        """The commit stands, whatever becomes of the subscriptions."""
        logger.exception("The subscriptions could not follow a commit, and were reset.")
        self._reset("failed")

    def _route(self, commit: Commit, *, applied: bool) -> None:
        """A row that leaves a view is found in the state before the commit, and one that enters in the state after."""
        routers = self._routers
        for id, key, _ in commit.rows:
            if id in routers:
                self._route_row(routers[id], key, applied)
        for change in commit.columns:
            if change.table in routers and change.operation != ("delete" if applied else "insert"):
                for entity in routers[change.table].may_be_watched(change.entities).tolist():
                    self._route_row(routers[change.table], entity, applied)

    def _route_row(self, router: Router, key: t.Cell, applied: bool) -> None:
        cells = router.table.read(key)
        self._changes.before.setdefault(router.table, {}).setdefault(key, None if applied else cells)
        if cells is not None:
            for watch in router.watching(key, cells):
                watch.hit(key, cells)

    def _deliver(self, commit: Commit) -> None:
        updates: dict[Subscriber, Update] = {}
        for view in self._touched:
            if not view.subscribers:  # They have just been dropped.
                continue
            started = perf_counter() - view.routing_seconds
            delta = view.settle(self._changes)
            self._charge(view, started)
            for subscriber, id in view.subscribers if (rows := len(delta)) else ():
                update = updates.get(subscriber) or updates.setdefault(subscriber, Update(commit.tx, commit.time, []))
                update.parts.append((id, delta))
                update.rows += rows
        self._touched.clear()
        room = self._limits.client_queue_bytes // BYTES_PER_WAITING_ROW
        for subscriber, update in updates.items():
            if subscriber.too_costly:
                continue
            # However large one update is, an empty outbox takes it.
            if subscriber.rows_added - subscriber.rows_taken > room:
                subscriber.overflowed = True
                self._leave_all(subscriber)
                self._notify(subscriber)
            else:
                subscriber.rows_added += update.rows
                self._send(subscriber, commit.tx, update)

    def _charge(self, view: View, started: float) -> None:
        """Those who share a view share its cost. One who is too far in debt is dropped at once, within the commit."""
        now = perf_counter()
        seconds = (now - started) / len(view.subscribers)
        for subscriber, _ in list(view.subscribers):
            debt = self._shares.spend(subscriber.caller.identity or subscriber.account, seconds, now)
            if debt > self._limits.subscription_seconds and not subscriber.caller.admin:
                subscriber.too_costly = True
                self._leave_all(subscriber)
                self._notify(subscriber)
