"""`World`: opening a world, and all that its owner can do with it."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, TypeAlias

from worldstore.declare.identity import Identity, token_identity
from worldstore.declare.loader import load_folder
from worldstore.declare.module import Module
from worldstore.engine import held_schedules, presence
from worldstore.engine.caller import ADMIN_CALLER, Caller
from worldstore.engine.clock import Clock
from worldstore.engine.spatial_queries import Named
from worldstore.engine.transaction import Transaction
from worldstore.errors import Error, StorageFailed, UsageError
from worldstore.history import Moment, Restored, Snapshots
from worldstore.history.compaction import Compacted
from worldstore.history.export import Exported
from worldstore.history.progress import unwatched
from worldstore.storage import takeover
from worldstore.storage.files import Files
from worldstore.world.access import Access
from worldstore.world.admission import Bans, ServiceTokens, check_role
from worldstore.world.history import Past
from worldstore.world.log_entries import read_log
from worldstore.world.reader import AdminReader
from worldstore.world.redaction import redact
from worldstore.world.replaying import Replay, replay_in
from worldstore.world.runtime import Runtime

if TYPE_CHECKING:
    import pyarrow as pa

Source: TypeAlias = str | os.PathLike[str] | Module
"""A world folder, or a `Module`."""


class World(Access, AdminReader):
    """An open world, with the admin's rights. Get one from `World.open` or `World.memory`."""

    @classmethod
    def open(
        cls,
        source: Source = ".",
        data: str | os.PathLike[str] | None = None,
        *,
        clock: Clock | None = None,
        seed: int | None = None,
    ) -> Self:
        """Open the data folder `data`, by default `data/` in the world folder, or start a new world there.

        `seed` makes `tx.random` repeatable, and so predictable: leave it out where there are players.
        """
        module = _load(source)
        if data is None:
            if module.folder is None:
                raise UsageError("no_data_folder", "A world made from a Module needs data=, the folder to keep it in.")
            data = module.folder / "data"
        path = Path(data).absolute()
        if (found := takeover.region_of(path)) is not None:
            return cls._open_region(module, *found, False, clock, seed)
        takeover.refuse_cluster_data(path)
        return cls(Runtime(module, path, clock, seed, Files()), ADMIN_CALLER)

    @classmethod
    def _open_region(
        cls, module: Module, data: Path, region: int, take_over: bool, clock: Clock | None, seed: int | None
    ) -> Self:
        module = module.as_region(region)
        takeover.refuse_unlisted(data, module.config.region_ids)
        with takeover.claiming(Files(), data, region, take_over=take_over) as files:
            return cls(Runtime(module, files.folder, clock, seed, files), ADMIN_CALLER)

    @classmethod
    def memory(cls, source: Source = ".", *, clock: Clock | None = None, seed: int | None = None) -> Self:
        """A new world that stores nothing. `tx.random` follows `seed`, by default that of `world.toml`."""
        module = _load(source)
        return cls(Runtime(module, None, clock, module.config.seed if seed is None else seed, Files()), ADMIN_CALLER)

    def close(self) -> None:
        """Checkpoint, seal the log and give up the data folder. Closing again does nothing."""
        self._runtime.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    @property
    def tx(self) -> int:
        """The number of the last durable transaction."""
        return self._engine.log.durable_tx

    @property
    def warnings(self) -> list[str]:
        """What opening found, such as a torn tail or offline entities, and the schedules that are held now."""
        held = []
        with suppress(UsageError, StorageFailed), self._engine.reading() as state:  # It may be closed.
            held = held_schedules.warnings(state)
        return [*self._runtime.warnings, *held]

    def as_caller(self, identity: str | None) -> Access:
        """The world as that identity has it. `None` is someone without a token. It raises while that is banned."""
        return Access(self._runtime, Caller(None if identity is None else Identity(identity)), revocable=True)

    def as_role(self, role: str) -> Access:
        """The world as a service token of that role has it. None is made, and the log names it `as-<role>`."""
        name = f"as-{check_role(self._engine.module, role)}"[:24]
        return Access(self._runtime, Caller(token_identity(name, bytes(4)), role))

    def as_token(self, secret: str) -> Access:
        """The world as a service token has it. It raises `Unauthorized` once the token is revoked."""
        registry = self._runtime.registry
        registry.refresh()
        token = registry.find(str(secret).encode(errors="replace"))
        return Access(self._runtime, Caller(Identity(token.identity), token.role), revocable=True)

    @property
    def tokens(self) -> ServiceTokens:
        return ServiceTokens(self._runtime.registry, lambda: self._engine.module, self._engine.check_usable)

    @property
    def bans(self) -> Bans:
        return Bans(self._runtime.registry, self._engine.check_usable)

    @contextmanager
    def connect(self, identity: str) -> Iterator[Access]:
        """Keep an identity connected for the body, with its hooks, as a client would be. Raises a hook's refusal."""
        engine, access = self._engine, self.as_caller(identity)
        try:
            connection = presence.connect(engine, access._caller)
        except Error as error:
            redact(error, engine, access._caller)
            engine.wait_for_refusal()
            raise
        try:
            engine.wait_durable(engine.last_tx)
            yield access
        finally:
            presence.disconnect(engine, connection)
            with suppress(StorageFailed):  # The next start ends the connection.
                engine.wait_durable(engine.last_tx)

    def start_schedules(self) -> None:
        """Run schedules in real time, on a thread, until `stop_schedules` or `close`."""
        self._runtime.scheduler.start()

    def stop_schedules(self) -> None:
        """Returns once a run that has begun has ended. The schedules stay."""
        self._engine.check_usable()
        self._runtime.scheduler.stop()

    def run_schedules(self) -> int:
        """Run what is due now, on this thread. Returns how many runs there were."""
        return self._runtime.scheduler.run_due()

    def advance(self, by: timedelta | float) -> int:
        """Move a `ManualClock` on, and run each schedule at its own due time. Returns how many runs there were."""
        return self._runtime.scheduler.advance(by)

    def start_tasks(self) -> None:
        """Run tasks as they fall due, on threads of their own, until `stop_tasks` or `close`."""
        self._runtime.tasks.start()

    def stop_tasks(self) -> None:
        """Attempts that have not ended are cancelled, and made again when tasks next run."""
        self._engine.check_usable()
        self._runtime.tasks.stop()

    def run_tasks(self) -> int:
        """Make one attempt at each task that is due now, and wait for them. Returns how many there were."""
        return self._runtime.tasks.run_due()

    @contextmanager
    def transaction(self) -> Iterator[Transaction]:
        """Run the body as a reducer. It is durable when the `with` ends, and rolled back if the body raises."""
        try:
            with self._engine.transaction(self._caller) as tx:
                yield tx
        except Exception:
            self._engine.wait_for_refusal()
            raise
        self._engine.wait_durable(self._engine.last_tx)

    @property
    def snapshots(self) -> Snapshots:
        return self._runtime.history.snapshots

    def as_of(self, moment: Moment) -> Past:
        """The world as it was after a transaction, or at a time. It is a copy to read, and the live world goes on."""
        return self._runtime.history.as_of(moment)

    def sql(
        self, query: str, params: Sequence[Any] | Mapping[str, Any] | None = None, *, history: bool = False
    ) -> "pa.Table":
        """Run one read-only statement. With `history`, it also sees `transactions` and each `<table>_changes`."""
        return (self._runtime.history.sql() if history else self._sql()).query(query, params, admin=True).table

    def restore(self, snapshot: str | os.PathLike[str] | None = None, *, to: Moment | None = None) -> Restored:
        """Go back to a snapshot, by its name or as a `Path`, or `to` a moment. The present is kept as a snapshot."""
        return self._runtime.history.restore(snapshot, to)

    def restore_shipped(self, source: str | os.PathLike[str], *, to: Moment | None = None) -> Restored:
        """`restore`, from what a world has shipped to a folder or URI: its latest state, or that at a moment."""
        return self._runtime.history.restore_shipped(source, to, unwatched)

    def ship(self) -> int:
        """Send all that is durable to `[history] ship_to` now. Returns the last transaction that is there."""
        return self._runtime.history.upkeep.ship()

    def compact(self, *, keep_transactions: int = 0) -> Compacted:
        """Move the log to the archive, while calls go on. At least the last `keep_transactions` stay in the log."""
        return self._runtime.history.upkeep.compact(keep_transactions, unwatched)

    def export(self, target: str | os.PathLike[str]) -> Exported:
        """Bring the Parquet export in a folder, or at a `pyarrow.fs` URI, up to date."""
        return self._runtime.history.export(target, self.checkpoint, unwatched)

    def restore_entity(
        self, entity: int, to: Moment, *, components: Iterable[Named] | None = None, dry_run: bool = False
    ) -> dict[str, Any]:
        """Put one entity, or some of its components, back as at a moment, in an ordinary transaction."""
        return self._runtime.history.restore_entity(entity, to, components, dry_run=dry_run)

    def verify(self) -> list[str]:
        """Check every checksum, index and reference, and give what is wrong."""
        return self._runtime.history.verify()

    def log(self, *, after: int | None = None, limit: int = 20) -> dict[str, Any]:
        """What `GET /v1/log` gives: the transactions after the number `after`, or the latest ones."""
        return read_log(self._engine, after, limit)

    def replay(self, failure_id: str, *, arguments: Mapping[str, Any] | None = None, pdb: bool = False) -> Replay:
        """Run a failure again with this world's code, on the state that it saw. Nothing is changed.

        `arguments`, in JSON form, take the place of its own. `pdb` opens Python's debugger where it fails.
        """
        return replay_in(self._engine, failure_id, arguments, pdb=pdb)

    def explain(self, archetype: str) -> dict[str, Any]:
        """Every resolved value of `namespace:name` or `namespace:name#variant`, with the file and line that set it."""
        return self._engine.catalog.explain(archetype)

    def reload(self) -> bool:
        """Read the archetype, CSV and model files again, and update the entities, in one transaction.

        Returns whether anything was new. If it raises, the last good version stays: with `InvalidModels`, only that of
        those models.
        """
        return self._runtime.reload()

    def watch(self, report: Callable[[Error | None], None] | None = None) -> None:
        """Reload after each edit, until the world closes. `report` gets `None` or the error; by default it logs."""
        self._runtime.watch(report)

    def checkpoint(self) -> int:
        """Take a checkpoint now, while calls go on. Returns its transaction number."""
        return self.tx if self._runtime.checkpointer is None else self._runtime.checkpointer.checkpoint()


def _load(source: Source) -> Module:
    return source if isinstance(source, Module) else load_folder(source)
