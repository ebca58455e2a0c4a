"""Gives each listener its events once and in order, whether they come from the socket or, after a gap, the feed."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from worldstore.client.callbacks import Callbacks
from worldstore.client.signatures import Signatures
from worldstore.client.subscription import Event


@dataclass
class Listener:
    callback: Callable[[Event], object]
    kinds: list[str]
    tags: list[str]
    after: int
    """No event up to this sequence is still owed."""
    since_tx: int | None = None
    """When it first subscribed."""

    def wants(self, event: dict[str, Any]) -> bool:
        return (not self.kinds or event["kind"] in self.kinds) and (
            not self.tags or any(tag in self.tags for tag in event["tags"])
        )


class Listeners:
    def __init__(self, callbacks: Callbacks) -> None:
        self.by_id: dict[int, Listener] = {}
        self._callbacks = callbacks
        self._gap_until_tx: int | None = None
        self._read_to = 0

    def subscribed(self, id: int, tx: int) -> None:
        if (listener := self.by_id.get(id)) is None:
            return
        if listener.since_tx is None:
            listener.since_tx = tx
        else:
            self._gap_until_tx, self._read_to = tx, min(each.after for each in self._started())

    @property
    def have_started(self) -> bool:
        return bool(self._started())

    def start_over(self, after: int) -> None:
        """For another region, which numbers its events and transactions by itself."""
        self._gap_until_tx = None
        for listener in self.by_id.values():
            listener.after, listener.since_tx = after, None

    def feed_query(self) -> dict[str, Any] | None:
        """For the next page of the gap, while there is one."""
        if self._gap_until_tx is None or not (started := self._started()):
            self._gap_until_tx = None
            return None
        kinds = {kind for each in started for kind in each.kinds}
        is_one_kind = len(kinds) == 1 and all(each.kinds for each in started)
        return {"after": self._read_to, **({"kind": kinds.pop()} if is_one_kind else {})}

    def take_page(self, page: dict[str, Any], signatures: Signatures) -> None:
        until_tx = self._gap_until_tx or 0
        missed = [event for event in page["events"] if event["tx"] <= until_tx]
        if page["next"] < self._read_to:  # Another world's events have taken the place of those that were counted.
            for listener in self._started():
                listener.after, listener.since_tx = 0, until_tx
        self.deliver(missed, signatures)
        self._read_to = page["next"]
        if not page["more"] or len(missed) < len(page["events"]):
            self._gap_until_tx = None

    def deliver(self, events: Iterable[dict[str, Any]], signatures: Signatures) -> None:
        for given in events:
            sequence, tx, kind = given["sequence"], given["tx"], given["kind"]
            time, payload = datetime.fromisoformat(given["time"]), signatures.payload(kind, given["payload"])
            event = Event(sequence, tx, time, kind, tuple(given["tags"]), payload)
            for listener in self._started():
                if sequence > listener.after:
                    listener.after = sequence
                    if tx > (listener.since_tx or 0) and listener.wants(given):
                        self._callbacks.add(listener.callback, event)
            self._callbacks.run()

    def _started(self) -> list[Listener]:
        return [each for each in self.by_id.values() if each.since_tx is not None]
