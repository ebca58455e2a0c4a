"""The crashes of a world's code: the latest `limits.failures` different ones, each with a count of its repeats."""

import logging
import time
from collections.abc import Sequence

from msgspec.structs import replace

from worldstore.engine import crash_reports
from worldstore.engine.crash_reports import Run
from worldstore.engine.quiet_log import QUIET_SECONDS
from worldstore.engine.reducer import Bound, Reducer
from worldstore.engine.write_set import WriteSet
from worldstore.errors import Error, StorageFailed
from worldstore.storage.data_folder import DataFolder
from worldstore.storage.failure_files import Failure, FailureFiles

MAX_WRITES_PER_SECOND = 10
"""The writer waits for each. What does not get its turn is written after a later crash, or at the close."""
COUNT_MICROSECONDS = 10_000_000
"""A repeat is written only if its failure has not been for this long."""

logger = logging.getLogger("worldstore")


class Failures:
    """Use it with the writer's lock. The files are first read when they are needed."""

    def __init__(self, folder: DataFolder | None) -> None:
        self.total = 0
        """Of crashes since opening, with repeats."""
        self._folder = folder
        self._files = None if folder is None else FailureFiles(folder.files, folder.path)
        self._loaded: dict[str, Failure] | None = None
        self._unsaved: dict[str, int] = {}
        """When each is due to be written, by the world's clock."""
        self._second, self._writes = 0, 0
        self._quiet_until: dict[str, float] = {}

    @property
    def by_id(self) -> dict[str, Failure]:
        """The least recent first."""
        if self._loaded is None:
            try:
                found = self._files.read_all() if self._files else []
            except OSError as error:
                logger.warning("The failures cannot be read: %s", error)
                found = []
            self._loaded = {failure.id: failure for failure in found}
        return self._loaded

    def note(self, work: WriteSet, run: Run, error: Error) -> None:
        """Before the transaction's end. If `error` is a crash, and no refusal, it gets its id."""
        if error.status != 500:
            return
        self.total += 1
        id, kept = crash_reports.failure_id(work, run, error), self.by_id
        known = kept.get(id)
        if known is None or known.base_is_lost or known.omitted == "too_large":  # This one may be fit to replay.
            failure = crash_reports.report(id, work, run, error)
            due = work.now if known is None or failure.arguments is not None else work.now + COUNT_MICROSECONDS
        else:
            failure, due = known, work.now + COUNT_MICROSECONDS
        kept.pop(id, None)
        kept[id] = failure = replace(failure, count=known.count + 1 if known else 1, last_time=work.now)
        self._unsaved[id] = min(due, self._unsaved.get(id, due))
        while len(kept) > work.module.config.limits.failures:
            del kept[oldest := next(iter(kept))]
            self._unsaved.pop(oldest, None)
            self._quiet_until.pop(oldest, None)
        error.failure_id, error._to_log = id, None
        error.add_note(f"This is failure {id}.")
        if (now := time.monotonic()) >= self._quiet_until.get(id, 0):
            self._quiet_until[id] = now + QUIET_SECONDS
            context = {"failure_id": id, "reducer": run.reducer, "code": failure.code, "count": failure.count}
            error._to_log = failure.message, failure.traceback, context
        self._save_what_is_due(work.now)

    def close(self) -> None:
        for id in list(self._unsaved):
            self._save(id)

    def _save_what_is_due(self, now: int) -> None:
        if (second := now // 1_000_000) != self._second:
            self._second, self._writes = second, 0
        for id in [id for id, due in self._unsaved.items() if due <= now][: MAX_WRITES_PER_SECOND - self._writes]:
            self._writes += 1
            self._save(id)

    def _save(self, id: str) -> None:
        del self._unsaved[id]
        if self._folder is None or self._files is None or self._folder.log.is_fenced():  # They are another's by now.
            return
        try:
            self._folder.log.sync(self.by_id[id].base_tx)  # Or a power cut could give its number to another.
        except StorageFailed:  # Whoever waits for that transaction is told.
            self.by_id[id] = replace(self.by_id[id], base_is_lost=True)
        try:
            self._files.keep_only(set(self.by_id))
            self._files.write(self.by_id[id])
        except OSError as error:
            logger.warning("Failure %s could not be saved: %s", id, error)


def run_of_calls(calls: Sequence[tuple[Reducer, Bound]], index: int | None, *, batch: bool) -> Run:
    """Of `Engine.call_together`. `index` is that of the call that failed, if one did."""
    if not batch:
        return Run("call", calls[0][0].name, calls[0][1][1])
    logged = [{"reducer": reducer.name, "args": bound[1]} for reducer, bound in calls]
    return Run("batch", "world.batch" if index is None else calls[index][0].name, {"calls": logged})
