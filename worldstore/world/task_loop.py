"""The event loop on which tasks run. It has a thread of its own, so a task holds up neither the writer nor a server."""

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING, Any, TypeAlias

from worldstore.engine.task_desk import Attempt
from worldstore.errors import LimitExceeded
from worldstore.world.task_context import Params, TaskContext

if TYPE_CHECKING:
    import pyarrow as pa

GRACE_SECONDS = 1
"""For a task that has been cancelled to end. After that, nothing waits for it."""

Query: TypeAlias = Callable[[str, Params], "pa.Table"]
Report: TypeAlias = Callable[[Attempt, Any, BaseException | None], None]


class TaskLoop:
    """Any thread may call its methods. `report` is called on the loop's, once for each attempt that was started."""

    def __init__(self, query: Query, query_threads: int, report: Report) -> None:
        self._query, self._report = query, report
        self._queries = ThreadPoolExecutor(query_threads, "worldstore-task-sql")
        self._loop = asyncio.new_event_loop()
        self._unwanted: dict[Attempt, asyncio.Future[None]] = {}
        self._supervisors: set[asyncio.Task[None]] = set()
        self._thread = threading.Thread(target=self._run, name="worldstore-task-loop", daemon=True)
        self._thread.start()

    def start(self, attempt: Attempt) -> None:
        self._loop.call_soon_threadsafe(self._start, attempt)

    def cancel(self, attempt: Attempt) -> None:
        self._loop.call_soon_threadsafe(self._cancel, attempt)

    def close(self) -> None:
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join(2 * GRACE_SECONDS)  # A task may be blocking the loop.
        self._queries.shutdown(wait=False, cancel_futures=True)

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
        self._unwanted[attempt] = self._loop.create_future()
        self._supervisors.add(supervisor := self._loop.create_task(self._supervise(attempt)))
        supervisor.add_done_callback(self._supervisors.discard)

    def _cancel(self, attempt: Attempt) -> None:
        if (unwanted := self._unwanted.get(attempt)) and not unwanted.done():
            unwanted.set_result(None)

    async def _supervise(self, attempt: Attempt) -> None:
        """Not `asyncio.timeout`, which a task that catches its cancellation would outlast."""
        seconds, call = attempt.schema.timeout_seconds, asyncio.create_task(self._call(attempt))
        ends: list[asyncio.Future[Any]] = [call, self._unwanted[attempt]]
        await asyncio.wait(ends, timeout=seconds, return_when=asyncio.FIRST_COMPLETED)
        del self._unwanted[attempt]
        if call.done() and not call.cancelled():
            self._report(attempt, *call.result())
            return
        call.cancel()
        await asyncio.wait([call], timeout=GRACE_SECONDS)
        self._report(attempt, None, LimitExceeded("task_timeout", f"It took more than {seconds:g} seconds."))

    async def _read(self, query: str, params: Params) -> "pa.Table":
        return await self._loop.run_in_executor(self._queries, self._query, query, params)

    async def _call(self, attempt: Attempt) -> tuple[Any, BaseException | None]:
        try:
            context = TaskContext(attempt, self._read)
            return await attempt.task.function(context, **attempt.arguments), None
        except GeneratorExit:
            raise
        except BaseException as error:  # A `SystemExit` would end the loop for every task.
            return None, error
