"""Time is an input: the system's by default, and a test's own with `ManualClock`."""

import time
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from typing import TypeAlias

from worldstore.declare import types as t
from worldstore.declare import values
from worldstore.errors import InvalidArguments

Clock: TypeAlias = Callable[[], datetime]

_pack_time = values.packer(t.TimeType(), {})


class ManualClock:
    """A clock that moves only when it is told to."""

    def __init__(self, start: datetime = datetime(2000, 1, 1, tzinfo=UTC)) -> None:
        self.set(start)

    def __call__(self) -> datetime:
        return self._now

    def set(self, now: datetime) -> None:
        """It may go back. Commit times then stand still until it catches up."""
        self._now = values.from_micros(_micros(now))

    def advance(self, by: timedelta | float = 0, /, **parts: float) -> datetime:
        """Move on by a timedelta, by seconds, or by the keywords of `timedelta`, such as `hours=2`."""
        self.set(self._now + (by if isinstance(by, timedelta) else timedelta(seconds=by)) + timedelta(**parts))
        return self._now


def nanosecond_reader(clock: Clock | None) -> Callable[[], int]:
    return time.time_ns if clock is None else lambda: _micros(clock()) * 1000


def _micros(now: datetime) -> int:
    try:
        return int(_pack_time(now))
    except values.Mismatch as mismatch:
        raise InvalidArguments(mismatch.code, mismatch.describe("The clock"), mismatch.hint) from None
