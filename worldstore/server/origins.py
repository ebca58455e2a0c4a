"""Which web pages may use the server: those of its own origin, and of `limits.cors_origins`."""

from collections.abc import Sequence

from starlette.middleware.cors import CORSMiddleware
from starlette.types import ASGIApp


def with_cors(app: ASGIApp, origins: Sequence[str]) -> ASGIApp:
    """With none, no reply has a CORS header, and a browser shows other pages nothing."""
    if not origins:
        return app
    return CORSMiddleware(
        app,
        allow_origins=origins,
        allow_methods=("GET", "HEAD", "POST", "DELETE"),
        allow_headers=("authorization", "content-type", "idempotency-key"),
        expose_headers=("worldstore-tx", "location", "retry-after"),
    )


def is_allowed(origin: str | None, host: str | None, origins: Sequence[str]) -> bool:
    """For WebSockets, to which browsers apply no CORS. Other clients send no origin."""
    return (
        origin is None
        or origin in origins
        or "*" in origins
        or origin.partition("://")[2].lower() == (host or "").lower()
    )
