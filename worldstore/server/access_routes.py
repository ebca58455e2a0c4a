"""Service tokens and bans, for the admin only."""

import asyncio
from collections.abc import Callable
from typing import Any

from fastapi import APIRouter, Depends, Request, Response

from worldstore.server.json_input import check_fields, decode_json
from worldstore.server.reply_schemas import json_content, replies
from worldstore.server.route_parts import Asker, json_response
from worldstore.world.gateway import check_admin


async def _check_admin(asker: Asker) -> None:
    check_admin(asker.caller, "manage tokens and bans")


router = APIRouter(default_response_class=Response, dependencies=[Depends(_check_admin)])


def _takes(request: str, reply: str) -> dict[str, Any]:
    return {
        "responses": replies(json_content(reply), 403, 409),
        "openapi_extra": {"requestBody": {"required": True, "content": json_content(request)}},
    }


@router.get("/v1/tokens", responses=replies(json_content("Tokens"), 403))
async def tokens(asker: Asker) -> Response:
    """The service tokens, oldest first, without their secrets."""
    return await _answer(asker, lambda: {"tokens": asker.services.gateway.world.tokens.list()})


@router.post("/v1/tokens", **_takes("NewToken", "CreatedToken"))
async def create_token(asker: Asker, request: Request) -> Response:
    """Make a service token. Its secret is in this reply only."""
    body = decode_json(await asker.services.bodies.read(request.receive))
    for required in ("name", "role"):
        check_fields(body, {"name": (str,), "role": (str,)}, required)
    return await _answer(asker, lambda: asker.services.gateway.world.tokens.create(**body))


@router.delete("/v1/tokens/{name}", responses=replies(json_content("Token"), 403, 404))
async def revoke_token(asker: Asker, name: str) -> Response:
    """Revoke a service token, and close its connections."""
    return await _answer(asker, lambda: asker.services.gateway.world.tokens.revoke(name))


@router.get("/v1/bans", responses=replies(json_content("Bans"), 403))
async def bans(asker: Asker) -> Response:
    """The identities that are banned."""
    return await _answer(asker, lambda: {"bans": asker.services.gateway.world.bans.list()})


@router.post("/v1/bans", **_takes("NewBan", "Ban"))
async def ban(asker: Asker, request: Request) -> Response:
    """Ban an identity, and close its connections."""
    body = decode_json(await asker.services.bodies.read(request.receive))
    check_fields(body, {"identity": (str,), "reason": (str,)}, "identity")
    return await _answer(asker, lambda: asker.services.gateway.world.bans.add(**body))


@router.delete("/v1/bans/{identity}", responses=replies(json_content("Unbanned"), 403, 404))
async def unban(asker: Asker, identity: str) -> Response:
    """Lift a ban."""
    return await _answer(asker, lambda: asker.services.gateway.world.bans.remove(identity))


async def _answer(asker: Asker, work: Callable[[], Any]) -> Response:
    """Not in the pool for reads, which the very caller who is to be shut out may have filled."""
    response = await asyncio.to_thread(lambda: json_response(work()))
    asker.services.warden.enforce()
    response.headers["cache-control"] = "no-store"
    return response
