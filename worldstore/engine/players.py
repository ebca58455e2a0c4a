"""Who is online, and the one entity of each identity."""

from worldstore.declare.identity import ADMIN, token_name
from worldstore.engine import away, reviving, spawning
from worldstore.engine.references import is_despawned
from worldstore.engine.spawn_request import Request
from worldstore.engine.write_set import WriteSet
from worldstore.errors import Moved, NotFound
from worldstore.tables.index import Span


def connection_count(work: WriteSet, identity: str) -> int:
    return sum(1 for _ in work.scan(work.connections, work.connections.indexes[1], Span.of([identity])))


def online(work: WriteSet) -> list[str]:
    entries = work.entries(work.connections, work.connections.indexes[1], Span.of(()))
    return list(dict.fromkeys(entry[0] for entry in entries))


def find(work: WriteSet, identity: str) -> int | None:
    """The entity may be absent."""
    entities = work.scan(work.players, work.players.indexes[0], Span.of([identity]))
    return next((entity for entity in entities if not is_despawned(work, entity)), None)


def get(work: WriteSet, identity: str) -> int:
    """The caller's own entity is made, or revived, if need be."""
    if identity == work.caller.identity != ADMIN and work.module.config.player_archetype is not None:
        return bring_in(work, identity)
    if (entity := find(work, identity)) is not None:
        return entity
    check_can_play(work, identity)
    hint = "An identity gets one when it first connects. tx.find_player gives None instead."
    error = NotFound("unknown_player", f"The identity {identity} has no player entity.", hint)
    raise error._quoting("_players", "The identity has no player entity.")


def check_can_play(work: WriteSet, identity: str) -> None:
    if work.module.config.player_archetype is None:
        raise NotFound("no_player_archetype", "This world has no players.", "Set player_archetype in world.toml.")
    if identity == ADMIN:
        raise NotFound("unknown_player", "The admin is no player.", "Call as an identity, or name one.")
    if token_name(identity) is not None:
        raise NotFound("unknown_player", "A service token is no player.", "Call as an identity, or name one.")


def bring_in(work: WriteSet, identity: str) -> int:
    entity = find(work, identity)
    if entity is not None and (not work.has(work.archived, entity) or work.has(work.departed, entity)):
        return entity
    if entity is not None and entity in reviving.revive(work, [entity]):
        return entity
    check_can_play(work, identity)
    if work.is_region and (home := work.module.config.home_region) != work.module.config.region:
        raise Moved("entity_moved", f"This region has no entity for the identity. Ask region {home}.", home)
    with work.all_or_nothing():
        # Before the spawn, so that its `on_add` hooks find the player and do not make a second one.
        register(work, identity, spawning.next_entity(work))
        request = Request(work.module.config.player_archetype, (), owner=identity, persistence="External")
        return spawning.spawn(work, request)


def register(work: WriteSet, identity: str, entity: int) -> None:
    work.write(work.players, entity, (identity,))
    away.mark(work, entity, away=not connection_count(work, identity))


def follow_connections(work: WriteSet, identity: str) -> None:
    if (entity := find(work, identity)) is not None:
        away.mark(work, entity, away=not connection_count(work, identity))
