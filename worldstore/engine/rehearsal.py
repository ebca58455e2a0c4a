"""Runs the transaction of a failure again, up to its commit, which it never makes."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial
from itertools import islice
from types import TracebackType
from typing import Any

import msgspec

from worldstore.catalog.composition import unknown
from worldstore.changes.commit import Commit
from worldstore.declare import types as t
from worldstore.declare.identity import Identity
from worldstore.engine import outbox, presence, schedules, stored_arguments
from worldstore.engine.caller import Caller
from worldstore.engine.constraints import check_constraints
from worldstore.engine.crash_reports import Run, failure_id
from worldstore.engine.engine import Engine, checked_commit
from worldstore.engine.events import run_event_hooks
from worldstore.engine.reducer import Reducer
from worldstore.engine.reducer_log import Line
from worldstore.engine.schedule_runner import move_on
from worldstore.engine.time_limit import TimeLimit
from worldstore.engine.transaction import Transaction
from worldstore.engine.write_set import WriteSet
from worldstore.errors import Error, InvalidArguments
from worldstore.storage.failure_files import Failure
from worldstore.tables.table import Table

MAX_LISTED_CHANGES = 100

Debugger = Callable[[TracebackType | None], None]
_Step = tuple[str, Callable[[Transaction], Any], Reducer | None]


@dataclass
class Outcome:
    error: Error | None = None
    failure_id: str | None = None
    """The one that the error would have, if it is a crash."""
    results: list[Any] = field(default_factory=list)
    """In JSON form."""
    changed: Counter[str] = field(default_factory=Counter)
    changes: list[tuple[Table, t.Cell, t.Cells | None, t.Cells | None]] = field(default_factory=list)
    """The first rows of `changed`, each before and after."""
    events: list[t.Cells] = field(default_factory=list)
    lines: list[Line] = field(default_factory=list)
    used_random: bool = False


def rehearse(detached: Engine, failure: Failure, arguments: Any, debugger: Debugger | None) -> Outcome:
    """`arguments` are in JSON form. Raises if they, or the reducer's name, do not fit the code."""
    steps, outcome = _steps(detached, failure, arguments), Outcome()
    limit = TimeLimit(detached.module.config.limits.reducer_seconds)
    debugged: list[BaseException] = []

    def run(function: Callable[[Transaction], Any], tx: Transaction) -> Any:
        try:
            result = function(tx)
            if tx._work.extras is not None:
                run_event_hooks(tx._work, tx)
            return result
        except Exception as error:
            if debugger is not None:  # Here, so that `tx` still works in it.
                debugged.append(error)
                debugger(error.__traceback__)
            raise

    work = detached._begin(Caller(Identity(failure.caller), failure.role))
    extras = work.more()
    work.now, extras.dt = failure.time, failure.dt
    work.new_seed = partial(bytes.fromhex, failure.seed or failure.id)
    try:
        limit.start()
        for index, (name, function, reducer) in enumerate(steps):
            try:
                result = detached._run(work, name, partial(run, function), {}, limit)
                outcome.results.append(None if reducer is None else reducer.result_to_json(result))
                check_constraints(work, final=False)
            except Error as error:
                error.index = index if failure.kind == "batch" else None
                raise
        if (commit := checked_commit(work, failure.reducer, None)) is not None:
            _note_changes(outcome, work, commit)
    except Error as error:
        outcome.error, outcome.results = error, []
        if error.status == 500:
            outcome.failure_id = failure_id(work, Run(failure.kind, failure.reducer, None), error)
    finally:
        outcome.used_random = extras.seed is not None
        outcome.lines, extras.lines = list(extras.lines.all() if extras.lines else ()), None
        detached._busy = False
        detached._end(work)
        limit.close()
    if outcome.error is not None and debugger is not None and not debugged:
        debugger((outcome.error.__cause__ or outcome.error).__traceback__)
    return outcome


def _steps(engine: Engine, failure: Failure, arguments: Any) -> list[_Step]:
    if not isinstance(arguments, Mapping):
        raise InvalidArguments("wrong_type", "The arguments of a replay are an object.")
    name, subject = failure.reducer, failure.subject
    match failure.kind:
        case "connect":
            return [(name, presence.arrive, None)]
        case "disconnect":
            return [(name, partial(presence.leave, subject), None)]
        case "archive_policy":
            policies: dict[str, Any] = {policy.__name__: policy for policy in engine.module.archive_policies}
            if name not in policies:
                raise unknown("policy", name, policies)
            return [(name, lambda tx: policies[name](tx, int(arguments["excess_bytes"])), None)]
        case "batch":
            try:
                calls = msgspec.convert(arguments, _Batch).calls
            except msgspec.ValidationError as error:
                hint = 'Write {"calls": [{"reducer": ..., "args": ...}]}.'
                raise InvalidArguments("invalid_call", f"These are no batch's arguments: {error}.", hint) from None
            return [_call(engine, call.reducer, call.args) for call in calls]
        case "schedule":
            return [(name, partial(_move_schedule_on, subject), None), _call(engine, name, arguments)]
        case "task":
            return [(name, lambda tx: outbox.delete(tx._work, subject), None), _call(engine, name, arguments)]
        case "call" | "message":
            return [_call(engine, name, arguments)]


class _Call(msgspec.Struct, forbid_unknown_fields=True):
    reducer: str
    args: dict[str, Any] = {}


class _Batch(msgspec.Struct):
    calls: list[_Call]


def _call(engine: Engine, name: str, arguments: Any) -> _Step:
    if (reducer := engine.reducers.get(name)) is None:
        raise unknown("reducer", name, engine.reducers)
    given = reducer.bind_json(stored_arguments.under_todays_names(reducer, dict(arguments)))[0]
    return name, partial(reducer.function, **given), reducer


def _move_schedule_on(id: int, tx: Transaction) -> None:
    if (row := schedules.read(tx._work, id)) is not None:
        move_on(tx, row)


def _note_changes(outcome: Outcome, work: WriteSet, commit: Commit) -> None:
    shown = {id: table for id, table in work.state.stored.items() if not table.schema.name.startswith("_")}
    for id, count in [*((row[0], 1) for row in commit.rows), *((c.table, len(c.entities)) for c in commit.columns)]:
        if id in shown:
            outcome.changed[shown[id].schema.name] += count

    def keys() -> Iterator[tuple[Table, t.Cell]]:
        yield from ((shown[id], key) for id, key, _ in commit.rows if id in shown)
        for change in (change for change in commit.columns if change.table in shown):
            yield from ((shown[change.table], entity) for entity in change.entities[:MAX_LISTED_CHANGES].tolist())

    for table, key in islice(keys(), MAX_LISTED_CHANGES):
        outcome.changes.append((table, key, table.read(key), work.read(table, key)))
    outcome.events = [cells for id, _, cells in commit.rows if cells and id == work.events.id]
