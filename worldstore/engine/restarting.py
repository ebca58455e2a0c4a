"""What a restart takes away: `Session` entities, and extras."""

from collections.abc import Iterable

from worldstore.declare.marks import OnDelete
from worldstore.engine import archived, despawning, offline, reshaping
from worldstore.engine.column_checks import as_entities
from worldstore.engine.kinds import entities_by_kind, kind_by_id, kind_id
from worldstore.engine.records import without_extra
from worldstore.engine.references import rows_naming
from worldstore.engine.stored_templates import stored_template
from worldstore.engine.write_set import WriteSet
from worldstore.errors import ConstraintViolation


class StillNamed(ConstraintViolation):
    """Rows that survive the restart restrict the despawn of `entities`."""

    def __init__(self, entities: set[int]) -> None:
        super().__init__(
            "restricted", f"Entity {min(entities)} cannot be despawned while a restricting column names it."
        )
        self.entities = entities


def end_session(work: WriteSet, spared: set[int]) -> None:
    """Despawn the `Session` entities that are not `spared`, and take away all extras."""
    # Extras go first, so that no delete policy of theirs takes a saved entity along.
    leaving = set(_session_entities(work)) - spared
    _drop_extras(work, leaving)
    _drop_archived_extras(work, leaving)
    offline.drop_extras(work)
    if doomed := [entity for entity in _session_entities(work) if entity not in spared]:
        _detach_players(work, set(doomed))
        despawning.despawn_many(work, as_entities(doomed))
    despawned = work.extras.despawned if work.extras else []
    if named := {entity for rule in work.rules.restricting for entity, _ in rows_naming(work, rule, despawned)}:
        raise StillNamed(named)


def _detach_players(work: WriteSet, doomed: set[int]) -> None:
    """A player who logged out on a mount or in a boat must not go with it."""
    entities = work.entities_with(work.players)
    for player in entities[work.contains_many(work.parents, entities)].tolist():
        above = work.read(work.parents, player)
        while above is not None and above[0] not in doomed and not work.has(work.players, above[0]):
            above = work.read(work.parents, above[0])
        if above is not None and above[0] in doomed:
            work.write(work.parents, player, None)


def _session_entities(work: WriteSet) -> list[int]:
    live = entities_by_kind(work, lambda kind: kind.persistence == "Session")
    absent = work.entities_with(work.offline).tolist()
    return [
        *(entity for _, found in live for entity in found.tolist()),
        *(entity for entity in absent if (work.read(work.offline, entity) or ())[2] == "Session"),
        *(
            each
            for each in archived.of_kinds(work, lambda kind: kind.persistence == "Session")
            if not work.has(work.departed, each)
        ),
    ]


def with_dependencies(work: WriteSet, entities: Iterable[int]) -> set[int]:
    """The entities, and all whose despawn would cascade to them."""
    found, pending = set(entities), list(entities)
    cascading = [rule for rule in work.rules.references if rule.policy is OnDelete.CASCADE and rule.table.first_field]
    for entity in pending:
        targets = {cells[rule.field] for rule in cascading if (cells := rule.table.read(entity)) is not None}
        if work.archived.has(entity) and (parent := archived.read(work, entity).record.parent) is not None:
            targets.add(int(parent))
        pending += targets - found - {None}
        found |= targets - {None}
    return found


def _drop_archived_extras(work: WriteSet, leaving: set[int]) -> None:
    for entity in archived.of_kinds(work, lambda kind: kind.extras):
        if entity not in leaving:
            row = archived.read(work, entity)
            kind = archived.drop_extras(work, kind_by_id(work, row.kind), row.record)
            archived.write(work, entity, row._replace(kind=kind_id(work, kind)))


def _drop_extras(work: WriteSet, leaving: set[int]) -> None:
    closure = work.catalog.composer.closure
    for kind, entities in entities_by_kind(work, lambda kind: kind.extras):
        template = stored_template(work, kind.definition).components
        tables = sorted((work.components[name] for name in kind.extras), key=lambda table: -len(closure(table.schema)))
        for entity in entities.tolist():
            if entity in leaving:
                continue
            if work.read(work.entities, entity) is not None:  # A hook may have despawned it.
                work.write(work.entities, entity, (kind_id(work, kind._replace(extras=())),))
            for table in tables:
                if (cells := work.read(table, entity)) is None:
                    continue
                original = template.get(table.schema)
                if original is None and reshaping.is_required(work, table, entity):
                    original = work.catalog.composer.defaults(table.schema)
                left = without_extra(kind, table.schema, cells, original)
                # A clash would fail every restart, and no edit could mend it, since the stored template is used.
                if left is not None and not offline.unique_clash(work, table.schema, entity, left, leaving):
                    work.write(table, entity, left)
                elif not reshaping.is_required(work, table, entity):
                    reshaping.remove_component(work, table, entity)
