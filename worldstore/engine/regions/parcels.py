"""A family of entities on its way. The receiver places it as if it had been archived there."""

from collections.abc import Iterable
from typing import Any

import msgspec

from worldstore.declare.marks import REGION_SHIFT
from worldstore.engine import archived, despawning, offline, players, reviving
from worldstore.engine.kinds import Kind, kind_by_id, kind_id
from worldstore.engine.regions.sending import Transfer
from worldstore.engine.transaction import Transaction
from worldstore.engine.write_set import WriteSet
from worldstore.errors import ConstraintViolation, Error

_SHAPES = "_dormant_tables"


class Traveller(msgspec.Struct, array_like=True):
    entity: int
    kind: Kind
    record: str
    player: str | None
    dormant: str | None
    asleep: tuple[int, str | None, int] | None = None
    """The `time`, `placed_by` and `chunk` of one that stays archived."""


class Parcel(msgspec.Struct, array_like=True):
    root: int
    travellers: list[Traveller]
    templates: list[tuple[str, tuple[str, ...], str]]
    """The rows of the stored templates that the records are differences from."""
    shapes: dict[str, str]
    """Of the dormant components."""


def in_transit(work: WriteSet, transfer: Transfer, id: int) -> list[int]:
    """One that is missing has come back since, or has been despawned, so the receiver had taken the transfer."""
    return [entity for entity in transfer.family if work.read(work.departed, entity) == (transfer.region, id)]


def pack(work: WriteSet, transfer: Transfer, id: int) -> str:
    parcel, templates = Parcel(transfer.entity, [], [], {}), dict[str, Any]()
    asleep = set(transfer.asleep)
    for entity in in_transit(work, transfer, id):
        stored, time, placed_by, chunk, record = work.read(work.archived, entity) or ()
        kind, player, dormant = (
            kind_by_id(work, stored),
            work.read(work.players, entity),
            work.read(work.dormant, entity),
        )
        filed = (time, placed_by, chunk) if entity in asleep else None
        parcel.travellers.append(
            Traveller(entity, kind, record, player[0] if player else None, dormant[0] if dormant else None, filed)
        )
        if kind.definition is not None:
            templates[kind.definition] = work.read(work.templates, kind.definition)
        for name in msgspec.json.decode(dormant[0]) if dormant else ():
            parcel.shapes[name] = (work.read(work.state.by_name[_SHAPES], name) or ())[1]
    parcel.templates = list(templates.values())
    return msgspec.json.encode(parcel).decode()


def unpack(tx: Transaction, text: str, source: int) -> None:
    """Raises, for the transaction to roll back, if the family cannot be here."""
    work, parcel = tx._work, msgspec.json.decode(text, type=Parcel)
    for row in parcel.templates:
        if not work.has(work.templates, row[0]):
            work.write(work.templates, row[0], row)
    _take_shapes(work, parcel.shapes)
    for each in parcel.travellers:
        tables = (work.entities, work.archived, work.offline)
        if not work.has(work.departed, each.entity) and any(work.has(table, each.entity) for table in tables):
            raise ConstraintViolation("entity_exists", f"Entity {each.entity} was not away from this region.")
        work.write(work.departed, each.entity, None)
        filed = each.asleep or (work.now, None, 0)
        work.write(work.archived, each.entity, (kind_id(work, each.kind), *filed, each.record))
        if each.asleep:
            _check_readable(work, each)
            archived.note_apart(work, each.entity)
        work.write(work.dormant, each.entity, None if each.dormant is None else (each.dormant,))
        if each.player is not None:
            _take_player(work, each.player, each.entity)
    if parcel.root in reviving.revive(work, [each.entity for each in parcel.travellers if not each.asleep]):
        for hook in work.module.arrive_hooks:
            hook(tx, parcel.root, source)


def let_go(work: WriteSet, entities: Iterable[int]) -> None:
    """The receiver has them. What stays is the forwarding address, and whose entity a player's is."""
    for entity in entities:
        work.write(work.departed, entity, (work.elsewhere(entity), 0))
        for table in (
            work.archived,
            work.apart,
            work.dormant,
            *(() if work.has(work.players, entity) else (work.away,)),
        ):
            if work.has(table, entity):
                work.write(table, entity, None)


def take_back(work: WriteSet, entities: Iterable[int]) -> None:
    """They are then archived like any other."""
    for entity in entities:
        work.write(work.departed, entity, None)


def mourn(work: WriteSet, entities: Iterable[int]) -> None:
    """They were despawned in another region. Here that fires the delete policies of what names them.

    It is too late for a restricting column to refuse. One that it names stays absent, and is nobody's player.
    """
    gone = [entity for entity in entities if work.elsewhere(entity) is not None]
    if work.rules.restricting and offline.despawn_obstacle(work, set(gone)):
        named = {entity for entity in gone if offline.despawn_obstacle(work, {entity})}
        gone = [entity for entity in gone if entity not in named]
        for entity in sorted(named):
            work.write(work.players, entity, None)
            work.write(work.away, entity, None)
    for entity in gone:
        work.write(work.departed, entity, None if entity >> REGION_SHIFT == work.module.config.region else (None, 0))
    despawning.forget(work, gone)


def _check_readable(work: WriteSet, each: Traveller) -> None:
    """A record from other code has missed a migration, and could never be revived. A static key may yet return."""
    try:
        reviving.rebuild(work, each.entity, each.kind, archived.decode_record(each.record))
    except Error as error:
        if error.code != "unknown_key":
            raise


def _take_shapes(work: WriteSet, shapes: dict[str, str]) -> None:
    table = work.state.by_name[_SHAPES]
    for name, shape in shapes.items():
        if name in work.state.by_name:
            raise ConstraintViolation("dormant_conflict", f"The component {name} is declared here, and not there.")
        if not work.has(table, name):
            work.write(table, name, (name, shape, b""))


def _take_player(work: WriteSet, identity: str, entity: int) -> None:
    if (former := players.find(work, identity)) is not None and former != entity:
        if work.elsewhere(former) is None:
            raise ConstraintViolation("player_exists", f"The identity {identity} already has entity {former} here.")
        work.write(work.players, former, None)
        work.write(work.away, former, None)
    players.register(work, identity, entity)
