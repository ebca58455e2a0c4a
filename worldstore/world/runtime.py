"""The parts of an open world, put together and taken apart."""

import logging
import threading
import weakref
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from worldstore import migrate
from worldstore.catalog.catalog import Catalog
from worldstore.declare.loader import CODE_FOLDERS
from worldstore.declare.model_tables import has_model_folders
from worldstore.declare.module import Module
from worldstore.engine import lifecycle, presence
from worldstore.engine.checkpointer import Checkpointer
from worldstore.engine.clock import Clock
from worldstore.engine.engine import Engine
from worldstore.engine.regions.post import Post
from worldstore.engine.static_references import stranded_warnings
from worldstore.errors import Error, InvalidModels, StorageFailed, UsageError, printable
from worldstore.storage.files import Files
from worldstore.storage.registry import Registry
from worldstore.storage.state import State
from worldstore.world.calls import Permissions
from worldstore.world.code_reloading import changed_code, reload_code
from worldstore.world.history import History
from worldstore.world.reader import LazySql
from worldstore.world.scheduler import Scheduler
from worldstore.world.task_runner import TaskRunner

if TYPE_CHECKING:
    from worldstore.world.watcher import Watcher

logger = logging.getLogger("worldstore")


class Runtime:
    def __init__(self, module: Module, data: Path | None, clock: Clock | None, seed: int | None, files: Files) -> None:
        self.engine = engine = Engine(module, data, clock, seed, files)
        try:
            self.registry = Registry(files, data)
            engine.time_limit.start()
            weakref.finalize(engine, engine.time_limit.stop).atexit = False  # for a world that is never closed
            self.warnings = [*(engine.folder.warnings if engine.folder else ()), *migrate.at_open(engine)]
            self.warnings += lifecycle.start(engine)
            self.permitted = Permissions(engine.reducers)
            self.checkpointer = Checkpointer(engine, engine.folder) if engine.folder else None
        except BaseException:
            self._release()
            raise
        self._closing = threading.RLock()
        self._closed = False
        self.scheduler = Scheduler(engine, clock)
        self.sql = LazySql(engine)
        self.post = Post(engine)
        self.tasks = TaskRunner(engine, self.sql, self.post)
        self.history = History(engine, self.checkpointer, self.registry)
        self._reload_lock = threading.Lock()
        self._watchers: list[Watcher] = []
        self.reload_failure: str | None = None

    def reload(self, *, code: bool = False) -> bool:
        """The files are read while calls go on. Gives whether they meant anything new."""
        self.engine.check_usable()
        with self._reload_lock:
            keys = self.engine.catalog.static_data.cells
            try:
                module = changed_code(self.engine) if code else None
                changed = self._reload_data() if module is None else self._reload_code(module)
            except Error as error:
                self.reload_failure = printable(str(error))
                raise
            self.reload_failure = None
            lifecycle.review_schedules(self.engine)
            with self.engine.viewing() as work:
                for warning in stranded_warnings(work, keys):
                    logger.warning("%s", warning)
            self.engine.wait_durable(self.engine.last_tx)
            if self.engine.catalog.model_errors:
                refusal = InvalidModels(self.engine.catalog.model_errors)
                self.reload_failure = printable(str(refusal))
                raise refusal
            return changed

    def _reload_data(self) -> bool:
        module = self.engine.module
        if not module.has_models and has_model_folders(module.static_data):
            logger.warning("The world has gained a folder of models. Open it again to load them.")
        catalog = Catalog(module, self.engine.catalog)
        changed = catalog.hash != self.engine.catalog.hash
        lifecycle.reload(self.engine, catalog)
        return changed

    def _reload_code(self, module: Module) -> bool:
        def take_up() -> None:
            self.permitted.follow(self.engine.reducers)

        if changes := reload_code(self.engine, self.history.snapshots, module, take_up):
            logger.warning("Migrated the world: %s.", "; ".join(change.rstrip(".") for change in changes))
        return True

    def watch(self, report: Callable[[Error | None], None] | None, *, code: bool = False) -> None:
        """`code` is for a server. An embedding program would be left holding the old classes."""
        from worldstore.world.watcher import Watcher

        self.engine.check_usable()
        if self.engine.module.static_data is None:
            raise UsageError("no_static_data", "The world has no folder to watch.", "Pass static_data= to ws.Module.")
        self._stop_watching()
        root, folders = self.engine.module.folder, [self.engine.module.static_data]
        folders += [root / name for name in (*CODE_FOLDERS, "migrations")] if code and root else []
        self._watchers = [Watcher(each, partial(self.reload, code=code), report or _log_reload) for each in folders]

    def _stop_watching(self) -> None:
        watchers, self._watchers = self._watchers, []
        for watcher in watchers:
            watcher.stop()
        for watcher in watchers:
            watcher.close()

    def close(self) -> None:
        """Whichever thread calls this, the data folder is free when it returns."""
        if self.engine.folder is not None and self.engine.folder.log.forked:
            return
        try:
            if self.engine.usable():
                self._stop_work()
        finally:  # An interrupt may come while that waits for the disk.
            self.engine.close()
            with self._closing:
                if not self._closed:
                    self._closed = True
                    self._shut_down(self.engine.state)

    def _stop_work(self) -> None:
        self._stop_watching()
        self.scheduler.stop()
        self.tasks.stop()
        with suppress(UsageError, StorageFailed), self.engine.reading():  # Another thread may have closed it.
            self.scheduler.runner.save()
            presence.end_all(self.engine)
            self.engine.close()

    def _shut_down(self, final: State) -> None:
        try:
            self.sql.close()
            if self.engine.failures is not None:
                self.engine.failures.close()
            self.history.close()
            if self.checkpointer is not None:
                try:
                    self.checkpointer.stop(final)
                finally:
                    self.history.upkeep.ship_the_rest()
        except StorageFailed as error:
            # Everything else is in the log, and only makes the next open slower.
            if not all(table.schema.logs_updates for table in final.stored.values()):
                raise
            logger.warning("%s", error)
        finally:
            self._release()

    def _release(self) -> None:
        self.engine.time_limit.close()
        if self.engine.folder is not None:
            try:
                if self.engine.outdated is None:  # A refusal to open changes no file.
                    self.engine.folder.log.seal()
            finally:
                self.engine.folder.lock.release()


def _log_reload(error: Error | None) -> None:
    if error is None:
        logger.info("Reloaded the archetypes and the static data.")
    elif isinstance(error, InvalidModels):
        logger.error("%s\n%s", error.SUMMARY, error)
    else:
        logger.error("The edit was not loaded, and the last good version stays.\n%s", error)
