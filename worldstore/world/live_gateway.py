"""What a server's live connections need of a world, besides `Gateway`. Nothing here waits for the disk."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from typing import Any

from worldstore.declare.interface import interface_hash
from worldstore.declare.schema import TableSchema
from worldstore.declare.signatures import ReducerSchema
from worldstore.engine import presence
from worldstore.engine.caller import Caller
from worldstore.engine.idempotency import RequestKey, fingerprint
from worldstore.errors import Error
from worldstore.live.columns import KEY
from worldstore.live.hub import Hub
from worldstore.live.subscriber import Subscriber
from worldstore.storage.state import State
from worldstore.tables.table import Table
from worldstore.world.border import Target, entity_of
from worldstore.world.calls import check_identified
from worldstore.world.gateway import Gateway, Outcome
from worldstore.world.redaction import redact


def session_key(session: str) -> str:
    return f"session:{session}"


class LiveGateway:
    def __init__(self, gateway: Gateway, notify: Callable[[Subscriber], None]) -> None:
        self._gateway = gateway
        self._engine = gateway.world._engine
        self._schema_hash: tuple[object, str] = (None, "")
        self.hub = Hub(self._engine, notify)

    def hashes(self) -> tuple[str, str]:
        """Of the schema that clients see, and of the static data and archetypes."""
        if (module := self._engine.module) is not self._schema_hash[0]:
            self._schema_hash = module, interface_hash(module)
        return self._schema_hash[1], self._engine.catalog.hash

    def between_transactions(self) -> AbstractContextManager[State]:
        """No other thread commits or reloads meanwhile, and this one may make calls."""
        return self._engine.reading()

    def tables(self) -> Sequence[TableSchema]:
        """With the events, and with those that are private."""
        return self._engine.module.tables

    def reducer(self, caller: Caller, name: str) -> ReducerSchema:
        """Raises unless the caller may call it."""
        return self._gateway._runtime.permitted[caller.rank][name].schema

    def connect(self, caller: Caller) -> int | None:
        """Raises if `on_connect` refuses. Someone without a token is no connection of the world's."""
        try:
            return None if caller.identity is None else presence.connect(self._engine, caller)
        except Error as error:
            redact(error, self._engine, caller)
            raise

    def disconnect(self, connection: int) -> None:
        presence.disconnect(self._engine, connection)

    def call_once(self, caller: Caller, name: str, arguments: Any, session: str, number: int, settled: int) -> Outcome:
        """A repeat of a session's numbered call gets the first result. Those up to `settled` will never be repeated."""
        check_identified(caller)
        key = RequestKey(session_key(session), fingerprint([name, arguments]), number, settled)
        return self._gateway._call(caller, name, arguments, key)

    def watch_place(self, caller: Caller, target: Target, changed: Callable[[], None]) -> Callable[[], None]:
        """`changed` runs, within a commit, when the target may have left or come back. Gives what ends that."""
        with self._engine.viewing() as work:
            entity = entity_of(work, caller, target)
            watched: list[tuple[Table, int, Any]] = [] if entity is None else [(work.departed, KEY, entity)]
            if target == "player" and caller.identity is not None:
                watched.append((work.players, 0, str.__str__(caller.identity)))
            return self.hub.watch(watched, changed)

    def return_to_durable_state(self) -> None:
        """After a failed commit. The subscriptions are then reset."""
        with self._engine.reading():
            pass
