"""The admin's reducers, which every world has."""

from functools import cache
from typing import Any

from worldstore.catalog.composition import check_complete
from worldstore.declare import json_form
from worldstore.declare.archetypes import Patch
from worldstore.declare.identity import Identity
from worldstore.declare.marks import Entity, u16, u32, u64
from worldstore.declare.module import Module
from worldstore.declare.problems import Problems
from worldstore.declare.signatures import ReducerSchema, build_reducer
from worldstore.declare.values import Mismatch
from worldstore.engine import tasks
from worldstore.engine.reshaping import add_component
from worldstore.engine.transaction import Transaction
from worldstore.errors import InvalidArguments


def spawn(
    tx: Transaction,
    archetype: str | None = None,
    at: list[float] | None = None,
    patch: dict[str, dict[str, Any]] | None = None,
    count: u32 = 1,
    space: u16 | None = None,
    yaw: float | None = None,
    scale: float | None = None,
    facts: dict[str, Any] | None = None,
    owner: Identity | None = None,
    parent: Entity | None = None,
    persistence: str | None = None,
) -> list[Entity]:
    """Spawn `count` entities of an archetype at a point, with `patch` as {component: {field: value}}."""
    parts = [_parse(tx, component, fields) for component, fields in (patch or {}).items()]
    options: Any = {"at": at, "space": space, "yaw": yaw, "scale": scale, "facts": facts, "persistence": persistence}
    return list(tx.spawn_many(archetype, count, *parts, owner=owner, parent=parent, **options).tolist())


def patch(tx: Transaction, entity: Entity, patch: dict[str, dict[str, Any] | None]) -> None:
    """Change an entity by {component: {field: value}}. A component that it lacks is added, and null removes one."""
    work, composer = tx._work, tx._work.catalog.composer
    work.check_live(entity)
    # Required components go first, so that the patch supplies them before their defaults are looked for.
    # Removals go last, so that no addition brings one back.
    for name in sorted(patch, key=lambda name: (patch[name] is None, len(composer.closure(composer.schema(name))))):
        table, fields = work.components[name], patch[name]
        if fields is None:
            tx.remove(entity, name)
        elif tx.has(entity, name):
            tx.patch(entity, name, **_parse(tx, name, fields).fields)
        else:
            cells = table.patch(composer.defaults(table.schema), _parse(tx, name, fields).fields)
            check_complete({table.schema: cells})
            add_component(work, table, entity, cells)


def despawn(tx: Transaction, entity: Entity) -> None:
    """Despawn an entity."""
    tx.despawn(entity)


def copy(tx: Transaction, entities: list[Entity]) -> dict[str, Any]:
    """A blueprint of copyable entities and their children."""
    return tx.copy(entities)


def paste(tx: Transaction, blueprint: dict[str, Any], offset: list[float] | None = None) -> dict[str, Entity]:
    """Spawn the entities of a blueprint, moved by `offset`. Gives the new id for each old one."""
    return {str(old): new for old, new in tx.paste(blueprint, offset=offset).items()}


def export_player(tx: Transaction, identity: Identity) -> dict[str, Any]:
    """A player's record: the entity and its descendants, with the components of uninstalled mods."""
    return tx.export_player(identity)


def import_player(
    tx: Transaction, record: dict[str, Any], identity: Identity | None = None, replace: bool = False
) -> Entity:
    """Make a record the entity of its identity, or of `identity`. With `replace`, one that exists keeps its id."""
    return tx.import_player(record, identity, replace=replace)


def cancel_schedule(tx: Transaction, id: u64) -> bool:
    """End a schedule. Gives whether there was one."""
    return tx.cancel(id)


def retry_tasks(tx: Transaction, id: u64 | None = None, task: str | None = None, rerun: bool = False) -> int:
    """Try dead tasks again: one, those of a name, or all. A result that was kept is applied, unless `rerun` is set."""
    return tasks.retry(tx._work, id, task, rerun=rerun)


def cancel_task(tx: Transaction, id: u64) -> bool:
    """Drop a task, pending or dead. Gives whether there was one."""
    return tx.cancel_task(id)


def _parse(tx: Transaction, component: str, fields: dict[str, Any]) -> Patch:
    codec = tx._work.components[component].codec
    try:
        # Through the JSON form, so that an embedded caller may pass Python values too.
        return Patch(component, codec.parse_fields(json_form.any_to_json(fields)))
    except Mismatch as mismatch:
        raise InvalidArguments(mismatch.code, mismatch.describe(f"patch.{component}"), mismatch.hint) from None


def builtin_reducers(module: Module) -> tuple[ReducerSchema, ...]:
    # Their arguments may hold components that have `history=False`.
    secretive = any(table.kind == "component" and not table.history for table in module.tables)
    return _schemas(module.has_models, secretive)


@cache
def _schemas(has_models: bool, secretive: bool) -> tuple[ReducerSchema, ...]:
    problems = Problems()
    functions: tuple[Any, ...] = (spawn, patch, despawn, copy, paste, export_player, import_player, cancel_schedule)
    functions += (retry_tasks, cancel_task)
    if has_models:
        from worldstore.engine.placements.reducers import MODEL_REDUCERS

        functions += MODEL_REDUCERS
    unlogged = (import_player, *((spawn, patch, paste) if secretive else ()))
    options = [{"name": f"world.{f.__name__}", "history": f not in unlogged} for f in functions]
    schemas = tuple(build_reducer(f, each, {}, problems) for f, each in zip(functions, options, strict=True))
    problems.raise_if_any()
    return schemas
