"""Tells a live connection when the entity that it follows has left, and keeps its later calls from running here."""

from collections.abc import Callable
from contextlib import suppress

from worldstore.errors import Error, Moved
from worldstore.live.subscriber import Subscriber
from worldstore.server.live.desk import Desk
from worldstore.world.border import Target


class Follower:
    """For the event loop's thread."""

    def __init__(self, desk: Desk, subscriber: Subscriber, target: Target) -> None:
        self._desk, self._subscriber, self._target = desk, subscriber, target
        self._border = desk.gateway.border
        self._stop_watching: Callable[[], None] = lambda: None
        self._declining = self._done = self._look_due = False

    def start(self) -> dict[str, object] | None:
        """Where to go, if the entity has left already. Use it again after a reset, which ends every watch."""
        if self._done:
            return None
        with self._desk.live.between_transactions():
            self._stop_watching()
            self._stop_watching = self._desk.live.watch_place(self._subscriber.caller, self._target, self.look_soon)
            try:
                self._border.check_here(self._subscriber.caller, self._target)
                if not self._declining:
                    return None
                region = self._desk.gateway.config.region  # It has come back, and a new connection starts afresh.
            except Moved as moved:
                if moved.code == "entity_in_transit":
                    return None
                region = moved.region
            self._declining = True
            self.stop()
        return {"region": region, "url": self._border.url_of(region)}

    def look_soon(self) -> None:
        """From any thread."""
        if not self._look_due:
            self._look_due = True
            with suppress(RuntimeError):  # The loop has closed.
                self._desk.loop.call_soon_threadsafe(self._desk.calls.when_free, self._look)

    def _look(self) -> None:
        self._look_due = False
        with suppress(Error):  # The world has closed, and the connection is about to.
            if (place := self.start()) is not None:
                self._subscriber.outbox.append((self._desk.gateway.last_tx, {"type": "moved", **place}))
                self._desk.notify(self._subscriber)

    def admit(self, key: str | None, position: int) -> None:
        """Raises unless the call may run here. After one is declined all are, so that they keep their order."""
        caller, region = self._subscriber.caller, self._desk.gateway.config.region
        try:
            self._border.check_here(caller, self._target)
        except Moved as moved:
            self._declining, region = True, moved.region
        if self._declining and not (key is not None and self._border.has_run(caller, key, position)):
            self.look_soon()
            raise Moved("left_behind", "The entity that the connection follows has left. The call did not run.", region)

    def stop(self) -> None:
        self._done = True
        self._stop_watching()
        self._stop_watching = lambda: None
