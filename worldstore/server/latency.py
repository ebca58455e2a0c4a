"""How long calls take, from their start to their durable reply. Plain counters, since this is on the call path."""

from bisect import bisect_left
from itertools import accumulate

BOUNDS_SECONDS = (0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1.0, 5.0)


class Latency:
    """One thread at a time may add to it."""

    def __init__(self, bounds_seconds: tuple[float, ...] = BOUNDS_SECONDS) -> None:
        self._bounds = bounds_seconds
        self.total_seconds = 0.0
        self._counts = [0] * (len(bounds_seconds) + 1)

    def add(self, seconds: float) -> None:
        self._counts[bisect_left(self._bounds, seconds)] += 1
        self.total_seconds += seconds

    def buckets(self) -> list[tuple[str, int]]:
        """Each bound, with how many took at most that long."""
        return list(zip([*map(str, self._bounds), "+Inf"], accumulate(self._counts), strict=True))
