"""Downloads of model files. They come from the catalog, so a request's path never reaches the file system."""

from collections.abc import AsyncIterator

from fastapi import APIRouter, Request, Response
from fastapi.responses import StreamingResponse

from worldstore.server.reply_schemas import replies
from worldstore.server.route_parts import Asker

PIECE_BYTES = 1 << 18

router = APIRouter(default_response_class=Response)

_RESPONSES = replies({"model/gltf-binary": {}, "application/ron": {}}, 404)


@router.get("/v1/assets/{path:path}", responses={**_RESPONSES, "304": {"description": "If-None-Match has its ETag"}})
async def asset(asker: Asker, request: Request, path: str) -> Response:
    """`<namespace>/models/<path>.glb` or `.model.ron`, as it was last loaded."""
    file = asker.services.gateway.asset(path)
    headers = {"etag": f'"{file.sha256}"', "cache-control": "no-cache", "x-content-type-options": "nosniff"}
    held = {tag.strip().removeprefix("W/") for tag in ",".join(request.headers.getlist("if-none-match")).split(",")}
    if held & {headers["etag"], "*"}:
        return Response(status_code=304, headers=headers)
    headers["content-length"] = str(len(file.data))
    return StreamingResponse(_pieces(file.data), headers=headers, media_type=file.media_type)


async def _pieces(data: bytes) -> AsyncIterator[bytes]:
    """So that a slow client holds up one piece, and not a copy of the file."""
    for start in range(0, len(data), PIECE_BYTES):
        yield data[start : start + PIECE_BYTES]
