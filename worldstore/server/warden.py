"""Puts revocations and bans into effect, whichever process made them, and keeps the issuers' keys fresh."""

import asyncio
import logging
import time
from collections.abc import Callable

from worldstore.errors import Error
from worldstore.server.live.desk import Desk
from worldstore.server.live.session import Session
from worldstore.server.tokens import Tokens
from worldstore.storage.registry import LOOK_SECONDS

logger = logging.getLogger("worldstore")


class Warden:
    """Make and use it on the event loop's thread."""

    def __init__(self, tokens: Tokens, live: Desk) -> None:
        self._tokens, self._live = tokens, live
        self.after_change: list[Callable[[], None]] = []
        self._task = asyncio.create_task(self._watch())

    def enforce(self) -> None:
        if self._tokens.follow():
            self._check(list(self._live.sessions))
            for notify in self.after_change:
                notify()

    def _close_expired(self) -> None:
        now = time.time()
        self._check([each for each in self._live.sessions if (each.subscriber.caller.until or now) < now])

    def _check(self, sessions: list[Session]) -> None:
        for session in sessions:
            try:
                self._tokens.check(session.subscriber.caller)
            except Error as error:
                session.finish(error)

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
            if self._tokens.may_expire:
                self._close_expired()
            await asyncio.sleep(LOOK_SECONDS)

    def close(self) -> None:
        self._task.cancel()
