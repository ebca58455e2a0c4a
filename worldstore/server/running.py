"""A server's life: listening, starting uvicorn, and stopping within a bounded time."""

import asyncio
import contextlib
import gc
import signal
import socket
import sys
import threading
import time
from collections.abc import Callable, Generator, Iterator, Sequence
from functools import partial
from types import FrameType
from typing import Any

import uvicorn

from worldstore.server.adapters import Adapter, Endpoint
from worldstore.server.app import App
from worldstore.server.calls import Interrupted
from worldstore.server.connection import Connection
from worldstore.server.listener import BACKLOG, listen, local_url
from worldstore.server.live.native import NativeEndpoint
from worldstore.server.live.socket import LiveSocket
from worldstore.server.openapi import BATCH_PATH, CALL_PREFIX
from worldstore.server.origins import with_cors
from worldstore.server.proxies import Proxies, behind_proxies
from worldstore.server.services import Services
from worldstore.world.gateway import Gateway, is_in_reducer
from worldstore.world.world import World

SWITCH_INTERVAL_SECONDS = 0.0005
"""The flusher needs the GIL several times for each fsync, and by default waits 5 ms for it each time."""
INTERRUPT_INTERVAL_SECONDS = 0.1
LAST_REPLIES_SECONDS = 1


def run(
    world: World,
    host: str,
    port: int,
    on_ready: Callable[[str], None] | None,
    adapters: Sequence[Callable[[Services], Adapter]],
) -> None:
    with listen(host, port) as listener:
        run_on(world, listener, on_ready, adapters, threading.Event())


def run_on(
    world: World,
    listener: socket.socket,
    on_ready: Callable[[str], None] | None,
    adapters: Sequence[Callable[[Services], Adapter]],
    stopping: threading.Event,
) -> None:
    """Setting `stopping` does what a first signal does, for a server that is not on the main thread."""
    gateway = Gateway(world)

    async def main() -> None:
        async with contextlib.aclosing(Services(gateway)) as services:
            server = _Server(services, [mount(services) for mount in adapters], local_url(listener), on_ready)
            server.stopping = stopping
            with _tuned_interpreter():
                await server.serve([listener])

    with asyncio.Runner(loop_factory=new_loop) as runner:
        try:
            runner.run(main())
        finally:
            gateway.announce(None)


class _Server(uvicorn.Server):
    stopping: threading.Event

    def __init__(
        self, services: Services, adapters: Sequence[Adapter], url: str, on_ready: Callable[[str], None] | None
    ) -> None:
        self._services, self._url, self._on_ready = services, url, on_ready
        self._limits = services.gateway.config.limits
        self._stop_at: float | None = None
        self._stopped = threading.Event()
        endpoints: list[Endpoint] = [NativeEndpoint(services.live), *adapters]
        exposed_headers = [name for adapter in adapters for name in adapter.exposed_headers]
        connection: Any = partial(Connection, self._limits, endpoints)
        live: Any = partial(LiveSocket, services.live, endpoints, Proxies(self._limits.trusted_proxies))
        app = behind_proxies(App(services, adapters), self._limits.trusted_proxies, (CALL_PREFIX, BATCH_PATH))
        config = uvicorn.Config(
            with_cors(app, self._limits.cors_origins, exposed_headers),
            http=connection,
            ws=live,
            lifespan="off",
            interface="asgi3",
            log_config=None,
            log_level="warning",
            access_log=False,
            proxy_headers=False,
            server_header=False,
            backlog=BACKLOG,
            workers=1,
        )
        super().__init__(config)
        services.warden.after_change.append(self._check_requests)

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup(sockets)
        self._services.gateway.announce(self._url)
        self._services.gateway.start_schedules()
        if self._on_ready is not None:
            self._on_ready(self._url)

    def _check_requests(self) -> None:
        for connection in self._connections():
            if isinstance(connection, Connection):
                connection.check_token(self._services.tokens)

    async def on_tick(self, counter: int) -> bool:
        if self.stopping.is_set() and self._stop_at is None:
            self.handle_exit(signal.SIGTERM, None)
        if counter % 5 == 0:
            now = time.monotonic()
            for connection in self._connections():
                connection.check_deadline(now)
        return await super().on_tick(counter)

    @contextlib.contextmanager
    def capture_signals(self) -> Generator[None, None, None]:
        with super().capture_signals():
            watchdog = threading.Thread(target=self._interrupt_when_late, name="worldstore-shutdown", daemon=True)
            watchdog.start()
            try:
                yield
            finally:
                self._stopped.set()
                watchdog.join()

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        """The first signal gives requests `limits.shutdown_seconds` to finish, and a second ends that time."""
        self.should_exit = True
        if self._stop_at is None:
            self._stop_at = time.monotonic() + self._limits.shutdown_seconds
            return
        self._stop_at = 0.0
        self._services.calls.refusing = True
        if is_in_reducer(frame):
            raise Interrupted

    def _interrupt_when_late(self) -> None:
        """A reducer that never returns blocks the loop, and only a signal handler can get in."""
        while not self._stopped.wait(INTERRUPT_INTERVAL_SECONDS):
            if self._is_late() and not self.stopping.is_set():
                _signal_main_thread()

    def _is_late(self) -> bool:
        return self._stop_at is not None and time.monotonic() >= self._stop_at

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        state = self.server_state
        self._services.jobs.stop()
        for server in self.servers:
            server.close()
        while (state.tasks or state.connections) and not self._is_late():
            for connection in self._connections():
                connection.shutdown()
            await asyncio.sleep(0.01)
        # A call that has run is waiting for one fsync, and its caller should learn the outcome.
        last_moment = time.monotonic() + LAST_REPLIES_SECONDS
        while self._services.calls.in_flight and time.monotonic() < last_moment:
            await asyncio.sleep(0.01)
        for task in state.tasks:
            task.cancel()
        await asyncio.sleep(0.01)
        for connection in self._connections():
            connection.transport.abort()
        await asyncio.sleep(0)

    def _connections(self) -> list[Connection | LiveSocket]:
        connections: set[Any] = self.server_state.connections
        return list(connections)


def _signal_main_thread() -> None:
    if sys.platform == "win32":
        signal.raise_signal(signal.SIGTERM)
    else:  # which also ends a sleep
        signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGTERM)


def new_loop() -> asyncio.AbstractEventLoop:
    if sys.platform == "win32":
        return asyncio.new_event_loop()
    import uvloop

    return uvloop.new_event_loop()


@contextlib.contextmanager
def _tuned_interpreter() -> Iterator[None]:
    interval = sys.getswitchinterval()
    sys.setswitchinterval(SWITCH_INTERVAL_SECONDS)
    gc.freeze()  # What exists by now lasts, and a full collection would stop every call to walk it.
    try:
        yield
    finally:
        gc.unfreeze()
        sys.setswitchinterval(interval)
