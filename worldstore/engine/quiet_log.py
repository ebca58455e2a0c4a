"""Logging for what may go wrong many times a second."""

import logging
import time
from collections.abc import Hashable

QUIET_SECONDS = 10

logger = logging.getLogger("worldstore")


class QuietLog:
    def __init__(self) -> None:
        self._topics: dict[Hashable, tuple[float, int]] = {}
        """When each may next be logged, and how many were not."""

    def write(self, level: int, topic: Hashable, text: str, cause: BaseException | None = None) -> None:
        now, (quiet_until, skipped) = time.monotonic(), self._topics.get(topic, (0.0, 0))
        if now < quiet_until:
            self._topics[topic] = quiet_until, skipped + 1
            return
        self._topics[topic] = now + QUIET_SECONDS, 0
        more = f" {skipped} more of its runs have failed since the last report." if skipped else ""
        logger.log(level, "%s%s", text, more, exc_info=cause)
