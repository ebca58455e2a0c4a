"""Putting one entity back as it was, while everything else stays."""

from collections.abc import Sequence
from typing import Any

from worldstore.catalog.composition import Components, replaced
from worldstore.declare.marks import REGION_SHIFT, OnDelete
from worldstore.engine import archived, away, family, following, kinds, players, reshaping, reviving
from worldstore.engine.kinds import Kind
from worldstore.engine.records import without_extra
from worldstore.engine.references import is_despawned
from worldstore.engine.spawning import Planned
from worldstore.engine.stored_templates import stored_template
from worldstore.engine.write_set import WriteSet
from worldstore.errors import ConstraintViolation, NotFound


def entity_at(past: WriteSet, entity: int) -> tuple[Planned, tuple[Any, ...] | None]:
    """The entity without its extras, and the row of its stored template."""
    if past.has(past.archived, entity):
        row = archived.read(past, entity)
        kind = archived.drop_extras(past, kinds.kind_by_id(past, row.kind), row.record)
        return reviving.rebuild(past, entity, kind, row.record), past.templates.read(kind.definition)
    if past.read(past.entities, entity) is None:
        raise NotFound("unknown_entity", f"Entity {entity} was not live at transaction {past.state.tx}.")
    kind, components = kinds.kind_of(past, entity), {}
    template = stored_template(past, kind.definition).components
    for table in past.rules.components:
        cells = table.read(entity)
        if cells is not None and table.schema.name in kind.extras and not reshaping.is_required(past, table, entity):
            cells = without_extra(kind, table.schema, cells, template.get(table.schema))
        if cells is not None:
            components[table.schema] = cells
    owner = past.owners.read(entity)
    planned = Planned(
        entity, kind._replace(extras=()), components, owner[0] if owner else None, past.parents.read(entity)
    )
    return planned, past.templates.read(kind.definition)


def player_at(past: WriteSet, entity: int) -> str | None:
    """The identity whose entity it was."""
    cells = past.read(past.players, entity)
    return None if cells is None else str(cells[0])


def put_back(
    work: WriteSet, was: Planned, template: tuple[Any, ...] | None, player: str | None, named: Sequence[Any] | None
) -> None:
    """The whole entity, which may have been despawned or archived, or the `named` components of a live one."""
    entity = was.entity
    work.check_here(entity)
    if work.has(work.departed, entity):
        message = f"Entity {entity} came from another region, and only that one may bring it back."
        raise ConstraintViolation("foreign_entity", message, f"Restore it in region {entity >> REGION_SHIFT}.")
    if named is None and work.has(work.archived, entity):
        reviving.revive(work, [entity])  # so that its children return, and hooks see only what the restore changes
    if named is not None or work.read(work.offline, entity) is not None:
        work.check_live(entity)
    tables = work.rules.components if named is None else [work.components[name] for name in named]
    wanted = _checked(work, entity, {t.schema: was.components[t.schema] for t in tables if t.schema in was.components})
    if named is None:
        _put_back_bookkeeping(work, was, template)
        # Before any hook, which could otherwise give the identity a new entity.
        if player is not None and players.find(work, player) is None and not work.has(work.players, entity):
            players.register(work, player, entity)
        away.follow_parents(work, [entity])
    for table in tables:
        if table.schema not in wanted:
            reshaping.remove_component(work, table, entity)
    work.check_live(entity)  # A hook may have despawned it.
    added = {}
    for schema, cells in wanted.items():
        if work.read(work.components[schema.cls], entity) is None:
            added[schema] = cells
        else:
            work.write(work.components[schema.cls], entity, cells)
    reshaping.add_components(work, entity, added)
    if named is None:
        following.update_all(work)


def _put_back_bookkeeping(work: WriteSet, was: Planned, template: tuple[Any, ...] | None) -> None:
    kind: Kind = was.kind
    if kind.archetype is not None and work.catalog.template(kind.archetype, kind.variant) is None:
        name = kind.archetype if kind.variant is None else f"{kind.archetype}#{kind.variant}"
        raise NotFound("unknown_archetype", f"Entity {was.entity} was a {name}, which is no longer defined.")
    if template is not None:  # A restore of the whole world may have taken it away since.
        work.write(work.templates, template[0], template)
    work.write(work.entities, was.entity, (kinds.kind_id(work, kind),))
    work.write(work.owners, was.entity, None if was.owner is None else (was.owner,))
    # It is restored for its own sake, so it comes back without a parent that has gone.
    parent = None if was.parent is None or is_despawned(work, was.parent[0]) else was.parent
    if parent is not None:
        family.check_link(work, was.entity, *parent)
    work.write(work.parents, was.entity, parent)


def _checked(work: WriteSet, entity: int, components: Components) -> Components:
    """Against today's static data. A reference that a despawn would have cleared is cleared."""
    checked = {}
    for schema, cells in components.items():
        table = work.components[schema.cls]
        clearing = (at for at, policy in schema.delete_policies.items() if policy is OnDelete.CLEAR)
        gone = {at: None for at in clearing if cells[at] not in (None, entity) and is_despawned(work, cells[at])}
        checked[schema] = table.pack(table.unpack(replaced(cells, gone)))
    return checked


def describe(work: WriteSet, entity: int) -> dict[str, Any]:
    """Each component that the transaction changes, as `{table: {"before", "after"}}`."""
    changes = {}
    for table in work.rules.components:
        before, after = table.read(entity), work.read(table, entity)
        if repr(before) != repr(after):
            rows = (None if cells is None else table.codec.to_json(cells) for cells in (before, after))
            changes[table.schema.name] = dict(zip(("before", "after"), rows, strict=True))
    return changes
