"""One WebSocket of SpacetimeDB's protocol."""

from collections.abc import Mapping, Sequence
from time import perf_counter
from typing import Any, NamedTuple

from worldstore.declare.schema import TableSchema
from worldstore.engine.caller import Caller
from worldstore.engine.visibility import knows_of
from worldstore.errors import Busy, Error, InvalidArguments, NotFound
from worldstore.live.hub import BYTES_PER_WAITING_ROW, QueryOrEvents
from worldstore.live.subscriber import Reset, Subscribed, Update
from worldstore.server.calls import Interrupted
from worldstore.server.failures import BadRequest, as_error
from worldstore.server.live.desk import Desk
from worldstore.server.live.replies import Result, size_of_parts
from worldstore.server.live.session import Refusal, Session, Socket, reason_of
from worldstore.spacetime import dialect, replies, requests
from worldstore.spacetime.fingerprints import Fingerprints
from worldstore.spacetime.layouts import call_layout, row_layout
from worldstore.spacetime.replies import QUERY_BITS, Returned
from worldstore.spacetime.requests import Announcement, Call, Id, Queries, Request, Tag

_ONE_OFF = -1
"""The hub's id of a query that is dropped as soon as it has its rows."""


class Hello(NamedTuple):
    """Who the handshake showed the client to be."""

    caller: Caller
    token: str


class _Changes(NamedTuple):
    tx: int
    encoded: bytes


class WorldReset(Error):
    """The protocol cannot tell a client to forget its rows, so only a new connection can start afresh."""

    status = 503

    def __init__(self, reset: Reset) -> None:
        cause = "the subscriptions failed" if reset.reason == "failed" else f"the world was {reset.reason}"
        super().__init__("reset", f"The subscription has ended, as {cause}.", "Connect and subscribe again.")


