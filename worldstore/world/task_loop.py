"""The event loop on which tasks run. It has a thread of its own, so a task holds up neither the writer nor a server.

A loop cannot enforce a time limit while a task blocks it. So another thread watches the deadlines, and leaves such a
loop behind for a new one.
"""

import asyncio
import threading
import time
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import TYPE_CHECKING, Any, TypeAlias

from worldstore.engine.task_desk import Attempt
from worldstore.errors import LimitExceeded
from worldstore.world.daemon_pool import DaemonPool
from worldstore.world.task_context import Params, TaskContext

if TYPE_CHECKING:
    import pyarrow as pa

GRACE_SECONDS: float = 1
"""For a task that has been cancelled to end. After that, nothing waits for it."""
MAX_BLOCKED_LOOPS = 8
"""Each keeps a thread. With this many left behind, attempts wait for one to come back."""

Query: TypeAlias = Callable[[str, Params], "pa.Table"]
Report: TypeAlias = Callable[[Attempt, Any, BaseException | None], None]


class TaskLoop:
    """For one thread at a time. Until `close`, `report` is called once for each attempt, on any thread."""

    def __init__(self, query: Query, query_threads: int, report: Report) -> None:
        self._query, self._report = query, report
        self._queries, self._threads = ThreadPoolExecutor(query_threads, "worldstore-task-sql"), DaemonPool()
        self._current = self._new_loop()
        self._blocked: list[_Loop] = []

    def start(self, attempt: Attempt) -> None:
        self._current.start(attempt)

    def cancel(self, attempt: Attempt) -> None:
        for loop in (self._current, *self._blocked):
            loop.cancel(attempt)

    def watch(self) -> None:
        """Call it a few times a second while there are attempts."""
        for loop in (self._current, *self._blocked):
            loop.fail_overdue()
        for loop in self._blocked:
            loop.stop_if_idle()
        self._blocked = [loop for loop in self._blocked if loop.thread.is_alive()]
        if self._current.is_blocked() and len(self._blocked) < MAX_BLOCKED_LOOPS:
            self._blocked.append(old := self._current)
            self._current = self._new_loop()
            for attempt in old.take_waiting():
                self.start(attempt)
            old.stop_if_idle()

    def close(self) -> None:
        for loop in (self._current, *self._blocked):
            loop.stop()
        if self._current.thread is not threading.current_thread():
            self._current.thread.join(2 * GRACE_SECONDS)  # A task may be blocking it.
        self._queries.shutdown(wait=False, cancel_futures=True)

    def _new_loop(self) -> "_Loop":
        return _Loop(self._read, self._threads, self._report)

    async def _read(self, query: str, params: Params) -> "pa.Table":
        return await asyncio.get_running_loop().run_in_executor(self._queries, self._query, query, params)


