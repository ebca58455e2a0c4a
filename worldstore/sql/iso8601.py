"""Dates, times and intervals as text, over DuckDB's whole range, which is wider than Python's."""

from datetime import date

import numpy as np
import pyarrow as pa

from worldstore.declare.arrow_form import Array

DAY_SECONDS = 86_400
DAY_MICROSECONDS = DAY_SECONDS * 10**6

_EPOCH_DAY = date(1970, 1, 1).toordinal()
_CYCLE_DAYS = 146_097
"""The calendar repeats every 400 years."""
_INFINITE_DAYS = {2**31 - 1: "infinity", -(2**31) + 1: "-infinity"}
_INFINITE_TICKS = {2**63 - 1: "infinity", -(2**63) + 1: "-infinity"}


def date_text(days: int) -> str:
    """A year outside 0 to 9999 has a sign and six digits or more."""
    if days in _INFINITE_DAYS:
        return _INFINITE_DAYS[days]
    cycles, ordinal = divmod(days + _EPOCH_DAY - 1, _CYCLE_DAYS)
    day = date.fromordinal(ordinal + 1)
    year = day.year + 400 * cycles
    return f"{year:{'04' if 0 <= year <= 9999 else '+07'}}-{day.month:02}-{day.day:02}"


def time_text(ticks: int, digits: int) -> str:
    """A tick is a second divided by ten to the power of `digits`."""
    seconds, fraction = divmod(ticks, 10**digits)
    text = f"{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}"
    return f"{text}.{fraction:0{digits}}" if fraction else text


def timestamp_text(ticks: int, digits: int, zone: str) -> str:
    if ticks in _INFINITE_TICKS:
        return _INFINITE_TICKS[ticks]
    days, rest = divmod(ticks, DAY_SECONDS * 10**digits)
    return f"{date_text(days)}T{time_text(rest, digits)}{zone}"


def interval_text(months: int, micros: int) -> str:
    """Without months, this is the JSON form of a `timedelta`. Parts that differ in sign each carry their own."""
    if months <= 0 and micros <= 0 and (months or micros):
        return f"-{interval_text(-months, -micros)}"
    sign = "-" if micros < 0 else ""
    days, rest = divmod(abs(micros), DAY_MICROSECONDS)
    seconds = f"{rest // 10**6}.{rest % 10**6:06}".rstrip("0").rstrip(".")
    parts = (months and f"{months}M", days and f"{sign}{days}D", rest and f"T{sign}{seconds}S")
    return "P" + ("".join(part for part in parts if part) or "0D")


def interval_parts(intervals: pa.Array) -> tuple[Array, Array, Array]:
    """Months, days and microseconds, which are zero under a null."""
    parts = np.frombuffer(intervals.buffers()[1] or b"", "i4,i4,i8", len(intervals), intervals.offset * 16)
    valid = intervals.is_valid().to_numpy(zero_copy_only=False).astype(np.int64)
    return parts["f0"] * valid, parts["f1"] * valid, parts["f2"] // 1000 * valid
