"""Numbers a session's calls, and keeps each until it is answered, so that it can be sent again."""

import secrets
import threading
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Any

from msgspec import Raw

from worldstore.errors import Error

MAX_SEQ = 2**32 - 1


@dataclass(slots=True)
class Call:
    id: int
    reducer: str
    arguments: Raw
    future: Future[Any]
    """It is running from when the call is first sent, so cancelling succeeds only if the call will never run."""
    seq: int = 0
    times_sent: int = 0
    declined: bool = False
    """The region that it was last sent to has said that it did not run, so another may be asked."""


def unanswered(future: Future[Any], reason: str) -> Error:
    """For a call whose wait ends without a reply."""
    if future.running() or (future.done() and not future.cancelled()):
        hint = "It may have taken effect, or may yet, at most once. Look before you call again."
        return Error("outcome_unknown", f"The call was sent, and has no answer: {reason}", hint)
    return not_sent(reason)


def not_sent(reason: str) -> Error:
    return Error("not_sent", f"The call was not sent, and never will be: {reason}")


class Calls:
    """Any thread may `add`."""

    def __init__(self) -> None:
        self.session = secrets.token_urlsafe(24)
        self.sent: dict[int, Call] = {}
        """Without an answer, by id, oldest first."""
        self._new: deque[Call] = deque()
        self._again: deque[Call] = deque()
        self._last_seq = 0
        self._lock = threading.Lock()
        self._ended: Error | None = None

    @property
    def needs_new_session(self) -> bool:
        return self._last_seq == MAX_SEQ and not self.sent

    @property
    def may_go_elsewhere(self) -> bool:
        return all(call.declined for call in self.sent.values())

    def add(self, call: Call) -> None:
        with self._lock:
            if self._ended is not None:
                raise self._ended.with_traceback(None)
            self._new.append(call)

    def start_over(self) -> None:
        if self.needs_new_session:
            self.session, self._last_seq = secrets.token_urlsafe(24), 0
        self._again = deque(self.sent.values())

    def to_send(self, most_in_flight: int, *, new: bool = True) -> Iterator[tuple[Call, dict[str, Any]]]:
        while len(self.sent) - len(self._again) < most_in_flight and (call := self._next(new)) is not None:
            call.times_sent, call.declined = call.times_sent + 1, False
            numbers = {"seq": call.seq, "settled": next(iter(self.sent.values())).seq - 1}
            yield call, {"type": "call", "id": call.id, "reducer": call.reducer, "args": call.arguments, **numbers}

    def _next(self, new: bool) -> Call | None:
        if self._again:
            return self._again.popleft()
        while new and self._new and self._last_seq < MAX_SEQ:
            call = self._new.popleft()
            if call.future.set_running_or_notify_cancel():
                self._last_seq = call.seq = self._last_seq + 1
                self.sent[call.id] = call
                return call
        return None

    def end(self, reason: Error) -> None:
        with self._lock:
            self._ended = reason
        sent, self.sent = self.sent, {}
        for call in (*sent.values(), *self._new):
            error = unanswered(call.future, reason.message)
            error.__cause__ = reason
            if call.seq or call.future.set_running_or_notify_cancel():
                call.future.set_exception(error)
        self._new.clear()
