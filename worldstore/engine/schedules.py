"""Making and cancelling schedules. They are rows, so they commit and roll back with their transaction."""

from datetime import timedelta
from numbers import Real
from typing import Any, NamedTuple

from worldstore.catalog.composition import unknown
from worldstore.declare import types as t
from worldstore.declare import values
from worldstore.engine import stored_arguments
from worldstore.engine.read_options import is_whole
from worldstore.engine.reducer import Reducer
from worldstore.engine.write_set import WriteSet
from worldstore.errors import InvalidArguments, LimitExceeded, quote
from worldstore.tables.index import Span

MIN_STEP_MICROSECONDS = 1000
MAX_KEY_CHARACTERS = 255
_COUNTER = "schedule"


class Schedule(NamedTuple):
    """The cells of a `ScheduleRow`."""

    id: int
    key: str | None
    reducer: str
    arguments: str | None
    due: int
    every: int | None
    since: int
    scheduled_by: str
    failures: int = 0
    error: str | None = None
    held: bool = False
    signature: bytes = b""


class Timing(NamedTuple):
    due: int
    every: int | None
    is_absolute: bool


def read(work: WriteSet, id: int) -> Schedule | None:
    cells = work.read(work.schedules, id)
    return None if cells is None else Schedule(*cells)


def write(work: WriteSet, row: Schedule) -> None:
    work.write(work.schedules, row.id, tuple(row))


def delete(work: WriteSet, id: int) -> None:
    work.write(work.schedules, id, None)
    if work.has(work.private_arguments, id):
        work.write(work.private_arguments, id, None)


def arguments_of(work: WriteSet, row: Schedule) -> str | None:
    """`None` if they were private, and the state came from an archive."""
    private = None if row.arguments is not None else work.read(work.private_arguments, row.id)
    return row.arguments if private is None else str(private[1])


def write_call(work: WriteSet, row: Schedule, reducer: Reducer, text: str) -> None:
    """Write the row with arguments that fit the reducer."""
    public, signature = reducer.schema.history, stored_arguments.signature(reducer.schema)
    write(work, row._replace(arguments=text if public else None, signature=signature))
    if not public or work.has(work.private_arguments, row.id):
        work.write(work.private_arguments, row.id, None if public else (row.id, text))


def schedule(work: WriteSet, target: Any, arguments: Any, when: Timing, key: Any) -> int:
    reducer = find_reducer(work, target)
    text = stored_arguments.to_text(reducer, {} if arguments is None else arguments)
    old = None if key is None else _find(work, key := _key(key))
    id = _new_id(work) if old is None else old.id
    row = Schedule(id, key, reducer.name, text, when.due, when.every, work.now, str.__str__(work.caller.identity or ""))
    if old is not None and (old.reducer, old.every) == (row.reducer, row.every):
        same_call = arguments_of(work, old) == text and not (when.is_absolute and when.due != old.due)
        if when.every is not None or same_call:
            row = old._replace(held=False, error=None) if old.held else old
    write_call(work, row, reducer, text)
    if row.due < work.bell.quiet_until:
        work.bell.ring()
    return id


def cancel(work: WriteSet, schedule: Any) -> bool:
    if not (isinstance(schedule, str) or is_whole(schedule)):
        raise InvalidArguments("wrong_type", f"A schedule is given by its id or its key, not {quote(schedule)}.")
    row = _find(work, _key(schedule)) if isinstance(schedule, str) else read(work, int(schedule))
    if row is not None:
        delete(work, row.id)
    return row is not None


def timing(work: WriteSet, after: Any, at: Any, every: Any) -> Timing:
    if (after is not None and at is not None) or (after is None and at is None and every is None):
        hint = "Give after= or at= for one run, every= for an interval, or every= with one of them for its first run."
        raise InvalidArguments("invalid_schedule", "A schedule needs one time to start from.", hint)
    period = None if every is None else span("every", every, MIN_STEP_MICROSECONDS)
    if at is not None:
        due = _cell("at", t.TimeType(), at)
    else:
        due = work.now + (period or 0 if after is None else span("after", after, 0))
    if due > t.TimeType.high:
        raise InvalidArguments("out_of_range", "The schedule would be due after the year 9999.")
    if due <= work.now and period is None and work.extras is not None and work.extras.dt is not None:
        due = work.now + MIN_STEP_MICROSECONDS  # Or a run that schedules itself would never let a test's clock move.
    return Timing(due, period, at is not None)


def span(name: str, given: Any, least: int) -> int:
    if isinstance(given, Real) and not isinstance(given, bool):
        try:
            given = timedelta(seconds=float(given))
        except (OverflowError, ValueError):
            raise InvalidArguments("out_of_range", f"{name} cannot be {quote(given)} seconds.") from None
    if not isinstance(given, timedelta):
        raise InvalidArguments("wrong_type", f"{name} is a timedelta or a number of seconds, not {quote(given)}.")
    micros = _cell(name, t.DurationType(), given)
    if micros < least:
        raise InvalidArguments("out_of_range", f"{name} is at least {least / 1e6:g} seconds, not {micros / 1e6:g}.")
    return micros


def _cell(name: str, kind: t.Type, given: Any) -> int:
    try:
        return int(values.packer(kind, {})(given))
    except values.Mismatch as mismatch:
        raise mismatch.as_error(InvalidArguments, name) from None


def _key(key: Any) -> str:
    if not (isinstance(key, str) and 0 < len(key) <= MAX_KEY_CHARACTERS and key.isprintable()):
        message = f"A schedule's key is 1 to {MAX_KEY_CHARACTERS} printable characters, not {quote(key)}."
        raise InvalidArguments("invalid_schedule", message)
    return str.__str__(key)


def _find(work: WriteSet, key: str) -> Schedule | None:
    id = next(work.scan(work.schedules, work.schedules.indexes[2], Span.of([key])), None)
    return None if id is None else read(work, id)


def find_reducer(work: WriteSet, target: Any) -> Reducer:
    reducers = work.reducers()
    found = reducers.get(target if isinstance(target, str) else getattr(target, "__name__", ""))
    if found is None or target not in (found.name, found.function):
        found = next((reducer for reducer in reducers.values() if reducer.function is target), None)
    if found is None:
        raise unknown(
            "reducer", target, (name for name in reducers if reducers[name].schema.is_open_to(work.caller.rank))
        )
    return found


def _new_id(work: WriteSet) -> int:
    if work.count(work.schedules) >= (limit := work.module.config.limits.schedules):
        message = f"The world already has {limit} schedules (limits.schedules)."
        raise LimitExceeded("too_many_schedules", message, "Let one interval serve many entities, or raise the limit.")
    id = work.counter(_COUNTER) + 1
    work.set_counter(_COUNTER, id)
    return id
