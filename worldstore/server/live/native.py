"""`WS /v1/live`: the server's own protocol."""

from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import suppress
from time import perf_counter
from typing import Any

from websockets.http11 import Request as Handshake

from worldstore.engine.caller import ANONYMOUS
from worldstore.errors import Error, InvalidArguments
from worldstore.live.hub import Query, Request
from worldstore.live.subscriber import Reset, Subscribed, Update
from worldstore.server.calls import Interrupted
from worldstore.server.failures import BadRequest, KeysPending, Outdated, as_error, error_to_json
from worldstore.server.live import messages
from worldstore.server.live.desk import Desk
from worldstore.server.live.follower import Follower
from worldstore.server.live.messages import Call, Hello, Invalid, Message, Subscribe, Unread, Unsubscribe
from worldstore.server.live.replies import FORMATS, JSON, Format, Result
from worldstore.server.live.session import Refusal, Session, Socket, reason_of
from worldstore.server.tokens import check_may_read
from worldstore.server.whereabouts import read_target
from worldstore.world.border import Target
from worldstore.world.gateway import Outcome
from worldstore.world.live_gateway import session_key

PATH = "/v1/live"


class NativeEndpoint:
    subprotocols = tuple(FORMATS)

    def __init__(self, desk: Desk) -> None:
        self._desk = desk

    def takes(self, path: str) -> bool:
        return path == PATH

    def open(self, handshake: Handshake, subprotocol: str | None, socket: Socket) -> Session:
        if "?" in handshake.path:
            raise BadRequest("unknown_parameter", f"{PATH} takes no query parameters.", "The token goes in the hello.")
        scheme, _, token = next(iter(handshake.headers.get_all("authorization")), "").partition(" ")
        return NativeSession(
            self._desk, socket, FORMATS.get(subprotocol or "", JSON), token.strip() if scheme else None
        )


class NativeSession(Session):
    call_class = Call

    def __init__(self, desk: Desk, socket: Socket, format: Format, token: str | None) -> None:
        """`token` is that of the handshake's header, which one in the hello replaces."""
        super().__init__(desk, socket, binary=format.binary)
        self._format, self._token = format, token
        self._hello = Hello()
        self._follower: Follower | None = None
        self._may_fetch = True

    def _read_frame(self, frame: bytes, *, binary: bool) -> list[Message | Unread]:
        if binary != self.binary:
            raise BadRequest("invalid_frame", "JSON goes in text frames, and msgpack in binary ones.")
        return messages.read_frame(frame, binary=binary)

    def _call(self, most: int, until: float) -> None:
        if self._follower is None:
            self._run(most, until)
            return
        call, session = self._requests[0], self._hello.session
        with self._desk.live.between_transactions():
            self._follower.admit(call.key if call.seq is None else session_key(session or ""), call.seq or 0)
            self._run(1, until)

    def _run(self, most: int, until: float) -> None:
        requests, gateway, outbox = self._requests, self._gateway, self.subscriber.outbox
        first, take = requests[0], requests.popleft

        def answer(outcome: Outcome) -> None:
            tx, result = outcome
            outbox.append((tx, Result(take().id, tx, result)))

        if first.seq is not None:
            answer(self._call_once(first, first.seq))
        elif first.key is not None:
            answer(gateway.call(self._caller, first.reducer, first.args, first.key))
        else:
            gateway.call_each(self._caller, _without_keys(requests, most), answer, until - perf_counter())

    def _call_once(self, call: Call, number: int) -> Outcome:
        if (session := self._hello.session) is None or call.key is not None or call.settled >= number:
            message = "A call with seq needs a session in the hello, no key, and a settled that is below it."
            raise InvalidArguments("invalid_message", message)
        return self._desk.live.call_once(self._caller, call.reducer, call.args, session, number, call.settled)

    def _handle(self, request: Message | Invalid | Unread) -> None:
        if isinstance(request, Unread):
            self._read(request)
        elif isinstance(request, Hello) or not self.admitted:
            self._greet(request)
        else:
            self._answer(request)

    def _read(self, unread: Unread) -> None:
        try:
            request = messages.read_one(unread.given)
        except Error as error:
            self.finish(error)
            return
        self._handle(request) if isinstance(request, Invalid) else self._requests.appendleft(request)

    def _answer(self, request: Call | Subscribe | Unsubscribe | Invalid) -> None:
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
            self._refuse(request.id, as_error(cause))
        self.charge(started)

    def _greet(self, hello: Message | Invalid) -> None:
        desk = self._desk
        try:
            if not isinstance(hello, Hello) or self.admitted:
                raise BadRequest("invalid_message", "The first message is a hello, and no other is.")
            token = self._token if hello.token is None else hello.token
            caller = ANONYMOUS if token is None else desk.tokens.caller(token.encode(errors="replace"), self._may_fetch)
            check_may_read(caller, desk.limits)
            self._hello = hello
            self._check_schema()
            target = None if hello.follow is None else read_target(str(hello.follow))
            tx = self._admit(caller, hello.session)
            place = self._follow(target)
        except KeysPending as pending:
            self._may_fetch = False
            self._retry_after(hello, pending.fetched)
            return
        except (Exception, Interrupted) as cause:
            self.finish(reason_of(cause))
            return
        names = ("frame_bytes", "calls_per_connection", "subscriptions_per_client")
        greeting = {
            "type": "greeting",
            "version": messages.VERSION,
            "identity": caller.identity and str(caller.identity),
            "tx": tx,
            **self._hashes(),
            "limits": {name: getattr(desk.limits, name) for name in names},
        }
        self.subscriber.outbox.append((self._gateway.last_tx if place.get("moved") else tx, greeting | place))

    def _follow(self, target: Target | None) -> dict[str, Any]:
        """Gives what a region adds to the greeting."""
        if self._gateway.border.directory is None:
            return {}
        if target is not None:
            self._follower = Follower(self._desk, self.subscriber, target)
        return {"region": self._gateway.config.region, "moved": self._follower and self._follower.start()}

    def _leave_the_world(self) -> None:
        if self._follower is not None:
            with suppress(Error):  # The world has closed.
                self._follower.stop()
        super()._leave_the_world()

    def _hashes(self) -> dict[str, str]:
        return dict(zip(("schema_hash", "data_hash"), self._desk.live.hashes(), strict=True))

    def _check_schema(self) -> None:
        if self._hello.schema_hash not in (None, present := self._desk.live.hashes()[0]):
            message = f"The client is outdated: it was made for another schema than the world's, which is {present}."
            raise Outdated("outdated_client", message, "Update the client.")

    def _size_of(self, update: Update) -> int:
        return self._format.size(update, self._desk.limits.client_queue_bytes)

    def _messages_of(self, item: Any) -> list[Any]:
        if isinstance(item, Update):
            return [self._format.update(item)]
        if isinstance(item, Refusal):
            return [{"type": "error", "id": item.id, **self._described(item.error)}]
        if isinstance(item, Reset):
            self._check_schema()
            if self._follower is not None:
                self._follower.look_soon()
            return [{"type": "reset", "reason": item.reason, **self._hashes()}]
        return [self._format.subscribed(item) if isinstance(item, Subscribed) else item]

    def _described(self, error: Error) -> dict[str, Any]:
        return {"status": error.status, "error": error_to_json(self._gateway.border.signpost(error), self._caller)}

    def _frames_of(self, messages: list[Any]) -> Sequence[bytes]:
        return (self._format.encode(messages),)

    def _last_frames(self, error: Error) -> Sequence[bytes]:
        return self._frames_of([{"type": "closed", **self._described(error)}])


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
