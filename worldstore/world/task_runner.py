"""When tasks run, and messages that a world sends to itself: on a thread in real time, or when they are asked to."""

import logging
import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from worldstore.engine import outbox
from worldstore.engine.caller import ADMIN_CALLER
from worldstore.engine.engine import Engine
from worldstore.engine.regions.post import Post
from worldstore.engine.task_desk import Attempt, TaskDesk
from worldstore.errors import StorageFailed, UsageError
from worldstore.tables.index import Span
from worldstore.world.reader import LazySql
from worldstore.world.scheduler import MAX_SLEEP_SECONDS, REST_SHARE, RETRY_SECONDS
from worldstore.world.task_context import Params

if TYPE_CHECKING:
    import pyarrow as pa

    from worldstore.world.task_loop import TaskLoop

logger = logging.getLogger("worldstore")


class TaskRunner:
    def __init__(self, engine: Engine, sql: LazySql, post: Post) -> None:
        self._engine, self._sql, self._post = engine, sql, post
        self.desk = TaskDesk(engine)
        self._ended: deque[tuple[Attempt, Any, BaseException | None]] = deque()
        self._loop: TaskLoop | None = None
        self._switching = threading.Lock()
        self._stopping = threading.Event()
        self._thread: threading.Thread | None = None
        self._sizes = {"pending": 0, "dead": 0}
        self._counted_at: object = None

    def start(self) -> None:
        self._engine.check_usable()
        with self._switching:
            if self._thread is None:
                self._thread = threading.Thread(target=self._run, name="worldstore-tasks", daemon=True)
                self._thread.start()

    def stop(self) -> None:
        """Results that have come are applied, and the other attempts are cancelled. Never call it with the lock."""
        self._stopping.set()
        self._engine.task_bell.ring()
        with self._switching:
            if self._thread is not None:
                self._stopping.set()  # Another thread's `stop` may have come in between.
                self._thread.join()
                self._thread = None
            try:
                self._keep_last_outcomes()
            finally:
                self._give_up()
                self._stopping.clear()

    def run_due(self) -> int:
        engine, desk = self._engine, self.desk
        engine.check_usable()
        with self._switching:
            if self._thread is not None:
                raise UsageError("tasks_running", "Tasks already run on their thread.", "Call stop_tasks first.")
            with engine.viewing() as work:
                before, now, last_id = desk.totals["attempts"], engine.now(), outbox.last_id(work)
            tried: set[int] = set()
            try:
                while self._post.deliver_locally(last_id):
                    pass
                while not self._stopping.is_set():
                    self._turn(now, lambda id: id <= last_id and id not in tried)
                    tried.update(desk.out)
                    if desk.next_due is None or desk.next_due > now:
                        if not desk.out:
                            break
                        engine.task_bell.wait(MAX_SLEEP_SECONDS)
            except BaseException:
                self._give_up()
                raise
            return desk.totals["attempts"] - before

    def counters(self) -> dict[str, int]:
        """It never waits: while the writer is busy, it gives the sizes that it last saw."""
        with self._engine.unless_busy() as free:
            state = self._engine.state
            if free and self._counted_at != state.tx:
                index = state.by_name["_outbox"].indexes[1]
                dead, pending = index.count(Span.of([outbox.DEAD])), index.count(outbox.TASKS)
                self._sizes, self._counted_at = {"pending": pending, "dead": dead}, state.tx
        return {**self.desk.totals, **self._sizes, "running": len(self.desk.out)}

    def _run(self) -> None:
        engine, desk = self._engine, self.desk
        while not self._stopping.is_set():
            sleep = MAX_SLEEP_SECONDS
            try:
                if desk.out or self._ended or len(engine.state.by_name["_outbox"]):
                    start, delivered = time.thread_time(), self._post.deliver_locally()
                    self._stopping.wait((time.thread_time() - start + self._turn(engine.now())) * REST_SHARE)
                    sleep = 0 if delivered else sleep
                    sleep = sleep if desk.next_due is None else min(sleep, (desk.next_due - engine.now()) / 1e6)
            except (StorageFailed, UsageError):  # The world is read-only or closed, for good.
                self._give_up()
                return
            except BaseException:
                logger.exception("The task runner failed, and will go on.")
                self._give_up()
                self._stopping.wait(RETRY_SECONDS)
            if not self._stopping.is_set() and engine.task_bell.wait(max(0, sleep)):
                engine.usable()  # It rings from inside a transaction, whose end this waits for.

    def _keep_last_outcomes(self) -> None:
        if self._loop is not None:
            with suppress(StorageFailed, UsageError):
                self._take_outcomes()
                self._engine.wait_durable(self._engine.last_tx)

    def _turn(self, until: int, admits: Callable[[int], bool] = bool) -> float:
        """Gives for how many seconds it had the writer."""
        engine, desk, start = self._engine, self.desk, time.thread_time()
        if self._loop is not None:
            self._loop.watch()
        self._take_outcomes()
        with engine.reading():
            if engine.log.failure is not None:  # No result could be kept, and a task may cost money.
                raise engine.log.error()
            for attempt in [each for each in desk.out.values() if not desk.is_wanted(each)]:
                self._running_loop().cancel(attempt)
            attempts, tx = desk.take(until, admits), engine.last_tx
        seconds = time.thread_time() - start
        engine.wait_durable(tx)  # The outside world must not act on a transaction that a crash could take back.
        for attempt in attempts:
            self._running_loop().start(attempt)
        return seconds

    def _take_outcomes(self) -> None:
        while self._ended:
            self.desk.finish(*self._ended.popleft())

    def _running_loop(self) -> "TaskLoop":
        if self._loop is None:
            from worldstore.world.task_loop import TaskLoop

            self._loop = TaskLoop(self._query, self._engine.module.config.limits.read_threads, self._report)
        return self._loop

    def _query(self, query: str, params: Params) -> "pa.Table":
        return self._sql().query(query, params, caller=ADMIN_CALLER).table

    def _report(self, attempt: Attempt, result: Any, error: BaseException | None) -> None:
        self._ended.append((attempt, result, error))
        self._engine.task_bell.ring()

    def _give_up(self) -> None:
        loop, self._loop = self._loop, None
        if loop is not None:
            loop.close()
        self.desk.out.clear()
        self._ended.clear()