class _Loop:
    def __init__(
        self, read: Callable[[str, Params], Awaitable["pa.Table"]], threads: DaemonPool, report: Report
    ) -> None:
        self._read, self._report = read, report
        self._loop = asyncio.new_event_loop()
        self._loop.set_default_executor(threads)
        self._lock = threading.Lock()
        self._waiting: dict[Attempt, None] = {}
        self._deadlines: dict[Attempt, float] = {}
        """Of those that have begun. Whichever thread takes one out reports it."""
        self._responsive = threading.Event()
        self._responsive.set()
        self._stopping = False
        self._unwanted: dict[Attempt, asyncio.Future[None]] = {}
        self._supervisors: set[asyncio.Task[None]] = set()
        self.thread = threading.Thread(target=self._run, name="worldstore-task-loop", daemon=True)
        self.thread.start()

    def start(self, attempt: Attempt) -> None:
        with self._lock:
            self._waiting[attempt] = None
        self._soon(self._start, attempt)

    def cancel(self, attempt: Attempt) -> None:
        with self._lock:
            if attempt in self._waiting:
                del self._waiting[attempt]
                self._report(attempt, None, asyncio.CancelledError())
            elif attempt in self._deadlines:
                self._soon(self._cancel, attempt)

    def fail_overdue(self) -> None:
        with self._lock:
            late = time.monotonic() - 2 * GRACE_SECONDS
            overdue = [attempt for attempt, deadline in self._deadlines.items() if deadline < late]
        for attempt in overdue:
            self._end(attempt, None, _timeout(attempt, ", and a task has blocked the event loop"))
        if overdue:
            self._responsive.clear()
            self._soon(self._responsive.set)

    def is_blocked(self) -> bool:
        return not self._responsive.is_set() or not self.thread.is_alive()

    def take_waiting(self) -> list[Attempt]:
        with self._lock:
            waiting, self._waiting = self._waiting, {}
        return list(waiting)

    def stop_if_idle(self) -> None:
        if not self._deadlines:
            self.stop()

    def stop(self) -> None:
        with self._lock:
            self._waiting, self._deadlines = {}, {}
        if not self._stopping:  # A second would cut short the wait for what is cancelled.
            self._stopping = True
            self._soon(self._loop.stop)

    def _soon(self, callback: Callable[..., object], *args: Any) -> None:
        with suppress(RuntimeError):  # It has ended.
            self._loop.call_soon_threadsafe(callback, *args)

    def _run(self) -> None:
        loop = self._loop
        try:
            loop.run_forever()
            left = {*asyncio.all_tasks(loop), loop.create_task(loop.shutdown_asyncgens())}
            for task in left:
                task.cancel()
            loop.run_until_complete(asyncio.wait(left, timeout=GRACE_SECONDS))
        finally:
            loop.close()

    def _start(self, attempt: Attempt) -> None:
        self._supervisors.add(supervisor := self._loop.create_task(self._supervise(attempt)))
        supervisor.add_done_callback(self._supervisors.discard)

    def _cancel(self, attempt: Attempt) -> None:
        if (unwanted := self._unwanted.get(attempt)) and not unwanted.done():
            unwanted.set_result(None)

    async def _supervise(self, attempt: Attempt) -> None:
        """Not `asyncio.timeout`, which a task that catches its cancellation would outlast."""
        self._unwanted[attempt] = self._loop.create_future()
        call = asyncio.create_task(self._call(attempt))
        await asyncio.sleep(0)  # Its time counts from its first step, which another task may hold up.
        ends: list[asyncio.Future[Any]] = [call, self._unwanted[attempt]]
        seconds = self._deadlines.get(attempt, 0) - time.monotonic()
        await asyncio.wait(ends, timeout=max(0, seconds), return_when=asyncio.FIRST_COMPLETED)
        del self._unwanted[attempt]
        if call.done() and not call.cancelled():
            self._end(attempt, *call.result())
            return
        call.cancel()
        await asyncio.wait([call], timeout=GRACE_SECONDS)
        self._end(attempt, None, _timeout(attempt))

    async def _call(self, attempt: Attempt) -> tuple[Any, BaseException | None]:
        with self._lock:
            if attempt not in self._waiting:
                return None, None
            del self._waiting[attempt]
            self._deadlines[attempt] = time.monotonic() + attempt.schema.timeout_seconds
        try:
            context = TaskContext(attempt, self._read)
            return await attempt.task.function(context, **attempt.arguments), None
        except GeneratorExit:
            raise
        except BaseException as error:  # A `SystemExit` would end the loop for every task.
            return None, error

    def _end(self, attempt: Attempt, result: Any, error: BaseException | None) -> None:
        with self._lock:
            if self._deadlines.pop(attempt, None) is not None:
                self._report(attempt, result, error)


def _timeout(attempt: Attempt, more: str = "") -> LimitExceeded:
    return LimitExceeded("task_timeout", f"It took more than {attempt.schema.timeout_seconds:g} seconds{more}.")
