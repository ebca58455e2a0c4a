"""The events of a recipe that a playback passes in a span of time."""

import math
from collections.abc import Iterator
from itertools import islice

from worldstore.catalog.models.model import Model
from worldstore.declare.placements import ModelEvent, ModelPlayback
from worldstore.declare.rows import replace
from worldstore.declare.values import from_micros, to_micros
from worldstore.engine.placements import machine, playing
from worldstore.errors import LimitExceeded

MAX_EVENTS = 10_000
"""Also the most laps of a clip that has events, and the most states, that one span may cover."""


def between(model: Model, playback: ModelPlayback, since: int, until: int) -> list[ModelEvent]:
    """From `since`, up to but without `until`. Times are whole microseconds, so adjoining spans share no event."""
    if not model.events:
        return []
    first = machine.as_of(model, playback, since - 1)  # One that ends at `since` has its last events then.
    *ended, last = first, *islice(machine.successors(model, first, until - 1), MAX_EVENTS + 1)
    parts = [*(replace(part, looping=False) for part in ended), last]
    found = list(islice((event for part in parts for event in _passed(model, part, since, until)), MAX_EVENTS + 1))
    if max(len(found), len(ended)) > MAX_EVENTS:
        raise _too_many()
    return found


def _passed(model: Model, playback: ModelPlayback, since: int, until: int) -> Iterator[ModelEvent]:
    events = [event for event in model.events if event.clip == playback.clip]
    since, duration = max(since, to_micros(playback.started)), playing.duration_of(model, playback)
    if not events or not playing.running_speed(playback) or since >= until:
        return
    direction = 1 if playback.speed > 0 else -1
    for lap in _laps(playback, duration, direction, since, until):
        for event in events[::direction]:
            if since <= (time := playing.time_of(playback, direction * lap * duration + event.time)) < until:
                yield ModelEvent(
                    event.name, from_micros(time), event.clip, event.time, dict(event.payload), event.gameplay
                )


def _laps(playback: ModelPlayback, duration: float, direction: int, since: int, until: int) -> range:
    """Counted from the one that it started in, with one to spare on each side for rounding."""
    if not playback.looping or not duration:
        return range(1)
    first, last = (direction * playing.travelled(playback, time) / duration for time in (since - 1, until))
    if not last - first <= MAX_EVENTS:
        raise _too_many()
    return range(max(math.floor(first) - 1, 0), math.floor(last) + 3)


def _too_many() -> LimitExceeded:
    message = f"The span has more than {MAX_EVENTS:,} events, laps or changes of state."
    return LimitExceeded("too_many_clip_events", message, "Ask for a shorter one.")
