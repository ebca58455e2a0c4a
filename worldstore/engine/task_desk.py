"""Hands out attempts at the tasks that are due, and takes their outcomes.

An attempt leaves no trace until it ends, so one that a crash cuts short is simply made again. Its outcome, the call of
`then` and the end of its row are one transaction.
"""

import hashlib
import logging
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import msgspec

from worldstore.declare.tasks import TaskSchema
from worldstore.engine import outbox, stored_arguments, tasks
from worldstore.engine.caller import ADMIN_CALLER
from worldstore.engine.crash_reports import Run
from worldstore.engine.engine import Engine
from worldstore.engine.outbox import Entry
from worldstore.engine.quiet_log import QuietLog
from worldstore.engine.reducer import Reducer
from worldstore.engine.transaction import Transaction
from worldstore.errors import Error, NotFound, Rejected, StorageFailed

MAX_BACKOFF_SECONDS = 3600
JITTER = 0.25
"""Up to this share of a wait is taken off, so that tasks that failed together do not return together."""
MAX_SETTLED_AT_ONCE = 64
"""Of the entries that need no attempt, in one hold of the writer's lock."""


@dataclass(frozen=True, eq=False)
class Attempt:
    entry: Entry
    schema: TaskSchema
    task: Reducer
    arguments: Mapping[str, Any]
    key: str
    restores: int


