"""How long calls take, from their start to their durable reply. Plain counters, since this is on the call path."""

from bisect import bisect_left
from itertools import accumulate

BOUNDS_SECONDS = (0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1.0, 5.0)


class Latency:
    """Only the event loop's thread may use it."""

    def __init__(self) -> None:
        self.total_seconds = 0.0
        self._counts = [0] * (len(BOUNDS_SECONDS) + 1)

    def add(self, seconds: float) -> None:
        self._counts[bisect_left(BOUNDS_SECONDS, seconds)] += 1
        self.total_seconds += seconds

    def buckets(self) -> list[tuple[str, int]]:
        """Each bound, with how many took at most that long."""
        return list(zip([*map(str, BOUNDS_SECONDS), "+Inf"], accumulate(self._counts), strict=True))
