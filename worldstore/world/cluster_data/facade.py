"""`ClusterData`: what can be done with the data of all regions at once."""

import os
import threading
import time
from collections.abc import Mapping, Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

from worldstore.declare.config import Config
from worldstore.engine.caller import ADMIN_CALLER, Caller
from worldstore.engine.regions.asking import Ask, Request, ask_all
from worldstore.errors import InvalidArguments, UsageError, quote
from worldstore.history.export import Exported
from worldstore.history.stores import below, is_uri, region_part
from worldstore.storage.files import Files
from worldstore.world.cluster_data import restoring, snapshotting
from worldstore.world.cluster_data.manifests import ClusterSnapshot, Manifests
from worldstore.world.cluster_data.restoring import ClusterRestored

if TYPE_CHECKING:
    from worldstore.sql.regional.gathering import ClusterSql
    from worldstore.sql.regional.result import ClusterRows


class ClusterData:
    """`data` is the folder that holds the regions' own. Any number of threads and processes may use one cluster."""

    def __init__(self, config: Config, data: Path | None, ask: Ask, files: Files | None = None) -> None:
        self.config, self._regions, self._ask = config, config.region_ids, ask
        self._stored = None if data is None else Manifests(files or Files(), data.absolute())
        self._sql: ClusterSql | None = None
        self._sql_lock = threading.Lock()

    def sql(
        self, query: str, params: Sequence[Any] | Mapping[str, Any] | None = None, caller: Caller = ADMIN_CALLER
    ) -> "ClusterRows":
        with self._sql_lock:
            if self._sql is None:
                if find_spec("sqlglot") is None:
                    raise UsageError("missing_extra", "SQL over regions needs sqlglot.", "Install worldstore[cluster].")
                from worldstore.sql.regional.gathering import ClusterSql

                self._sql = ClusterSql(self._regions, self._ask, self.config.limits)
        return self._sql.query(query, params, caller)

    def snapshot(self, name: str) -> ClusterSnapshot:
        return snapshotting.create(self._manifests, self._regions, self._ask, name, time.time_ns() // 1000)

    def snapshots(self) -> list[ClusterSnapshot]:
        return self._manifests.all()

    def delete_snapshot(self, name: str) -> None:
        snapshotting.delete(self._manifests, self._regions, self._ask, name)

    def restore(self, name: str) -> ClusterRestored:
        return restoring.restore(self._manifests, self._regions, self._ask, name, time.time_ns() // 1000)

    def unfinished_restore(self) -> str | None:
        return self._manifests.being_restored()

    def export(self, target: str | os.PathLike[str]) -> dict[int, Exported]:
        """Each region brings its own `region=N` up to date."""
        if not isinstance(target, str | os.PathLike) or not (text := os.fspath(target)) or "\0" in text:
            raise InvalidArguments("invalid_path", f"{quote(target)} is neither a folder nor a URI.")
        self._manifests.check_not_restoring()
        root = text if is_uri(target) else str(Path(os.path.expanduser(text)).absolute())  # noqa: PTH111 (Path raises)
        return ask_all(self._ask, {id: Request("export", below(root, region_part(id))) for id in self._regions})

    def close(self) -> None:
        if self._sql is not None:
            self._sql.close()

    @property
    def _manifests(self) -> Manifests:
        if self._stored is None:
            raise UsageError("no_log", "Regions in memory keep no snapshots and no history.", "Use Regions.open.")
        return self._stored
