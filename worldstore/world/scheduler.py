"""When schedules run: on a thread in real time, or when they are asked to."""

import logging
import threading
import time
from datetime import timedelta

from worldstore.declare.values import from_micros, to_micros
from worldstore.engine.clock import Clock, ManualClock
from worldstore.engine.engine import Engine
from worldstore.engine.schedule_runner import ScheduleRunner
from worldstore.engine.schedules import span
from worldstore.errors import InvalidArguments, StorageFailed, UsageError

BURST_SECONDS = 0.025
"""No further run starts once the thread has had the writer for this long."""
REST_SHARE = 0.25
"""It then stays away for this share of the time that it took. Python's locks are not fair, so calls would starve."""
MAX_SLEEP_SECONDS = 0.25
"""A clock can be set, and nothing rings for that."""
RETRY_SECONDS = 1

logger = logging.getLogger("worldstore")


class Scheduler:
    def __init__(self, engine: Engine, clock: Clock | None) -> None:
        self._engine = engine
        self._clock = clock
        self.runner = ScheduleRunner(engine)
        self._switching = threading.Lock()
        self._stopping = threading.Event()
        self._thread: threading.Thread | None = None

    def start(self) -> None:
        self._engine.check_usable()
        with self._switching:
            if self._thread is None:
                self._stopping.clear()
                self._thread = threading.Thread(target=self._run, name="worldstore-schedules", daemon=True)
                self._thread.start()

    def stop(self) -> None:
        """Waits for a run that has begun, so never call it with the writer's lock."""
        with self._switching:
            if self._thread is not None:
                self._stopping.set()
                self._engine.bell.ring()
                self._thread.join()
                self._thread = None

    def run_due(self) -> int:
        engine, runner = self._engine, self.runner
        with engine.reading():
            before, now = runner.runs, engine.now()
            while runner.run_next(now):
                pass
            count = runner.runs - before
        engine.wait_durable(engine.last_tx)
        return count

    def advance(self, by: timedelta | float) -> int:
        engine, runner, clock = self._engine, self.runner, self._clock
        if not isinstance(clock, ManualClock):
            raise UsageError("no_manual_clock", "Only a test's clock can be moved.", "Pass clock=ws.ManualClock().")
        with engine.reading():
            try:
                end = clock() + timedelta(microseconds=span("The step", by, 0))
            except OverflowError:
                raise InvalidArguments("out_of_range", "The step would end after the year 9999.") from None
            before = runner.runs
            while (row := runner.next()) is not None and row.due <= to_micros(end):
                clock.set(max(clock(), from_micros(row.due)))
                runner.run_next(row.due)
            clock.set(max(clock(), end))
            runner.save()
            count = runner.runs - before
        engine.wait_durable(engine.last_tx)
        return count

    def counters(self) -> dict[str, float]:
        """It takes no lock."""
        runner, pending = self.runner, len(self._engine.state.by_name["_schedules"])
        totals = {"runs": runner.runs, "failures": runner.failures, "missed": runner.missed}
        return {"pending": pending, **totals, "lateness_seconds": runner.lateness_seconds}

    def _run(self) -> None:
        while not self._stopping.is_set():
            try:
                rest_until, wake_at = self._burst()
                self._engine.wait_durable(self._engine.last_tx)
            except (StorageFailed, UsageError):  # The world is read-only or closed, for good.
                return
            except BaseException:
                logger.exception("The scheduler failed, and will go on.")
                rest_until = wake_at = time.monotonic() + RETRY_SECONDS
            if not self._stopping.wait(rest_until - time.monotonic()):
                self._engine.bell.wait(max(0, wake_at - time.monotonic()))

    def _burst(self) -> tuple[float, float]:
        """Run what is due. Gives until when calls have the writer to themselves, and when to look again."""
        engine = self._engine
        with engine.reading():
            start = time.monotonic()
            while time.monotonic() < start + BURST_SECONDS and self.runner.run_next(engine.now()):
                pass
            row, now, end = self.runner.next(), engine.now(), time.monotonic()
            sleep = MAX_SLEEP_SECONDS if row is None else min((row.due - now) / 1e6, MAX_SLEEP_SECONDS)
            engine.bell.quiet_until = now + int(sleep * 1e6)
        return end + (end - start) * REST_SHARE, end + sleep
