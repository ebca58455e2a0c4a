"""Applying a letter. Its effect and the note that it has been applied are one transaction, so it happens once."""

from collections.abc import Callable
from functools import partial
from typing import Any

import msgspec

from worldstore.engine import outbox, stored_arguments
from worldstore.engine.caller import ADMIN_CALLER
from worldstore.engine.crash_reports import Run
from worldstore.engine.engine import Engine
from worldstore.engine.regions import parcels
from worldstore.engine.regions.deliveries import Delivery, Letter, peer_of
from worldstore.engine.regions.farewells import FAREWELL
from worldstore.engine.regions.sending import TRANSFER, Route
from worldstore.engine.transaction import Transaction
from worldstore.errors import Moved, NotFound, StorageFailed

MAX_HOPS = 16
"""A message that needs two entities of different regions would go back and forth for ever."""

Step = Callable[[Transaction], object]


def accept(engine: Engine, delivery: Delivery, letter: Letter) -> Exception | None:
    """If this gives an error, nothing has changed."""
    return apply(engine, letter, delivery.source, partial(_note, delivery, letter, None))


def refuse(engine: Engine, delivery: Delivery, letter: Letter, error: Exception) -> None:
    reason = outbox.describe(error, private=letter.private)
    arguments = {"source": delivery.source, "id": letter.id, "reducer": letter.target}
    engine.run_own("world.refuse", partial(_note, delivery, letter, reason), arguments=arguments)


def apply(engine: Engine, letter: Letter, source: int, first: Step) -> Exception | None:
    """`first` is part of the transaction. If this gives an error, nothing has changed."""
    try:
        try:
            name, run, logged = _prepare(engine, letter, source)
            what = None if letter.target in (TRANSFER, FAREWELL) else Run("message", name, logged)
            engine.run_as(ADMIN_CALLER, name, partial(_in_turn, first, run), name, logged, run=what)
        except Moved as moved:
            if letter.target in (TRANSFER, FAREWELL) or letter.hops >= MAX_HOPS:
                raise
            forward = partial(_in_turn, first, partial(_forward, letter, moved.region))
            engine.run_own("world.forward", forward, arguments={"reducer": letter.target, "region": moved.region})
    except StorageFailed:
        raise
    except Exception as error:  # A record's defaults are the world's code, and run before the transaction.
        return error
    return None


def _prepare(engine: Engine, letter: Letter, source: int) -> tuple[str, Step, Any]:
    if (body := letter.body) is None:
        raise NotFound("missing_argument", "Its arguments have history=False, so the archive did not keep them.")
    if letter.target == TRANSFER:
        return "world.arrive", lambda tx: parcels.unpack(tx, body, source), {"source": source}
    if letter.target == FAREWELL:
        return FAREWELL, lambda tx: parcels.mourn(tx._work, msgspec.json.decode(body)), {"source": source}
    if (reducer := engine.reducers.get(letter.target)) is None:
        raise NotFound("unknown_reducer", f"There is no reducer {letter.target!r}.")
    arguments, logged = reducer.bind_json(stored_arguments.from_text(reducer, body))
    return reducer.name, partial(reducer.run, **arguments), None if letter.private else logged


def _in_turn(first: Step, second: Step, tx: Transaction) -> None:
    first(tx)
    second(tx)


def _forward(letter: Letter, region: int, tx: Transaction) -> None:
    """Behind the entity, if that is still in the same lane."""
    outbox.check_room(tx._work)
    route = msgspec.json.encode(Route(letter.origin, letter.hops + 1)).decode()
    options: dict[str, Any] = {"otherwise": letter.otherwise, "private": letter.private, "then_arguments": route}
    outbox.post(tx._work, region, letter.target, letter.body or "", **options)


def _note(delivery: Delivery, letter: Letter, refusal: str | None, tx: Transaction) -> None:
    work = tx._work
    peer = peer_of(work, delivery.source)
    refusals = {id: reason for id, reason in peer.refused.items() if id > delivery.acknowledged}
    refusals |= {} if refusal is None else {letter.id: refusal}
    peer = peer._replace(
        applied=letter.id, heard=delivery.acknowledged, refusals=msgspec.json.encode(refusals).decode()
    )
    work.write(work.peers, peer.region, tuple(peer))
