"""One client's requests, answered in order, with its subscriptions' updates in the same stream."""

from collections import deque
from collections.abc import Callable, Iterator
from time import perf_counter
from typing import Any, Protocol, cast

from worldstore.engine.caller import ANONYMOUS
from worldstore.errors import Busy, Error, InvalidArguments, Rejected, StorageFailed
from worldstore.live.hub import BYTES_PER_WAITING_ROW, Query, Request
from worldstore.live.subscriber import Reset, Subscribed, Subscriber, Update
from worldstore.server.calls import Interrupted
from worldstore.server.failures import BadRequest, Outdated, ShuttingDown, TooCostly, TooSlow, as_error, error_to_json
from worldstore.server.live import messages
from worldstore.server.live.desk import Desk
from worldstore.server.live.messages import Call, Hello, Invalid, Message, Subscribe, Unread, Unsubscribe
from worldstore.server.live.replies import CallFailure, Failure, Format, Result
from worldstore.server.tokens import check_may_read
from worldstore.world.gateway import Outcome

TURN_SECONDS = 0.002
"""One identity's requests have the event loop for this long, and then everyone else has a turn."""
FREE_DEBT_SECONDS = 0.1
"""A client that is further beyond its share of the event loop's time waits."""
FULL_FRAME_BYTES = 1 << 20
"""A frame takes no more messages once its rows are about this large."""
MAX_UNSENT_PER_CALL = 4
"""Times `limits.calls_per_connection`. With that many messages waiting for the disk, no more requests are taken."""


class Socket(Protocol):
    queued_bytes: int
    address: str

    def send(self, frame: bytes) -> None: ...

    def close(self, last_frame: bytes, error: Error) -> None: ...

    def set_reading(self, wanted: bool) -> None: ...


