"""A subscription as its owner sees it, and the events that one may deliver."""

from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from worldstore.client.values import Row
from worldstore.errors import Error


@dataclass(frozen=True)
class Event:
    sequence: int
    tx: int
    time: datetime
    kind: str
    tags: tuple[str, ...]
    payload: Row


class Subscription:
    """It is renewed after every reconnection and reset, until it ends."""

    def __init__(self, id: int, request: dict[str, Any], stop: Callable[["Subscription"], None]) -> None:
        self.active = True
        self.error: Error | None = None
        """Why it ended, if the server refused to renew it."""
        self._id, self._request, self._stop = id, request, stop
        self._started: Future[None] = Future()

    def unsubscribe(self) -> None:
        """Its rows leave the cache at once, but for those that another subscription has. A callback may call it."""
        self._stop(self)

    def __repr__(self) -> str:
        return f"<Subscription {self._request}{'' if self.active else ', ended'}>"
