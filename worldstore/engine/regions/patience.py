"""A letter that fails only for want of room waits at the head of its lane.

It cannot wait for ever: what would make room may be behind it, or two full outboxes may be waiting for each other.
"""

from typing import NamedTuple

from worldstore.engine.regions.deliveries import Letter
from worldstore.engine.regions.sending import TRANSFER
from worldstore.errors import Error

WAIT_MICROSECONDS = 60_000_000
SHORTAGES = ("memory_ceiling", "outbox_full")


class _Shortage(NamedTuple):
    since: int
    letter: int
    """The last that it held up, at the time `seen`."""
    seen: int


class Patience:
    """For use under the writer's lock. A restart begins the wait anew."""

    def __init__(self) -> None:
        self._shortages: dict[int, _Shortage] = {}

    def waits(self, source: int, letter: Letter, error: Exception | None, now: int) -> bool:
        """Given the outcome of each try. A shortage that lasts costs its lane one wait, and not one for each letter."""
        known = self._shortages.get(source)
        # An entity is better off back at home than absent.
        if not (isinstance(error, Error) and error.code in SHORTAGES) or letter.target == TRANSFER:
            if known is not None and known.letter == letter.id:
                del self._shortages[source]
            return False
        lasts = known is not None and (known.letter == letter.id or now - known.seen < WAIT_MICROSECONDS)
        since = known.since if known is not None and lasts else now
        self._shortages[source] = _Shortage(since, letter.id, now)
        return now - since < WAIT_MICROSECONDS
