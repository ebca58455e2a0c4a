"""A schedule that the code no longer fits is held: it stays, says why, and runs once the code fits again."""

from collections import Counter
from typing import Any

import msgspec

from worldstore.engine import schedules, stored_arguments
from worldstore.engine.reducer import Bound, Reducer
from worldstore.engine.schedules import Schedule
from worldstore.engine.write_set import WriteSet
from worldstore.errors import Error, InvalidArguments, NotFound, ReducerFailed, printable
from worldstore.storage.state import State
from worldstore.tables.index import Span


def bind(work: WriteSet, row: Schedule) -> tuple[Reducer, dict[str, Any], Bound]:
    """The reducer, the arguments in JSON form, and the call. Raises an `Error` that says what does not fit."""
    reducer, text = work.reducers().get(row.reducer), schedules.arguments_of(work, row)
    if reducer is None:
        raise NotFound("unknown_reducer", f"There is no reducer {row.reducer!r}.")
    if text is None:
        raise NotFound("missing_argument", "Its arguments have history=False, so the archive did not keep them.")
    arguments = stored_arguments.from_text(reducer, text)
    try:
        return reducer, arguments, reducer.bind_json(arguments)
    except Exception as error:  # A record's defaults and its `__post_init__` are the world's code.
        if not reducer.schema.history:  # The message may quote them, and a held row goes into the archive.
            code = error.code if isinstance(error, Error) else "reducer_failed"
            raise InvalidArguments(code, f"Its arguments, which have history=False, do not fit ({code}).") from None
        if isinstance(error, Error):
            raise
        message = printable(f"Making its arguments raised {type(error).__name__}: {error}")
        raise ReducerFailed("reducer_failed", message) from error


def check(work: WriteSet, id: int) -> None:
    """Hold the schedule, or release it with its arguments under today's names."""
    if (row := schedules.read(work, id)) is None:
        return
    try:
        reducer, arguments, _ = bind(work, row)
    except Error as error:
        row = row._replace(held=True, error=error.message)
        if (found := work.reducers().get(row.reducer)) and not found.schema.history and row.arguments is not None:
            schedules.write_call(work, row, found, row.arguments)
        else:
            schedules.write(work, row)
    else:
        row = row._replace(held=False, error=None) if row.held else row
        schedules.write_call(work, row, reducer, msgspec.json.encode(arguments).decode())


def review(work: WriteSet) -> None:
    """After the code or the state has changed. It parses only those whose reducer is not as it was."""
    table = work.schedules
    current = {name: stored_arguments.signature(reducer.schema) for name, reducer in work.reducers().items()}
    fields = [table.schema.positions[name] for name in ("id", "reducer", "signature", "held")]
    columns = (column.tolist() for column in table.gather(range(len(table)), fields))
    for id, reducer, signature, held in zip(*columns, strict=True):
        if held or current.get(reducer) != signature:
            check(work, id)


def warnings(state: State) -> list[str]:
    table = state.by_name["_schedules"]
    rows = (Schedule(*table.read(entry[-1]) or ()) for entry in table.indexes[1].scan(Span.of([True])))
    counts = Counter(row.reducer for row in rows)
    return [
        f"Schedules of {reducer} that do not fit the code, and are held: {count}. The table schedules says why."
        for reducer, count in sorted(counts.items())
    ]
