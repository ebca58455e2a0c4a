"""Long work that is done in the background, one piece at a time, while others watch."""

import logging
import secrets
import threading
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

from worldstore.errors import Busy, Error, NotFound, printable, quote
from worldstore.history import Progress

MAX_QUEUED = 16
"""Besides the one that is running."""
MAX_KEPT = 100
"""Of those that have ended."""

Work: TypeAlias = Callable[[Progress], dict[str, Any]]
"""Gives its result in JSON form."""

logger = logging.getLogger("worldstore")


@dataclass
class _Job:
    id: str
    kind: str
    state: Literal["queued", "running", "done", "failed"] = "queued"
    stage: str | None = None
    progress: float = 0.0
    result: dict[str, Any] | None = None
    error: dict[str, str | None] | None = None


class _Stopped(Error):
    status = 503

    def __init__(self) -> None:
        super().__init__("shutting_down", "The server stopped before the job was done.", "Try again when it is back.")


class Jobs:
    """Jobs are given in JSON form. Only `close` ever waits for one."""

    def __init__(self) -> None:
        self._jobs: dict[str, _Job] = {}
        self._queue: deque[tuple[_Job, Work]] = deque()
        self._ended: deque[str] = deque()
        self._changed = threading.Condition()
        self._stopping = False
        self._thread = threading.Thread(target=self._run, name="worldstore-jobs", daemon=True)
        self._thread.start()

    def submit(self, kind: str, work: Work) -> dict[str, Any]:
        with self._changed:
            if self._stopping:
                raise _Stopped
            if len(self._queue) >= MAX_QUEUED:
                raise Busy("too_many_jobs", f"{MAX_QUEUED} jobs are waiting.", "Try again when one has ended.")
            # Not a count, or after a restart an old id would name another job.
            job = _Job(secrets.token_hex(8), kind)
            self._jobs[job.id] = job
            self._queue.append((job, work))
            self._changed.notify()
            return dict(vars(job))

    def get(self, id: str) -> dict[str, Any]:
        with self._changed:
            if id not in self._jobs:
                hint = f"The last {MAX_KEPT} that ended are kept, until the server stops."
                raise NotFound("unknown_job", f"There is no job {quote(id)}.", hint)
            return dict(vars(self._jobs[id]))

    def list(self) -> list[dict[str, Any]]:
        """Oldest first."""
        with self._changed:
            return [dict(vars(job)) for job in self._jobs.values()]

    def stop(self) -> None:
        """Queued jobs fail, and so does the running one when it next tells of its progress."""
        with self._changed:
            self._stopping = True
            self._changed.notify()

    def close(self) -> None:
        self.stop()
        self._thread.join()

    def _run(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._queue or self._stopping)
                if not self._queue:
                    return
                job, work = self._queue.popleft()
                job.state = "running"
            self._do(job, work)

    def _do(self, job: _Job, work: Work) -> None:
        def progress(stage: str, done: float) -> None:
            with self._changed:
                if self._stopping:
                    raise _Stopped
                job.stage, job.progress = stage, min(1.0, max(job.progress, done))

        result = error = None
        try:
            progress("Starting", 0)
            result = work(progress)
        except BaseException as cause:  # A hook may raise anything, and the thread must live for the next job.
            error = _describe(job, cause)
        with self._changed:
            if error is None:
                job.state, job.stage, job.progress, job.result = "done", None, 1.0, result
            else:
                job.state, job.error = "failed", error
            self._ended.append(job.id)
            if len(self._ended) > MAX_KEPT:
                del self._jobs[self._ended.popleft()]


def _describe(job: _Job, cause: BaseException) -> dict[str, str | None]:
    """A crash's traceback goes to the log."""
    crash = Error("internal_error", f"The job raised {type(cause).__name__}.", "The server's log has the cause.")
    error = cause if isinstance(cause, Error) else crash
    if error.status == 500:
        logger.error("The %s job %s failed.", job.kind, job.id, exc_info=cause)
    hint = None if error.hint is None else printable(str(error.hint))
    return {"code": printable(str(error.code)), "message": printable(str(error.message)), "hint": hint}
