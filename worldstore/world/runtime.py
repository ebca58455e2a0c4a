"""The parts of an open world, put together and taken apart."""

import logging
import threading
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from worldstore import migrate
from worldstore.catalog.catalog import Catalog
from worldstore.declare.module import Module
from worldstore.engine import lifecycle
from worldstore.engine.checkpointer import Checkpointer
from worldstore.engine.clock import Clock
from worldstore.engine.engine import Engine
from worldstore.errors import Error, StorageFailed, UsageError, printable
from worldstore.storage.files import Files
from worldstore.storage.state import State
from worldstore.world.calls import Permitted
from worldstore.world.history import History
from worldstore.world.reader import LazySql

if TYPE_CHECKING:
    from worldstore.world.watcher import Watcher

logger = logging.getLogger("worldstore")


class Runtime:
    def __init__(self, module: Module, data: Path | None, clock: Clock | None, seed: int | None, files: Files) -> None:
        self.engine = engine = Engine(module, data, clock, seed, files)
        try:
            self.warnings = [*(engine.folder.warnings if engine.folder else ()), *migrate.at_open(engine)]
            self.warnings += lifecycle.start(engine)
            self.permitted = {admin: Permitted(engine.reducers, admin=admin) for admin in (True, False)}
            self.checkpointer = Checkpointer(engine, engine.folder) if engine.folder else None
        except BaseException:
            self._release()
            raise
        self._closing = threading.RLock()
        self._closed = False
        self.sql = LazySql(engine)
        self.history = History(engine, self.checkpointer)
        self._reload_lock = threading.Lock()
        self._watcher: Watcher | None = None
        self.reload_failure: str | None = None

    def reload(self) -> bool:
        """The files are read while calls go on. Gives whether they meant anything new."""
        self.engine.check_usable()
        with self._reload_lock:
            try:
                catalog = Catalog(self.engine.module)
                changed = catalog.hash != self.engine.catalog.hash
                lifecycle.reload(self.engine, catalog)
            except Error as error:
                self.reload_failure = printable(str(error))
                raise
            self.reload_failure = None
            return changed

    def watch(self, report: Callable[[Error | None], None] | None) -> None:
        from worldstore.world.watcher import Watcher

        self.engine.check_usable()
        if self.engine.module.static_data is None:
            raise UsageError("no_static_data", "The world has no folder to watch.", "Pass static_data= to ws.Module.")
        self._stop_watching()
        self._watcher = Watcher(self.engine.module.static_data, self.reload, report or _log_reload)

    def _stop_watching(self) -> None:
        watcher, self._watcher = self._watcher, None
        if watcher is not None:
            watcher.close()

    def close(self) -> None:
        """Whichever thread calls this, the data folder is free when it returns."""
        if self.engine.folder is not None and self.engine.folder.log.forked:
            return
        if self.engine.usable():
            self._stop_watching()
        self.engine.close()
        with self._closing:
            if not self._closed:
                self._closed = True
                self._shut_down(self.engine.state)

    def _shut_down(self, final: State) -> None:
        try:
            self.sql.close()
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
        if self.engine.folder is not None:
            try:
                if self.engine.outdated is None:  # A refusal to open changes no file.
                    self.engine.folder.log.seal()
            finally:
                self.engine.folder.lock.release()


def _log_reload(error: Error | None) -> None:
    if error is None:
        logger.info("Reloaded the archetypes and the static data.")
    else:
        logger.error("The edit was not loaded, and the last good version stays.\n%s", error)
