"""A player's record: the entity, its descendants, and their dormant components. One to import is checked whole."""

from typing import Any, Literal

import msgspec

from worldstore.declare.identity import Identity
from worldstore.declare.stored import StoredTable
from worldstore.engine import blueprints, despawning, dormant_rows, family, hooks, players, records, spawning
from worldstore.engine.column_checks import as_entities
from worldstore.engine.records import Id, Record, Rows
from worldstore.engine.spawning import Planned
from worldstore.engine.write_set import WriteSet
from worldstore.errors import ConstraintViolation, InvalidArguments, printable


class PlayerRecord(msgspec.Struct):
    format: Literal[1]
    identity: str
    entities: list[Record]
    """The player's own is the first."""
    dormant: dict[Id, Rows] = {}
    tables: dict[str, StoredTable] = {}
    """The shape of each component that it holds, for a world that does not declare it."""


def export(work: WriteSet, identity: str) -> dict[str, Any]:
    result = PlayerRecord(1, identity, [])
    for entity in _family(work, players.get(work, identity)):
        record = records.capture(work, entity)
        for name in (name for name in record.bound if name not in record.patch.added):
            table = work.components[name]  # Whole, since a world without it has no template to take the rest from.
            record.patch.changed[name] = table.codec.to_json(work.read(table, entity))
        result.entities.append(record)
        if (cells := work.read(work.dormant, entity)) is not None:
            result.dormant[record.entity_id] = msgspec.json.decode(cells[0])
        for name in (*record.patch.changed, *record.patch.added, *result.dormant.get(record.entity_id, ())):
            result.tables[name] = dormant_rows.shape_of(work, name)
    result.entities[0].parent = result.entities[0].child_name = None
    return dict(msgspec.to_builtins(result))


def _family(work: WriteSet, player: int) -> list[int]:
    """Down to any other player, who has a record of their own."""
    entities = [player]
    for entity in entities:
        entities += [child for child in family.children_of(work, entity) if not work.has(work.players, child)]
        blueprints.check_size(len(entities))
    return entities


def import_(work: WriteSet, given: Any, identity: str | None, *, replace: bool) -> int:
    record = _parse(given)
    exporter = str.__str__(Identity(record.identity))
    identity = identity or exporter
    players.check_can_play(work, identity)
    existing = players.find(work, identity)
    if existing is not None and not replace:
        message = f"The identity {identity} already has entity {existing}."
        error = ConstraintViolation("player_exists", message, "Pass replace=True to put the record in its place.")
        raise error._quoting("_players", "The identity already has an entity.")
    if existing is not None:
        work.check_live(existing)
    first, old_ids = spawning.next_entity(work), [int(each.entity_id) for each in record.entities]
    new_ids = [*([] if existing is None else [existing]), *range(first, first + len(old_ids) - (existing is not None))]
    ids = dict(zip(old_ids, new_ids, strict=True))
    sorting = dormant_rows.Sorting(work, record.tables, ids)
    plan: list[Planned] = []
    for each in record.entities:
        sorting.sort(each, record.dormant.get(each.entity_id, {}))
        owner = None if each.owner is None else str.__str__(Identity(each.owner))
        owner = identity if owner == exporter or not plan else owner
        plan.append(blueprints.plan(work, each, blueprints.template_of(work, each), ids, owner))
    blueprints.check_family(plan)
    plan[0].kind = plan[0].kind._replace(persistence="External")
    with work.all_or_nothing():
        spawning.take_ids(work, first, len(plan) - (existing is not None))
        if existing is not None:
            _clear(work, existing)
        players.register(work, identity, plan[0].entity)
        sorting.write()
        spawning.place(work, plan)
    return plan[0].entity


def _parse(given: Any) -> PlayerRecord:
    try:
        record = msgspec.convert(given, PlayerRecord)
    except (msgspec.ValidationError, UnicodeError) as error:
        raise _invalid(printable(str(error))) from None
    blueprints.check_size(len(record.entities))
    ids = {int(each.entity_id) for each in record.entities}
    if not ids or len(ids) < len(record.entities):
        raise _invalid("it needs at least one entity, and no id twice")
    if record.entities[0].parent is not None or any(int(each.parent or -1) not in ids for each in record.entities[1:]):
        raise _invalid("its other entities must be the descendants of its first")
    if not record.dormant.keys() <= {each.entity_id for each in record.entities}:
        raise _invalid("it has dormant components of an entity that it lacks")
    return record


def _invalid(problem: str) -> InvalidArguments:
    return InvalidArguments("invalid_player_record", f"This is not a player's record: {problem}.")


def _clear(work: WriteSet, player: int) -> None:
    """The id stays, so what refers to the player is left alone, and so is a player who is attached to them."""
    own = _family(work, player)
    for rider in {child for entity in own for child in family.children_of(work, entity)} - {*own}:
        family.detach(work, rider)
    despawning.despawn_many(work, as_entities(own[1:]))
    with hooks.removing(work, [player], list(work.remove_hooks)):
        work.check_live(player)  # A hook or a cascade may have despawned it.
        despawning.remove_live_rows(work, [player])
    work.write(work.dormant, player, None)
