"""`tx.log`. Lines wait for the transaction's end, since the time limit's exception must not land in a log handler."""

import logging
import math
import sys
import time
from collections.abc import Mapping, Sequence
from itertools import islice
from types import FrameType
from typing import Any, Literal, NamedTuple, TypeAlias

import msgspec

from worldstore.errors import UsageError, printable, quote, suggest

LOGGER = "worldstore.reducers"
MAX_LINES = 100
"""Of one transaction."""
MAX_LINES_PER_SECOND = 1000
"""Of the process, whose log it is."""
MAX_CHARACTERS = 1000
MAX_FIELDS = 20

Level: TypeAlias = Literal["debug", "info", "warning", "error"]
LEVELS = {"debug": logging.DEBUG, "info": logging.INFO, "warning": logging.WARNING, "error": logging.ERROR}

logger = logging.getLogger(LOGGER)


class Line(NamedTuple):
    level: str
    reducer: str
    message: str
    fields: dict[str, Any]


class Lines:
    """Those of one transaction."""

    def __init__(self, base_tx: int) -> None:
        self._base_tx = base_tx
        self._kept: list[Line] = []
        self._dropped = 0

    def add(self, level: str, message: object, fields: Mapping[str, Any]) -> None:
        if not isinstance(level, str) or level not in LEVELS:
            raise UsageError("unknown_level", f"tx.log has no level {quote(level)}.", suggest(level, LEVELS))
        if len(self._kept) >= MAX_LINES:
            self._dropped += 1
            return
        plain = {cut(name, 100): _plain(value) for name, value in islice(fields.items(), MAX_FIELDS)}
        self._kept.append(Line(level, _running_reducer(), cut(str(message), MAX_CHARACTERS), plain))

    def all(self) -> Sequence[Line]:
        if not self._dropped:
            return self._kept
        message = f"{self._dropped} more lines were dropped: a transaction has at most {MAX_LINES}."
        return [*self._kept, Line("warning", self._kept[-1].reducer, message, {})]

    def write(self, caller: str | None, last_tx: int) -> None:
        """Once the transaction has ended, at `last_tx`."""
        tx = last_tx if last_tx > self._base_tx else None
        for level, reducer, message, fields in self.all():
            if logger.isEnabledFor(LEVELS[level]) and _allowance.take():
                text = " ".join([message, *(f"{k}={msgspec.json.encode(v).decode()}" for k, v in fields.items())])
                context = {"message": message, "reducer": reducer, "caller": caller, "tx": tx, "fields": fields}
                # A player's text must not pass for a line of its own.
                logger.log(LEVELS[level], "%s: %s", reducer, text.replace("\n", r"\n"), extra={"context": context})


class _Allowance:
    def __init__(self) -> None:
        self._until, self._left = 0.0, 0

    def take(self) -> bool:
        if (now := time.monotonic()) >= self._until:
            self._until, self._left = now + 1, MAX_LINES_PER_SECOND
        self._left -= 1
        if self._left == -1:
            logger.warning("tx.log drops its lines for the rest of this second, after %d.", MAX_LINES_PER_SECOND)
        return self._left >= 0


_allowance = _Allowance()


def cut(text: str, characters: int) -> str:
    """Without its middle, if it is too long."""
    half = characters // 2
    return printable(text if len(text) <= characters else f"{text[:half]} ... {text[-half:]}")


def _plain(value: object) -> object:
    """What JSON holds exactly, or else text."""
    if type(value).__module__ == "numpy" and getattr(value, "ndim", None) == 0:
        value = value.item()  # type: ignore[attr-defined]
    if value is None or isinstance(value, bool):
        return value
    if isinstance(value, int):
        return int(value) if value.bit_length() <= 53 else quote(int(value))
    if isinstance(value, float) and math.isfinite(value):
        return float(value)
    return cut(str(value), MAX_CHARACTERS)


def _running_reducer() -> str:
    """From the stack, so that a call that logs nothing need not note its name anywhere."""
    frame: FrameType | None = sys._getframe()
    while frame is not None:
        if frame.f_code.co_qualname == "Engine._run":
            return str(frame.f_locals["name"])
        frame = frame.f_back
    return "world.transaction"
