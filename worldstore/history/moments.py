"""Finding a moment in the log, and the state that the world had then."""

from datetime import datetime
from numbers import Integral
from typing import TypeAlias

from worldstore.declare import json_form, values
from worldstore.declare import types as t
from worldstore.engine.engine import Engine
from worldstore.errors import InvalidArguments, NotFound, quote
from worldstore.storage.log_reader import LogReader
from worldstore.storage.state import State

Moment: TypeAlias = int | datetime | str
"""A transaction's number or a time with its zone. Either may be written as text."""

_parse_time = json_form.parser(t.TimeType(), {})


def find_tx(engine: Engine, moment: Moment) -> int:
    """For a time, the last transaction at or before it."""
    reader = LogReader(engine.stored, engine.state.codec)
    engine.check_usable()
    last_tx = engine.log.durable_tx
    if _is_number(moment):
        moment = int(str(moment))
    spans = reader.spans(last_tx)
    if type(moment) is int:
        if any(start <= moment <= end for start, end in spans):
            return moment
        wanted = f"There is no transaction {quote(moment)}."
    else:
        time = _time(moment)
        if (tx := reader.last_tx_by(time, last_tx)) is not None:
            return tx
        wanted = f"There is no transaction at or before {json_form.time_to_json(time)}."
    oldest = f"transaction {spans[0][0]}, at {json_form.time_to_json(reader.first_time(spans[0][0]))}"
    raise NotFound("unknown_moment", wanted, f"The oldest is {oldest}, and the latest is {last_tx}.")


def state_at(engine: Engine, tx: int) -> State:
    """In the schema of its time."""
    return engine.stored.load(tx, engine.empty_state)


def _is_number(moment: object) -> bool:
    """NumPy's integers count, since that is what a query's column holds."""
    if isinstance(moment, str):
        return values.SIGNED_TEXT.fullmatch(moment) is not None
    return isinstance(moment, Integral) and not isinstance(moment, int)


def _time(moment: object) -> int:
    try:
        return int(_parse_time(moment))
    except values.Mismatch:
        message = f"A moment is a transaction's number, or a time with its zone, not {quote(moment)}."
        raise InvalidArguments("invalid_moment", message, "Write a time as 2030-01-31T18:30:00Z.") from None
