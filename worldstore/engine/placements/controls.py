"""What each control makes of a playback. `None` is the playback of a model at rest."""

from typing import Any

import numpy as np

from worldstore.catalog.models.model import Graph, Model
from worldstore.declare.placements import ModelPlayback
from worldstore.declare.rows import replace
from worldstore.declare.values import from_micros
from worldstore.engine.placements import machine, playing
from worldstore.errors import InvalidArguments, NotFound, quote, suggest

TRIGGER = "trigger"
_WANTED = {"float": "a number", "bool": "true or false", "trigger": quote(TRIGGER)}


def first(model: Model, clip: str | None, now: int) -> ModelPlayback | None:
    """The clip, or else the state machine, or else the first clip."""
    if clip is None and model.graph:
        return machine.settle(model, force(model, None, model.graph.initial, now), now)
    clip = next(iter(model.clips), None) if clip is None else clip
    return None if clip is None else play(model, None, clip, now)


def play(model: Model, playback: ModelPlayback | None, name: str, now: int) -> ModelPlayback:
    if (clip := model.clip(name)) is None:
        hint = suggest(name, [*model.aliases, *model.clips])
        raise NotFound("unknown_clip", f"{model.id} has no clip {quote(name)}.", hint)
    playback = playback or _blank(now)
    looping = playback.looping or playback.state is not None
    playback = replace(playback, clip=clip.name, state=None, paused=False, speed=playback.speed_factor, looping=looping)
    return playing.from_the_start(playback, clip.duration, now)


def adjust(model: Model, playback: ModelPlayback, now: int, **changes: Any) -> ModelPlayback:
    """Without a jump in the pose. What changes nothing writes nothing."""
    after = replace(playback, **changes)
    if "speed_factor" in changes:
        after = replace(after, speed=machine.speed_in(machine.state_of(model, after), after.speed_factor))
    if after == playback:
        return playback
    return playing.carried_on(playback, after, playing.duration_of(model, playback), now)


def seek(model: Model, playback: ModelPlayback, seconds: float, now: int) -> ModelPlayback:
    duration = playing.duration_of(model, playback)
    # A GLB's times have 32 bits, so a clip of 0.7 s ends a little before 0.7.
    if not 0 <= seconds <= duration * (1 + 1e-6):
        message = f"The clip {quote(playback.clip)} runs from 0 to {duration:g} s, so it has no time {seconds:g}."
        raise InvalidArguments("out_of_range", message)
    return replace(playback, started=from_micros(now), offset=min(seconds, duration))


def force(model: Model, playback: ModelPlayback | None, state: str, now: int) -> ModelPlayback:
    """The machine goes on from there at the next parameter, or at the clip's end."""
    if state not in (states := _graph(model).states):
        raise NotFound("unknown_state", f"{model.id} has no state {quote(state)}.", suggest(state, states))
    return machine.enter(model, replace(playback or _blank(now), paused=False), state, now)


def set_parameter(model: Model, playback: ModelPlayback | None, name: str, value: object, now: int) -> ModelPlayback:
    graph = _graph(model)
    if (kind := graph.parameters.get(name)) is None:
        hint = suggest(name, graph.parameters)
        raise NotFound("unknown_parameter", f"{model.id} has no parameter {quote(name)}.", hint)
    given = "bool" if isinstance(value, bool | np.bool_) else "float" if _is_number(value) else None
    if kind != (TRIGGER if isinstance(value, str) and value == TRIGGER else given):
        raise InvalidArguments("wrong_type", f"The parameter {quote(name)} takes {_WANTED[kind]}, not {quote(value)}.")
    if playback is None or machine.state_of(model, playback) is None:
        playback = machine.enter(model, playback or _blank(now), graph.initial, now)
    if kind != TRIGGER:
        stored = float(bool(value)) if kind == "bool" else number(name, value)
        playback = replace(playback, parameters=playback.parameters | {name: stored})
    return machine.settle(model, playback, now, name if kind == TRIGGER else None)


def number(name: str, value: Any, limit: float = 1e100) -> float:
    if not _is_number(value):
        raise InvalidArguments("wrong_type", f"{name} must be a number, not {quote(value)}.")
    if not abs(value) <= limit:
        raise InvalidArguments("out_of_range", f"{name} must be from {-limit:g} to {limit:g}, not {quote(value)}.")
    return float(value)


def _is_number(value: object) -> bool:
    return isinstance(value, float | int | np.floating | np.integer) and not isinstance(value, bool)


def _graph(model: Model) -> Graph:
    if model.graph is None:
        raise NotFound("no_animation_graph", f"{model.id} has no state machine.", "Give its recipe an animation_graph.")
    return model.graph


def _blank(now: int) -> ModelPlayback:
    return ModelPlayback("", from_micros(now))
