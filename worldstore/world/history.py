"""An open world's history, with what must be shared among its users: the snapshots, their timer, and past states."""

import os
import threading
from collections.abc import Iterable
from datetime import datetime
from pathlib import Path
from typing import Any, Self

from worldstore import migrate
from worldstore.declare.archetypes import as_names
from worldstore.declare.values import from_micros
from worldstore.engine.caller import ADMIN_CALLER
from worldstore.engine.column_checks import as_entity
from worldstore.engine.constraints import check_constraints
from worldstore.engine.engine import Engine
from worldstore.engine.events import run_event_hooks
from worldstore.engine.transaction import Transaction
from worldstore.errors import Error, InvalidArguments, UsageError, printable
from worldstore.history import (
    Moment,
    Progress,
    Restored,
    Snapshot,
    Snapshots,
    entity_restoring,
    moments,
    restoring,
    verifying,
)
from worldstore.history.progress import part, unwatched
from worldstore.history.snapshot_timer import SnapshotTimer
from worldstore.storage.state import State
from worldstore.world.reader import AdminReader, LazySql


class Past(AdminReader):
    """The world at one moment, with today's static data. Until it is closed, it is a second world in memory."""

    def __init__(self, engine: Engine) -> None:
        super().__init__(engine, LazySql(engine), ADMIN_CALLER)
        self.tx: int = engine.state.tx
        self.time: datetime = from_micros(engine.state.time)

    def close(self) -> None:
        self._engine.close()
        self._sql.close()
        self._engine._use(self._engine.empty_state())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


class _DryRun(Error):
    """Rolls the transaction back."""


class History:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._snapshots = Snapshots(engine) if engine.folder else None
        period = engine.module.config.history.snapshot_seconds
        self.timer = SnapshotTimer(engine, self._snapshots, period) if self._snapshots and period else None
        self._shared: Past | None = None
        self._shared_lock = threading.Lock()

    @property
    def snapshots(self) -> Snapshots:
        if self._snapshots is None:
            raise UsageError("no_log", "A world in memory keeps no snapshots.", "Use World.open.")
        return self._snapshots

    def snapshot(self, name: str, progress: Progress = unwatched) -> Snapshot:
        return self.snapshots._create(lambda tx: name, progress)

    def as_of(self, moment: Moment) -> Past:
        return Past(self._engine.detached(self._state_at(moment)))

    def _state_at(self, moment: Moment) -> State:
        state = moments.state_at(self._engine, moments.find_tx(self._engine, moment))
        return migrate.bring_forward(self._engine, state, f"transaction {state.tx}")

    def shared_as_of(self, moment: Moment) -> Past:
        """For a server's queries: one is built at a time, and the last is kept for the next query."""
        tx = moments.find_tx(self._engine, moment)
        with self._shared_lock:
            past = self._shared
            if past is None or past.tx != tx or past._engine.catalog is not self._engine.catalog:
                self._shared = past = None  # so that its memory is free for the next
                self._shared = past = self.as_of(tx)
            return past

    def restore(
        self, snapshot: str | os.PathLike[str] | None, to: Moment | None, progress: Progress = unwatched
    ) -> Restored:
        """A `str` is only ever a snapshot's name, so text from a request cannot reach another file."""
        engine, snapshots = self._engine, self.snapshots
        engine.check_usable()
        progress("Reading the state to restore", 0)
        if to is not None and snapshot is None:
            state = self._state_at(to)
            source = f"transaction {state.tx}"
        elif to is None and isinstance(snapshot, str | os.PathLike):
            path = snapshots.get(snapshot).path if isinstance(snapshot, str) else Path(snapshot)
            source = printable(f"snapshot {path.stem}")
            state = migrate.bring_forward(engine, restoring.state_of_snapshot(engine, path), source)
        else:
            raise InvalidArguments("invalid_restore", "A restore takes a snapshot or a moment, and not both.")
        return restoring.restore(engine, snapshots, state, source, part(progress, 0.3, 1))

    def restore_entity(
        self, entity: Any, to: Moment, components: Iterable[Any] | None, *, dry_run: bool
    ) -> dict[str, Any]:
        engine, id = self._engine, as_entity(entity)
        named = None if components is None else as_names(components)
        with self.as_of(to) as past, past._engine.viewing() as then:
            was, template = entity_restoring.entity_at(then, id)
        outcome: dict[str, Any] = {"entity_id": str(id), "source_tx": past.tx, "dry_run": dry_run}

        def put_back(tx: Transaction) -> None:
            work = tx._work
            outcome["revived"] = work.read(work.entities, id) is None
            entity_restoring.put_back(work, was, template, named)
            run_event_hooks(work, tx)  # They may change the entity, or refuse.
            outcome["changes"] = entity_restoring.describe(work, id)
            if dry_run:
                check_constraints(work, final=True)
                raise _DryRun("dry_run", "")

        arguments = {"entity": str(id), "source_tx": past.tx}
        try:
            tx = engine.run_own("world.restore_entity", put_back, arguments=arguments)
        except _DryRun:
            tx = engine.last_tx
        finally:
            engine.wait_for_refusal()
        return {"tx": tx, **outcome}

    def verify(self, progress: Progress = unwatched) -> list[str]:
        return verifying.verify(self._engine, self._snapshots, progress)

    def close(self) -> None:
        """Once the engine has closed, and before the data folder is given up."""
        if self.timer is not None:
            self.timer.stop()
        if self._snapshots is not None:
            self._snapshots._wait_until_idle()
        if (past := self._shared) is not None:
            past.close()
