"""The part of a reducer's API that concerns players."""

from collections.abc import Mapping
from typing import Any, cast

from worldstore.declare.identity import Identity
from worldstore.declare.marks import Entity
from worldstore.engine import player_records, players
from worldstore.engine.archive_calls import ArchiveCalls
from worldstore.errors import InvalidArguments


class PlayerCalls(ArchiveCalls):
    __slots__ = ()

    def player(self, identity: str) -> Entity:
        """The identity's entity. The caller's own is made or revived if need be; another's may raise `NotFound`."""
        return cast(Entity, players.get(self._work, _cell(identity)))

    def find_player(self, identity: str) -> Entity | None:
        """The identity's entity, if it has one. It never makes or revives one."""
        return cast("Entity | None", players.find(self._work, _cell(identity)))

    def online(self) -> list[Identity]:
        """The identities that have a connection, in order."""
        return list(map(Identity, players.online(self._work)))

    def connections(self, identity: str) -> int:
        """How many connections the identity has. With none, it is away."""
        return players.connection_count(self._work, _cell(identity))

    def export_player(self, identity: str) -> dict[str, Any]:
        """The player's record, in JSON form: the entity and its descendants, with their dormant components."""
        return player_records.export(self._work, _cell(identity))

    def import_player(self, record: Mapping[str, Any], identity: str | None = None, *, replace: bool = False) -> Entity:
        """Make a record the entity of its identity, or of another. With `replace`, one that exists keeps its id."""
        taker = None if identity is None else _cell(identity)
        return cast(Entity, player_records.import_(self._work, record, taker, replace=replace))


def _cell(identity: str) -> str:
    try:
        return str.__str__(Identity(identity))
    except InvalidArguments as error:
        raise error._quoting("_players", "An identity is 32 bytes or 64 hex digits.") from None
