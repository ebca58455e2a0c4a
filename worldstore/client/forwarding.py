"""Takes calls that need an entity of another region there, over HTTP. The connection stays where it is."""

import asyncio
import secrets
from collections.abc import Callable
from concurrent.futures import InvalidStateError
from contextlib import suppress
from typing import Any

from worldstore.client import failures
from worldstore.client.atlas import Atlas
from worldstore.client.calls import Call, unanswered
from worldstore.client.trail import MAX_PAUSE_SECONDS, Trail
from worldstore.errors import Error

MAX_REGIONS = 256


class Forwarder:
    """One call at a time, so they keep their order. The client's limit on unanswered calls bounds the queue."""

    def __init__(self, atlas: Atlas, patience_seconds: float, result_of: Callable[[str, Any], Any]) -> None:
        self._atlas, self._patience_seconds, self._result_of = atlas, patience_seconds, result_of
        self._turn = asyncio.Lock()
        self._tasks: dict[asyncio.Task[None], Call] = {}

    def add(self, call: Call, body: bytes, region: int, refusal: dict[str, Any]) -> None:
        """`region` has refused the call, which has therefore run nowhere."""
        task = asyncio.create_task(self._settle(call, body, region, refusal))
        self._tasks[task] = call
        task.add_done_callback(self._tasks.pop)

    def end(self, reason: Error) -> None:
        for task, call in self._tasks.items():
            if task.cancel():
                call.future.set_exception(unanswered(call.future, reason.message))

    async def wait_closed(self) -> None:
        if self._tasks:
            await asyncio.wait(list(self._tasks))

    async def _settle(self, call: Call, body: bytes, region: int, refusal: dict[str, Any]) -> None:
        trail, key = Trail(region, MAX_REGIONS, self._patience_seconds), secrets.token_urlsafe(24)
        reply: dict[str, Any] = {"error": refusal}
        try:
            async with self._turn:
                while "error" in reply:
                    self._atlas.learn(reply["error"]["region"], reply["error"].get("url"))
                    await asyncio.sleep(trail.turn(reply["error"]))
                    reply = await self._ask(call, body, trail, key)
            result = self._result_of(call.reducer, reply["result"])
        except Exception as error:
            with suppress(InvalidStateError):  # The client has ended meanwhile.
                call.future.set_exception(error)
        else:
            with suppress(InvalidStateError):
                call.future.set_result(result)

    async def _ask(self, call: Call, body: bytes, trail: Trail, key: str) -> dict[str, Any]:
        """The same region until it answers, since only it can tell whether the call has run there."""
        now = asyncio.get_running_loop().time
        until = now() + self._patience_seconds
        while True:
            try:
                return await self._atlas.routes_of(trail.region).call(call.reducer, body, trail.query(), key)
            except Error as error:
                if not failures.is_transient(error):
                    raise
                if now() > until:
                    raise unanswered(call.future, error.message) from error
            await asyncio.sleep(MAX_PAUSE_SECONDS)
            with suppress(Error):
                await self._atlas.refresh(trail.region)
