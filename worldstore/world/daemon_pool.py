"""Threads for a task's `asyncio.to_thread`."""

import threading
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from typing import Any

MAX_THREADS = 64


class DaemonPool(ThreadPoolExecutor):
    """Python waits for a `ThreadPoolExecutor`'s threads at exit, so one stuck call would keep a stopped server alive.

    asyncio accepts only that class, of which this uses nothing. A thread ends when it finds no work.
    """

    def __init__(self) -> None:
        super().__init__(1)
        self._lock = threading.Lock()
        self._waiting: deque[tuple[Future[Any], Callable[[], Any]]] = deque()
        self._working = 0

    def submit(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        future: Future[Any] = Future()
        with self._lock:
            if self._working < MAX_THREADS:
                threading.Thread(target=self._work, name="worldstore-task-thread", daemon=True).start()
                self._working += 1
            else:  # While every thread is stuck, calls that have timed out would pile up.
                while self._waiting and self._waiting[0][0].cancelled():
                    self._waiting.popleft()
            self._waiting.append((future, partial(function, *args, **kwargs)))
        return future

    def _work(self) -> None:
        while True:
            with self._lock:
                if not self._waiting:
                    self._working -= 1
                    return
                future, call = self._waiting.popleft()
            if future.set_running_or_notify_cancel():
                try:
                    future.set_result(call())
                except BaseException as error:
                    future.set_exception(error)
