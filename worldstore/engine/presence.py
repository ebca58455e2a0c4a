"""Connecting and disconnecting. Each is one transaction, with its hooks, and none waits for the disk."""

import logging
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial

from worldstore.declare.builtin import Connected, Disconnected
from worldstore.declare.identity import Identity
from worldstore.declare.types import Cells
from worldstore.engine import players
from worldstore.engine.caller import Caller
from worldstore.engine.crash_reports import Run
from worldstore.engine.engine import Engine
from worldstore.engine.quiet_log import log_failure
from worldstore.engine.transaction import Transaction
from worldstore.errors import Error, Moved, StorageFailed, Unauthorized, UsageError
from worldstore.storage.failure_files import Kind
from worldstore.storage.state import State

NO_CONNECTION = 0
"""What the admin and a service token get, who are no players."""
_COUNTER = "connection"

logger = logging.getLogger("worldstore")


def connect(engine: Engine, caller: Caller) -> int:
    """Gives the connection's id. To refuse, it raises the hook's `Error`, and has changed nothing."""
    if caller.identity is None:
        raise Unauthorized("missing_token", "Connecting needs an identity.")
    if caller.admin or caller.role is not None:
        return NO_CONNECTION
    ids: list[int] = []
    run = Run("connect", "on_connect", {})
    engine.run_as(caller, "world.connect", lambda tx: ids.append(arrive(tx)), run.reducer, run=run)
    return ids[0]


def arrive(tx: Transaction) -> int:
    """Connect the caller, with the hooks. Gives the connection's id."""
    work = tx._work
    work.set_counter(_COUNTER, id := work.counter(_COUNTER) + 1)
    _arrive((id, str.__str__(tx.caller), work.now), tx, hooks=True)
    return id


def leave(connection_id: int, tx: Transaction) -> None:
    """End a connection of the caller's, with the hooks."""
    _leave((connection_id, str.__str__(tx.caller), 0), tx, hooks=True)


def disconnect(engine: Engine, connection_id: int) -> None:
    """A world that is closed or read-only ends its connections itself, at the latest when it next opens."""
    with suppress(StorageFailed):
        try:
            with engine.reading() as state:
                if (row := state.by_name["_connections"].read(connection_id)) is not None:
                    _regardless(engine, "disconnect", _leave, row)
        except UsageError as error:
            if error.code != "world_closed":
                raise


def connections(state: State) -> list[Cells]:
    """Oldest first."""
    table = state.by_name["_connections"]
    return sorted(zip(*(column.tolist() for column in table.gather(range(len(table)), range(3))), strict=True))


def end_all(engine: Engine) -> None:
    """At a close, and at a start for those that a crash left."""
    for id, *_ in connections(engine.state):
        disconnect(engine, id)


def match(detached: Engine, real: Sequence[Cells]) -> None:
    """Give a state that is not in use yet the connections `real`, as part of its next transaction."""
    tx, stored = detached.state.tx, connections(detached.state)
    for step, rows in ((_leave, {*stored} - {*real}), (_arrive, {*real} - {*stored})):
        for row in sorted(rows):
            _regardless(detached, "connect" if step is _arrive else "disconnect", step, row)
            detached.state.tx = tx


def _regardless(engine: Engine, verb: Kind, step: Callable[..., None], row: Cells) -> None:
    """For what has happened, whatever the world's code says to it."""
    caller, name = Caller(Identity(row[1])), f"world.{verb}"
    run = Run(verb, f"on_{verb}", {}, row[0])
    try:
        engine.run_as(caller, name, partial(step, row, hooks=True), run.reducer, run=run)
    except StorageFailed:
        raise
    except Error as error:
        if not isinstance(error, Moved):
            log_failure(logger, error, f"on_{verb} failed for {row[1]}, and was rolled back. ")
        engine.run_own(name, partial(step, row, hooks=False), caller=caller)


def _arrive(row: Cells, tx: Transaction, *, hooks: bool) -> None:
    work, (id, identity, _) = tx._work, row
    work.write(work.connections, id, row)
    tx.emit(Connected(Identity(identity), id))
    players.follow_connections(work, identity)
    if hooks and work.module.config.player_archetype is not None:
        with suppress(Moved):  # Someone may watch a region that their entity is not in.
            players.bring_in(work, identity)
    for hook in work.module.connect_hooks if hooks else ():
        hook(tx)


def _leave(row: Cells, tx: Transaction, *, hooks: bool) -> None:
    work, (id, identity, _) = tx._work, row
    work.write(work.connections, id, None)
    tx.emit(Disconnected(Identity(identity), id))
    players.follow_connections(work, identity)
    for hook in work.module.disconnect_hooks if hooks else ():
        hook(tx)
