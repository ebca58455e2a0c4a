"""Logging for what may go wrong many times a second."""

import logging
import time
from collections.abc import Hashable

from worldstore.errors import Error, printable

QUIET_SECONDS = 10

logger = logging.getLogger("worldstore")


class QuietLog:
    def __init__(self) -> None:
        self._topics: dict[Hashable, tuple[float, int]] = {}
        """When each may next be logged, and how many were not."""

    def write(
        self, level: int, topic: Hashable, text: str, cause: BaseException | None = None, failure_id: str | None = None
    ) -> None:
        now, (quiet_until, skipped) = time.monotonic(), self._topics.get(topic, (0.0, 0))
        if now < quiet_until:
            self._topics[topic] = quiet_until, skipped + 1
            return
        self._topics[topic] = now + QUIET_SECONDS, 0
        more = f" {skipped} more of its runs have failed since the last report." if skipped else ""
        if failure_id is not None:
            text += f" This is failure {failure_id}."
        logger.log(level, "%s%s", text, more, exc_info=cause, extra={"context": {"failure_id": failure_id}})


def log_failure(to: logging.Logger, error: Error, preface: str = "") -> None:
    """A crash that has an id is logged as it was kept, and at most once in `QUIET_SECONDS`."""
    if error.failure_id is None:
        to.error("%s%s", preface, printable(str(error.message)), exc_info=error.__cause__ or error)
    elif error._to_log is not None and to.isEnabledFor(logging.ERROR):
        message, traceback, context = error._to_log
        repeats = f", seen {context['count']} times" if context["count"] > 1 else ""
        text = f"{preface}{message} This is failure {error.failure_id}{repeats}."
        record = to.makeRecord(to.name, logging.ERROR, __file__, 0, "%s", (text,), None, extra={"context": context})
        record.exc_text = traceback.rstrip()
        to.handle(record)
