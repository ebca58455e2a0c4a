"""Where in its clip a playback is. These are functions of a row and a time, which is in microseconds."""

import math

from worldstore.catalog.models.model import Model
from worldstore.declare.placements import ModelPlayback
from worldstore.declare.rows import replace
from worldstore.declare.values import from_micros, to_micros

MICROS = 1_000_000
MAX_SPEED = 1000
NEVER = 2**62


def duration_of(model: Model, playback: ModelPlayback) -> float:
    """0 if the model has lost the clip."""
    clip = model.clips.get(playback.clip)
    return 0.0 if clip is None else clip.duration


def running_speed(playback: ModelPlayback) -> float:
    return 0.0 if playback.paused else playback.speed


def travelled(playback: ModelPlayback, now: int) -> float:
    """The time in the clip, were it endless."""
    return playback.offset + max(now - to_micros(playback.started), 0) / MICROS * running_speed(playback)


def clip_time(playback: ModelPlayback, duration: float, now: int) -> float:
    seconds = travelled(playback, now)
    if playback.looping and duration and (seconds, seconds) != (duration, playback.offset):  # A seek may be to the end.
        return seconds % duration
    return min(max(seconds, 0.0), duration)


def time_of(playback: ModelPlayback, seconds: float) -> int:
    """When a playback that runs has `travelled` to `seconds`. That may be before it started."""
    micros = (seconds - playback.offset) / playback.speed * MICROS
    return to_micros(playback.started) + round(min(max(micros, -NEVER), NEVER))


def end_time(playback: ModelPlayback, duration: float) -> int:
    """When it has first played to its end."""
    if not running_speed(playback):
        return NEVER
    return max(time_of(playback, duration if playback.speed > 0 else 0.0), to_micros(playback.started))


def from_the_start(playback: ModelPlayback, duration: float, now: int) -> ModelPlayback:
    """In reverse, that is the clip's end."""
    return replace(playback, started=from_micros(now), offset=duration if playback.speed < 0 else 0.0)


def carried_on(before: ModelPlayback, after: ModelPlayback, duration: float, now: int) -> ModelPlayback:
    """`after`, going on from the pose that `before` has now, so that no event is passed twice or not at all."""
    seconds, offset = travelled(before, now), clip_time(before, duration, now)
    if before.looping:
        if duration and seconds != before.offset and min(offset, duration - offset) * MICROS < abs(before.speed) / 2:
            offset = duration if after.speed > 0 else 0.0  # On the seam, the events of both ends are still to come.
    elif not after.looping and (seconds - offset) * after.speed >= 0:
        offset = seconds  # It has run off the end, and the events there are behind it.
    return replace(after, started=from_micros(now), offset=offset)


def is_sound(playback: ModelPlayback) -> bool:
    """A row may have been written directly."""
    return math.isfinite(playback.offset) and all(abs(s) < NEVER for s in (playback.speed, playback.speed_factor))