class SpacetimeSession(Session):
    call_class = Call

    def __init__(self, desk: Desk, socket: Socket, hello: Hello, *, batched: bool) -> None:
        """`batched` is version 3, in which a frame may hold several messages."""
        super().__init__(desk, socket, binary=True)
        self._batched, self._greeted = batched, False
        self._fingerprints = Fingerprints()
        self._events: dict[str, TableSchema] = {}
        self._query_sets: dict[int, range] = {}
        """The hub's ids of each set's queries."""
        self._applied: dict[int, Id] = {}
        """The sets that the client has been told it has."""
        self._requests.append(hello)

    def _read_frame(self, frame: bytes, *, binary: bool) -> list[Request]:
        if not binary:
            raise BadRequest("invalid_frame", "BSATN goes in binary frames.")
        return requests.read_frame(frame, batched=self._batched)

    def _call(self, most: int, until: float) -> None:
        call, gateway, live = self._requests[0], self._gateway, self._desk.live
        # No reload may come between the check and the call, and no commit between its update and its result.
        with live.between_transactions() as state:
            self._fingerprints.check(layout := call_layout(live.reducer(self._caller, call.reducer)))
            before = state.tx
            tx, result = gateway.call(self._caller, call.reducer, layout.arguments(call.arguments))
            returned = Returned(layout.encode_result(result), state.time if tx > before else None)
            self.subscriber.outbox.append((tx, Result(self._requests.popleft().id, tx, returned)))

    def _handle(self, request: Hello | Announcement | Queries) -> None:
        if isinstance(request, Hello):
            self._greet(request)
            return
        started = perf_counter()
        try:
            if isinstance(request, Announcement):
                self._fingerprints = Fingerprints(request.text)
                self.subscriber.outbox.append((0, replies.result(request.id, Returned(b""))))
            elif request.id.tag is Tag.UNSUBSCRIBE:
                self._unsubscribe(request.id)
            elif request.id.tag is Tag.SUBSCRIBE:
                self._subscribe(*request)
            else:
                with self._desk.live.between_transactions():
                    self._start(request.id, {_ONE_OFF: request.texts[0]})
                    self._desk.live.hub.unsubscribe(self.subscriber, _ONE_OFF)
        except Exception as cause:
            self._refuse(request.id, as_error(cause))
        self.charge(started)

    def _greet(self, hello: Hello) -> None:
        try:
            tx = self._admit(hello.caller)
        except (Exception, Interrupted) as cause:
            self.finish(reason_of(cause))
        else:
            self._greeted = True
            self.subscriber.outbox.append((tx, replies.greeting(hello.caller.identity or "", hello.token)))

    def _subscribe(self, id: Id, texts: Sequence[str]) -> None:
        if id.query_set in self._query_sets:
            raise InvalidArguments("duplicate_id", f"There is already a subscription {id.query_set}.")
        if not texts:
            raise InvalidArguments("invalid_message", "A subscription has at least one query.")
        ids = range(first := id.query_set << QUERY_BITS, first + len(texts))
        self._start(id, dict(zip(ids, texts, strict=True)))
        self._query_sets[id.query_set] = ids

    def _start(self, id: Id, texts: Mapping[int, str]) -> None:
        desk = self._desk
        desk.rates.admit_calls(self._caller, len(texts))
        tables = [table for table in desk.live.tables() if knows_of(self._caller, table)]
        most = desk.limits.sql_characters  # The hub refuses a longer one.
        queries = {
            at: QueryOrEvents(text if len(text) > most else dialect.translate(text, tables))
            for at, text in texts.items()
        }
        self._unsent_rows += desk.live.hub.subscribe_all(self.subscriber, id, queries, self._check_table)

    def _check_table(self, schema: TableSchema) -> None:
        self._fingerprints.check(row_layout(schema))
        if schema.kind == "event":
            self._events[schema.name] = schema

    def _unsubscribe(self, id: Id) -> None:
        if (ids := self._query_sets.pop(id.query_set, None)) is None:
            raise NotFound("unknown_subscription", f"There is no subscription {id.query_set}.")
        try:
            self._unsent_rows += self._desk.live.hub.unsubscribe_all(self.subscriber, id, ids, with_rows=id.with_rows)
        except Exception as cause:  # The SDK would keep the rows, and nothing would update them.
            self.finish(as_error(cause))

    def _size_of(self, update: Update) -> int:
        sizes = (
            len(replies.table_changes(delta)) if delta.tables else len(delta) * BYTES_PER_WAITING_ROW
            for _, delta in update.parts
        )
        return size_of_parts(sizes, self._desk.limits.client_queue_bytes)

    def _messages_of(self, item: Any) -> list[Any]:
        if isinstance(item, Update):
            return [_Changes(item.tx, replies.changes(item, self._events))]
        if isinstance(item, Refusal):
            return [replies.refusal(item.id, item.error, self._caller)]
        if isinstance(item, Reset):
            if self._applied:
                raise WorldReset(item)
            return []
        if isinstance(item, Subscribed):
            if item.id.tag is Tag.SUBSCRIBE:
                self._applied[item.id.query_set] = item.id
            elif item.id.tag is Tag.UNSUBSCRIBE:
                self._applied.pop(item.id.query_set, None)
            return [replies.rows(item.id, item.rows)]
        return [item]

    def _frames_of(self, messages: list[Any]) -> Sequence[bytes]:
        encoded: list[bytes] = []
        for before, message in zip([None, *messages], messages, strict=False):
            if isinstance(message, _Changes):
                encoded.append(replies.transaction(message.encoded))
            elif not isinstance(message, Result):
                encoded.append(message)
            elif isinstance(before, _Changes) and _carries(message, before):
                encoded[-1] = replies.result(message.id, message.result, before.encoded)
            else:
                encoded.append(replies.result(message.id, message.result))
        return [replies.UNCOMPRESSED + each for each in ([b"".join(encoded)] if self._batched and encoded else encoded)]

    def _last_frames(self, error: Error) -> Sequence[bytes]:
        """The SDK shows nobody a close frame's reason, and does show each subscription its error."""
        if not self._greeted and not isinstance(error, Busy | BadRequest) and error.status != 503:
            return self._frames_of([replies.turning_away(error, self._caller)])
        return self._frames_of([replies.refusal(id, error, self._caller) for id in self._applied.values()])


def _carries(result: Result, changes: _Changes) -> bool:
    """A reducer's own changes go inside its result, which is how the SDK knows what caused them."""
    return result.id.tag is Tag.REDUCER and result.result.time is not None and result.tx == changes.tx
