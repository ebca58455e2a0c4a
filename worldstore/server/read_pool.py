"""Running reads off the event loop, since they wait for the writer and the disk."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from worldstore.declare.config import Limits
from worldstore.errors import Busy

Result = TypeVar("Result")


class ReadPool:
    """Only the event loop's thread may use it."""

    def __init__(self, limits: Limits) -> None:
        self.in_flight = 0
        self._limit = limits.reads_in_flight
        # Apart, so that slow queries cannot hold up reads whose cost is bounded.
        self._queries = ThreadPoolExecutor(limits.read_threads, "worldstore-sql")
        self._reads = ThreadPoolExecutor(limits.read_threads, "worldstore-read")

    async def run(self, read: Callable[[], Result], *, slow: bool = False) -> Result:
        if self.in_flight >= self._limit:
            message = f"{self._limit} reads are running or waiting (limits.reads_in_flight)."
            raise Busy("too_many_reads", message, "Try again shortly.")
        self.in_flight += 1
        try:
            return await asyncio.get_running_loop().run_in_executor(self._queries if slow else self._reads, read)
        finally:
            self.in_flight -= 1

    def close(self) -> None:
        """A query that is still running ends when the world is closed."""
        for threads in (self._queries, self._reads):
            threads.shutdown(wait=False, cancel_futures=True)
