"""Runs what is due. A run and the change to its row are one transaction, so a crash never repeats or loses one."""

import logging
from functools import partial

from worldstore.declare import types as t
from worldstore.declare.builtin import ScheduleFailed
from worldstore.engine import held_schedules, schedules
from worldstore.engine.caller import ADMIN_CALLER
from worldstore.engine.crash_reports import Run, discreet_message
from worldstore.engine.engine import Engine
from worldstore.engine.quiet_log import QuietLog
from worldstore.engine.reducer import Bound, Reducer
from worldstore.engine.schedules import Schedule
from worldstore.engine.transaction import Transaction
from worldstore.errors import Error, StorageFailed
from worldstore.tables.index import Span

TICK_MICROSECONDS = 1_000_000
"""An interval shorter than this is a tick. A run of one that writes nothing is noted only in memory."""
MAX_UNSAVED_MICROSECONDS = 5_000_000
MAX_UNSAVED_TICKS = 64
"""Finding the next run walks over these."""
MAX_ERROR_CHARACTERS = 1000


class ScheduleRunner:
    """Call its methods within `engine.reading()`. None waits for the disk."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self.runs = self.failures = self.missed = 0
        self.lateness_seconds = 0.0
        """Of the last run."""
        self._unsaved: dict[int, tuple[Schedule, int, int]] = {}
        """For an idle tick: its stored row, and the `due` and `since` that it would have by now."""
        self._failures = QuietLog()

    def next(self) -> Schedule | None:
        """The earliest, and of those the oldest."""
        table, rows = self._engine.state.by_name["_schedules"], []
        for entry in table.indexes[1].scan(Span.of([False])):
            stored = Schedule(*table.read(entry[-1]) or ())
            rows.append(self._current(stored))
            if rows[-1] is stored:
                break
        return min(rows, key=lambda row: (row.due, row.id), default=None)

    def run_next(self, until: int) -> bool:
        """Gives whether one was due by then. Raises only `StorageFailed`."""
        engine, row = self._engine, self.next()
        if row is None or row.due > until:
            return False
        try:
            with engine.viewing() as work:
                reducer, _, bound = held_schedules.bind(work, row)
        except Error as error:
            engine.run_own("world.hold_schedule", lambda tx: held_schedules.check(tx._work, row.id))
            self._log(row, "does not fit the code, and is held", error)
        else:
            self._run(row, reducer, bound)
        return True

    def save(self) -> None:
        """Bring the rows of idle ticks up to date."""

        def write(tx: Transaction) -> None:
            for stored in filter(None, (schedules.read(tx._work, id) for id in self._unsaved)):
                schedules.write(tx._work, self._current(stored))

        if self._unsaved:
            self._engine.run_own("world.idle_ticks", write)
            self._unsaved.clear()

    def _current(self, stored: Schedule) -> Schedule:
        """A row that has been rescheduled, or restored to another time, has nothing unsaved."""
        was, due, since = self._unsaved.get(stored.id, (stored, None, 0))
        same = (was.due, was.since, was.every) == (stored.due, stored.since, stored.every)
        return stored._replace(due=due, since=since) if due is not None and same else stored

    def _run(self, row: Schedule, reducer: Reducer, bound: Bound) -> None:
        engine, idle = self._engine, list[tuple[Schedule, int, int]]()

        def run(tx: Transaction) -> None:
            work, stored = tx._work, schedules.read(tx._work, row.id)
            if stored is None or self._current(stored) != row:  # An archive policy has just changed it.
                return
            work.more().dt = max(0, work.now - row.since) / 1e6
            # First, so that the reducer can cancel or replace its own schedule.
            moved = move_on(tx, row)
            if moved is not None and self._may_stay_unsaved(stored, work.now):
                work.more().dispensable = [(work.schedules.id, row.id, tuple(moved))]
                idle.append((stored, moved.due, moved.since))
            reducer.run(tx, **bound[0])

        late = max(0, engine.now() - row.due)
        self.runs, self.lateness_seconds = self.runs + 1, late / 1e6
        self.missed += late // row.every if row.every else 0
        what = Run("schedule", reducer.name, bound[1], row.id)
        try:
            engine.run_as(ADMIN_CALLER, reducer.name, run, reducer.name, bound[1], run=what)
        except StorageFailed:
            raise
        except Error as error:
            self.failures += 1
            if bound[1] is None:  # What it says may quote the private arguments.
                error.message, error.hint, error.__cause__ = discreet_message(what, error), None, None
            self._log(row, "failed, and was rolled back", error)
            engine.run_own("world.schedule_failed", partial(_note_failure, row, error))
        if idle:
            self._unsaved[row.id] = idle[0]
        table = engine.state.by_name["_schedules"]
        self._unsaved = {id: each for id, each in self._unsaved.items() if _is_at(table.read(id), each[0])}

    def _may_stay_unsaved(self, stored: Schedule, now: int) -> bool:
        has_room = stored.id in self._unsaved or len(self._unsaved) < MAX_UNSAVED_TICKS
        return has_room and (stored.every or 0) < TICK_MICROSECONDS and now - stored.since < MAX_UNSAVED_MICROSECONDS

    def _log(self, row: Schedule, what: str, error: Error) -> None:
        text = f"Schedule {row.id} ({row.reducer}) {what}: {error}"
        self._failures.write(logging.ERROR, row.reducer, text, error.__cause__, error.failure_id)


def _is_at(cells: t.Cells | None, row: Schedule) -> bool:
    return cells is not None and Schedule(*cells).due == row.due


def move_on(tx: Transaction, row: Schedule) -> Schedule | None:
    """To the first point of its grid after now. This one run stands for any that were missed."""
    work = tx._work
    now = max(work.now, row.due)  # The clock may just have gone back.
    if row.every is None or (due := now + row.every - (now - row.due) % row.every) > t.TimeType.high:
        schedules.delete(work, row.id)
        return None
    schedules.write(work, moved := row._replace(due=due, since=now))
    return moved


def _note_failure(row: Schedule, error: Error, tx: Transaction) -> None:
    message = f"{error.code}: {error.message}"[:MAX_ERROR_CHARACTERS]
    if move_on(tx, row._replace(failures=row.failures + 1, error=message)) is None:
        tx.emit(ScheduleFailed(row.id, row.key, row.reducer, row.arguments, message))
