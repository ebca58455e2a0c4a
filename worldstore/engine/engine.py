"""The one writer. A reducer runs on its caller's thread, under one lock, and the fsync happens outside that lock."""

import copy
import hashlib
import itertools
import math
import secrets
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, Protocol

from worldstore.catalog.catalog import Catalog
from worldstore.changes.codec import encode_rows
from worldstore.changes.commit import Commit, RowChange
from worldstore.declare.config import MAX_TRANSACTION_BYTES
from worldstore.declare.module import Module
from worldstore.declare.stored import StoredSchema, stored_schema, stored_tables
from worldstore.declare.values import same
from worldstore.engine import idempotency
from worldstore.engine.bell import Bell
from worldstore.engine.builtin_reducers import builtin_reducers
from worldstore.engine.caller import ADMIN_CALLER, Caller
from worldstore.engine.ceiling import Ceiling
from worldstore.engine.clock import Clock, nanosecond_reader
from worldstore.engine.constraints import check_constraints
from worldstore.engine.crash_reports import Run
from worldstore.engine.events import fix_audiences, run_event_hooks
from worldstore.engine.failures import Failures, run_of_calls
from worldstore.engine.net_change import MIN_COLUMN_ROWS, logged_part, net_change
from worldstore.engine.reducer import Bound, Reducer
from worldstore.engine.time_limit import NO_THREAD, UNLIMITED, TimeLimit
from worldstore.engine.transaction import ENDED, Transaction, open_transaction
from worldstore.engine.write_set import WriteSet
from worldstore.errors import Error, InvalidArguments, LimitExceeded, ReducerFailed, UsageError, printable, text_of
from worldstore.storage.data_folder import DataFolder
from worldstore.storage.files import Files
from worldstore.storage.log import Log
from worldstore.storage.state import State

MAX_PASS_CALLS = 256
"""A test's clock may stand still, so time alone does not bound how long `call_each` keeps the lock."""

_new = object.__new__
_this_thread = threading.get_ident
_NOTHING = object()


class Watcher(Protocol):
    """Follows the stream of commits, under the writer's lock. It raises no `Exception`."""

    def before_commit(self, commit: Commit) -> bool:
        """Gives whether it wants `after_commit`. It may be spared a commit that no table's sieve has caught."""

    def after_commit(self, commit: Commit) -> None: ...

    def replaced(self) -> None:
        """The state, the code or the catalog may be another from now on."""


