"""The components that a world with model assets gains, and the values that `tx.models` gives."""

from datetime import datetime
from typing import Annotated, Protocol, TypeVar

from worldstore.declare import types as t
from worldstore.declare.marks import Bind, Entity, Index, OnDelete, u16
from worldstore.declare.model_tables import ModelId
from worldstore.declare.rows import Component, Record
from worldstore.declare.schema import TableSchema


class ModelPlacement(Component, public=True, spatial=("x", "y", "z"), space="space", key="worldstore:model-placement"):
    """A model that stands in the world. While it is held, this is where it was at its holder's last change."""

    model: Annotated[ModelId, Index]
    """Checked when it is written. Unlike other references, it does not keep the model's file from being removed."""
    x: float = 0.0
    y: float = 0.0
    z: float = 0.0
    space: u16 = 0
    rotation: tuple[float, float, float, float] = (0.0, 0.0, 0.0, 1.0)
    yaw: Annotated[float, Bind.YAW] = 0.0
    """A turn about the y axis, after `rotation`."""
    scale: Annotated[float, Bind.SCALE] = 1.0


class ModelPlayback(Component, public=True, key="worldstore:model-playback"):
    """The clip was `offset` seconds in at `started`, and has run at `speed` since, unless it is `paused`."""

    clip: str
    started: datetime
    offset: float = 0.0
    speed: float = 1.0
    paused: bool = False
    looping: bool = True
    state: str | None = None
    """Of the recipe's state machine, if that chose the clip."""
    speed_factor: float = 1.0
    """The speed that was asked for. A state multiplies it by its own."""
    parameters: dict[str, float] = {}  # noqa: RUF012


class ModelAttachment(Component, public=True, key="worldstore:model-attachment"):
    """The entity's `grip` is on the `socket` of `holder`. `None` for `grip` is the model's own."""

    holder: Annotated[Entity | None, OnDelete.CLEAR]
    """`None` if the holder was despawned while this entity was absent."""
    socket: str
    grip: str | None = None


class ModelTransform(Record):
    """A frame in the world. `rotation` is a unit quaternion `(x, y, z, w)`, with `w` at least 0."""

    position: tuple[float, float, float]
    rotation: tuple[float, float, float, float]
    scale: tuple[float, float, float]
    space: u16


class ModelEvent(Record):
    """One passing of an event of a recipe. `time` is the world's, and `clip_time` is in seconds."""

    name: str
    time: datetime
    clip: str
    clip_time: float
    payload: dict[str, str]
    gameplay: bool


class ModelStatus(Record):
    """What an entity shows now. `problems` names what its rows ask for and the models of today lack."""

    entity: Entity
    model: str | None
    transform: ModelTransform | None
    playback: ModelPlayback | None
    clip_time: float | None
    last_event: str | None
    attachment: ModelAttachment | None
    problems: list[str]


MAX_LISTED = 1000
"""Statuses in one reply."""

PLACEMENT_COMPONENTS = (ModelPlacement, ModelPlayback, ModelAttachment)


def names_a_model(field: t.Field) -> bool:
    kind = field.type.inner if isinstance(field.type, t.OptionalType) else field.type
    return isinstance(kind, t.RefType) and kind.table == "models"


class _HasSchema(Protocol):
    schema: TableSchema


Spatial = TypeVar("Spatial", bound=_HasSchema)


def default_spatial(spatial: list[Spatial]) -> list[Spatial]:
    """The tables that may be meant where none is named. Gaining assets must not make a world's own one ambiguous."""
    return [table for table in spatial if table.schema.cls is not ModelPlacement] or spatial
