"""What goes wrong, and at which file operation."""

import errno
import os
from collections.abc import Callable
from dataclasses import dataclass

CRASHES = ("kill", "power cut")
FAILURES = ("full disk", "failed fsync")
_SYNCS = ("sync", "sync_folder")
_TAKING_ROOM = ("create", "write", "make_folder")
_RARE = (("rename",), ("remove", "remove_folder", "truncate"), ("make_folder", "open", "overwrite"))
"""Operations that a fault at any one would seldom strike."""


class Crash(BaseException):
    """The process is dead. Every later file operation raises this too, so no handler can tidy up."""


@dataclass
class Fault:
    kind: str
    countdown: int
    """How many operations that it could strike go by first."""
    at_flush: bool = False
    """Whether it waits for an fsync that has something to do, which is where most is at stake."""
    lasting: bool = False
    """Whether a failure repeats until the disk is mended."""
    then: "Fault | None" = None
    """A crash while the failure is being dealt with."""
    only_at: Callable = lambda operation, path: True
    struck: tuple | None = None

    def error_for(self, operation, path, flushes):
        """What the operation raises, if anything."""
        if self.struck:
            crash = self.then and self.then.error_for(operation, path, flushes)
            return crash or (self._error() if self.lasting and self._can_strike(operation) else None)
        if self._can_strike(operation) and (flushes or not self.at_flush) and self.only_at(operation, path):
            self.countdown -= 1
            if self.countdown < 0:
                self.struck = operation, path
                return self._error()
        return None

    def _can_strike(self, operation):
        return self.kind in CRASHES or operation in (_TAKING_ROOM if self.kind == "full disk" else _SYNCS)

    def _error(self):
        if self.kind in CRASHES:
            return Crash(self.kind)
        number = errno.ENOSPC if self.kind == "full disk" else errno.EIO
        return OSError(number, os.strerror(number))


def draw_fault(random, operations):
    """For a step of about that many file operations. One that comes too late for the step does not strike."""
    kind = random.choices([*CRASHES, *FAILURES], (6, 8, 2, 3))[0]
    at_flush = kind != "full disk" and random.random() < 0.4
    share = 0.25 if at_flush or kind == "full disk" else 0.4 if kind == "failed fsync" else 1
    fault = Fault(kind, int(random.random() * operations * share), at_flush)
    if kind in CRASHES and not at_flush and random.random() < 0.4:
        rare = random.choice(_RARE)
        fault.countdown, fault.only_at = fault.countdown // 12, lambda operation, path: operation in rare
    if kind in FAILURES:
        fault.lasting = random.random() < 0.5
        fault.then = Fault(random.choice(CRASHES), random.choice((0, 0, 1, 2))) if random.random() < 0.3 else None
    return fault
