"""Running a gateway, with the limits that a region has on connections."""

import asyncio
import contextlib
import socket
import threading
import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import uvicorn

from worldstore.cluster.gateway.app import REGION_HEADER, GatewayApp
from worldstore.server.connection import Connection
from worldstore.server.listener import BACKLOG
from worldstore.server.origins import with_cors
from worldstore.server.proxies import behind_proxies
from worldstore.server.running import new_loop


def serve_gateway(
    app: GatewayApp, listener: socket.socket, stopping: threading.Event, on_ready: Callable[[], None] = lambda: None
) -> None:
    """On any thread, until `stopping` is set. Requests then have `limits.shutdown_seconds`, and the app is closed."""

    async def main() -> None:
        async with contextlib.aclosing(app):
            await _Server(app, stopping, on_ready).serve([listener])

    with asyncio.Runner(loop_factory=new_loop) as runner:
        runner.run(main())


class _Server(uvicorn.Server):
    def __init__(self, app: GatewayApp, stopping: threading.Event, on_ready: Callable[[], None]) -> None:
        self._stopping, self._on_ready = stopping, on_ready
        limits = app.config.limits
        connection: Any = partial(Connection, limits, ())
        config = uvicorn.Config(
            with_cors(
                behind_proxies(app, limits.trusted_proxies, ()),
                limits.cors_origins,
                [REGION_HEADER, "worldstore-regions"],
            ),
            http=connection,
            ws="none",
            lifespan="off",
            interface="asgi3",
            log_config=None,
            log_level="warning",
            access_log=False,
            proxy_headers=False,
            server_header=False,
            backlog=BACKLOG,
            workers=1,
            timeout_graceful_shutdown=max(1, round(limits.shutdown_seconds)),
        )
        super().__init__(config)

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup(sockets)
        self._on_ready()

    async def on_tick(self, counter: int) -> bool:
        if counter % 5 == 0:
            connections: set[Any] = self.server_state.connections
            for connection in list(connections):
                connection.check_deadline(time.monotonic())
        return await super().on_tick(counter) or self._stopping.is_set()

    @contextlib.contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield
