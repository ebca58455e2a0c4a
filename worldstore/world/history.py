"""An open world's history, with what must be shared among its users: the snapshots, their timer, and past states."""

import os
import threading
from collections.abc import Callable, Iterable
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, TypeVar

from worldstore import migrate
from worldstore.declare.archetypes import as_names
from worldstore.declare.values import from_micros
from worldstore.engine.caller import ADMIN_CALLER
from worldstore.engine.checkpointer import Checkpointer
from worldstore.engine.column_checks import as_entity
from worldstore.engine.constraints import check_constraints
from worldstore.engine.engine import Engine
from worldstore.engine.events import run_event_hooks
from worldstore.engine.transaction import Transaction
from worldstore.engine.write_set import REGION_PROPERTY
from worldstore.errors import ConstraintViolation, Error, InvalidArguments, UsageError, printable
from worldstore.history import (
    Moment,
    Progress,
    Restored,
    Snapshot,
    Snapshots,
    carrying,
    entity_restoring,
    moments,
    restoring,
    verifying,
)
from worldstore.history.archive.event_files import EventFiles
from worldstore.history.archive.forgetting import without_history
from worldstore.history.event_rotation import recall_recent
from worldstore.history.export import Exported, Exporter, export_beside_writer
from worldstore.history.progress import part, unwatched
from worldstore.history.shipped import find_shipped, shipped_state
from worldstore.history.stores import below, open_store, region_part
from worldstore.storage.data_folder import as_storage_error
from worldstore.storage.files import Files
from worldstore.storage.registry import Registry
from worldstore.storage.state import State
from worldstore.world.reader import AdminReader, LazySql
from worldstore.world.upkeep import Upkeep

if TYPE_CHECKING:
    from worldstore.history.history_sql import HistorySql

Part = TypeVar("Part")


class Past(AdminReader):
    """The world at one moment, with today's static data. Until it is closed, it is a second world in memory."""

    def __init__(self, engine: Engine, event_files: EventFiles | None) -> None:
        super().__init__(engine, LazySql(engine), ADMIN_CALLER, event_files)
        self.tx: int = engine.state.tx
        self.time: datetime = from_micros(engine.state.time)

    def close(self) -> None:
        self._engine.close()
        self._sql.close()
        self._engine.use(self._engine.empty_state())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


class _DryRun(Error):
    """Rolls the transaction back."""


