"""Running reads off the event loop, since they wait for the writer and the disk."""

import asyncio
from collections.abc import Callable, Hashable
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from dataclasses import dataclass
from typing import TypeVar

from worldstore.declare.config import Limits
from worldstore.errors import Busy

Result = TypeVar("Result")


@dataclass
class _Share:
    turn: asyncio.Semaphore
    count: int = 0


class ReadPool:
    """Only the event loop's thread may use it."""

    def __init__(self, limits: Limits) -> None:
        self.in_flight = 0
        self._limit = limits.reads_in_flight
        self._limit_per_client = limits.queries_per_client
        self._threads_per_client = max(1, limits.read_threads // 2)
        self._shares: dict[Hashable, _Share] = {}
        # Apart, so that slow queries cannot hold up reads whose cost is bounded.
        self._queries = ThreadPoolExecutor(limits.read_threads, "worldstore-sql")
        self._reads = ThreadPoolExecutor(limits.read_threads, "worldstore-read")

    async def query(self, client: Hashable | None, read: Callable[[], Result]) -> Result:
        """One client, other than the admin's `None`, never has more than half of the threads."""
        if client is None:
            return await self._run(read, self._queries)
        share = self._shares.setdefault(client, _Share(asyncio.Semaphore(self._threads_per_client)))
        if share.count >= self._limit_per_client:
            message = f"A client has at most {share.count} queries running or waiting (limits.queries_per_client)."
            raise Busy("too_many_reads", message, "Wait for some to end.")
        share.count += 1
        try:
            return await self._run(read, self._queries, share.turn)
        finally:
            share.count -= 1
            if not share.count:
                del self._shares[client]

    async def run(self, read: Callable[[], Result]) -> Result:
        return await self._run(read, self._reads)

    async def _run(
        self, read: Callable[[], Result], threads: ThreadPoolExecutor, turn: asyncio.Semaphore | None = None
    ) -> Result:
        if self.in_flight >= self._limit:
            message = f"{self._limit} reads are running or waiting (limits.reads_in_flight)."
            raise Busy("too_many_reads", message, "Try again shortly.")
        self.in_flight += 1
        try:
            async with turn or nullcontext():
                return await asyncio.get_running_loop().run_in_executor(threads, read)
        finally:
            self.in_flight -= 1

    def close(self) -> None:
        """A query that is still running ends when the world is closed."""
        for threads in (self._queries, self._reads):
            threads.shutdown(wait=False, cancel_futures=True)
