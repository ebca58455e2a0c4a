"""Serves the console's files. They hold nothing of the world, so they need no token."""

import hashlib
from collections.abc import Mapping
from functools import cache
from pathlib import Path

from starlette.responses import Response

from worldstore.errors import NotFound, quote
from worldstore.server.failures import WrongMethod

PREFIX = "/console/"

_STATIC = Path(__file__).parent / "static"
# Not `mimetypes`, which on Windows may call a script plain text, and a browser would then refuse it.
_MEDIA_TYPES = {".html": "text/html", ".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}
_POLICY = (
    "default-src 'none'",
    *(f"{kind}-src 'self'" for kind in ("script", "style", "img", "connect")),
    "base-uri 'none'",
    "form-action 'none'",
    "frame-ancestors 'none'",
    # With no policy allowed, the browser refuses every way to make markup or code of a string.
    "require-trusted-types-for 'script'",
    "trusted-types 'none'",
)
_HEADERS = {
    "content-security-policy": "; ".join(_POLICY),
    "x-content-type-options": "nosniff",
    "referrer-policy": "no-referrer",
    "cache-control": "no-cache",  # so that an upgrade never leaves old modules among new ones
}


def is_console(path: str) -> bool:
    return path == "/" or path.startswith(PREFIX)


def console_response(method: str, path: str, headers: Mapping[bytes, bytes]) -> Response:
    if path not in _files():
        raise NotFound("unknown_route", f"There is no route {quote(path)}.", "The console is at /.")
    if method not in ("GET", "HEAD"):
        raise WrongMethod(method, "GET, HEAD")
    body, media_type, tag = _files()[path]
    if tag.encode() in headers.get(b"if-none-match", b""):
        return Response(status_code=304, headers={**_HEADERS, "etag": tag})
    return Response(body, headers={**_HEADERS, "etag": tag}, media_type=media_type)


@cache
def _files() -> dict[str, tuple[bytes, str, str]]:
    """By address. A request is only ever looked up here, and never becomes a path on the disk."""
    files = {}
    for file in _STATIC.rglob("*"):
        if file.suffix in _MEDIA_TYPES:
            name, body = file.relative_to(_STATIC).as_posix(), file.read_bytes()
            tag = f'"{hashlib.sha256(body).hexdigest()[:32]}"'
            files["/" if name == "index.html" else PREFIX + name] = body, _MEDIA_TYPES[file.suffix], tag
    return files
