"""The parts of an open world, put together and taken apart."""

import logging
import threading
from pathlib import Path
from typing import TYPE_CHECKING

from worldstore.declare.module import Module
from worldstore.engine.checkpointer import Checkpointer
from worldstore.engine.clock import Clock
from worldstore.engine.engine import Engine
from worldstore.errors import StorageFailed
from worldstore.storage.files import Files
from worldstore.world.calls import Permitted

if TYPE_CHECKING:
    from worldstore.sql import SqlEngine

logger = logging.getLogger("worldstore")


class Runtime:
    def __init__(self, module: Module, data: Path | None, clock: Clock | None, seed: int | None, files: Files) -> None:
        self.engine = engine = Engine(module, data, clock, seed, files)
        try:
            engine.start()
        except BaseException:
            self._release()
            raise
        self.permitted = {admin: Permitted(engine.reducers, admin=admin) for admin in (True, False)}
        self.checkpointer = Checkpointer(engine, engine.folder) if engine.folder else None
        self._sql: SqlEngine | None = None
        self._sql_lock = threading.Lock()

    def sql(self) -> "SqlEngine":
        """Made at the first query: importing DuckDB takes longer than most unit tests."""
        with self._sql_lock:
            if self._sql is None:
                from worldstore.sql import SqlEngine

                self._sql = SqlEngine(self.engine)
            return self._sql

    def close(self) -> None:
        final = self.engine.close()
        if final is None:
            return
        try:
            if self._sql is not None:
                self._sql.close()
            if self.checkpointer is not None:
                self.checkpointer.stop(final)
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
                self.engine.folder.log.seal()
            finally:
                self.engine.folder.lock.release()
