"""Group commit for the event loop: one thread waits for the disk on behalf of every reply."""

import asyncio
import contextlib
import threading
import time
from collections.abc import Callable
from queue import SimpleQueue

from worldstore.errors import StorageFailed
from worldstore.world.gateway import Gateway

_Group = list[tuple[int, "asyncio.Future[None]"]]


class Flusher:
    """Only the event loop's thread may use it. Those who come during one flush share the next."""

    def __init__(self, gateway: Gateway, on_flush: Callable[[float], None]) -> None:
        """`on_flush` is given the seconds that each flush took."""
        self._gateway = gateway
        self._on_flush = on_flush
        self._loop = asyncio.get_running_loop()
        self._waiting: _Group = []
        self._flushing = False
        self._groups: SimpleQueue[_Group | None] = SimpleQueue()
        threading.Thread(target=self._run, name="worldstore-flusher", daemon=True).start()

    def durable(self, tx: int) -> "asyncio.Future[None]":
        """Done once `tx` is durable, or fails with `StorageFailed`. Ask in order of `tx`."""
        future = self._loop.create_future()
        self._waiting.append((tx, future))
        if not self._flushing:
            self._flushing = True
            # Not at once, so that the calls that arrived with this one run first.
            self._loop.call_soon(self._hand_over)
        return future

    def close(self) -> None:
        self._groups.put(None)

    def _hand_over(self) -> None:
        group, self._waiting = self._waiting, []
        self._groups.put(group)

    def _run(self) -> None:
        while (group := self._groups.get()) is not None:
            started, failure = time.perf_counter(), None
            try:
                self._gateway.wait_durable(group[-1][0])
            except StorageFailed as error:
                failure = error
            except Exception as error:  # The thread must live, or every reply would hang.
                failure = StorageFailed("storage_failed", f"A commit failed ({type(error).__name__}).")
            self._on_flush(time.perf_counter() - started)
            with contextlib.suppress(RuntimeError):  # The loop has closed.
                self._loop.call_soon_threadsafe(self._wake, group, failure)

    def _wake(self, group: _Group, failure: StorageFailed | None) -> None:
        durable_tx = self._gateway.durable_tx
        # A flush takes all that is queued when it starts, so it may have covered some who came after the hand-over.
        group += [waiter for waiter in self._waiting if waiter[0] <= durable_tx]
        self._waiting = [waiter for waiter in self._waiting if waiter[0] > durable_tx]
        for tx, future in group:
            if future.cancelled():
                continue
            if failure is None or tx <= durable_tx:
                future.set_result(None)
            else:
                future.set_exception(StorageFailed(failure.code, failure.message, failure.hint))
        self._flushing = bool(self._waiting)
        if self._flushing:
            self._hand_over()