class TaskDesk:
    """None of its methods waits for the disk. An attempt may start once the state that gave it is durable."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self.out: dict[int, Attempt] = {}
        self.totals = dict.fromkeys(("attempts", "failures", "refused"), 0)
        self.next_due: int | None = None
        """When `take` would next give something, unless an attempt ends first."""
        self._log = QuietLog()

    def take(self, until: int, admits: Callable[[int], bool] = bool) -> list[Attempt]:
        """As many as each task's concurrency allows, of those whose id it `admits`."""
        with self._engine.reading():
            attempts, settled = [], 0
            for entry in self._due(until, admits):
                if settled >= MAX_SETTLED_AT_ONCE:
                    self.next_due = until
                    break
                if attempt := self._prepare(entry):
                    attempts.append(attempt)
                    self.out[entry.id] = attempt
                else:
                    settled, self.next_due = settled + 1, until
            self.totals["attempts"] += len(attempts)
            return attempts

    def is_wanted(self, attempt: Attempt) -> bool:
        """Not after a restore, whose state it has not seen, nor once it has been cancelled."""
        with self._engine.viewing() as work:
            return attempt.restores == self._engine.restores and work.has(work.outbox, attempt.entry.id)

    def abandon(self, attempt: Attempt) -> None:
        if self.out.get(attempt.entry.id) is attempt:
            del self.out[attempt.entry.id]

    def finish(self, attempt: Attempt, result: Any = None, error: BaseException | None = None) -> bool:
        """Gives whether the outcome was taken."""
        with self._engine.reading():
            is_current = self.out.get(attempt.entry.id) is attempt and self.is_wanted(attempt)
            self.abandon(attempt)
            if not is_current:
                self.totals["refused"] += 1
                return False
            try:
                text = None if error is not None else self._result_text(attempt, result)
            except Exception as wrong:
                text, error = None, wrong
            if error is None:
                self._apply(attempt.entry._replace(result=text))
            else:
                self._fail(attempt, error)
            return True

    def _due(self, until: int, admits: Callable[[int], bool]) -> list[Entry]:
        busy, found, later = Counter(each.entry.target for each in self.out.values()), [], []
        with self._engine.viewing() as work:
            for lane in filter(outbox.is_task, outbox.lanes(work)):
                schema = work.module.tasks.get(lane)
                room = (schema.concurrency if schema else MAX_SETTLED_AT_ONCE) - busy[lane]
                for due, id in outbox.queue(work, lane):
                    if room <= 0 or due > until:
                        later += [due] if room > 0 else []
                        break
                    if id not in self.out and admits(id) and (entry := outbox.read(work, id)):
                        found.append(entry)
                        room -= 1
        self.next_due = min(later, default=None)
        return found

    def _prepare(self, entry: Entry) -> Attempt | None:
        """One that has its result already, or that the code no longer fits, is settled here."""
        engine = self._engine
        with engine.viewing() as work:
            task, is_there = work.tasks().get(entry.target), work.has(work.outbox, entry.id)
        if not is_there:  # The `then` of one before it has cancelled it.
            return None
        if entry.result is not None:
            self._apply(entry)
            return None
        try:
            if task is None:
                raise NotFound("unknown_task", f"There is no task {entry.target!r}.")
            if entry.arguments is None:
                raise NotFound("missing_argument", "Its arguments have history=False, so the archive lacks them.")
            arguments = task.bind_json(stored_arguments.from_text(task, entry.arguments))[0]
        except Exception as error:  # A record's defaults are the world's code.
            self._bury(entry, "does not fit the code", error)
            return None
        config = engine.module.config
        key = hashlib.sha256(f"{config.region} {entry.id} {entry.enqueued} {entry.arguments}".encode()).hexdigest()
        return Attempt(entry, engine.module.tasks[task.name], task, arguments, key[:32], engine.restores)

    def _result_text(self, attempt: Attempt, result: Any) -> str:
        text = msgspec.json.encode(attempt.task.result_to_json(result)).decode()
        with self._engine.viewing() as work:
            outbox.check_size(work, f"The result of {attempt.task.name}", text)
        return text

    def _apply(self, entry: Entry) -> None:
        """If `then` fails, the result is kept: the task may have been paid for."""
        if entry.then is None:
            self._commit("world.task_done", entry, lambda tx: outbox.delete(tx._work, entry.id))
        elif error := self._follow(entry, entry.then, tasks.RESULT, msgspec.json.decode(entry.result or "")):
            self._bury(entry, f"has a result that {entry.then} did not take", error)

    def _fail(self, attempt: Attempt, error: BaseException) -> None:
        self.totals["failures"] += 1
        entry, schema = attempt.entry, attempt.schema
        entry = entry._replace(failures=entry.failures + 1, error=_describe(entry, error))
        if entry.failures <= schema.retries and not isinstance(error, Rejected):
            wait = min(schema.backoff_seconds * 2 ** min(entry.failures - 1, 64), MAX_BACKOFF_SECONDS)
            wait *= 1 - JITTER * int(attempt.key[:4], 16) / 0x10000
            self._report(logging.WARNING, entry, "failed, and will be tried again", error)
            later = entry._replace(due=self._engine.now() + int(wait * 1e6))
            self._commit("world.task_failed", entry, lambda tx: outbox.write(tx._work, later))
        elif entry.otherwise is None:
            self._bury(entry, "failed for the last time", error)
        elif refusal := self._follow(entry, entry.otherwise, tasks.ERROR, entry.error):
            self._bury(entry, f"failed ({entry.error}), and so did {entry.otherwise}", refusal)
        else:
            self._report(logging.WARNING, entry, f"failed, and {entry.otherwise} took over", error)

    def _follow(self, entry: Entry, name: str, parameter: str, outcome: Any) -> Exception | None:
        """Call a reducer and end the entry, or give why that failed."""
        engine = self._engine
        try:
            if (reducer := engine.reducers.get(name)) is None:
                raise NotFound("unknown_reducer", f"There is no reducer {name!r}.")
            offered: dict[str, Any] = {}
            for text in (entry.arguments, entry.then_arguments):
                offered |= stored_arguments.from_text(reducer, text or "{}")
            offered[parameter] = outcome
            taken = {field.name: offered[field.name] for field in reducer.schema.parameters if field.name in offered}
            arguments, logged = reducer.bind_json(taken)
            run = partial(_end_with, entry.id, partial(reducer.run, **arguments))
            what = Run("task", name, None if entry.private else logged, entry.id)
            engine.run_as(ADMIN_CALLER, name, run, name, what.arguments, run=what)
        except StorageFailed:
            raise
        except Exception as error:
            return error
        return None

    def _bury(self, entry: Entry, what: str, error: BaseException) -> None:
        self._report(logging.ERROR, entry, f"{what}, and is dead", error)
        dead = entry._replace(lane=outbox.DEAD, due=self._engine.now(), error=_describe(entry, error))
        self._commit("world.task_dead", entry, lambda tx: outbox.write(tx._work, dead))

    def _commit(self, name: str, entry: Entry, change: Callable[[Transaction], None]) -> None:
        self._engine.run_own(name, change, arguments={"id": entry.id, "task": entry.target})

    def _report(self, level: int, entry: Entry, what: str, error: BaseException) -> None:
        cause = error.__cause__ if isinstance(error, Error) else error
        text = f"Task {entry.id} ({entry.target}) {what}: {_describe(entry, error)}"
        failure_id = error.failure_id if isinstance(error, Error) else None
        self._log.write(level, (entry.target, level), text, None if entry.private else cause, failure_id)


def _end_with(id: int, call: Callable[[Transaction], object], tx: Transaction) -> None:
    outbox.delete(tx._work, id)  # First, so that a full outbox has room for what the reducer enqueues.
    call(tx)


def _describe(entry: Entry, error: BaseException) -> str:
    return outbox.describe(error, private=entry.private)
