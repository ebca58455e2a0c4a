"""One client's subscriptions, and what is waiting to be sent to it."""

from collections import deque
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from worldstore.engine.caller import Caller
from worldstore.live.deltas import Delta

if TYPE_CHECKING:
    from worldstore.live.view import View


@dataclass(slots=True)
class Subscribed:
    """Its `rows` are all inserts. `id` is whatever the adapter knows the request by."""

    id: Any
    tx: int
    rows: Delta


@dataclass(slots=True)
class Update:
    """One transaction, for each subscription that it affects."""

    tx: int
    time: int
    parts: list[tuple[int, Delta]]
    rows: int = 0


@dataclass(slots=True)
class Reset:
    """All subscriptions have ended, as the world is no longer the one that they were of."""

    reason: str


class Subscriber:
    """The writer adds to the right of `outbox`, and one reader takes from the left.

    An item must not be sent before the transaction beside it is durable. An adapter may add items of its own.
    """

    def __init__(self, caller: Caller, owner: Any = None) -> None:
        self.caller = caller
        self.owner = owner
        self.views: dict[int, View] = {}
        self.outbox: deque[tuple[int, Any]] = deque()
        self.rows_added = self.rows_taken = 0
        """Of updates. Each has one writer, so neither needs a lock."""
        self.noticed = False
        """For the reader: whether it has yet to act on a notice of this outbox."""
        self.overflowed = False
        """Set when the outbox had no more room. Its subscriptions have then ended."""
        self.too_costly = False
        """Set when its subscriptions took more than its share of the writer's time. They have then ended."""
        self.size = 0
        """Of all its views."""
        self.account = object()
        """What the writer's time is charged to, if the caller has no identity."""
