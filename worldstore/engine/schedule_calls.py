"""The part of a reducer's API that concerns schedules."""

from collections.abc import Callable, Mapping
from datetime import datetime, timedelta
from typing import Any

from worldstore.engine import schedules
from worldstore.engine.player_calls import PlayerCalls
from worldstore.errors import InvalidArguments


class ScheduleCalls(PlayerCalls):
    __slots__ = ()

    @property
    def dt(self) -> float:
        """In a scheduled run, the seconds since its last one, or else since it was scheduled. Anywhere else, 0."""
        extras = self._work.extras
        return 0.0 if extras is None or extras.dt is None else extras.dt

    def schedule(
        self,
        reducer: str | Callable[..., Any],
        args: Mapping[str, Any] | None = None,
        *,
        after: timedelta | float | None = None,
        at: datetime | None = None,
        every: timedelta | float | None = None,
        key: str | None = None,
    ) -> int:
        """Call a reducer later, as the admin: once, or `every` so often. A number is seconds. Gives the schedule's id.

        A `key` has at most one schedule, and scheduling the same call under it again changes nothing.
        """
        try:
            return schedules.schedule(self._work, reducer, args, schedules.timing(self._work, after, at, every), key)
        except InvalidArguments as error:  # What it quotes may have come from any row.
            raise error._quoting("_schedules", "The arguments, time or key of a schedule do not fit.") from None

    def cancel(self, schedule: int | str) -> bool:
        """End a schedule, given its id or its key. Returns whether there was one."""
        return schedules.cancel(self._work, schedule)
