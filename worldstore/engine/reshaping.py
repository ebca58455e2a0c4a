"""Giving a live entity a component, and taking one away."""

from worldstore.catalog.composition import Components, check_complete
from worldstore.declare.schema import TableSchema
from worldstore.declare.types import Cells
from worldstore.engine import hooks
from worldstore.engine.kinds import kind_of
from worldstore.engine.write_set import WriteSet
from worldstore.errors import ConstraintViolation
from worldstore.tables.table import Table


def add_component(work: WriteSet, table: Table, entity: int, cells: Cells) -> None:
    """Give an entity a component that it lacks, and the defaults of those that it requires."""
    work.check_live(entity)
    if work.module.config.strict_archetypes and table.read(entity) is None:
        _check_allowed(work, table.schema, entity)
    added: Components = {table.schema: cells}
    for required in work.catalog.composer.closure(table.schema)[1:] if table.schema.requires else ():
        if work.read(work.components[required.cls], entity) is None:
            added[required] = work.catalog.composer.defaults(required)
    check_complete(added)
    add_components(work, entity, added)


def add_components(work: WriteSet, entity: int, components: Components) -> None:
    """They are whole, and the entity has none of them."""
    tables = [work.components[schema.cls] for schema in components]
    for table, cells in zip(tables, components.values(), strict=True):
        _reshape(work, table, entity, cells)
    hooks.added(work, entity, tables)


def remove_component(work: WriteSet, table: Table, entity: int) -> bool:
    if work.read(table, entity) is None:
        return False
    with hooks.removing(work, [entity], [table]):
        _reshape(work, table, entity, None)
    return True


def is_required(work: WriteSet, table: Table, entity: int) -> bool:
    """Whether another of the entity's components requires this one."""
    rules = work.rules.shape.get(table, ())
    return any(required and one is not table and work.read(one, entity) is not None for one, _, required in rules)


def is_forbidden(work: WriteSet, table: Table, entity: int) -> bool:
    """Whether the entity has a component that cannot go with this one."""
    clashing = (
        other if one is table else one for one, other, required in work.rules.shape.get(table, ()) if not required
    )
    return any(work.read(other, entity) is not None for other in clashing)


def _reshape(work: WriteSet, table: Table, entity: int, cells: Cells | None) -> None:
    if table in work.rules.shape:
        work.more().reshaped.add((table, entity))
    work.write(table, entity, cells)


def _check_allowed(work: WriteSet, schema: TableSchema, entity: int) -> None:
    kind = kind_of(work, entity)
    template = kind.archetype and work.catalog.template(kind.archetype, kind.variant)
    if template and schema not in template.components and schema not in template.optional:
        message = f"Entity {entity} is a {kind.archetype}, which may not gain {schema.key} (strict_archetypes)."
        raise ConstraintViolation("not_optional", message, f'Add "{schema.key}" to the archetype\'s optional list.')
