"""Where an entity and its sockets are in the world, now. Nothing here writes."""

from itertools import pairwise

import numpy as np

from worldstore.catalog.models.model import Floats, Model, Socket
from worldstore.declare.placements import ModelAttachment, ModelTransform
from worldstore.engine.placements import chains, playing, poses, standing
from worldstore.engine.write_set import WriteSet
from worldstore.errors import ConstraintViolation, NotFound, quote, suggest

DEFAULT_GRIP = "grip"


def frame_named(model: Model, name: str) -> Socket:
    if (socket := model.frame(name)) is None:
        names = [*model.sockets, *(node.name for node in model.nodes if node.name)]
        raise NotFound("unknown_socket", f"{model.id} has no socket or node {quote(name)}.", suggest(name, names))
    return socket


@np.errstate(all="ignore")
def world_frame(work: WriteSet, entity: int, socket: Socket | None = None) -> tuple[Floats, int]:
    """Of the entity's root, or of a socket of its model, with the space. It is finite."""
    above = chains.holders_above(work, entity, chains.holder_of(work, entity))
    chain = [each for each in (*reversed(above), entity) if work.has(work.entities, each)]
    frame, space = standing.own_frame(work, chain[0])
    for holder, item in pairwise(chain):
        frame = _held(work, holder, frame, item)
    return _finite(frame @ _posed(work, entity, socket), entity), space


def transform(work: WriteSet, entity: int, socket: Socket | None = None) -> ModelTransform:
    frame, space = world_frame(work, entity, socket)
    return ModelTransform(*poses.decompose(frame), space)


def _held(work: WriteSet, holder: int, holder_frame: Floats, item: int) -> Floats:
    """The socket's frame times the inverse of the grip's, both without their scales, so the item keeps its size.

    A root stands in for a socket or a grip that a reload has taken away.
    """
    link: ModelAttachment = standing.row_of(work, item, ModelAttachment)
    model = standing.find_model(work, holder)
    socket = _finite(holder_frame @ _posed(work, holder, model.frame(link.socket) if model else None), holder)
    size = np.diag([*[standing.own_scale(work, item)] * 3, 1.0])
    grip = _finite(size @ _posed(work, item, _grip(standing.find_model(work, item), link.grip)), item)
    return poses.without_scale(socket) @ np.linalg.inv(poses.without_scale(grip)) @ size


def _grip(model: Model | None, name: str | None) -> Socket | None:
    if model and model.item and name is None:
        return model.item.grip
    return model.frame(DEFAULT_GRIP if name is None else name) if model else None


def _posed(work: WriteSet, entity: int, socket: Socket | None) -> Floats:
    if socket is None:
        return np.identity(4)
    model = standing.model_of(work, entity)
    playback = standing.playback_now(work, entity, model)
    clip = model.clips.get(playback.clip) if playback else None
    seconds = playing.clip_time(playback, clip.duration, work.now) if playback and clip else 0.0
    return poses.socket_matrix(model, socket, clip, seconds)


def _finite(frame: Floats, entity: int) -> Floats:
    if not (np.abs(frame) < 1e150).all():
        message = f"The transform of entity {entity} is not finite."
        raise ConstraintViolation("invalid_transform", message, "Check its rotation and scale, and its holders'.")
    return frame