class Engine:
    """What `call`, `call_together` and `transaction` commit is not yet durable: see `wait_durable`."""

    def __init__(self, module: Module, data: Path | None, clock: Clock | None, seed: int | None, files: Files) -> None:
        catalog = Catalog(module)
        self._declare(module, catalog, dict(catalog.static_data.cells))
        self._time_ns = nanosecond_reader(clock)
        self._memory_bytes = module.config.limits.memory_bytes
        # Re-entrant so that a reducer that calls back into its world gets an error, and not a deadlock.
        self._lock = threading.RLock()
        self._busy = False
        self._closed = False
        self._trust_state = True
        self.watcher: Watcher | None = None
        self.time_limit = TimeLimit(module.config.limits.reducer_seconds)
        self.bell, self.task_bell, self.post_bell = Bell(), Bell(), Bell()
        self.restores = 0
        """How many there have been since opening. Work that began before one must not end after it."""
        self._data, config = data, module.config.storage
        self.folder = None if data is None else DataFolder(files, data, self.stored_schema, config, self.empty_state)
        state = self.empty_state() if self.folder is None else self.folder.take_state()
        self.outdated = None if state.schema == self.stored_schema else state
        """The stored state, if its schema is not the declared one. Nothing may run until a migration has rebased."""
        self._new_seed = _seed_source(seed, state.tx)
        self.use(state if self.outdated is None else self.empty_state())
        self.last_tx = state.tx
        """The highest number given out. After a storage failure the state goes back, and this does not."""
        self.log = Log() if self.folder is None else self.folder.log
        self.failures: Failures | None = Failures(self.folder)

    def _declare(self, module: Module, catalog: Catalog, keys: dict[str, Any]) -> None:
        self.module = module
        self.catalog = catalog
        self.stored_schema = stored_schema(module)
        self._static_keys = keys
        """Every checker of a static reference holds this very dict, so a reload changes it in place."""
        self.reducers = {s.name: Reducer(s, keys) for s in (*module.reducers.values(), *builtin_reducers(module))}

    def use(self, state: State) -> None:
        """Only with the lock, and only a state that the log would give."""
        self.state = state
        self._work = WriteSet(self.module, self.catalog, state, self._new_seed, open_transaction)
        self._work.reducers, self._work.bell = partial(same, self.reducers), self.bell
        self._work.task_bell, self._work.post_bell = self.task_bell, self.post_bell
        self.ceiling = None if self._memory_bytes is None else Ceiling(state, self._memory_bytes)
        self._admitted_bytes = self.module.config.limits.transaction_bytes if self.ceiling is None else -1
        """A record up to this size needs no `_admit`, so a commit pays nothing for a ceiling that is not set."""
        if self.watcher is not None:
            self.watcher.replaced()

    def empty_state(self, schema: StoredSchema | None = None) -> State:
        """Of the declared schema, or a plain one of another."""
        if schema is not None and schema != self.stored_schema:
            return State.plain(schema, self._data)
        state = State(self.stored_schema, stored_tables(self.module), self._static_keys, self._data)
        state.load_static_tables(self.module, self._static_keys)
        return state

    def detached(self, state: State) -> "Engine":
        """An engine over another state of this world, which stores nothing. The state gets today's static tables."""
        with self.reading():  # A reload may be trying a catalog that it will give up.
            twin = copy.copy(self)
        state.load_static_tables(self.module, twin.catalog.static_data.cells)
        twin._lock, twin._busy, twin._closed = threading.RLock(), False, False
        twin.folder, twin.log, twin.last_tx = None, Log(state.tx), state.tx
        twin._memory_bytes = twin.watcher = twin.failures = None
        twin.use(state)
        return twin

    def rebase(self, state: State, reducer: str, reason: str) -> None:
        """Go on from `state`, durably. Call it within `reading`."""
        if state.tx <= self.last_tx:  # The lock is re-entrant, and two transactions must not share a number.
            raise UsageError("nested_transaction", "The world was changed from inside a restore.", "Use tx in a hook.")
        try:
            self.stored.rebase(state, reducer, reason)
            self.use(state)
            self.last_tx, self.outdated = state.tx, None
        except BaseException as error:
            if self.log.durable_tx == state.tx:  # An interrupt came between the log and the memory.
                self.log.stop(error)
            raise

    @property
    def stored(self) -> DataFolder:
        """`folder`, for what a world in memory cannot do."""
        if self.folder is None:
            raise UsageError("no_log", "A world in memory keeps no log and no history.", "Use World.open.")
        return self.folder

    def now(self) -> int:
        """The time that a transaction would have."""
        return max(self._time_ns() // 1000, self.state.time)

    def run_own(
        self,
        name: str,
        function: Callable[[Transaction], None],
        blame: str = "A hook",
        arguments: Any = None,
        caller: Caller = ADMIN_CALLER,
        *,
        run: Run | None = None,
    ) -> int:
        """A transaction of the engine's. It logs all that it changes, `durability="checkpoint"` or not."""
        with self._lock:
            work = self._begin(caller, own=True)
            try:
                self._run(work, blame, function, {}, UNLIMITED)
                return self._commit(work, name, arguments or {}, own=True)
            except Error as error:
                self._note(work, run, error)
                raise
            finally:
                self._busy = False
                self._end(work)

    def run_as(
        self,
        caller: Caller,
        name: str,
        function: Callable[[Transaction], None],
        blame: str,
        arguments: Any = (),
        *,
        run: Run | None = None,
        own: bool = False,
    ) -> int:
        """A transaction of the world's code that no call asked for. It has the limits of a call.

        With `run`, a crash is kept among the failures. With `own`, only the limit on time applies.
        """
        with self._lock:
            work = self._begin(caller, own)
            try:
                self._run(work, blame, function, {}, self.time_limit)
                return self._commit(work, name, None if arguments is None else dict(arguments), own)
            except Error as error:
                self._note(work, run, error)
                raise
            finally:
                self._busy = False
                self._end(work)

    @contextmanager
    def trying_catalog(self, catalog: Catalog) -> Iterator[None]:
        """Nobody else sees the new catalog until the body has ended, and if that raises, the old one is back."""
        with self.reading():
            previous = self.catalog
            try:
                self._use_catalog(catalog)
                yield
            except BaseException:
                self._use_catalog(previous)
                raise

    @contextmanager
    def trying_module(self, module: Module, catalog: Catalog, keys: dict[str, Any]) -> Iterator[None]:
        """`trying_catalog`, for new code. The body puts a state of it in use."""
        with self.reading() as state:
            previous = self.module, self.catalog, self._static_keys
            try:
                self._declare(module, catalog, keys)
                yield
            except BaseException:
                self._declare(*previous)
                self.use(state)
                raise

    def _use_catalog(self, catalog: Catalog) -> None:
        previous, self.catalog = self.catalog, catalog
        self._static_keys.update(catalog.static_data.cells)
        if catalog.static_data.hash != previous.static_data.hash:
            self.state.load_static_tables(self.module, self._static_keys)
        self.use(self.state)

    def call(self, reducer: Reducer, bound: Bound, caller: Caller) -> tuple[int, Any, Any]:
        """Run one call as a transaction. Gives the current transaction number, the result, and its JSON form."""
        with self._lock:
            work = self._begin(caller)
            try:
                result = self._run(work, reducer.name, reducer.run, bound[0], self.time_limit)
                json = None if result is None and reducer.may_return_none else reducer.result_to_json(result)
                return self._commit(work, reducer.name, bound[1]), result, json
            except Error as error:
                self._note(work, Run("call", reducer.name, bound[1]), error)
                raise
            finally:
                self._busy = False  # Here, since an interrupt can come at the start of `_end`.
                self._end(work)

    def call_each(
        self,
        calls: Iterable[tuple[Any, Any]],
        reducers: Mapping[Any, Reducer],
        caller: Caller,
        done: Callable[[tuple[int, Any]], object],
        *,
        json: bool,
        seconds: float = 0.001,
    ) -> None:
        """`call` for each reducer's name and arguments, in one hold of the lock, which saves an eighth of their cost.

        `done` gets each transaction number and result. It may stop after any call, as it does once `seconds` are over
        or after `MAX_PASS_CALLS`. What it raises is the failure of the first call that is not done.
        """
        with self._lock:
            work = self._begin(caller)
            try:
                state, log, clock, limit, named = self.state, self.log, self._time_ns, self.time_limit, _NOTHING
                # Not from `work.now`, which is ahead of a clock that was set back.
                until = clock() // 1000 + int(seconds * 1e6) if self.ceiling is None else -math.inf
                for target, arguments in itertools.islice(calls, MAX_PASS_CALLS):
                    if named is not _NOTHING:  # What `_end` and `_begin` come to between two plain transactions.
                        if (now := clock() // 1000) >= until or work.extras is not None or log.failure is not None:
                            return
                        work.writes, work.now = {}, now if now > state.time else state.time
                    if target != named:
                        reducer, named = reducers[target], target
                        name, function, bind = (
                            reducer.name,
                            reducer.run,
                            reducer.bind_json if json else reducer.bind,
                        )
                    given, logged = bind(arguments)
                    result = self._run(work, name, function, given, limit)
                    if result is not None or not reducer.may_return_none:
                        as_json = reducer.result_to_json(result)
                        result = as_json if json else result
                    done((self._commit(work, name, logged), result))
            except Error as error:
                if "logged" in locals():  # Not if the arguments of the first call were still being checked.
                    self._note(work, Run("call", name, logged), error)
                raise
            finally:
                self._busy = False
                self._end(work)

    def call_together(
        self, calls: Sequence[tuple[Reducer, Bound]], caller: Caller, key: idempotency.RequestKey | None, *, batch: bool
    ) -> tuple[int, list[Any], list[Any]]:
        """Like `call`, for several calls in one transaction, or with a key. A repeat has only the JSON results."""
        with self._lock:
            work = self._begin(caller)
            try:
                if key is not None and (known := idempotency.recall(work, key)):
                    return known[0], known[1], known[1]
                results, json = [], []
                for index, (reducer, bound) in enumerate(calls):
                    try:
                        results.append(self._run(work, reducer.name, reducer.run, bound[0], self.time_limit))
                        json.append(reducer.result_to_json(results[-1]))
                        check_constraints(work, final=False)
                        if not caller.admin and index + 1 < len(calls) and work.extras and work.extras.random:
                            # A later call that fails on a bad roll would take it back, as often as the caller likes.
                            message = f"{reducer.name} uses tx.random, so it must be the last call of an atomic batch."
                            raise InvalidArguments("random_not_last", message, "Send the later calls by themselves.")
                    except Error as error:
                        error.index = index if batch else None
                        raise
                if key is not None:
                    idempotency.remember(work, key, json)
                logged = [{"reducer": reducer.name, "args": bound[1]} for reducer, bound in calls]
                name, arguments = ("world.batch", {"calls": logged}) if batch else (calls[0][0].name, calls[0][1][1])
                return self._commit(work, name, arguments), results, json
            except Error as error:
                self._note(work, run_of_calls(calls, error.index, batch=batch), error)
                raise
            finally:
                self._busy = False
                self._end(work)

    @contextmanager
    def transaction(self, caller: Caller) -> Iterator[Transaction]:
        """The body of the `with` is the reducer. Its own exceptions pass through as they are."""
        with self._lock:
            work = self._begin(caller)
            try:
                with open_transaction(work) as tx:
                    yield tx
                self._run(work, "on_event", lambda tx: None, {}, self.time_limit)
                self._commit(work, "world.transaction", {})
            finally:
                self._busy = False
                self._end(work)

    @contextmanager
    def reading(self, *, nested: bool = False) -> Iterator[State]:
        """The state between transactions. The writer waits meanwhile, so be brief, and then call `wait_durable`.

        One that is `nested` in another relies on that one's look at the fence.
        """
        fenced = not (nested or self._closed) and self.log.is_fenced()  # before the lock, as it may ask a file server
        with self._lock:
            self._check_open()
            if fenced:
                raise self.log.error()
            if self.log.failure is not None and (self.state.tx != self.log.durable_tx or not self._trust_state):
                self._return_to_durable_state()
            yield self.state

    @contextmanager
    def occupied(self) -> Iterator[None]:
        """For the world's code that runs on another engine. As in a transaction, it cannot use this one."""
        with self.reading():
            try:
                self._busy = True
                yield
            finally:
                self._busy = False

    @contextmanager
    def viewing(self, *, nested: bool = False) -> Iterator[WriteSet]:
        """`reading`, for code that reads as a transaction does."""
        with self.reading(nested=nested):
            self._end(self._work)
            self._work.caller = ADMIN_CALLER
            try:
                yield self._work
            finally:
                self._end(self._work)

    def wait_durable(self, tx: int) -> None:
        """Raises `StorageFailed` if `tx` never will be durable."""
        self.log.sync(tx)

    def wait_for_refusal(self) -> None:
        """A refusal tells of the state that it saw, so that must be durable too."""
        self.log.sync(self.last_tx)

    @contextmanager
    def unless_busy(self) -> Iterator[bool]:
        """Holds the writer's lock if nobody else does, and gives whether it could."""
        free = self._lock.acquire(blocking=False)
        try:
            yield free
        finally:
            if free:
                self._lock.release()

    def usable(self) -> bool:
        """Whether this thread can start a transaction."""
        with self._lock:
            return not (self._closed or self._busy)

    def check_usable(self) -> None:
        """Raise if the world is closed, or if this thread is inside one of its transactions."""
        with self._lock:
            self._check_open()

    def recall(self, caller: Caller, key: idempotency.RequestKey) -> tuple[int, list[Any]] | None:
        """The transaction and JSON results that a repeat would get. Raises if the key was used for another request."""
        with self.viewing() as work:
            work.caller, work.now = caller, self.now()
            return idempotency.recall(work, key)

    def close(self) -> State | None:
        """Take no more calls. Gives the final state, the first time."""
        with self._lock:
            if self._closed:
                return None
            self._check_open()
            self._closed = True
            return self.state

    def _check_open(self) -> None:
        if self._closed:
            raise UsageError("world_closed", "The world is closed.")
        if self._busy:
            message = "The world was used from inside one of its own transactions."
            raise UsageError("nested_transaction", message, "Use tx there, and call other reducers as functions.")

    def _return_to_durable_state(self) -> None:
        if self.folder is None:
            raise self.log.error()
        tx = self.log.durable_tx
        self.use(self.folder.load(tx, self.empty_state) if tx else self.empty_state())
        self._trust_state = True

    def _begin(self, caller: Caller, own: bool = False) -> WriteSet:
        if self._busy or self._closed or self.log.failure is not None:
            self._check_open()
            raise self.log.error()
        if self.ceiling is not None and not own:
            self.ceiling.relieve(self)
        work, now = self._work, self._time_ns() // 1000
        if work.writes or work.extras is not None:  # An interrupt cut the last transaction's `_end` short.
            self._end(work)
        work.now = now if now > self.state.time else self.state.time
        work.caller = caller
        self._busy = True
        return work

    def _note(self, work: WriteSet, run: Run | None, error: Error) -> None:
        if run is not None and self.failures is not None:
            self.failures.note(work, run, error)

    def _end(self, work: WriteSet) -> None:
        work.writes = {}
        if work.extras is not None:
            for block in work.extras.loans:
                block.end_loan()
            lines, work.extras = work.extras.lines, None
            if lines is not None:
                lines.write(work.caller.identity, self.state.tx)

    def _run(self, work: WriteSet, name: str, function: Callable[..., Any], arguments: Any, limit: TimeLimit) -> Any:
        tx = _new(Transaction)  # without the cost of its constructor
        tx._work = work
        limit.thread, alarm = _this_thread(), None
        try:
            try:
                limit.running = tx
                result = function(tx, **arguments)
                if work.extras is not None:
                    run_event_hooks(work, tx)
            finally:
                # No call and no loop may come before `withdraw`: the alarm's exception could be delivered there.
                limit.running = None
                tx._work = ENDED
                if (alarm := limit.alarm) is not None and alarm.run is tx:
                    alarm.target.value = NO_THREAD
                    alarm.withdraw()
        except KeyboardInterrupt:
            raise
        except BaseException as error:
            if alarm is not None and alarm.run is tx:
                raise limit.error(name) from error
            if isinstance(error, Error):
                raise
            message = printable(f"{name} raised {type(error).__name__}: {text_of(error)}".rstrip(":. ") + ".")
            raise ReducerFailed("reducer_failed", message) from error
        if alarm is not None and alarm.run is tx:  # It caught the exception, and may have stopped anywhere.
            raise limit.error(name)
        return result

    def _commit(self, work: WriteSet, name: str, arguments: Any, own: bool = False) -> int:
        state, watcher, plain = self.state, None, work.extras is None
        if work.rules.links and not work.writes.keys().isdisjoint(work.rules.posing):
            plain = False
        rows: list[RowChange] = []
        for table, pending in work.writes.items():
            if not plain or type(pending) is not dict or table in work.rules.special or len(pending) >= MIN_COLUMN_ROWS:
                commit, watcher = checked_commit(work, name, arguments), self.watcher
                if commit is None:
                    return state.tx
                record = state.codec.encode(commit if own else logged_part(commit, state))
                break
            differences = table.differences  # Python is slower to call an attribute that is no method.
            if differences(pending, rows):
                watcher = self.watcher
        else:
            if not rows:
                return state.tx
            commit = Commit(state.tx + 1, work.now, work.caller.logged, name, arguments, work.module.code_hash, rows)
            record = encode_rows(commit)
        if len(record) > self._admitted_bytes:
            self._admit(commit, len(record), own)
        try:
            if watcher is not None and not watcher.before_commit(commit):
                watcher = None
            state.apply(commit)
            self.log.append(record)
        except BaseException as error:
            # Only an interrupt or a lack of memory gets here, and it may leave half of the commit in the tables.
            self._trust_state = False
            self.log.stop(error)
            if isinstance(error, Exception):
                raise self.log.error() from error
            raise
        self.last_tx = tx = commit.tx
        if watcher is not None:
            watcher.after_commit(commit)
        return tx

    def _admit(self, commit: Commit, record_bytes: int, own: bool) -> None:
        # Nobody can split the engine's own, and refusing one would stop every schedule, or keep the world from opening.
        limit = MAX_TRANSACTION_BYTES if own else self.module.config.limits.transaction_bytes
        if record_bytes > limit:
            message = f"The transaction takes {record_bytes} bytes, and the limit is {limit}."
            raise LimitExceeded("transaction_too_large", message, "Split it, or raise limits.transaction_bytes.")
        if self.ceiling is not None:
            self.ceiling.admit(commit, own=own)


def checked_commit(work: WriteSet, name: str, arguments: Any) -> Commit | None:
    """For any write set. `None` if it changes nothing that is worth a commit."""
    check_constraints(work, final=True)
    if (links := work.rules.links) is not None and (len(links) or links in work.writes):
        from worldstore.engine.placements.carrying import carry

        if carry(work, links):
            check_constraints(work, final=True)
    if (extras := work.extras) is not None and extras.addressed:
        fix_audiences(work)
    rows, columns = net_change(work)
    if not columns and (not rows or (extras is not None and rows == extras.dispensable)):
        return None
    seed, code_hash = None if extras is None else extras.seed, work.module.code_hash
    return Commit(work.state.tx + 1, work.now, work.caller.logged, name, arguments, code_hash, rows, seed, columns)


def _seed_source(seed: int | None, opened_at_tx: int) -> Callable[[], bytes]:
    """A call that is rolled back uses up its seed too, so a caller cannot look at a roll and then take it."""
    if seed is None:
        return lambda: secrets.token_bytes(16)
    counter = itertools.count(opened_at_tx << 64)  # so that a reopened world does not repeat its rolls
    return lambda: hashlib.sha256(f"{seed}:{next(counter)}".encode()).digest()[:16]
