"""The HTTP server: a thin adapter over `Gateway`.

`serve` runs it. `tokens.read_admin_token` finds the admin's token. FastAPI is imported by `serve`, not by this package.
"""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from worldstore.server.adapters import Adapter
    from worldstore.server.services import Services
    from worldstore.world.world import World

__all__ = ["serve"]


def serve(
    world: "World",
    host: str = "127.0.0.1",
    port: int = 8000,
    on_ready: Callable[[str], None] | None = None,
    adapters: "Sequence[Callable[[Services], Adapter]]" = (),
) -> None:
    """Serve `world` until SIGINT or SIGTERM, answer the calls in flight, and return. The caller closes the world.

    Port 0 takes any free port. `on_ready` is given the URL once connections are accepted. It runs on the server's
    thread, so it must not wait for a reply. Only the main thread gets signals. `adapters` add other protocols.
    """
    from worldstore.server.running import run

    run(world, host, port, on_ready, adapters)
