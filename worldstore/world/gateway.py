"""What a server needs of a world. Calls here are in JSON form, and do not wait for the disk."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import asdict
from pathlib import Path
from types import FrameType
from typing import TYPE_CHECKING, Any

from worldstore.declare.config import Config
from worldstore.declare.roles import ANALYTICS
from worldstore.engine.caller import Caller
from worldstore.engine.column_checks import as_entity
from worldstore.engine.engine import Engine
from worldstore.engine.idempotency import RequestKey, fingerprint
from worldstore.engine.memory import TableMemory, table_memory
from worldstore.engine.reducer import Reducer
from worldstore.errors import (
    Error,
    Forbidden,
    InvalidArguments,
    LimitExceeded,
    NotFound,
    StorageFailed,
    Unauthorized,
    quote,
)
from worldstore.history import Moment, Progress
from worldstore.history.export.exporter import EXPORTS
from worldstore.history.snapshots import check_name
from worldstore.history.stores import below, is_uri, region_part
from worldstore.storage.files import Files
from worldstore.world import reads
from worldstore.world.access import Access
from worldstore.world.border import Border
from worldstore.world.calls import Permitted, bind_all, check_identified, split_call
from worldstore.world.description import archetype_tree
from worldstore.world.entity_history import read_entity_history
from worldstore.world.history import History
from worldstore.world.redaction import redact
from worldstore.world.world import World

if TYPE_CHECKING:
    from worldstore.catalog.models.package import Download
    from worldstore.sql import QueryResult

Outcome = tuple[int, Any]
"""A transaction number, and a result in JSON form."""


class Gateway:
    """Before replying to `call` or `batch`, with a result or an error, note `last_tx` and wait until it is durable."""

    def __init__(self, world: World) -> None:
        self.world = world
        self._runtime = world._runtime
        self._engine = world._engine
        self.config: Config = self._engine.module.config
        self.data_folder: Path | None = self._engine.folder.path if self._engine.folder else None
        self.files = self._engine.folder.files if self._engine.folder else Files()
        self.registry = self._runtime.registry
        self._permitted: dict[str | bool, Permitted] = {}
        """A plain dict is quicker to look in than `Permissions`."""
        self.border = Border(self._engine)
        self._table_memory: list[TableMemory] = []

    @property
    def last_tx(self) -> int:
        return self._engine.last_tx

    @property
    def durable_tx(self) -> int:
        return self._engine.log.durable_tx

    def wait_durable(self, tx: int) -> None:
        """Write and sync all that is queued, unless `tx` is durable already. Raises `StorageFailed`."""
        self._engine.wait_durable(tx)

    def asset(self, path: str) -> "Download":
        """A loaded model's file, by its path below `assets/`."""
        library = self._engine.catalog.library
        if library is None or (found := library.download(path)) is None:
            hint = None if library is None else "The table `models` has each model's url and recipe_url."
            raise NotFound("unknown_asset", f"There is no asset {quote(path)}.", hint)
        return found

    def call(self, caller: Caller, name: str, arguments: Any, key: str | None = None) -> Outcome:
        """`key` is an idempotency key."""
        check_identified(caller)
        return self._call(
            caller, name, arguments, None if key is None else RequestKey(key, fingerprint([name, arguments]))
        )

    def call_each(
        self, caller: Caller, calls: Iterable[tuple[str, Any]], done: Callable[[Outcome], object], seconds: float
    ) -> None:
        """Some of `calls`, which have no keys: see `Engine.call_each`."""
        check_identified(caller)
        try:
            self._engine.call_each(
                calls, self._runtime.permitted[caller.rank], caller, done, json=True, seconds=seconds
            )
        except Error as error:
            redact(error, self._engine, caller)
            raise

    def batch(
        self, caller: Caller, calls: Sequence[Any], *, atomic: bool, key: str | None = None
    ) -> Sequence[Outcome | Error]:
        """`calls` are `{"reducer", "args"}` objects. An atomic batch raises its failure, with its `index`."""
        check_identified(caller)
        if len(calls) > self.config.limits.batch_calls:
            message = f"A batch has at most {self.config.limits.batch_calls} calls (limits.batch_calls)."
            raise LimitExceeded("batch_too_large", message)
        request = None if key is None else RequestKey(key, fingerprint({"calls": calls, "atomic": atomic}))
        if atomic:
            reducers = self._engine.reducers
            try:
                bound = bind_all(self._runtime.permitted[caller.rank], calls, json=True)
                tx, _, results = self._engine.call_together(bound, caller, request, batch=True)
            except Error as error:
                if self._engine.reducers is not reducers:
                    return self.batch(caller, calls, atomic=True, key=key)
                if request is not None and (first := self._engine.recall(caller, request)):
                    return [(first[0], result) for result in first[1]]
                redact(error, self._engine, caller)
                raise
            return [(tx, result) for result in results]
        if request is not None:
            self._engine.recall(caller, request)
        outcomes: list[Outcome | Error] = []
        for position, call in enumerate(calls):
            try:
                keyed = request and RequestKey(request.key, request.fingerprint, position)
                outcomes.append(self._call(caller, *split_call(call), keyed))
            except StorageFailed:
                raise
            except Error as error:
                outcomes.append(error)
        return outcomes

    def _call(self, caller: Caller, name: str, arguments: Any, key: RequestKey | None) -> Outcome:
        try:
            permitted, reducer = self._permitted[caller.rank], None
        except KeyError:
            permitted, reducer = self._permitted.setdefault(caller.rank, self._runtime.permitted[caller.rank]), None
        try:
            reducer = permitted[name]
            bound = reducer.bind_json(arguments)
            if key is None:
                tx, _, result = self._engine.call(reducer, bound, caller)
                return tx, result
            tx, _, results = self._engine.call_together([(reducer, bound)], caller, key, batch=False)
        except Error as error:
            if reducer is not None and permitted.get(name) is not reducer:
                # It was waiting for the lock while its code was replaced.
                return self._call(caller, name, arguments, key)
            if key is not None and (first := self._engine.recall(caller, key)):
                # Newer code or data may refuse a repeat of a call that has taken effect.
                return first[0], first[1][0]
            redact(error, self._engine, caller)
            raise
        return tx, results[0]

    def access(self, caller: Caller) -> Access:
        """For reads. They wait for the disk, so run them off the event loop."""
        return Access(self._runtime, caller)

    def sql(
        self,
        caller: Caller,
        query: str,
        params: Sequence[Any] | Mapping[str, Any] | None,
        as_of: Moment | None = None,
        *,
        history: bool = False,
    ) -> "QueryResult":
        if history:
            check_admin(caller, "query the history", ANALYTICS)
            if as_of is not None:
                raise InvalidArguments("invalid_query", "A query takes as_of or history, and not both.")
            return self.history.sql().query(query, params, caller=caller)
        if as_of is None:
            return self._runtime.sql().query(query, params, caller=caller)
        check_admin(caller, "query a past state", ANALYTICS)
        return self.history.shared_as_of(as_of)._sql().query(query, params, caller=caller)

    @property
    def history(self) -> History:
        """For the admin only."""
        self._check_stored()
        return self._runtime.history

    def find_tx(self, moment: Moment) -> int:
        return self.history.find_tx(moment)

    def export_target(self, name: str) -> str:
        """The folder or URI of a request's export. Its name is one plain word, so it stays under `export_to`."""
        self._check_stored()
        check_name(name, "an export")
        root = self.config.history.export_to
        if root is None:
            return str(self._engine.stored.path / EXPORTS / name)
        if self._engine.module.is_region:
            name += f"/{region_part(self.config.region)}"
        if not is_uri(root):
            return str((self._engine.module.folder or Path()) / root / name)
        return below(root, name)

    def verify(self, progress: Progress) -> list[str]:
        """For the admin only. A world in memory has indexes and references to check too."""
        return self._runtime.history.verify(progress)

    def check_new_snapshot(self, name: str) -> None:
        """Raise unless a snapshot could take this name now."""
        with ExitStack() as held:
            self.history.snapshots._reserve(name, held)

    def dimensions(self, caller: Caller, component: str | None) -> int:
        """How many coordinates `Access.near` needs."""
        table = reads.read_durably(self._engine, lambda work: reads.spatial_component(work, caller, component))
        return len(table.schema.placement.axes)

    def log(self, after: int | None, limit: int) -> dict[str, Any]:
        """For the admin only."""
        self._check_stored()
        return self.world.log(after=after, limit=limit)

    def entity_history(self, entity: int, after: int, limit: int) -> dict[str, Any]:
        """For the admin only."""
        self._check_stored()
        return read_entity_history(self._engine, as_entity(entity), after, limit)

    def _check_stored(self) -> None:
        if self.data_folder is None:
            raise NotFound("no_log", "A world in memory keeps no log and no snapshots.")

    def watch(self, report: Callable[[Error | None], None] | None) -> None:
        """`World.watch`, for the world's code too."""
        self._runtime.watch(report, code=True)

    def start_schedules(self) -> None:
        """And tasks. Each run on a thread of their own, which also waits for the disk."""
        self._runtime.scheduler.start()
        self._runtime.tasks.start()

    def stop_schedules(self) -> None:
        """Blocks until a run that has begun has ended. Closing the world does this too."""
        self._runtime.scheduler.stop()
        self._runtime.tasks.stop()

    def task_counters(self) -> dict[str, int]:
        """`attempts`, `failures` and `refused` since opening; `pending`, `running` and `dead`. Never waits."""
        return self._runtime.tasks.counters()

    def schedule_counters(self) -> dict[str, float]:
        """`runs`, `failures` and `missed` since opening; `pending`; the last run's `lateness_seconds`. Never waits."""
        return self._runtime.scheduler.counters()

    def table_memory(self) -> list[TableMemory]:
        """It never waits: during a restore it gives the last report."""
        with self._engine.unless_busy() as free:
            if free:
                self._table_memory = table_memory(self._engine)
        return self._table_memory

    def usage(self) -> dict[str, Any]:
        """For the admin only. It reads the data folder, so run it off the event loop."""
        folder = self._engine.folder
        return {
            "log_bytes": folder.log_bytes() if folder else 0,
            "tables": [asdict(table) for table in table_memory(self._engine)],
        }

    def archetypes(self) -> dict[str, Any]:
        """For the admin only."""
        return {"archetypes": archetype_tree(self._engine)}

    def announce(self, url: str | None) -> None:
        """Tell whoever finds the data folder locked where its world is served."""
        if self._engine.folder is not None:
            self._engine.folder.lock.announce(url)

    def health(self) -> dict[str, Any]:
        """`ok` is false while writes fail. It takes no lock, so it answers during a long reducer."""
        log, checkpointer, history = self._engine.log, self._runtime.checkpointer, self._runtime.history
        return {
            "ok": not log.is_fenced() and log.failure is None,
            "tx": log.durable_tx,
            "storage_failure": log.failure,
            "checkpoint_tx": self._engine.folder.checkpoint_tx if self._engine.folder else 0,
            "checkpoint_failure": checkpointer.failure if checkpointer else None,
            "reload_failure": self._runtime.reload_failure,
            **{f"{chore}_failure": history.failure(chore) for chore in ("snapshot", "compaction", "shipping")},
        }

    def reducers(self) -> Mapping[str, Reducer]:
        return self._engine.reducers

    def backup_ages(self) -> dict[str, float]:
        """Seconds since the last `snapshot` and, with `ship_to`, the last `shipment`. Infinite if there is none."""
        times = {} if self.data_folder is None else self._runtime.history.upkeep.backup_times()
        now = self._engine.now()
        return {kind: math.inf if time is None else max(0, now - time) / 1e6 for kind, time in times.items()}

    def counters(self) -> dict[str, int]:
        """Totals since the world was opened, and its present size."""
        log = self._engine.log
        return {
            "log_bytes": log.written_bytes,
            "log_syncs": log.syncs,
            "failures": self._engine.failures.total if self._engine.failures else 0,
            "entities": len(self._engine.state.by_name["_entities"]),
        }


def check_admin(caller: Caller, action: str, role: str | None = None) -> None:
    """`role` is a built-in one that may do it too."""
    if caller.identity is None:
        raise Unauthorized("missing_token", f"It takes the admin token to {action}.")
    if not caller.admin and (role is None or caller.role != role):
        raise Forbidden("forbidden", f"Only the admin may {action}.", role and f"So may a token of the role {role}.")


def is_in_reducer(frame: FrameType | None) -> bool:
    """Whether an exception raised at `frame` would only roll a transaction back, and not cut into a commit."""
    while frame is not None and frame.f_code is not Engine._run.__code__:
        frame = frame.f_back
    return frame is not None
