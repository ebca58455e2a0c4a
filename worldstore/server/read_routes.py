"""Reads other than SQL."""

import math
import re
from typing import Annotated, Any

from fastapi import APIRouter, Query, Response

from worldstore.declare.roles import ANALYTICS
from worldstore.errors import InvalidArguments, quote
from worldstore.server.reply_schemas import json_content, replies
from worldstore.server.route_parts import Asker
from worldstore.world.gateway import check_admin

_ENTITY_ID = re.compile(r"-?[0-9]{1,40}")

router = APIRouter(default_response_class=Response)

Limit = Annotated[int, Query(ge=1, description="At most limits.page_rows.")]


@router.get("/v1/schema", responses=replies(json_content("Schema")))
async def schema(asker: Asker) -> Response:
    """The tables, events, reducers and archetypes that the caller may see."""
    return await asker.read(asker.access.schema)


@router.get("/v1/entities/{id}", responses=replies(json_content("Entity"), 404))
async def entity(asker: Asker, id: str) -> Response:
    """An entity, with the components that the caller may see."""
    return await asker.read(lambda: asker.access.entity(_entity_id(id)))


@router.get("/v1/entities/{id}/history", responses=replies(json_content("EntityHistory"), 403, 404))
async def entity_history(asker: Asker, id: str, after: Annotated[int, Query(ge=0)] = 0, limit: Limit = 20) -> Response:
    """The recent transactions that changed an entity's components, newest first. For the admin and analytics."""
    check_admin(asker.caller, "read an entity's history", ANALYTICS)
    return await asker.read(lambda: asker.services.gateway.entity_history(_entity_id(id), after, limit))


@router.get("/v1/near", responses=replies(json_content("Near"), 404))
async def near(
    asker: Asker,
    x: float,
    y: Annotated[float | None, Query(description="With three axes it is up, and 0 by default.")] = None,
    z: Annotated[float | None, Query(description="With two axes, give either y or z.")] = None,
    radius: Annotated[float | None, Query(description="No limit by default.")] = None,
    component: Annotated[str | None, Query(description="Needed if more than one is spatial.")] = None,
    layer: str | None = None,
    tag: str | None = None,
    space: int = 0,
    limit: Limit = 100,
) -> Response:
    """The entities nearest to a point, nearest first."""

    def read() -> Any:
        center = _center(asker.services.gateway.dimensions(asker.caller, component), x, y, z)
        reach = math.inf if radius is None else radius
        return asker.access.near(center, reach, component=component, layer=layer, tag=tag, space=space, limit=limit)

    return await asker.read(read)


@router.get("/v1/events", responses=replies(json_content("Events"), 404))
async def events(
    asker: Asker,
    after: Annotated[int, Query(ge=0, description="The `next` of the page before.")] = 0,
    limit: Limit = 100,
    kind: str | None = None,
    tag: str | None = None,
) -> Response:
    """A page of events, oldest first."""
    return await asker.read(lambda: asker.access.events(after=after, limit=limit, kind=kind, tag=tag))


@router.get("/v1/log", responses=replies(json_content("Log"), 403, 404))
async def log(asker: Asker, after: Annotated[int | None, Query(ge=0)] = None, limit: Limit = 20) -> Response:
    """The transactions after the number `after`, or the latest ones. For the admin and analytics."""
    check_admin(asker.caller, "read the log", ANALYTICS)
    return await asker.read(lambda: asker.services.gateway.log(after, limit))


@router.get("/v1/explain", responses=replies(json_content("Explanation"), 403, 404))
async def explain(
    asker: Asker, archetype: Annotated[str, Query(description="namespace:name, or name#variant.")]
) -> Response:
    """Every resolved value of an archetype, with the file and line that set it. For the admin only."""
    check_admin(asker.caller, "see how an archetype resolves")
    return await asker.read(lambda: asker.services.gateway.world.explain(archetype))


@router.get("/v1/archetypes", responses=replies(json_content("Archetypes"), 403))
async def archetypes(asker: Asker) -> Response:
    """Every archetype, abstract ones too, with its parent and its variants. For the admin only."""
    check_admin(asker.caller, "see how archetypes inherit")
    return await asker.read(asker.services.gateway.archetypes)


@router.get("/v1/usage", responses=replies(json_content("Usage"), 403))
async def usage(asker: Asker) -> Response:
    """The size of the log, and each table's memory. For the admin and analytics."""
    check_admin(asker.caller, "see the use of memory and disk", ANALYTICS)
    return await asker.read(asker.services.gateway.usage)


def _entity_id(text: str) -> int:
    if not _ENTITY_ID.fullmatch(text):
        raise InvalidArguments("wrong_type", f"An entity id is a whole number, not {quote(text)}.")
    return int(text)


def _center(dimensions: int, x: float, y: float | None, z: float | None) -> list[float]:
    if dimensions == 3:
        if z is None:
            raise InvalidArguments("missing_argument", "The component has three axes, so 'z' is needed; y is up.")
        return [x, y or 0.0, z]
    given = [value for value in (y, z) if value is not None]
    if len(given) != 1:
        code = "unknown_parameter" if given else "missing_argument"
        raise InvalidArguments(code, "The component has two axes, so give x and one of y and z.")
    return [x, *given]
