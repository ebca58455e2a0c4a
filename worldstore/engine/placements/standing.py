"""An entity's model, and where its own rows put it: a placement, or else the world's own components."""

import math
from typing import Any

from worldstore.catalog.composition import replaced, unknown
from worldstore.catalog.models.model import Floats, Model
from worldstore.declare import types as t
from worldstore.declare.placements import ModelPlacement, ModelPlayback
from worldstore.engine.placements import machine, playing, poses
from worldstore.engine.write_set import WriteSet
from worldstore.errors import NotFound
from worldstore.tables.table import Table


def row_of(work: WriteSet, entity: int, cls: type) -> Any:
    table = work.components[cls]
    cells = work.read(table, entity)
    return None if cells is None else table.unpack(cells)


def model_id(work: WriteSet, entity: int) -> str | None:
    if placement := row_of(work, entity, ModelPlacement):  # before any other component that names one
        return str(placement.model)
    rows = ((work.read(table, entity), field) for table, field in work.rules.model_columns)
    return next((cells[field] for cells, field in rows if cells and cells[field] is not None), None)


def find_model(work: WriteSet, entity: int) -> Model | None:
    """`None` too if its file has gone."""
    return work.catalog.models.get(model_id(work, entity) or "")


def model_of(work: WriteSet, entity: int) -> Model:
    work.check_live(entity)
    if (id := model_id(work, entity)) is None:
        hint = "It needs a ModelPlacement, or a component that names a model."
        raise NotFound("no_model", f"Entity {entity} has no model.", hint)
    return named_model(work, id)


def named_model(work: WriteSet, id: str) -> Model:
    if id not in work.catalog.models:
        raise unknown("model", id, work.catalog.models)
    return work.catalog.models[id]


def stored_playback(work: WriteSet, entity: int, model: Model) -> ModelPlayback | None:
    """As it was last written, under today's recipe. One that cannot be played counts as none."""
    playback = row_of(work, entity, ModelPlayback)
    return machine.under_recipe(model, playback) if playback and playing.is_sound(playback) else None


def playback_now(work: WriteSet, entity: int, model: Model) -> ModelPlayback | None:
    playback = stored_playback(work, entity, model)
    return playback and machine.as_of(model, playback, work.now)


def own_frame(work: WriteSet, entity: int) -> tuple[Floats, int]:
    """With its space. Whatever holds the entity is left out."""
    if at := row_of(work, entity, ModelPlacement):
        turned = poses.matrix((at.x, at.y, at.z), poses.about_y(at.yaw), (at.scale,) * 3)
        return turned @ poses.matrix((0, 0, 0), at.rotation, (1, 1, 1)), at.space
    point, space = [0.0, 0.0, 0.0], 0
    if found := _bound(work, entity, "position"):
        table, cells, axes = found
        point = [cells[axes[0]], cells[axes[1]] if len(axes) == 3 else 0.0, cells[axes[-1]]]
        space = 0 if table.schema.placement.space is None else cells[table.schema.placement.space]
    rotation = poses.about_y(_bound_number(work, entity, "yaw", 0.0))
    return poses.matrix(point, rotation, (own_scale(work, entity),) * 3), space


def own_scale(work: WriteSet, entity: int) -> float:
    placement = row_of(work, entity, ModelPlacement)
    return float(placement.scale) if placement else _bound_number(work, entity, "scale", 1.0)


def stand(work: WriteSet, entity: int, frame: Floats, space: int) -> None:
    """Write as much of the frame as the entity's rows can hold: its placement, and the world's own components."""
    (x, y, z), rotation, _ = poses.decompose(frame)
    table = work.components[ModelPlacement]
    if cells := work.read(table, entity):
        fields = {"x": x, "y": y, "z": z, "space": space, "rotation": rotation, "yaw": 0.0}
        work.write(table, entity, table.patch(cells, fields))
    if found := _bound(work, entity, "position"):
        table, _, axes = found
        values = dict(
            zip(table.schema.placement.fields, (x, y, z, space) if len(axes) == 3 else (x, z, space), strict=False)
        )
        _write(work, entity, table, values)
    if found := _bound(work, entity, "yaw"):
        _write(work, entity, found[0], {found[2][0]: math.atan2(frame[0, 2], frame[2, 2])})


def _write(work: WriteSet, entity: int, table: Table, values: dict[int, float]) -> None:
    whole = {at for at in values if isinstance(table.schema.fields[at].type, t.IntType)}
    cells = {at: table.codec.pack_field(at, round(value) if at in whole else value) for at, value in values.items()}
    work.write(table, entity, replaced(work.read(table, entity) or (), cells))


def _bound(work: WriteSet, entity: int, binding: str) -> tuple[Table, t.Cells, tuple[int, ...]] | None:
    """The first of the world's own components that a spawn's `binding` goes to, its cells, and those fields."""
    for table in work.rules.components:
        schema = table.schema
        if binding in schema.bindings and schema.cls is not ModelPlacement and (cells := work.read(table, entity)):
            return table, cells, schema.bindings[binding]
    return None


def _bound_number(work: WriteSet, entity: int, binding: str, default: float) -> float:
    found = _bound(work, entity, binding)
    return default if found is None else float(found[1][found[2][0]])
