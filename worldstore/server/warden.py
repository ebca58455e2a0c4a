"""Puts revocations and bans into effect, whichever process made them, and keeps the issuers' keys fresh."""

import asyncio
import logging
from collections.abc import Callable

from worldstore.errors import Error
from worldstore.server.live.desk import Desk
from worldstore.server.tokens import Tokens

LOOK_SECONDS = 0.25

logger = logging.getLogger("worldstore")


class Warden:
    """Make and use it on the event loop's thread."""

    def __init__(self, tokens: Tokens, live: Desk) -> None:
        self._tokens, self._live = tokens, live
        self.after_change: list[Callable[[], None]] = []
        self._task = asyncio.create_task(self._watch())

    def enforce(self) -> None:
        if not self._tokens.follow():
            return
        for session in list(self._live.sessions):
            try:
                self._tokens.check(session.subscriber.caller)
            except Error as error:
                session.finish(error)
        for notify in self.after_change:
            notify()

    async def _watch(self) -> None:
        reported = None
        while True:
            self._tokens.refresh_old_keys()
            try:
                await asyncio.to_thread(self._tokens.registry.refresh)
                reported = None
            except Error as error:
                if reported != (reported := error.message):
                    logger.error("%s The tokens and bans stay as they were last read.", reported)
            self.enforce()
            await asyncio.sleep(LOOK_SECONDS)

    def close(self) -> None:
        self._task.cancel()
