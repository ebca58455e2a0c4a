"""The admin's reducers of a world that has model assets."""

from typing import Any

import numpy as np

from worldstore.declare.marks import Entity, u16, u32
from worldstore.declare.placements import MAX_LISTED, PLACEMENT_COMPONENTS, ModelPlacement, ModelStatus, ModelTransform
from worldstore.engine.placements import standing
from worldstore.engine.transaction import Transaction
from worldstore.errors import InvalidArguments


def model_spawn(
    tx: Transaction,
    model: str,
    at: list[float] | None = None,
    yaw: float = 0.0,
    scale: float = 1.0,
    space: u16 = 0,
    clip: str | None = None,
) -> Entity:
    """Place a model. It plays `clip`, or else its state machine, or else its first clip."""
    return tx.models.spawn(model, (0, 0, 0) if at is None else at, yaw=yaw, scale=scale, space=space, clip=clip)


def model_list(tx: Transaction, after: Entity | None = None, limit: u32 = 100) -> list[ModelStatus]:
    """What is placed, playing or held, as it is now, in id order."""
    if not 1 <= limit <= MAX_LISTED:
        raise InvalidArguments("out_of_range", f"limit must be from 1 to {MAX_LISTED}, not {limit}.")
    work = tx._work
    entities = np.concatenate([work.entities_with(work.components[cls]) for cls in PLACEMENT_COMPONENTS])
    return [tx.models.status(entity) for entity in np.unique(entities[entities > (after or 0)])[:limit].tolist()]


def model_remove(tx: Transaction, entity: Entity) -> None:
    """Despawn a placement. What it holds stays where it is."""
    tx.get(entity, ModelPlacement)
    tx.despawn(entity)


def model_clear(tx: Transaction, model: str | None = None) -> int:
    """Despawn every live placement, or those of one model. Gives how many."""
    entities = [entity for entity, placed in tx.query(ModelPlacement) if model in (None, placed.model)]
    if model is not None and not entities:  # Those of a model that has gone can still be cleared.
        standing.named_model(tx._work, model)
    tx.despawn_many(entities)
    return len(entities)


def model_play(tx: Transaction, entity: Entity, clip: str | None = None) -> None:
    """Play a clip from its start. With no clip, go on after a pause."""
    tx.models.play(entity, clip)


def model_pause(tx: Transaction, entity: Entity) -> None:
    """Hold the pose."""
    tx.models.pause(entity)


def model_seek(tx: Transaction, entity: Entity, seconds: float) -> None:
    """Go to a time in the clip."""
    tx.models.seek(entity, seconds)


def model_speed(tx: Transaction, entity: Entity, speed: float) -> None:
    """Set the speed. Below 0, a clip runs backwards, and a state machine stands still."""
    tx.models.set_speed(entity, speed)


def model_loop(tx: Transaction, entity: Entity, looping: bool) -> None:
    """Choose whether the clip starts again at its end."""
    tx.models.set_loop(entity, looping)


def model_state(tx: Transaction, entity: Entity, state: str) -> None:
    """Force a state of the recipe's machine."""
    tx.models.set_state(entity, state)


def model_param(tx: Transaction, entity: Entity, name: str, value: Any) -> None:
    """Set a parameter to a number, true or false, or fire it with "trigger"."""
    tx.models.set_param(entity, name, value)


def model_attach(tx: Transaction, item: Entity, holder: Entity, socket: str, grip: str | None = None) -> None:
    """Keep the item's grip on the holder's socket."""
    tx.models.attach(item, holder, socket, grip)


def model_detach(tx: Transaction, item: Entity) -> bool:
    """Leave the item where it is. Gives whether it was held."""
    return tx.models.detach(item)


def model_socket(tx: Transaction, entity: Entity, name: str) -> ModelTransform:
    """Where a socket, or else a node, is in the world now."""
    return tx.models.socket(entity, name)


MODEL_REDUCERS = (
    *(model_spawn, model_list, model_remove, model_clear, model_play, model_pause, model_seek, model_speed),
    *(model_loop, model_state, model_param, model_attach, model_detach, model_socket),
)
