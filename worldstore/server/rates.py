"""Limits on how often, as token buckets. The admin has none."""

import sys
import time
from collections.abc import Hashable

from worldstore.declare.config import Limits
from worldstore.engine.caller import Caller
from worldstore.errors import Busy, Forbidden

BURST_SECONDS = 2
"""A bucket holds this long's worth."""
MIN_SWEPT_BUCKETS = 4096


class Buckets:
    """Each is kept as the time at which it will be full again, so a full one need not be kept at all."""

    def __init__(self, per_second: float) -> None:
        self._cost_seconds = 1 / per_second
        self._burst_seconds = max(BURST_SECONDS, self._cost_seconds)
        self._full_at: dict[Hashable, float] = {}
        self._sweep_at = MIN_SWEPT_BUCKETS

    def take(self, key: Hashable, count: int = 1) -> bool:
        """It takes one token, and may go into debt for the rest, so a batch larger than a bucket can pass."""
        now = time.monotonic()
        full_at = self._full_at.get(key, 0.0)
        if full_at < now:
            full_at = now
            if len(self._full_at) > self._sweep_at:
                self._full_at = {key: at for key, at in self._full_at.items() if at > now}
                self._sweep_at = max(MIN_SWEPT_BUCKETS, 2 * len(self._full_at))
        elif full_at - now + self._cost_seconds > self._burst_seconds:
            return False
        self._full_at[key] = full_at + count * self._cost_seconds
        return True

    def left(self, key: Hashable) -> int:
        """How many times `take` would surely pass now."""
        owed_seconds = max(0.0, self._full_at.get(key, 0.0) - time.monotonic())
        return int(min((self._burst_seconds - owed_seconds) / self._cost_seconds, sys.maxsize // 2))


class Rates:
    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self._calls = Buckets(limits.calls_per_second)
        self._identities = Buckets(limits.identities_per_second)

    def admit_calls(self, caller: Caller, count: int = 1, address: str = "") -> None:
        """The `address` stands for a caller that has no identity."""
        if not (caller.admin or self._calls.take(caller.identity or address, count)):
            message = f"An identity makes at most {self._limits.calls_per_second:g} calls a second"
            raise Busy("too_many_calls", f"{message} (limits.calls_per_second).", "Try again shortly.")

    def calls_left(self, caller: Caller) -> int:
        """How many `admit_calls` would surely take now, without an address."""
        return sys.maxsize if caller.admin else self._calls.left(caller.identity or "")

    def admit_identity(self, caller: Caller, address: str) -> None:
        if not (caller.admin or self._limits.anonymous_identities):
            raise Forbidden("forbidden", "Only the admin may make an identity here (limits.anonymous_identities).")
        if not (caller.admin or self._identities.take(address)):
            message = f"An address gets at most {self._limits.identities_per_second:g} new identities a second"
            raise Busy("too_many_identities", f"{message} (limits.identities_per_second).", "Keep and reuse a token.")