class History:
    def __init__(self, engine: Engine, checkpointer: Checkpointer | None, registry: Registry) -> None:
        self._registry = registry
        self._engine = engine
        self._shared: Past | None = None
        self._shared_lock = threading.Lock()
        self._sql: HistorySql | None = None
        self._sql_lock = threading.Lock()
        self._snapshots = self.event_files = self._upkeep = None
        if engine.folder and checkpointer:
            self._snapshots, self.event_files = Snapshots(engine), EventFiles(engine.folder.files, engine.folder.path)
            self._upkeep = Upkeep(engine, checkpointer, self._snapshots, self.event_files, registry, self._tidy)

    @property
    def snapshots(self) -> Snapshots:
        return _of_saved(self._snapshots)

    @property
    def upkeep(self) -> Upkeep:
        return _of_saved(self._upkeep)

    def failure(self, chore: str) -> str | None:
        return self._upkeep.failure(chore) if self._upkeep else None

    def snapshot(self, name: str, progress: Progress = unwatched) -> Snapshot:
        return self.snapshots._create(lambda tx: name, progress)

    def find_tx(self, moment: Moment) -> int:
        with moments.timeline_of(self._engine) as timeline:
            return moments.find_tx(timeline, moment)

    def as_of(self, moment: Moment) -> Past:
        return Past(self._engine.detached(self._state_at(moment, strict=False)[0]), self.event_files)

    def _state_at(self, moment: Moment, *, strict: bool) -> tuple[State, set[str]]:
        """In today's schema, with the tables that it lacks, as the archive leaves out `history=False`."""
        engine = self._engine
        with moments.timeline_of(engine) as timeline:
            state, lacking = timeline.state_at(moments.find_tx(timeline, moment), engine.empty_state)
            if lacking:
                recall_recent(engine, _of_saved(self.event_files), state)
                lacking |= without_history(engine.stored_schema)
        state = migrate.bring_forward(engine, state, f"transaction {state.tx}", strict=strict and not lacking)
        return state, lacking & state.by_name.keys()

    def shared_as_of(self, moment: Moment) -> Past:
        """For a server's queries: one is built at a time, and the last is kept for the next query."""
        tx = self.find_tx(moment)
        with self._shared_lock:
            past = self._shared
            if past is None or past.tx != tx or past._engine.catalog is not self._engine.catalog:
                self._shared = past = None  # so that its memory is free for the next
                self._shared = past = self.as_of(tx)
            return past

    def sql(self) -> "HistorySql":
        from worldstore.history.history_sql import HistorySql

        self._engine.check_usable()
        with self._sql_lock:
            self._sql = self._sql or HistorySql(self._engine, _of_saved(self.event_files))
            return self._sql

    def _tidy(self) -> None:
        if (sql := self._sql) is not None:
            sql.free_if_idle()

    def restore(
        self,
        snapshot: str | os.PathLike[str] | None,
        to: Moment | None,
        progress: Progress = unwatched,
        *,
        generation: str | None = None,
        undo_name: str | None = None,
    ) -> Restored:
        """A `str` is only ever a snapshot's name, so text from a request cannot reach another file.

        A region needs the `generation` that all the others are being restored to.
        """
        engine, snapshots, lacking = self._engine, self.snapshots, set[str]()
        engine.check_usable()
        if generation is None:
            self._check_not_a_region()
        progress("Reading the state to restore", 0)
        if to is not None and snapshot is None:
            state, lacking = self._state_at(to, strict=True)
            source = f"transaction {state.tx}"
        elif to is None and isinstance(snapshot, str | os.PathLike):
            path = snapshots.get(snapshot).path if isinstance(snapshot, str) else Path(snapshot)
            source = printable(f"snapshot {path.stem}")
            state = migrate.bring_forward(engine, restoring.state_of_snapshot(engine, path), source)
        else:
            raise InvalidArguments("invalid_restore", "A restore takes a snapshot or a moment, and not both.")
        if generation is not None:
            state.by_name["_properties"].put(REGION_PROPERTY, (REGION_PROPERTY, generation))
        complete = partial(self._take_from_present, state, lacking, source) if lacking else lambda present: None
        return restoring.restore(engine, snapshots, state, source, complete, part(progress, 0.3, 1), None, undo_name)

    def _check_not_a_region(self) -> None:
        with self._engine.viewing() as work:
            if work.is_region:
                message = (
                    "A region cannot be restored alone: entities that have crossed since would be lost, or doubled."
                )
                raise ConstraintViolation("region_restore", message, "Restore a snapshot of the whole cluster.")

    def _take_from_present(self, state: State, names: set[str], source: str, present: State) -> None:
        names = {name for name in names if not name.startswith("_")}
        carrying.carry(present, state, names)
        migrate.fit(self._engine, state, names, source)

    def restore_shipped(self, source: str | os.PathLike[str], to: Moment | None, progress: Progress) -> Restored:
        engine, snapshots = self._engine, self.snapshots
        engine.check_usable()
        if engine.last_tx > 1 or to is not None:  # One whose disk is lost has nothing better than its last shipment.
            self._check_not_a_region()
        with as_storage_error("reach the shipped files"):
            store = open_store(source, Files())
            if engine.module.is_region and (own := region_part(engine.module.config.region)) in store.names(""):
                store = open_store(below(os.fspath(source), own), Files())
        with as_storage_error(f"read {store.location}"), engine.stored.scratch_folder() as scratch:
            shipped = find_shipped(store, engine.stored.log.world_id if engine.last_tx <= 1 else None)
            state = shipped_state(shipped, to, scratch, engine.empty_state, part(progress, 0, 0.4))
            name = f"transaction {state.tx} from {store.location}"
            state = migrate.bring_forward(engine, state, name)
            events = shipped.download_events(scratch)
            shipped.give_bans(self._registry)
            return restoring.restore(engine, snapshots, state, name, lambda _: None, part(progress, 0.4, 1), events)

    def export(self, target: str | os.PathLike[str], checkpoint: Callable[[], int], progress: Progress) -> Exported:
        folder = self._engine.stored
        self._engine.check_usable()
        exporter = Exporter(folder.files, folder.path, target)
        if not all(table.logs_updates for table in self._engine.module.tables):
            checkpoint()  # Nothing else has their values.
        return export_beside_writer(exporter, folder, target, progress)

    def restore_entity(
        self, entity: Any, to: Moment, components: Iterable[Any] | None, *, dry_run: bool
    ) -> dict[str, Any]:
        engine, id = self._engine, as_entity(entity)
        named = None if components is None else as_names(components)
        state, lacking = self._state_at(to, strict=False)
        with engine.detached(state).viewing() as then:
            was, template = entity_restoring.entity_at(then, id)
            player = entity_restoring.player_at(then, id)
        outcome: dict[str, Any] = {"entity_id": str(id), "source_tx": state.tx, "dry_run": dry_run}

        def put_back(tx: Transaction) -> None:
            work = tx._work
            for name, cells in carrying.present_cells(work.state, id, lacking & work.components.keys()).items():
                was.components[work.components[name].schema] = cells
            outcome["revived"] = work.read(work.entities, id) is None
            entity_restoring.put_back(work, was, template, player, named)
            run_event_hooks(work, tx)  # They may change the entity, or refuse.
            outcome["changes"] = entity_restoring.describe(work, id)
            if dry_run:
                check_constraints(work, final=True)
                raise _DryRun("dry_run", "")

        arguments = {"entity": str(id), "source_tx": state.tx}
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
        if self._upkeep is not None:
            self._upkeep.stop()
        if self._snapshots is not None:
            self._snapshots._wait_until_idle()
        for reader in (self._shared, self._sql):
            if reader is not None:
                reader.close()


def _of_saved(part: Part | None) -> Part:
    if part is None:
        raise UsageError("no_log", "A world in memory keeps no snapshots and no history.", "Use World.open.")
    return part
