"""The client's side of the live protocol, without I/O.

After a greeting or a reset, messages are held until every subscription is renewed. The driver then calls
`apply_held`, gives `listeners` the pages of the feed that it asks for, and calls `resume`. So the cache goes from one
whole state to the next, and a connection that is lost meanwhile leaves nothing half done.
"""

from collections.abc import Callable, Iterator
from concurrent.futures import Future
from itertools import count
from typing import Any, TypeAlias

import msgspec

from worldstore.client import failures
from worldstore.client.arguments import to_json
from worldstore.client.cache import CacheWriter
from worldstore.client.callbacks import Callbacks, logger
from worldstore.client.calls import Call, Calls, unanswered
from worldstore.client.events import Listener, Listeners
from worldstore.client.frames import Format
from worldstore.client.signatures import Signatures
from worldstore.client.subscription import Subscription
from worldstore.client.values import Read, reader
from worldstore.errors import Busy, Error, InvalidArguments, Moved, quote

MAX_HELD_MESSAGES = 100_000

Message: TypeAlias = dict[str, Any]


class Protocol:
    """One thread uses it, but any may `call`."""

    def __init__(self, format: Format, reader_of: Callable[[Any], Read] = reader) -> None:
        self.format = format
        self.greeting: Message = {}
        self.signatures = Signatures()
        self.calls = Calls()
        self.answers = 0
        callbacks = Callbacks()
        self.writer, self.listeners = CacheWriter(callbacks, reader_of), Listeners(callbacks)
        self._ids = count(1)
        self._subscriptions: dict[int, Subscription] = {}
        self._greeted = False
        self._outbox: list[bytes] = []
        self._asked: set[int] = set()
        """Subscriptions whose answer is still to come on this connection."""
        self._renewing: set[int] = set()
        self._held: list[Message] | None = None
        self._moved: Message | None = None
        self.follow: int | str | None = None
        self.forward: Callable[[Call, Message], None] | None = None
        """Takes over a call that needs an entity of another region, with the `error` that says so."""

    def call(self, reducer: str, arguments: dict[str, Any], future: Future[Any]) -> None:
        if not isinstance(reducer, str):
            raise InvalidArguments("invalid_call", f"A reducer is given by its name, not {quote(reducer)}.")
        encoded = self.format.encode(to_json(arguments, self.signatures.arguments.get(reducer)))
        self.calls.add(Call(next(self._ids), to_json(reducer), msgspec.Raw(encoded), future))

    def subscribe(
        self, request: Message, listener: Listener | None, stop: Callable[[Subscription], None]
    ) -> Subscription:
        id = next(self._ids)
        subscription = self._subscriptions[id] = Subscription(id, request, stop)
        if listener is not None:
            self.listeners.by_id[id] = listener
        if self._greeted:
            self._ask(id)
        return subscription

    def unsubscribe(self, subscription: Subscription) -> None:
        if subscription.active:
            if self._greeted:
                self._outbox.append(self.format.encode({"type": "unsubscribe", "id": subscription._id}))
            with self.writer.transaction():
                self._forget(subscription)

    def hello(self, token: str | None, schema_hash: str | None) -> bytes:
        """Begins a connection. What was held from the last is dropped: the calls in it are answered again."""
        self.disconnected()
        self.calls.start_over()
        hello = {"type": "hello", "token": token, "schema_hash": schema_hash, "session": self.calls.session}
        return self.format.encode(hello if self.follow is None else {**hello, "follow": str(self.follow)})

    def disconnected(self) -> None:
        self._greeted, self._outbox, self._asked, self._renewing, self._held = False, [], set(), set(), None
        self._moved = None

    @property
    def destination(self) -> Message | None:
        """The `region` and `url` to go on to, once no call or event is owed by this one."""
        if self._moved is None or (self._held is not None and self.listeners.have_started):
            return None
        return self._moved if self.calls.may_go_elsewhere else None

    def frames(self) -> list[bytes]:
        """All that can be sent now."""
        return list(self.format.pack(self._requests(), self.greeting["limits"]["frame_bytes"])) if self._greeted else []

    def _requests(self) -> Iterator[bytes]:
        limits = self.greeting["limits"]
        outbox, self._outbox = self._outbox, []
        yield from outbox
        for call, message in self.calls.to_send(limits["calls_per_connection"], new=self._moved is None):
            try:
                yield self.format.encode_request(message, limits["frame_bytes"])
            except Error as error:
                del self.calls.sent[call.id]
                call.future.set_exception(error if call.times_sent == 1 else unanswered(call.future, error.message))

    def receive(self, message: Message) -> None:
        """Raises the reason to leave this connection."""
        match message["type"]:
            case "closed":
                raise failures.from_json(message["status"], message["error"])
            case "greeting":
                self.greeting, self._greeted, self._moved = message, True, message.get("moved")
                self._renew()
            case "moved":
                self._moved = message
            case "reset":
                self.greeting |= {name: message[name] for name in ("schema_hash", "data_hash")}
                self._renew()
            case "subscribed" | "error":
                self._check_is_final(message)
                self._asked.discard(message["id"])
                self._renewing.discard(message["id"])
        if self._held is None:
            self._apply([message])
            self._deliver(message)
        elif len(self._held) < MAX_HELD_MESSAGES:
            self._held.append(message)
        else:
            raise Busy("too_slow", f"{MAX_HELD_MESSAGES} messages came before the subscriptions were renewed.")

    def _check_is_final(self, answer: Message) -> None:
        """A refusal for now is no answer to a repeat, whose first sending may have taken effect, or to a renewal."""
        if answer["type"] == "error":
            error = failures.from_json(answer["status"], answer["error"])
            call = self.calls.sent.get(answer["id"])
            is_repeat = call.times_sent > 1 if call is not None else answer["id"] in self._renewing
            if failures.is_transient(error) and (is_repeat or error.code == "shutting_down"):
                raise error

    def _renew(self) -> None:
        self._held = self._held or []
        # One that is still unanswered will start after the reset.
        for id in [id for id in self._subscriptions if id not in self._asked]:
            self._ask(id)
            self._renewing |= self._asked & {id}

    def _ask(self, id: int) -> None:
        message = {"type": "subscribe", "id": id, **self._subscriptions[id]._request}
        try:
            self._outbox.append(self.format.encode_request(message, self.greeting["limits"]["frame_bytes"]))
            self._asked.add(id)
        except Error as error:
            with self.writer.transaction():
                self._end_subscription(id, error)

    @property
    def is_renewed(self) -> bool:
        """Whether it is time for `apply_held`."""
        return self._held is not None and not self._renewing

    def apply_held(self, schema: dict[str, Any]) -> None:
        self.signatures = Signatures(schema)
        self.writer.know_tables(self.signatures.tables)
        self._apply(self._held or [])

    def resume(self) -> None:
        held, self._held = self._held or [], None
        for message in held:
            self._deliver(message)

    def _apply(self, messages: list[Message]) -> None:
        if len(messages) == 1 and messages[0]["type"] == "result":
            return
        started = []
        with self.writer.transaction():
            for message in messages:
                match message["type"]:
                    case "greeting" | "reset":
                        self.writer.drop_all()
                    case "update":
                        self.writer.update(message, self._subscriptions)
                    case "subscribed" if message["id"] in self._subscriptions:
                        self.writer.subscribed(message)
                        self.listeners.subscribed(message["id"], message["tx"])
                        started.append(self._subscriptions[message["id"]]._started)
                    case "error":
                        self._end_subscription(message["id"], failures.from_json(message["status"], message["error"]))
        for future in started:
            if not future.done():
                future.set_result(None)

    def _deliver(self, message: Message) -> None:
        if message["type"] == "update":
            self.listeners.deliver(message.get("events", ()), self.signatures)
        elif message.get("status") == Moved.status and message["error"]["code"] == "left_behind":
            self.calls.sent[message["id"]].declined = True
        elif message["type"] in ("result", "error") and (call := self.calls.sent.pop(message["id"], None)):
            self.answers += 1
            if message["type"] == "result":
                call.future.set_result(self.signatures.result(call.reducer, message["result"]))
            elif message["status"] == Moved.status and self.forward is not None and "region" in self.greeting:
                self.forward(call, message["error"])
            else:
                call.future.set_exception(failures.from_json(message["status"], message["error"]))
            if self.calls.needs_new_session:
                raise failures.Unavailable("session_ended", "The session has used all its numbers.")

    def _end_subscription(self, id: int, error: Error) -> None:
        if (subscription := self._subscriptions.get(id)) is not None:
            subscription.error = error
            self._forget(subscription)
            if subscription._started.done():
                logger.error("%r could not be renewed: %s", subscription, error)
            else:
                subscription._started.set_exception(error)

    def _forget(self, subscription: Subscription) -> None:
        subscription.active = False
        del self._subscriptions[subscription._id]
        self.listeners.by_id.pop(subscription._id, None)
        self.writer.drop(subscription._id)

    def end(self, reason: Error) -> None:
        """For good. The cache keeps its last state."""
        self.disconnected()
        for subscription in self._subscriptions.values():
            subscription.active = False
            if not subscription._started.done():
                subscription._started.set_exception(reason)
        self.calls.end(reason)
