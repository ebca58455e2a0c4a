"""Running the user's functions, in order, so that none can harm the client."""

import inspect
import logging
from collections import deque
from collections.abc import Callable
from typing import Any, TypeVar

from worldstore.errors import UsageError, quote

logger = logging.getLogger("worldstore.client")

Callback = TypeVar("Callback", bound=Callable[..., object])


def checked(callback: Callback) -> Callback:
    if not callable(callback) or inspect.iscoroutinefunction(callback):
        message = f"A callback is a plain function, not {quote(callback)}."
        raise UsageError("invalid_callback", message, "To await something, start a task from one.")
    return callback


class Callbacks:
    """Those that a callback causes, as by unsubscribing, wait until the ones already due have run."""

    def __init__(self) -> None:
        self._due: deque[tuple[Callable[..., object], tuple[Any, ...]]] = deque()
        self._running = False

    def add(self, callback: Callable[..., object], *arguments: Any) -> None:
        self._due.append((callback, arguments))

    def run(self) -> None:
        if self._running:
            return
        self._running = True
        try:
            while self._due:
                callback, arguments = self._due.popleft()
                try:
                    callback(*arguments)
                except Exception:
                    logger.exception("The callback %s raised.", getattr(callback, "__qualname__", "given"))
        finally:
            self._running = False
