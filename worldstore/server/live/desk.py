"""What all live connections share. It sends each its outbox, as far as that is durable."""

import asyncio
from collections import Counter, deque
from collections.abc import Collection
from contextlib import suppress
from typing import TYPE_CHECKING

from worldstore.errors import Busy, Error, StorageFailed
from worldstore.live.shares import Shares
from worldstore.live.subscriber import Subscriber
from worldstore.server.calls import Calls
from worldstore.server.flusher import Flusher
from worldstore.server.rates import Rates
from worldstore.server.tokens import Tokens
from worldstore.world.gateway import Gateway
from worldstore.world.live_gateway import LiveGateway

if TYPE_CHECKING:
    from worldstore.server.live.session import Session


class Desk:
    """Only the event loop's thread may use it, but for `notify`."""

    def __init__(self, gateway: Gateway, flusher: Flusher, calls: Calls, tokens: Tokens, rates: Rates) -> None:
        self.gateway, self.calls, self.tokens, self.rates = gateway, calls, tokens, rates
        self.limits = gateway.config.limits
        self.loop = asyncio.get_running_loop()
        self.sockets = 0
        self.sessions: set[Session] = set()
        self.closings: Counter[str] = Counter()
        """How many connections the server has ended, by the code of the reason."""
        self.shares = Shares()
        """Of the event loop's time, for starting subscriptions and reading large frames."""
        self._flusher = flusher
        self._by_identity: dict[str, set[Session]] = {}
        self._by_name: dict[tuple[str | None, str], Session] = {}
        self._noticed: deque[Subscriber] = deque()
        self._waiting: set[Session] = set()
        self._soon = self._flushing = False
        self.live = LiveGateway(gateway, self.notify)

    def notify(self, subscriber: Subscriber | None = None) -> None:
        """From any thread. Without a subscriber, it only has what is committed made durable."""
        if subscriber is not None and not subscriber.noticed:
            subscriber.noticed = True
            self._noticed.append(subscriber)
        if not self._soon:
            self._soon = True
            with suppress(RuntimeError):  # The loop has closed.
                self.loop.call_soon_threadsafe(self._take_notice)

    def _take_notice(self) -> None:
        self._soon = False
        noticed = []
        for _ in range(len(self._noticed)):
            subscriber = self._noticed.popleft()
            subscriber.noticed = False
            noticed.append(subscriber.owner)
        self._send(noticed, None)

    def _send(self, sessions: "list[Session]", failure: StorageFailed | None) -> None:
        durable_tx = self.gateway.durable_tx
        self._waiting.update([session for session in sessions if session.send_up_to(durable_tx, failure)])
        if not self._flushing and failure is None and (self._waiting or self.gateway.last_tx > durable_tx):
            self._flushing = True
            self._flusher.durable(self.gateway.last_tx).add_done_callback(self._flushed)

    def _flushed(self, future: "asyncio.Future[None]") -> None:
        self._flushing = False
        waiting, self._waiting = list(self._waiting), set()
        failure = None if future.cancelled() else future.exception()
        if isinstance(failure, StorageFailed):
            with suppress(Error):
                self.live.return_to_durable_state()
        self._send(waiting, failure if isinstance(failure, StorageFailed) else None)

    def admit(self, session: "Session", identity: str | None, name: str | None, *, admin: bool) -> None:
        """An older connection of the same session ends first, so that none of its calls can run after their repeats."""
        if name is not None and (older := self._by_name.get((identity, name))) is not None:
            older.close(Busy("replaced", "The session has connected again."))
        if (
            identity is not None
            and not admin
            and len(self.connections_of(identity)) >= (most := self.limits.connections_per_identity)
        ):
            raise Busy("too_many_connections", f"An identity has at most {most} (limits.connections_per_identity).")
        self.sessions.add(session)
        self._by_identity.setdefault(identity or "", set()).add(session)
        if name is not None and identity is not None:
            self._by_name[identity, name] = session

    def connections_of(self, identity: str | None) -> "Collection[Session]":
        return () if identity is None else self._by_identity.get(identity, ())

    def release(self, session: "Session", identity: str | None, name: str | None) -> None:
        self.sessions.remove(session)
        self._by_identity[identity or ""].remove(session)
        if not self._by_identity[identity or ""]:
            del self._by_identity[identity or ""]
        self._by_name.pop((identity, name or ""), None)

    def close(self) -> None:
        self.live.hub.close()
