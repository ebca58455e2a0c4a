"""What an entity shows now, for people and tools."""

from contextlib import suppress
from typing import cast

from worldstore.catalog.models.model import Model
from worldstore.declare.marks import Entity
from worldstore.declare.placements import ModelAttachment, ModelPlayback, ModelStatus
from worldstore.engine.placements import clip_events, frames, machine, playing, standing
from worldstore.engine.write_set import WriteSet
from worldstore.errors import Error, quote


def status_of(work: WriteSet, entity: int) -> ModelStatus:
    id, model = standing.model_id(work, entity), standing.find_model(work, entity)
    playback = standing.playback_now(work, entity, model) if model else None
    link: ModelAttachment | None = standing.row_of(work, entity, ModelAttachment)
    link = link if link and link.holder is not None else None
    problems = _problems(work, id, model, playback, link)
    try:
        transform = frames.transform(work, entity)
    except Error as error:
        transform = None
        problems.append(error.message)
    clip_time = last_event = None
    if model and playback:
        clip_time = playing.clip_time(playback, playing.duration_of(model, playback), work.now)
        last_event = _last_event(model, playback, work.now)
    return ModelStatus(cast(Entity, entity), id, transform, playback, clip_time, last_event, link, problems)


def _last_event(model: Model, playback: ModelPlayback, now: int) -> str | None:
    """Of the clip that is playing, so it is at most a lap before now, or before the end."""
    duration, speed = playing.duration_of(model, playback), abs(playing.running_speed(playback))
    if speed:
        until = now if playback.looping and duration else min(now, playing.end_time(playback, duration))
        lap = int(min(duration / speed * playing.MICROS, playing.NEVER))
        with suppress(Error):  # A lap shorter than a microsecond.
            return next(
                (each.name for each in clip_events.between(model, playback, until - lap - 2, until + 1)[::-1]), None
            )
    return None


def _problems(
    work: WriteSet, id: str | None, model: Model | None, playback: ModelPlayback | None, link: ModelAttachment | None
) -> list[str]:
    problems = [] if model else ["It has no model." if id is None else f"There is no model {quote(id)}."]
    if model and playback and playback.clip not in model.clips:
        problems.append(f"The model has no clip {quote(playback.clip)}.")
    if model and playback and playback.state is not None and machine.state_of(model, playback) is None:
        problems.append(f"The model has no state {quote(playback.state)}.")
    if model and link and link.grip is not None and model.frame(link.grip) is None:
        problems.append(f"The model has no grip {quote(link.grip)}.")
    if link and link.holder is not None:
        if not work.has(work.entities, link.holder):
            problems.append("Its holder is archived or offline.")
        elif not ((holding := standing.find_model(work, link.holder)) and holding.frame(link.socket)):
            problems.append(f"Its holder has no socket {quote(link.socket)}.")
    return problems
