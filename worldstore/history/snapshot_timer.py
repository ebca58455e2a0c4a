"""Takes snapshots on a timer, and deletes the oldest of those."""

from contextlib import suppress

from worldstore.declare.values import to_micros
from worldstore.engine.engine import Engine
from worldstore.errors import DamagedData, NotFound
from worldstore.history.snapshots import Snapshots, timed_name

MAX_WAIT_SECONDS = 30
"""Between looks at the clock."""


class SnapshotTimer:
    """One is due a period after the last timed one, by the world's clock, so restarts do not put it off."""

    def __init__(self, engine: Engine, snapshots: Snapshots, period_seconds: float) -> None:
        self._engine = engine
        self._snapshots = snapshots
        self._period_seconds = period_seconds
        self.look_seconds = min(period_seconds / 4, MAX_WAIT_SECONDS)

    def take_if_due(self) -> None:
        timed = [snapshot for snapshot in self._snapshots.list() if snapshot.timed]
        if timed and timed[-1].created is not None:
            waited_seconds = (self._engine.now() - to_micros(timed[-1].created)) / 1e6
            if timed[-1].tx == self._engine.log.durable_tx or 0 <= waited_seconds < self._period_seconds:
                return
        new = self._snapshots._create(lambda tx: self._snapshots._free_name(timed_name(tx)), timed=True)
        # The old ones go only once the new one has been read back, and a bad one must not count among those kept.
        try:
            self._snapshots.verify(new.name)
        except DamagedData:
            self._snapshots.delete(new.name)
            raise
        for old in [*timed, new][: -self._engine.module.config.history.snapshots_kept]:
            with suppress(NotFound):
                self._snapshots.delete(old.name)
