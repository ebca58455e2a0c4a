"""Running calls on the event loop's thread, and holding back their replies. Nothing here is particular to HTTP."""

import asyncio
import threading
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from time import perf_counter
from typing import Any

from worldstore.engine.caller import Caller
from worldstore.errors import Busy, Error
from worldstore.server.failures import ShuttingDown, error_to_json, log_crash
from worldstore.server.flusher import Flusher
from worldstore.server.json_input import check_fields
from worldstore.server.latency import Latency
from worldstore.server.rates import Rates
from worldstore.world.border import Hop
from worldstore.world.gateway import Gateway

_BATCH_FIELDS: dict[str, tuple[type, ...]] = {"calls": (list,), "atomic": (bool,)}


class Interrupted(KeyboardInterrupt):
    """Raised inside a reducer to end it. `except Exception` there does not catch it, and it ends a batch too."""


class Calls:
    """Each method gives the reply in JSON form, or raises, once the state that it saw is durable."""

    def __init__(self, gateway: Gateway, flusher: Flusher, rates: Rates) -> None:
        self.in_flight = 0
        self.statuses: Counter[int] = Counter()
        """How many calls ended with each status."""
        self.latency = Latency()
        self.refusing = False
        """Set when the server has no more time for calls."""
        self._gateway = gateway
        self._flusher = flusher
        self._limit = gateway.config.limits.calls_in_flight
        self._loop = asyncio.get_running_loop()
        self._hold: asyncio.Event | None = None
        self._rates = rates
        self._limit_per_connection = gateway.config.limits.calls_per_connection
        self.is_held = False
        self._when_free: list[Callable[[], None]] = []

    def when_free(self, work: Callable[[], None]) -> None:
        """Run `work` soon, or once calls are no longer held."""

        def run() -> None:
            self._when_free.append(run) if self.is_held else work()

        self._loop.call_soon(run)

    def admit(self, caller: Caller, in_flight: int) -> None:
        """For a call on a live connection that has `in_flight` others. Whoever runs it then counts it."""
        if self.in_flight >= self._limit or self.refusing:
            raise self._refusal()
        if in_flight >= self._limit_per_connection:
            message = f"A connection has at most {in_flight} calls in flight (limits.calls_per_connection)."
            raise Busy("too_many_calls", message, "Wait for some replies.")
        self._rates.admit_calls(caller)

    def room_for(self, caller: Caller, in_flight: int) -> int:
        """How many calls in a row `admit` would surely take, while the server is no more than half full."""
        if self.refusing:
            return 0
        return min(
            self._limit // 2 - self.in_flight, self._limit_per_connection - in_flight, self._rates.calls_left(caller)
        )

    @contextmanager
    def held(self) -> Iterator[None]:
        """For another thread that will keep the writer's lock for long. Calls wait, without blocking the loop."""
        begun, over = threading.Event(), asyncio.Event()

        def begin() -> None:
            self._hold, self.is_held = over, True
            begun.set()

        def end() -> None:
            self._hold, self.is_held = None, False
            over.set()
            waiting, self._when_free = self._when_free, []
            for work in waiting:
                self._loop.call_soon(work)

        # On the loop, so that no call is between its look at the hold and the lock.
        self._loop.call_soon_threadsafe(begin)
        begun.wait()
        try:
            yield
        finally:
            self._loop.call_soon_threadsafe(end)

    async def call(
        self, caller: Caller, name: str, arguments: Any, key: str | None, hop: Hop | None = None
    ) -> dict[str, Any]:
        if hop is None:
            tx, result = await self._durably(caller, 1, self._gateway.call, caller, name, arguments, key)
        else:
            run = partial(self._gateway.call, caller, name, arguments, key)
            tx, result = await self._durably(
                caller, 1, self._gateway.border.run, caller, hop, key, [name, arguments], run
            )
        self.statuses[200] += 1
        return {"tx": tx, "result": result}

    async def batch(self, caller: Caller, request: Any, key: str | None, hop: Hop | None = None) -> dict[str, Any]:
        fields = check_fields(request, _BATCH_FIELDS, "calls")
        atomic = fields.get("atomic", False)
        run = partial(self._gateway.batch, caller, fields["calls"], atomic=atomic, key=key)
        if hop is not None:
            run = partial(self._gateway.border.run, caller, hop, key, [fields["calls"], atomic], run)
        outcomes = await self._durably(caller, min(len(fields["calls"]), self._gateway.config.limits.batch_calls), run)
        errors = [outcome for outcome in outcomes if isinstance(outcome, Error)]
        self.statuses[200] += len(outcomes) - len(errors)
        self.statuses.update(error.status for error in errors)
        for error in errors:
            log_crash(error)
            self._gateway.border.signpost(error)
        results = [
            {"error": error_to_json(each, caller)} if isinstance(each, Error) else {"tx": each[0], "result": each[1]}
            for each in outcomes
        ]
        return {"results": results}

    async def _durably(self, caller: Caller, count: int, run: Callable[..., Any], *arguments: Any) -> Any:
        gateway, started = self._gateway, perf_counter()
        self.in_flight += 1
        try:
            if self.in_flight > self._limit or self.refusing:
                raise self._refusal()
            self._rates.admit_calls(caller, count)
            while self._hold is not None:
                await self._hold.wait()
                if self.refusing:
                    raise ShuttingDown
            try:
                return run(*arguments)
            except Interrupted:
                raise ShuttingDown from None
            finally:
                # A rejection or an empty call tells of earlier transactions, which a crash could still undo.
                if (seen := gateway.last_tx) > gateway.durable_tx:
                    await self._flusher.durable(seen)
                self.latency.add(perf_counter() - started)
        except Error as error:
            self.statuses[error.status] += 1
            raise
        finally:
            self.in_flight -= 1

    def _refusal(self) -> Error:
        if self.refusing:
            return ShuttingDown()
        message = f"{self._limit} calls are waiting for the disk or a restore (limits.calls_in_flight)."
        return Busy("too_many_calls", message, "Try again shortly.")
