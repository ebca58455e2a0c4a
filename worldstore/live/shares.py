"""Each client's share of the server's time, for the work that its subscriptions cause."""

from collections.abc import Hashable
from time import perf_counter

SHARE = 0.5
MIN_SWEPT_CLIENTS = 4096


class Shares:
    """A client's debt is how long it must now cause no work, to be back within its share."""

    def __init__(self) -> None:
        self._paid_at: dict[Hashable, float] = {}
        self._sweep_at = MIN_SWEPT_CLIENTS

    def spend(self, client: Hashable, seconds: float, now: float) -> float:
        """For work that has just ended. Gives the debt."""
        if len(self._paid_at) > self._sweep_at:
            self._paid_at = {each: at for each, at in self._paid_at.items() if at > now - seconds}
            self._sweep_at = max(MIN_SWEPT_CLIENTS, 2 * len(self._paid_at))
        paid_at = self._paid_at[client] = max(self._paid_at.get(client, 0.0), now - seconds) + seconds / SHARE
        return paid_at - now

    def debt(self, client: Hashable) -> float:
        return max(self._paid_at[client] - perf_counter(), 0.0) if client in self._paid_at else 0.0
