"""Finding a moment in the log or the archive."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from numbers import Integral
from typing import TypeAlias

from worldstore.declare import json_form, values
from worldstore.declare import types as t
from worldstore.engine.engine import Engine
from worldstore.errors import InvalidArguments, NotFound, quote
from worldstore.history.archive.timeline import Timeline
from worldstore.storage.data_folder import as_storage_error

Moment: TypeAlias = int | datetime | str
"""A transaction's number or a time with its zone. Either may be written as text."""

_TIME_HINT = "Write a time as 2030-01-31T18:30:00Z."
_parse_time = json_form.parser(t.TimeType(), {})


@contextmanager
def timeline_of(engine: Engine, action: str = "read the history") -> Iterator[Timeline]:
    """All that is durable now. None of its files is deleted until the body has ended."""
    folder = engine.stored
    engine.check_usable()
    with folder.keeping_files(), as_storage_error(action):
        yield Timeline(folder.files, folder.path, folder.log.world_id, folder.log.durable_tx)


def find_tx(timeline: Timeline, moment: Moment) -> int:
    """For a time, the last transaction at or before it."""
    wanted, kept = read_moment(moment), timeline.moments()
    if isinstance(wanted, datetime):
        time = values.to_micros(wanted)
        tx, missing = timeline.last_tx_by(time) or 0, f"transaction at or before {json_form.time_to_json(time)}"
    else:
        tx, missing = wanted, f"transaction {quote(wanted)}"
    if any(first <= tx <= last for first, last in kept):
        return tx
    if not kept:
        raise NotFound("unknown_moment", f"There is no {missing}.")
    oldest = f"transaction {kept[0][0]}, at {json_form.time_to_json(timeline.time_of(kept[0][0]))}"
    if kept[0][0] > 1 and 0 <= tx < kept[0][0]:
        message = f"No {missing} is kept. The oldest moment is {oldest}."
        raise NotFound("unknown_moment", message, "[history] in world.toml says how much is kept.")
    raise NotFound(
        "unknown_moment", f"There is no {missing}.", f"The oldest is {oldest}, and the latest is {kept[-1][1]}."
    )


def read_moment(moment: Moment) -> int | datetime:
    if _is_number(moment):
        return int(str(moment))
    try:
        return moment if type(moment) is int else values.from_micros(_parse_time(moment))
    except values.Mismatch:
        message = f"A moment is a transaction's number, or a time with its zone, not {quote(moment)}."
        raise InvalidArguments("invalid_moment", message, _TIME_HINT) from None


def check_time(text: str) -> str:
    """Where only a time is wanted. As a moment, digits would be taken for a transaction."""
    if text.lstrip("-").isdecimal():
        raise InvalidArguments("invalid_moment", f"{quote(text)} is not a time.", _TIME_HINT)
    read_moment(text)
    return text


def _is_number(moment: object) -> bool:
    """NumPy's integers count, since that is what a query's column holds."""
    if isinstance(moment, str):
        return values.SIGNED_TEXT.fullmatch(moment) is not None
    return isinstance(moment, Integral) and not isinstance(moment, int)
