"""One client's requests, answered in order, with its subscriptions' updates in the same stream.

What every protocol needs is here: turns, limits, waiting for the disk, and joining and leaving the world.
"""

import asyncio
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Iterable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from time import perf_counter
from typing import Any, ClassVar, Protocol

from worldstore.engine.caller import ANONYMOUS, Caller
from worldstore.errors import Busy, Error, Rejected, StorageFailed
from worldstore.live.hub import BYTES_PER_WAITING_ROW
from worldstore.live.subscriber import Subscribed, Subscriber, Update
from worldstore.server.calls import Interrupted
from worldstore.server.failures import BadRequest, ShuttingDown, TooCostly, TooSlow, as_error
from worldstore.server.live.desk import Desk
from worldstore.server.live.replies import Result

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

    def close(self, last_frames: Sequence[bytes], error: Error) -> None: ...

    def set_reading(self, wanted: bool) -> None: ...


@dataclass(slots=True)
class Refusal:
    """In an outbox, for the request with this `id`."""

    id: Any
    error: Error
    ran: bool = False
    """Whether it is of a call that was in flight."""


class Session(ABC):
    """A subclass speaks one protocol. A request may be of any class, and its `id` is whatever the reply needs."""

    call_class: ClassVar[type]
    """Of the requests that run a reducer."""

    def __init__(self, desk: Desk, socket: Socket, *, binary: bool) -> None:
        self._desk, self.socket, self.binary = desk, socket, binary
        self._gateway = desk.gateway
        self._caller = ANONYMOUS
        self.subscriber = Subscriber(ANONYMOUS, self)
        self.admitted = False
        self._name: str | None = None
        self._requests: deque[Any] = deque()
        self._connection: int | None = None
        self._in_flight = self._turns_put_off = 0
        self._timed_since, self._answers_until_timed = 0.0, 0
        """One call at a time is timed, which costs a pipeline of them next to nothing."""
        self._unsent_rows = 0
        """Those that new subscriptions start with."""
        self._turn_due = self._ending = self._ended = False

    @abstractmethod
    def _read_frame(self, frame: bytes, *, binary: bool) -> Iterable[Any]:
        """Its requests. Raises the reason to close."""

    @abstractmethod
    def _handle(self, request: Any) -> None:
        """Any request but a call, and any at all before `_admit`."""

    @abstractmethod
    def _call(self, most: int, until: float) -> None:
        """Take one call or more from the head of the queue, and put a `Result` for each in the outbox.

        What it raises is the failure of the call that is then at the head.
        """

    @abstractmethod
    def _size_of(self, update: Update) -> int:
        """In bytes. Raises `TooSlow`."""

    @abstractmethod
    def _messages_of(self, item: Any) -> list[Any]:
        """For an item of the outbox that is durable, and is no `Result`. Raises the reason to close."""

    @abstractmethod
    def _frames_of(self, messages: list[Any]) -> Sequence[bytes]:
        """The messages are `Result`s, and those of `_messages_of`. An update and its call's result are never apart."""

    @abstractmethod
    def _last_frames(self, error: Error) -> Sequence[bytes]:
        """They tell the client why it is being closed."""

    def receive(self, frame: bytes, *, binary: bool) -> None:
        try:
            self._requests += () if self._ending else self._read_frame(frame, binary=binary)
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
        # The first request has a turn to itself, as only it tells whose debt the connection has.
        seconds = TURN_SECONDS / (len(desk.connections_of(self._caller.identity)) or 1) if self.admitted else 0.0
        until = perf_counter() + seconds
        room, row_room = desk.limits.calls_per_connection * MAX_UNSENT_PER_CALL, desk.limits.subscription_rows
        while requests and len(outbox) < room and self._unsent_rows <= row_room and not desk.calls.is_held:
            if type(requests[0]) is self.call_class and self.admitted:
                self._call_next(room - len(outbox), until)
            else:
                self._handle(requests.popleft())
            if perf_counter() >= until:
                break
        desk.notify(self.subscriber)
        self.socket.set_reading(not requests)
        if requests and len(outbox) < room and self._unsent_rows <= row_room and not self._turn_due:
            self._turn_due = True
            desk.calls.when_free(self._take_turn)

    def _retry_after(self, request: Any, ready: Future[None]) -> None:
        """For the first request, which has a turn to itself. No other is taken meanwhile."""
        self._requests.appendleft(request)
        self._turn_due = True
        asyncio.wrap_future(ready).add_done_callback(lambda _: self._take_turn())

    def _rests(self) -> bool:
        """Whether its turn is put off. Of a client's connections, the one that was put off most often wakes first."""
        if not self.admitted or self._ending or (debt := self._desk.shares.debt(self._client)) <= FREE_DEBT_SECONDS:
            self._turns_put_off = 0
            return False
        self._turns_put_off += 1
        self._turn_due = True
        self.socket.set_reading(False)
        self._desk.loop.call_later(debt - FREE_DEBT_SECONDS * (1 - 1 / self._turns_put_off), self._take_turn)
        return True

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
            desk.calls.statuses[error.status] += 1
            self._refuse(self._requests.popleft().id, error)
        else:
            self._run_calls(1, until)

    def _run_calls(self, most: int, until: float) -> int:
        """Some of those at the head of the queue. Gives how many ran."""
        requests, before = self._requests, len(self._requests)
        if self._answers_until_timed <= 0:
            self._timed_since, self._answers_until_timed = perf_counter(), self._in_flight + 1
        try:
            self._call(most, until)
        except (Exception, Interrupted) as cause:
            # A rejection tells of earlier transactions, which a crash could still undo.
            refusal = Refusal(requests.popleft().id, reason_of(cause), ran=True)
            self.subscriber.outbox.append((self._gateway.last_tx, refusal))
        count = before - len(requests)
        self._in_flight += count
        self._desk.calls.in_flight += count
        return count

    def _leave_room_for_others(self) -> None:
        most, own = self._desk.limits.calls_in_flight // 2, self._desk.connections_of(self._caller.identity)
        if not self._caller.admin and sum(each._in_flight for each in own) > most:
            message = "An identity's connections have at most half of the calls in flight (limits.calls_in_flight)."
            raise Busy("too_many_calls", message, "Wait for some replies.")

    def _refuse(self, id: Any, error: Error) -> None:
        self.subscriber.outbox.append((0, Refusal(id, error)))

    def _admit(self, caller: Caller, name: str | None = None) -> int:
        """Join the world, or raise. Gives the transaction that the greeting waits for. `name` is the session's."""
        desk = self._desk
        desk.tokens.check(caller)
        desk.admit(self, caller.identity, name, admin=caller.admin)
        self.admitted, self._name, self._caller, self.subscriber.caller = True, name, caller, caller
        self._connection = desk.live.connect(caller)
        desk.live.hub.join(self.subscriber)
        return self._gateway.last_tx if self._connection else self._gateway.durable_tx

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
            if frame_bytes > FULL_FRAME_BYTES:
                self._send(frame)
                frame, frame_bytes = [], 0
            started = perf_counter()
            try:
                frame_bytes += self._take_rows(item)
                frame += self._messages_for(item, failure if tx > durable_tx else None)
            except Exception as cause:  # Other connections are waiting for their turn of this.
                ending = cause if isinstance(cause, Error) else as_error(cause)
            if type(item) is Subscribed:
                self.charge(started)
        if results:
            self._answered(200, results)
        self._send(frame)
        if ending is not None:
            self.close(ending)
        elif self._requests:
            self.work()
        return bool(outbox)

    def _send(self, messages: list[Any]) -> None:
        for frame in self._frames_of(messages) if messages and not self._ended else ():
            self.socket.send(frame)

    def _take_rows(self, item: Any) -> int:
        """Gives about how many bytes they are."""
        if isinstance(item, Subscribed):
            self._unsent_rows -= len(item.rows)
            return len(item.rows) * BYTES_PER_WAITING_ROW
        if isinstance(item, Update) and not self._ended:
            self.subscriber.rows_taken += item.rows
            return self._size_of(item)
        return 0

    def _messages_for(self, item: Any, failure: StorageFailed | None) -> list[Any]:
        """Raises the reason to close."""
        if isinstance(item, Result) or (isinstance(item, Refusal) and item.ran):
            self._answered((failure or item.error).status)  # type: ignore[union-attr]
        if self._ended or (failure and isinstance(item, Update)):
            return []
        if failure and isinstance(item, Result | Refusal | Subscribed):
            return self._messages_of(Refusal(item.id, failure))
        if isinstance(item, Error) or failure:
            raise failure or item
        return self._messages_of(item)

    def _answered(self, status: int, count: int = 1) -> None:
        self._in_flight -= count
        self._desk.calls.in_flight -= count
        self._desk.calls.statuses[status] += count
        if 0 < self._answers_until_timed <= count:
            self._desk.calls.latency.add(perf_counter() - self._timed_since)
        self._answers_until_timed -= count

    def finish(self, error: Error) -> None:
        """Take no more requests, and close once those that have run are answered."""
        if not self._ending:
            self._ending = True
            self._requests.clear()
            tx = 0 if isinstance(error, BadRequest | ShuttingDown) or not self.admitted else self._gateway.last_tx
            self.subscriber.outbox.append((tx, error))
            self._desk.notify(self.subscriber)

    def close(self, error: Error) -> None:
        """At once. What is not yet sent never is."""
        if not self._ended:
            self._desk.closings["refused" if isinstance(error, Rejected) else error.code] += 1
            self.end()
            self.socket.close(self._last_frames(error), error)

    def end(self) -> None:
        """The connection has gone, or is going."""
        if self._ended:
            return
        self._ending = self._ended = True
        self._requests.clear()
        if self.admitted:
            self._desk.release(self, self._caller.identity, self._name)
            self._desk.calls.when_free(self._leave_the_world)

    def _leave_the_world(self) -> None:
        try:
            self._desk.live.hub.remove(self.subscriber)
            if self._connection is not None:
                self._desk.live.disconnect(self._connection)
        except (Error, Interrupted):  # The world has closed, or is read-only. The next start ends the connection.
            pass
        self._desk.notify(self.subscriber)


def reason_of(cause: Exception | Interrupted) -> Error:
    return ShuttingDown() if isinstance(cause, Interrupted) else as_error(cause)
