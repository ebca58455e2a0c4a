"""`tx.models`."""

from datetime import datetime
from typing import Any, Literal, Protocol, TypeVar, cast

from worldstore.catalog.models.model import Model
from worldstore.declare.marks import Entity
from worldstore.declare.placements import ModelEvent, ModelPlacement, ModelPlayback, ModelStatus, ModelTransform
from worldstore.declare.values import to_micros
from worldstore.engine import reshaping, spawning
from worldstore.engine.column_checks import as_entity
from worldstore.engine.placements import (
    attaching,
    chains,
    clip_events,
    controls,
    frames,
    playing,
    standing,
    status,
)
from worldstore.engine.spatial_queries import Point
from worldstore.engine.spawn_request import Request
from worldstore.engine.write_set import WriteSet
from worldstore.errors import ConstraintViolation, InvalidArguments, quote

MAX_SCALE = 1e6

T = TypeVar("T")


class _Running(Protocol):
    _work: WriteSet


class ModelCalls:
    """All but `spawn` take any entity that has a model. A call that is refused has changed nothing."""

    __slots__ = ("_tx",)

    def __init__(self, tx: _Running) -> None:
        self._tx = tx  # Not its write set, so that this ends with the transaction.

    def spawn(
        self,
        model: str,
        at: Point = (0.0, 0.0, 0.0),
        *,
        yaw: float = 0.0,
        scale: float = 1.0,
        space: int = 0,
        clip: str | None = None,
    ) -> Entity:
        """A new placement. It plays `clip`, or else its state machine, or else its first clip."""
        work = self._tx._work
        found = standing.named_model(work, _typed("model", model, str))
        if len(point := spawning.as_point(at) or ()) != 3:
            raise InvalidArguments("invalid_coordinate", f"A placement has 3 coordinates (x, y, z), not {len(point)}.")
        if not 1 / MAX_SCALE <= controls.number("scale", scale) <= MAX_SCALE:
            raise InvalidArguments(
                "out_of_range", f"scale must be from {1 / MAX_SCALE:g} to {MAX_SCALE:g}, not {scale:g}."
            )
        placement = ModelPlacement(
            model, point[0], point[1], point[2], space, yaw=controls.number("yaw", yaw), scale=scale
        )
        playback = controls.first(found, None if clip is None else _typed("clip", clip, str), work.now)
        return cast(Entity, spawning.spawn(work, Request.of(placement, (playback,) if playback else (), {})))

    def play(self, entity: int, clip: str | None = None) -> None:
        """Play a clip from its start, outside the state machine. With no clip, go on after a pause."""
        entity, model, playback = self._read(entity)
        now = self._tx._work.now
        if clip is not None:
            self._write(entity, controls.play(model, playback, _typed("clip", clip, str), now))
        elif playback is not None:
            self._adjust(entity, paused=False)
        else:
            self._write(entity, _playing(entity, model, controls.first(model, None, now)))

    def pause(self, entity: int) -> None:
        self._adjust(entity, paused=True)

    def seek(self, entity: int, seconds: float) -> None:
        """Go to a time in the clip. The events between are not passed."""
        entity, model, playback = self._read(entity)
        seconds = controls.number("seconds", seconds)
        self._write(entity, controls.seek(model, _playing(entity, model, playback), seconds, self._tx._work.now))

    def set_speed(self, entity: int, speed: float) -> None:
        """Below 0, a clip runs backwards, and a state machine stands still."""
        self._adjust(entity, speed_factor=controls.number("speed", speed, playing.MAX_SPEED))

    def set_loop(self, entity: int, looping: bool) -> None:
        """A clip that does not loop holds its last pose. The next state of a machine has its own setting."""
        self._adjust(entity, looping=_typed("looping", looping, bool))

    def set_state(self, entity: int, state: str) -> None:
        """Force a state of the recipe's machine."""
        entity, model, playback = self._read(entity)
        self._write(entity, controls.force(model, playback, _typed("state", state, str), self._tx._work.now))

    def set_param(self, entity: int, name: str, value: float | bool | Literal["trigger"]) -> None:
        """Set a parameter or fire a trigger, and take the transitions that then hold."""
        entity, model, playback = self._read(entity)
        name = _typed("name", name, str)
        self._write(entity, controls.set_parameter(model, playback, name, value, self._tx._work.now))

    def attach(self, item: int, holder: int, socket: str, grip: str | None = None) -> None:
        """Keep the item's grip on the holder's socket. Either may be the name of a node."""
        names = _typed("socket", socket, str), None if grip is None else _typed("grip", grip, str)
        attaching.attach(self._tx._work, as_entity(item), as_entity(holder), *names)

    def detach(self, item: int) -> bool:
        """Leave the item where it is. Returns whether it was held."""
        return attaching.detach(self._tx._work, self._live(item))

    def held_by(self, holder: int) -> list[Entity]:
        """The items on the entity's own sockets, in id order."""
        return cast("list[Entity]", chains.held_by(self._tx._work, [self._live(holder)]))

    def transform(self, entity: int) -> ModelTransform:
        """Where the entity's root is now, also while it is held."""
        return frames.transform(self._tx._work, self._live(entity))

    def socket(self, entity: int, name: str) -> ModelTransform:
        """Where a socket, or else a node, is now."""
        work, entity = self._tx._work, as_entity(entity)
        socket = frames.frame_named(standing.model_of(work, entity), _typed("name", name, str))
        return frames.transform(work, entity, socket)

    def events(self, entity: int, since: datetime, until: datetime | None = None) -> list[ModelEvent]:
        """In order, those that the playback passes from `since` to just before `until`, which is by default now."""
        work, entity = self._tx._work, as_entity(entity)
        model = standing.model_of(work, entity)
        start, end = _micros("since", since), work.now if until is None else _micros("until", until)
        if end < start:
            raise InvalidArguments("out_of_range", "The span ends before it starts.")
        playback = standing.stored_playback(work, entity, model)
        return clip_events.between(model, playback, start, end) if playback else []

    def status(self, entity: int) -> ModelStatus:
        """What the entity shows now. It answers even if the model's file has gone."""
        return status.status_of(self._tx._work, self._live(entity))

    def _live(self, entity: int) -> int:
        self._tx._work.check_live(entity := as_entity(entity))
        return entity

    def _read(self, entity: int) -> tuple[int, Model, ModelPlayback | None]:
        work, entity = self._tx._work, as_entity(entity)
        model = standing.model_of(work, entity)
        return entity, model, standing.playback_now(work, entity, model)

    def _adjust(self, entity: int, **changes: Any) -> None:
        entity, model, playback = self._read(entity)
        self._write(entity, controls.adjust(model, _playing(entity, model, playback), self._tx._work.now, **changes))

    def _write(self, entity: int, playback: ModelPlayback) -> None:
        work = self._tx._work
        table = work.components[ModelPlayback]
        if not work.has(table, entity):
            reshaping.add_component(work, table, entity, table.pack(playback))
        elif playback != self._read(entity)[2]:
            work.write(table, entity, table.pack(playback))


def _playing(entity: int, model: Model, playback: ModelPlayback | None) -> ModelPlayback:
    if playback is None:
        hint = "Play a clip first." if model.clips else f"{model.id} has no clips."
        raise ConstraintViolation("not_playing", f"Entity {entity} plays nothing.", hint)
    return playback


def _typed(name: str, value: T, kind: type) -> T:
    if not isinstance(value, kind):
        raise InvalidArguments("wrong_type", f"{name} must be a {kind.__name__}, not {quote(value)}.")
    return value


def _micros(name: str, time: datetime) -> int:
    if _typed(name, time, datetime).utcoffset() is None:
        raise InvalidArguments("wrong_type", f"{name} must have a time zone.", "Work it out from tx.now.")
    return to_micros(time)
