"""Putting messages and transfers in the outbox. A region's lane is in order of id."""

from typing import Any

import msgspec

from worldstore.engine import archiving, outbox, schedules, stored_arguments, tasks
from worldstore.engine.reducer import Reducer
from worldstore.engine.regions import company
from worldstore.engine.regions.whereabouts import check_region
from worldstore.engine.write_set import WriteSet
from worldstore.errors import ConstraintViolation

TRANSFER = "world.transfer"


class Route(msgspec.Struct):
    """Of a message that was forwarded, in its entry's `then_arguments`."""

    origin: int
    hops: int


class Transfer(msgspec.Struct):
    """The `arguments` of a transfer's entry. The records wait among the archived ones, where migrations reach them."""

    entity: int
    region: int
    family: list[int]
    asleep: list[int] = []
    """Those of `family` that were archived already, and stay so."""


def send(work: WriteSet, region: Any, target: Any, arguments: Any, otherwise: Any) -> None:
    region, reducer = check_region(work.module.config, region), schedules.find_reducer(work, target)
    arguments = {} if arguments is None else arguments
    text = stored_arguments.to_text(reducer, arguments)
    outbox.check_size(work, f"The arguments of {reducer.name}", text)
    fallback = _fallback(work, otherwise, arguments)
    private = not reducer.schema.history or (fallback is not None and not fallback.schema.history)
    outbox.check_room(work)
    outbox.post(work, region, reducer.name, text, otherwise=fallback and fallback.name, private=private)


def transfer(work: WriteSet, entity: int, region: Any, otherwise: Any) -> bool:
    region = check_region(work.module.config, region)
    work.check_live(entity)
    fallback = _fallback(work, otherwise, {"entity": entity, "region": region})
    if (link := work.read(work.parents, entity)) is not None:
        message = f"Entity {entity} is a child of entity {link[0]}, and cannot leave without it."
        raise ConstraintViolation("has_parent", message, "Transfer the parent, or detach the child first.")
    if not work.is_region or region == work.module.config.region:
        return False
    outbox.check_room(work)
    family = company.of(work, entity)
    asleep = [each for each in family if work.has(work.archived, each)]
    archiving.archive(work, sorted(set(family).difference(asleep)))
    text = msgspec.json.encode(Transfer(entity, region, family, asleep)).decode()
    id = outbox.post(work, region, TRANSFER, text, otherwise=fallback and fallback.name)
    for each in family:
        work.write(work.departed, each, (region, id))
    return True


def _fallback(work: WriteSet, otherwise: Any, offered: dict[str, Any]) -> Reducer | None:
    if otherwise is None:
        return None
    reducer = schedules.find_reducer(work, otherwise)
    tasks.check_follower(reducer, tasks.ERROR, offered, {})
    return reducer
