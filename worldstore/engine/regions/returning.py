"""What the sender does with a letter that was refused. Its entry ends in the same transaction."""

import logging
from collections.abc import Callable
from functools import partial
from typing import Any

import msgspec

from worldstore.declare.builtin import SendFailed, TransferRefused
from worldstore.declare.marks import Entity
from worldstore.engine import outbox, reviving, stored_arguments
from worldstore.engine.caller import ADMIN_CALLER
from worldstore.engine.engine import Engine
from worldstore.engine.outbox import Entry
from worldstore.engine.regions import parcels
from worldstore.engine.regions.farewells import FAREWELL
from worldstore.engine.regions.sending import TRANSFER, Route, Transfer
from worldstore.engine.tasks import ERROR
from worldstore.engine.transaction import Transaction
from worldstore.engine.write_set import WriteSet
from worldstore.errors import Error, StorageFailed

logger = logging.getLogger("worldstore")


def give_back(engine: Engine, entry: Entry, reason: str, end: Callable[[Transaction], None]) -> None:
    """`end` takes the entry out of its lane."""

    def run(tx: Transaction, *, revive: bool) -> None:
        end(tx)
        if entry.target == TRANSFER:
            _return_family(tx, entry, reason, revive=revive)
        elif entry.target != FAREWELL:
            tx.emit(SendFailed(int(entry.lane), entry.target, None if entry.private else entry.arguments, reason))
        _tell_origin(tx._work, entry, reason)

    arguments = {"id": entry.id, "region": int(entry.lane)}
    try:  # The room that it left may be taken by now, and that is no reason to keep it from returning.
        engine.run_as(ADMIN_CALLER, "world.return", partial(run, revive=True), "A hook", arguments, own=True)
    except StorageFailed:
        raise
    except Error as error:
        logger.error("Region %s refused %s, and the entity stays archived here: %s", entry.lane, entry.target, error)
        engine.run_own("world.return", partial(run, revive=False), arguments=arguments)


def route_of(work: WriteSet, entry: Entry) -> Route:
    text = entry.then_arguments
    return Route(work.module.config.region, 0) if text is None else msgspec.json.decode(text, type=Route)


def _return_family(tx: Transaction, entry: Entry, reason: str, *, revive: bool) -> None:
    work, transfer = tx._work, msgspec.json.decode(entry.arguments or "", type=Transfer)
    family = parcels.in_transit(work, transfer, entry.id)
    parcels.take_back(work, family)
    if revive:
        reviving.revive(work, sorted(set(family).difference(transfer.asleep)))
    tx.emit(TransferRefused(Entity(transfer.entity), transfer.region, reason))


def _tell_origin(work: WriteSet, entry: Entry, reason: str) -> None:
    """`otherwise` is a message like any other, so it too runs once, and follows an entity that has moved on."""
    if entry.otherwise is None:
        return
    offered: dict[str, Any] = {}
    if (reducer := work.reducers().get(entry.otherwise)) is not None:
        offered = stored_arguments.from_text(reducer, entry.arguments or "{}") | {ERROR: reason}
        offered = {field.name: offered[field.name] for field in reducer.schema.parameters if field.name in offered}
    text = msgspec.json.encode(offered).decode()
    outbox.post(work, route_of(work, entry).origin, entry.otherwise, text, private=entry.private)
