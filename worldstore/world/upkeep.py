"""What a saved world does by itself, beside its calls: timed snapshots, compaction and shipping."""

import logging
from collections.abc import Callable

from worldstore.engine.checkpointer import Checkpointer
from worldstore.engine.engine import Engine
from worldstore.errors import Error, UsageError
from worldstore.history import Progress, Snapshots, compaction_timer
from worldstore.history.archive.event_files import EventFiles
from worldstore.history.chore import Chore
from worldstore.history.compaction import Compacted, Compactor
from worldstore.history.progress import part, unwatched
from worldstore.history.shipping import Shipper
from worldstore.history.snapshot_timer import SnapshotTimer
from worldstore.history.stores import below, region_part
from worldstore.storage.registry import Registry

logger = logging.getLogger("worldstore")


class Upkeep:
    """`tidy` is called every so often, to free what has gone unused."""

    def __init__(
        self,
        engine: Engine,
        checkpointer: Checkpointer,
        snapshots: Snapshots,
        events: EventFiles,
        registry: Registry,
        tidy: Callable[[], None],
    ) -> None:
        config = engine.module.config.history
        self._engine = engine
        self._tidy = tidy
        self._snapshots = snapshots
        self._registry = registry
        target = config.ship_to
        if target and engine.module.is_region:
            target = below(target, region_part(engine.module.config.region))
        self._shipper = Shipper(engine, snapshots, events, registry, target) if target else None
        self._compactor = Compactor(engine, checkpointer, events, self._releasable_tx)
        self.compaction_timer = compaction_timer.CompactionTimer(engine, self._compactor, events)
        self.chores = {"compaction": Chore("compaction", self._compact_if_due, compaction_timer.LOOK_SECONDS)}
        if config.snapshot_seconds:
            timer = self.snapshot_timer = SnapshotTimer(engine, snapshots, config.snapshot_seconds)
            self.chores["snapshot"] = Chore("snapshot", lambda progress: timer.take_if_due(), timer.look_seconds)
        if self._shipper:
            self.chores["shipping"] = Chore("shipping", self._shipper.ship, config.ship_seconds)

    def _releasable_tx(self) -> int:
        return self._shipper.shipped_tx if self._shipper else self._engine.log.durable_tx

    def _compact_if_due(self, progress: Progress) -> None:
        self._tidy()
        self.compaction_timer.run_if_due(progress)

    def failure(self, chore: str) -> str | None:
        return self.chores[chore].failure if chore in self.chores else None

    def backup_times(self) -> dict[str, int | None]:
        shipment = {"shipment": self._shipper.shipped_time} if self._shipper else {}
        return {"snapshot": self._snapshots._newest_time(), **shipment}

    def compact(self, keep_transactions: int, progress: Progress) -> Compacted:
        """The log is shipped first, since only then may it go."""
        self._engine.check_usable()
        if self._shipper:
            self._try_to_ship(self._shipper, part(progress, 0, 0.1))
        return self._compactor.compact(keep_transactions, part(progress, 0.1, 1))

    def ship(self) -> int:
        self._engine.check_usable()
        if self._shipper is None:
            raise UsageError("no_ship_to", "The world has nowhere to ship to.", "Set ship_to under [history].")
        self._engine.wait_durable(self._engine.last_tx)
        self._shipper.ship(unwatched)
        return self._shipper.shipped_tx

    def stop(self) -> None:
        """Once the engine has closed. A compaction on another thread ends at its next step."""
        for chore in self.chores.values():
            chore.stop()
        with self._compactor.one_at_a_time:
            pass

    def ship_the_rest(self) -> None:
        """After the last checkpoint. A process that only read has nothing to send."""
        if (
            self._shipper
            and self._engine.log.failure is None
            and (self._engine.stored.log.has_written or self._registry.has_written)
        ):
            self._try_to_ship(self._shipper, unwatched)

    @staticmethod
    def _try_to_ship(shipper: Shipper, progress: Progress) -> None:
        try:
            shipper.ship(progress)
        except Error as error:
            if error.code == "shutting_down":
                raise
            logger.warning("%s The log stays until it has been shipped.", error)
