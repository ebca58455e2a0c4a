"""What a region's server does about entities that are elsewhere: it says where, and runs no call twice.

A call with an idempotency key goes from region to region in numbered hops, always from the same first one. At each
hop a region either runs it or commits where it has sent it. So every repeat takes the same way as the first try,
wherever the entity has gone since, and ends at the region that has the first result.
"""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, Protocol, TypeAlias

from worldstore.engine import idempotency, players
from worldstore.engine.caller import Caller
from worldstore.engine.engine import Engine
from worldstore.engine.idempotency import RequestKey
from worldstore.engine.write_set import WriteSet
from worldstore.errors import ConstraintViolation, Error, Moved

Target: TypeAlias = int | Literal["player"]
"""An entity, or the caller's own."""


class Directory(Protocol):
    """A dict will do."""

    def get(self, region: int, /) -> str | None:
        """Where the region is served, as far as is known. It is called on an event loop, so it must not wait."""


@dataclass(frozen=True)
class Hop:
    number: int | None
    """With one, a call that has a key and is sent on is remembered as sent on."""
    target: Target | None
    """What must be in this region for the call to run here."""


class SentOn(Moved):
    def __init__(self, region: int, entity: int | None, *, by_reducer: bool, replayed: bool) -> None:
        what = "The caller's player" if entity is None else f"Entity {entity}"
        super().__init__("entity_moved", f"{what} is not in this region. Ask region {region}.", region, entity)
        self.by_reducer, self.replayed = by_reducer, replayed


class Border:
    """A server is part of a cluster once `directory` is set. Nothing here waits for the disk."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self.directory: Directory | None = None

    def url_of(self, region: int) -> str | None:
        return None if self.directory is None else self.directory.get(region)

    def signpost(self, error: Error) -> Error:
        """Adds the URL to ask, in place."""
        if isinstance(error, Moved) and error.code == "entity_moved" and (url := self.url_of(error.region)):
            error.url, error.hint = url, f"It is served at {url}."
        return error

    def check_here(self, caller: Caller, target: Target) -> None:
        with self._engine.viewing() as work:
            check_here(work, caller, target)

    def has_run(self, caller: Caller, key: str, position: int | None = None) -> bool:
        """Whether a repeat would get a result that is kept here. Without a `position`, for any part of it."""
        with self._engine.viewing() as work:
            work.caller, work.now = caller, self._engine.now()
            return idempotency.is_kept(work, key, position)

    def run(self, caller: Caller, hop: Hop, key: str | None, request: Any, call: Callable[[], Any]) -> Any:
        """What `call` gives, if it is for this region. `request` is all that the key stands for."""
        engine, mark = self._engine, None
        with engine.reading():
            if key is not None:
                given = RequestKey(key, idempotency.fingerprint(request))
                if self.has_run(caller, key):
                    return call()
                if hop.number is not None:
                    mark = RequestKey(f"hop:{hop.number}:{hashlib.sha256(key.encode()).hexdigest()}", given.fingerprint)
                    if (kept := engine.recall(caller, mark)) is not None:
                        raise SentOn(kept[1][0], kept[1][1], by_reducer=kept[1][2], replayed=True)
            reached = False
            try:
                if hop.target is not None:
                    self.check_here(caller, hop.target)
                reached = True
                return call()
            except Moved as moved:
                raise self._send_on(caller, moved, mark, by_reducer=reached) from None

    def _send_on(self, caller: Caller, moved: Moved, mark: RequestKey | None, *, by_reducer: bool) -> Error:
        if moved.code == "entity_in_transit":
            with self._engine.viewing() as work:
                if moved.entity is None or work.elsewhere(moved.entity) is not None:
                    return moved
            # The transfer was the call's own, and was rolled back with it, so waiting would not help.
            message = f"The call transfers entity {moved.entity}, and then uses it. No transaction spans two regions."
            error = ConstraintViolation("several_regions", message, "Transfer it last.")
            error.index = moved.index
            return error
        if mark is not None:
            way = [moved.region, moved.entity, by_reducer]
            self._engine.run_own("world.forward", lambda tx: idempotency.remember(tx._work, mark, way), caller=caller)
        return SentOn(moved.region, moved.entity, by_reducer=by_reducer, replayed=False)


def entity_of(work: WriteSet, caller: Caller, target: Target) -> int | None:
    return players.find(work, caller.identity or "") if target == "player" else target


def check_here(work: WriteSet, caller: Caller, target: Target) -> int | None:
    """The entity, or raises `Moved`. A caller who cannot have a player is at home anywhere."""
    config = work.module.config
    can_play = config.player_archetype and caller.identity and not caller.admin and caller.role is None
    if (entity := entity_of(work, caller, target)) is not None:
        work.check_here(entity)
    elif can_play and config.region != config.home_region:
        raise SentOn(config.home_region, None, by_reducer=False, replayed=False)
    return entity
