"""Which web pages may use the server: those of its own origin, and of `limits.cors_origins`."""

from collections.abc import Sequence

from starlette.middleware.cors import CORSMiddleware
from starlette.types import ASGIApp

from worldstore.errors import Forbidden, quote


def with_cors(app: ASGIApp, origins: Sequence[str], exposed_headers: Sequence[str]) -> ASGIApp:
    """With none, no reply has a CORS header, and a browser shows other pages nothing."""
    if not origins:
        return app
    return CORSMiddleware(
        app,
        allow_origins=origins,
        allow_methods=("GET", "HEAD", "POST", "DELETE"),
        allow_headers=("authorization", "content-type", "idempotency-key", "if-none-match"),
        expose_headers=("worldstore-tx", "worldstore-rows", "location", "retry-after", "etag", *exposed_headers),
    )


def check_allowed(origin: str | None, host: str | None, origins: Sequence[str]) -> None:
    """For what browsers send without asking first, such as a WebSocket's handshake. Other clients send no origin."""
    if origin is None or origin in origins or "*" in origins:
        return
    if origin.partition("://")[2].lower() != (host or "").lower():
        raise Forbidden("forbidden_origin", f"Pages of {quote(origin)} may not connect (limits.cors_origins).")