class Session:
    def __init__(self, desk: Desk, socket: Socket, format: Format, token: str | None) -> None:
        """`token` is that of the handshake's header, which one in the hello replaces."""
        self._desk, self.socket, self._format, self._token = desk, socket, format, token
        self._gateway = desk.gateway
        self._caller = ANONYMOUS
        self.subscriber = Subscriber(ANONYMOUS, self)
        self.hello: Hello | None = None
        self._requests: deque[Message | Unread] = deque()
        self._connection: int | None = None
        self._in_flight = self._turns_put_off = 0
        self._unsent_rows = 0
        """Those that new subscriptions start with."""
        self._turn_due = self._ending = self._ended = False

    def receive(self, frame: bytes, *, binary: bool) -> None:
        try:
            if binary != self._format.binary:
                raise BadRequest("invalid_frame", "JSON goes in text frames, and msgpack in binary ones.")
            self._requests += () if self._ending else messages.read_frame(frame, binary=binary)
        except Error as error:
            self.finish(error)

    @property
    def _client(self) -> str:
        return self._caller.identity or self.socket.address

    def charge(self, started: float, free_seconds: float = 0.0) -> None:
        """For work that cannot be split into turns. The client's later turns wait until the others have had as long."""
        if (now := perf_counter()) - started > free_seconds and not self._caller.admin:
            self._desk.shares.spend(self._client, now - started, now)

    def work(self) -> None:
        """Take a turn, unless one is due already."""
        if not self._turn_due:
            self._take_turn()

    def _take_turn(self) -> None:
        self._turn_due = False
        desk, requests, outbox = self._desk, self._requests, self.subscriber.outbox
        if self._rests():
            return
        # A hello has a turn to itself, as only it tells whose debt the connection has.
        seconds = TURN_SECONDS / (len(desk.connections_of(self._caller.identity)) or 1) if self.hello else 0.0
        until = perf_counter() + seconds
        room, row_room = desk.limits.calls_per_connection * MAX_UNSENT_PER_CALL, desk.limits.subscription_rows
        while requests and len(outbox) < room and self._unsent_rows <= row_room and not desk.calls.is_held:
            if type(requests[0]) is Call and self.hello is not None:
                self._call_next(room - len(outbox), until)
            elif isinstance(request := requests.popleft(), Unread):
                self._read(request)
            else:
                self._handle(request)
            if perf_counter() >= until:
                break
        desk.notify(self.subscriber)
        self.socket.set_reading(not requests)
        if requests and len(outbox) < room and self._unsent_rows <= row_room:
            self._turn_due = True
            desk.calls.when_free(self._take_turn)

    def _rests(self) -> bool:
        """Whether its turn is put off. Of a client's connections, the one that was put off most often wakes first."""
        if self.hello is None or self._ending or (debt := self._desk.shares.debt(self._client)) <= FREE_DEBT_SECONDS:
            self._turns_put_off = 0
            return False
        self._turns_put_off += 1
        self._turn_due = True
        self.socket.set_reading(False)
        self._desk.loop.call_later(debt - FREE_DEBT_SECONDS * (1 - 1 / self._turns_put_off), self._take_turn)
        return True

    def _read(self, unread: Unread) -> None:
        try:
            request = messages.read_one(unread.given)
        except Error as error:
            self.finish(error)
            return
        self._handle(request) if isinstance(request, Invalid) else self._requests.appendleft(request)

    def _call_next(self, most: int, until: float) -> None:
        """Far from every limit, the calls that came together are admitted together. Near one, each is by itself."""
        desk, caller = self._desk, self._caller
        if (room := desk.calls.room_for(caller, self._in_flight)) > 0:
            desk.rates.admit_calls(caller, self._run_calls(min(most, room), until))
            return
        try:
            if desk.calls.in_flight > desk.limits.calls_in_flight // 2:
                self._leave_room_for_others()
            desk.calls.admit(caller, self._in_flight)
        except Error as error:
            self._refuse(cast(Call, self._requests.popleft()).id, error)
        else:
            self._run_calls(1, until)

    def _run_calls(self, most: int, until: float) -> int:
        """Some of those at the head of the queue. Gives how many ran."""
        requests, gateway, outbox = self._requests, self._gateway, self.subscriber.outbox
        first, before = cast(Call, requests[0]), len(requests)
        take = cast(Callable[[], Call], requests.popleft)

        def answer(outcome: Outcome) -> None:
            tx, result = outcome
            outbox.append((tx, Result(take().id, tx, result)))

        try:
            if first.seq is not None:
                answer(self._call_once(first, first.seq))
            elif first.key is not None:
                answer(gateway.call(self._caller, first.reducer, first.args, first.key))
            else:
                gateway.call_each(self._caller, _without_keys(requests, most), answer, until - perf_counter())
        except (Exception, Interrupted) as cause:
            failed = ShuttingDown() if isinstance(cause, Interrupted) else as_error(cause)
            # A rejection tells of earlier transactions, which a crash could still undo.
            outbox.append((gateway.last_tx, CallFailure(take().id, failed.status, error_to_json(failed, self._caller))))
        count = before - len(requests)
        self._in_flight += count
        self._desk.calls.in_flight += count
        return count

    def _leave_room_for_others(self) -> None:
        most, own = self._desk.limits.calls_in_flight // 2, self._desk.connections_of(self._caller.identity)
        if not self._caller.admin and sum(each._in_flight for each in own) > most:
            message = "An identity's connections have at most half of the calls in flight (limits.calls_in_flight)."
            raise Busy("too_many_calls", message, "Wait for some replies.")

    def _call_once(self, call: Call, number: int) -> tuple[int, Any]:
        if self.hello is None or self.hello.session is None or call.key is not None or call.settled >= number:
            message = "A call with seq needs a session in the hello, no key, and a settled that is below it."
            raise InvalidArguments("invalid_message", message)
        return self._desk.live.call_once(
            self._caller, call.reducer, call.args, self.hello.session, number, call.settled
        )

    def _handle(self, request: Message | Invalid) -> None:
        if isinstance(request, Hello) or self.hello is None:
            self._greet(request)
            return
        started = perf_counter()
        try:
            if isinstance(request, Invalid):
                raise request.error
            if isinstance(request, Subscribe):
                self._desk.rates.admit_calls(self._caller, address=self.socket.address)
                self._unsent_rows += self._desk.live.hub.subscribe(self.subscriber, request.id, _request_of(request))
            elif isinstance(request, Unsubscribe):
                self._desk.live.hub.unsubscribe(self.subscriber, request.id)
                self.subscriber.outbox.append((0, {"type": "unsubscribed", "id": request.id}))
        except Exception as cause:
            error = as_error(cause)
            self.subscriber.outbox.append((0, Failure(request.id, error.status, error_to_json(error, self._caller))))
        self.charge(started)

    def _refuse(self, id: int, error: Error) -> None:
        self._desk.calls.statuses[error.status] += 1
        self.subscriber.outbox.append((0, Failure(id, error.status, error_to_json(error, self._caller))))

    def _greet(self, hello: Message | Invalid) -> None:
        desk = self._desk
        try:
            if not isinstance(hello, Hello) or self.hello is not None:
                raise BadRequest("invalid_message", "The first message is a hello, and no other is.")
            token = self._token if hello.token is None else hello.token
            caller = ANONYMOUS if token is None else desk.tokens.caller(token.encode(errors="replace"))
            check_may_read(caller, desk.limits)
            self._check_schema(hello)
            desk.admit(self, caller.identity, hello.session, admin=caller.admin)
            self.hello, self._caller, self.subscriber.caller = hello, caller, caller
            self._connection = desk.live.connect(caller)
        except (Exception, Interrupted) as cause:
            self.finish(ShuttingDown() if isinstance(cause, Interrupted) else as_error(cause))
            return
        desk.live.hub.join(self.subscriber)
        names = ("frame_bytes", "calls_per_connection", "subscriptions_per_client")
        greeting = {
            "type": "greeting",
            "version": messages.VERSION,
            "identity": caller.identity and str(caller.identity),
            "tx": (tx := self._gateway.last_tx if self._connection else self._gateway.durable_tx),
            **self._hashes(),
            "limits": {name: getattr(desk.limits, name) for name in names},
        }
        self.subscriber.outbox.append((tx, greeting))

    def _hashes(self) -> dict[str, str]:
        return dict(zip(("schema_hash", "data_hash"), self._desk.live.hashes(), strict=True))

    def _check_schema(self, hello: Hello) -> None:
        if hello.schema_hash not in (None, present := self._desk.live.hashes()[0]):
            message = f"The client is outdated: it was made for another schema than the world's, which is {present}."
            raise Outdated("outdated_client", message, "Update the client.")

    def send_up_to(self, durable_tx: int, failure: StorageFailed | None) -> bool:
        """With a `failure`, nothing later will ever be durable. Gives whether more is waiting."""
        outbox, frame, frame_bytes, ending, results = self.subscriber.outbox, [], 0, None, 0
        if self.subscriber.overflowed and not self._ended:
            self.close(TooSlow(self._desk.limits.client_queue_bytes))
        if self.subscriber.too_costly and not self._ended:
            self.close(TooCostly())
        while outbox and ending is None and (outbox[0][0] <= durable_tx or failure is not None):
            tx, item = outbox.popleft()
            if type(item) is Result and tx <= durable_tx:
                results += 1
                frame.append(item)
                continue
            started = perf_counter()
            try:
                frame_bytes += self._take_rows(item)
                frame += self._messages_for(item, failure if tx > durable_tx else None)
            except Exception as cause:  # Other connections are waiting for their turn of this.
                ending = cause if isinstance(cause, Error) else as_error(cause)
            if frame_bytes > FULL_FRAME_BYTES and frame and not self._ended:
                self.socket.send(self._format.encode(frame))
                frame, frame_bytes = [], 0
            if type(item) is Subscribed:
                self.charge(started)
        if results:
            self._answered(200, results)
        if frame and not self._ended:
            self.socket.send(self._format.encode(frame))
        if ending is not None:
            self.close(ending)
        elif self._requests:
            self.work()
        return bool(outbox)

    def _take_rows(self, item: Any) -> int:
        """Gives about how many bytes they are."""
        if isinstance(item, Subscribed):
            self._unsent_rows -= len(item.rows)
            return len(item.rows) * BYTES_PER_WAITING_ROW
        if isinstance(item, Update) and not self._ended:
            self.subscriber.rows_taken += item.rows
            return self._format.size(item, self._desk.limits.client_queue_bytes)
        return 0

    def _messages_for(self, item: Any, failure: StorageFailed | None) -> list[Any]:
        """Raises the reason to close."""
        if self._ended and isinstance(item, Update | Subscribed):
            return []
        if isinstance(item, Update):
            return [] if failure else [self._format.update(item)]
        if isinstance(item, Result | CallFailure):
            self._answered(failure.status if failure else getattr(item, "status", 200))
        if failure and isinstance(item, Result | Failure | Subscribed):
            return [Failure(item.id, failure.status, error_to_json(failure, self._caller))]
        if isinstance(item, Error) or failure:
            raise failure or item
        if isinstance(item, Reset):
            self._check_schema(self.hello or Hello())
            return [{"type": "reset", "reason": item.reason, **self._hashes()}]
        return [self._format.subscribed(item) if isinstance(item, Subscribed) else item]

    def _answered(self, status: int, count: int = 1) -> None:
        self._in_flight -= count
        self._desk.calls.in_flight -= count
        self._desk.calls.statuses[status] += count

    def finish(self, error: Error) -> None:
        """Take no more requests, and close once those that have run are answered."""
        if not self._ending:
            self._ending = True
            self._requests.clear()
            tx = 0 if isinstance(error, BadRequest | ShuttingDown) or self.hello is None else self._gateway.last_tx
            self.subscriber.outbox.append((tx, error))
            self._desk.notify(self.subscriber)

    def close(self, error: Error) -> None:
        """At once. What is not yet sent never is."""
        if not self._ended:
            self._desk.closings["refused" if isinstance(error, Rejected) else error.code] += 1
            closed = {"type": "closed", "status": error.status, "error": error_to_json(error, self._caller)}
            self.end()
            self.socket.close(self._format.encode([closed]), error)

    def end(self) -> None:
        """The connection has gone, or is going."""
        if self._ended:
            return
        self._ending = self._ended = True
        self._requests.clear()
        if self.hello is not None:
            self._desk.release(self, self._caller.identity, self.hello.session)
            self._desk.calls.when_free(self._leave_the_world)

    def _leave_the_world(self) -> None:
        try:
            self._desk.live.hub.remove(self.subscriber)
            if self._connection is not None:
                self._desk.live.disconnect(self._connection)
        except (Error, Interrupted):  # The world has closed, or is read-only. The next start ends the connection.
            pass
        self._desk.notify(self.subscriber)


def _request_of(message: Subscribe) -> Request:
    given = [each for each in (message.sql, message.area, message.events) if each is not None]
    if len(given) != 1 or (message.params is not None and message.sql is None):
        raise InvalidArguments(
            "invalid_message", "A subscription has one of sql, area and events. Only sql has params."
        )
    return Query(given[0], message.params) if isinstance(given[0], str) else given[0]


def _without_keys(requests: deque[Message | Unread], most: int) -> Iterator[tuple[str, Any]]:
    """The call at the head, each time that the one before has been taken away."""
    for _ in range(min(most, len(requests))):
        call = requests[0]
        if type(call) is not Call or call.key is not None or call.seq is not None:
            return
        yield call.reducer, call.args
