"""`replay`: rebuilds the state that a failure saw, and runs its transaction again with today's code."""

import os
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from types import TracebackType
from typing import Any

import msgspec

from worldstore import migrate
from worldstore.declare import json_form
from worldstore.declare.module import Module
from worldstore.engine.engine import Engine
from worldstore.engine.rehearsal import rehearse
from worldstore.errors import Error, InvalidArguments, NotFound, printable, quote
from worldstore.history.archive.timeline import Timeline
from worldstore.history.moments import timeline_of
from worldstore.migrate import journal
from worldstore.storage import checkpoint
from worldstore.storage.data_folder import as_storage_error
from worldstore.storage.failure_files import Failure, FailureFiles
from worldstore.storage.files import Files
from worldstore.storage.log_reader import vouched_for
from worldstore.storage.state import State
from worldstore.storage.takeover import region_of
from worldstore.world.environment_reads import environment_reads
from worldstore.world.log_entries import change_to_json, events_to_json

MAX_TRIES = 3
"""Beside a server, whose compaction may delete a file between its listing and its reading."""

Caveats = dict[str, str]


@dataclass(frozen=True, kw_only=True)
class Replay:
    """What a failed transaction does today. Values are in JSON form, and none of the changes was made."""

    failure: dict[str, Any]
    """Its row of the table `failures`."""
    base_tx: int
    """The transaction whose state it ran on."""
    caveats: dict[str, str]
    """Each way in which this may differ from what the failure saw, by a stable code."""
    code_changed: bool
    error: Error | None
    result: Any
    """For a batch, a list."""
    changed: dict[str, int]
    """How many rows of each table."""
    changes: list[dict[str, Any]]
    """The first 100, each with `table`, `key`, `before` and `after`."""
    events: list[dict[str, Any]]
    log: list[dict[str, Any]]

    @property
    def exact(self) -> bool:
        return not self.caveats


def replay_in(engine: Engine, id: str, arguments: Mapping[str, Any] | None, *, pdb: bool) -> Replay:
    """For an open world, whose calls wait only while the reducer runs, or throughout if it is in memory."""
    with engine.reading() as present:
        kept = engine.failures.by_id if engine.failures else {}
        if not isinstance(id, str) or (failure := kept.get(id)) is None:
            raise _unknown(id)
        given, caveats = _arguments(failure, arguments)
        if engine.folder is None:
            if present.tx != failure.base_tx:
                caveats["no_history"] = f"A world in memory keeps no past, so it ran on transaction {present.tx}."
            return _run(engine, present, failure, given, caveats, pdb)
    if engine.log.failure is None:
        engine.wait_durable(failure.base_tx)
    with timeline_of(engine) as timeline:
        state = _state_before(engine, timeline, failure, caveats)
    return _run(engine, _in_todays_schema(engine, state, caveats), failure, given, caveats, pdb)


def replay_from(
    module: Module, data: str | os.PathLike[str], id: str, arguments: Mapping[str, Any] | None, *, pdb: bool
) -> Replay:
    """From the files alone. It takes no lock and writes nothing there, so a server may hold the folder."""
    files, folder = Files(), Path(data).absolute()
    if (found := region_of(folder)) is not None:
        module = module.as_region(found[1])
    with as_storage_error(f"read the data folder {folder}"):
        if (vouched := vouched_for(files, folder)) is None:
            raise NotFound("no_world", f"There is no world in {folder}.", "Give its folder with --data.")
        if id not in (stored := FailureFiles(files, folder)).ids():
            raise _unknown(id)
        failure = stored.read(id)
        given, caveats = _arguments(failure, arguments)
        module = module.as_region(failure.region) if module.config.regions else module
        engine = Engine(module, None, None, None, files)
        # The writer made the base durable before it saved the failure, though its other files may not say so yet.
        last_tx = max(vouched[1], 0 if failure.base_is_lost else failure.base_tx)
        for tries_left in reversed(range(MAX_TRIES)):
            try:
                timeline = Timeline(files, folder, vouched[0], last_tx)
                state = _state_before(engine, timeline, failure, caveats)
                applied = journal.applied_files(state)
                if state.schema != engine.stored_schema or applied != {file.name for file in module.migrations}:
                    # The migrations since are repeated as they were made, and only the latest state knows how.
                    journal.merge(engine.state, journal.entries(timeline.state_at(last_tx, engine.empty_state)[0]))
                break
            except FileNotFoundError:
                if not tries_left:
                    raise
    return _run(engine, _in_todays_schema(engine, state, caveats), failure, given, caveats, pdb)


def _unknown(id: object) -> NotFound:
    hint = "The table failures lists them, and keeps the latest limits.failures."
    return NotFound("unknown_failure", f"There is no failure {quote(id)}.", hint)


def _arguments(failure: Failure, given: Mapping[str, Any] | None) -> tuple[Any, Caveats]:
    if given is not None:
        if failure.kind in ("connect", "disconnect", "archive_policy"):
            raise InvalidArguments("unknown_argument", f"{failure.reducer} takes no arguments of a caller's.")
        return given, {"other_arguments": "It ran with the arguments that were given to the replay."}
    if failure.arguments is None:
        why = "they have history=False" if failure.omitted == "private" else "they were too large"
        message = f"The arguments of failure {failure.id} were not kept, since {why}."
        raise InvalidArguments("arguments_not_kept", message, "Give them to the replay, as --args or arguments=.")
    return msgspec.json.decode(failure.arguments), {}


def _state_before(engine: Engine, timeline: Timeline, failure: Failure, caveats: Caveats) -> State:
    """The failure's base, or the nearest state that is kept."""
    base_tx, kept = failure.base_tx, timeline.moments()
    if not kept:
        raise NotFound("unknown_moment", "The data folder holds no state to replay on.")
    tx = max((min(last, base_tx) for first, last in kept if first <= base_tx), default=kept[0][0])
    if failure.base_is_lost and (earlier := timeline.last_tx_by(failure.base_time)):
        tx = min(tx, max(earlier, kept[0][0]))
    state, lacking = timeline.state_at(tx, engine.empty_state)
    if failure.base_is_lost or tx < base_tx or (tx == base_tx and state.time != failure.base_time):
        caveats["base_lost"] = f"Its base, transaction {base_tx}, never became durable. It ran on transaction {tx}."
    elif tx > base_tx:
        caveats["base_expired"] = f"Its base, transaction {base_tx}, is no longer kept. It ran on transaction {tx}."
    if names := sorted(name for name in lacking if not name.startswith("_")):
        message = f"The state came from the archive, which lacks what has history=False: {', '.join(names)}."
        caveats["without_history"] = message
    unlogged = [t.name for t in state.schema.tables if t.durability == "checkpoint" and len(state.by_name[t.name])]
    checkpoints = checkpoint.list_checkpoints(timeline.files, timeline.folder / checkpoint.FOLDER)
    if unlogged and (lacking or all(each.tx != tx for each in checkpoints)):
        caveats["unlogged_updates"] = (
            f'The log has no updates to what has durability="checkpoint", so these may be older: {", ".join(unlogged)}.'
        )
    return state


def _in_todays_schema(engine: Engine, state: State, caveats: Caveats) -> State:
    today = migrate.bring_forward(engine, state, f"transaction {state.tx}", strict=False)
    if today is not state:
        caveats["migrated"] = "The schema has changed since, so the state was migrated."
    return today


def _run(engine: Engine, state: State, failure: Failure, arguments: Any, caveats: Caveats, pdb: bool) -> Replay:
    detached = engine.detached(state)
    if detached.catalog.hash != failure.data_hash:
        caveats["data_changed"] = "The archetypes or the static data have changed since, and it ran with today's."
    with ExitStack() as running:
        running.enter_context(engine.occupied())
        variables = running.enter_context(environment_reads())
        outcome = rehearse(detached, failure, arguments, partial(_post_mortem, running) if pdb else None)
    if variables:
        listed = ", ".join(f"{name} ({'set' if name in os.environ else 'not set'} here)" for name in sorted(variables))
        caveats["environment"] = printable(f"It read the environment, which a failure does not keep: {listed}.")
    if outcome.used_random and failure.seed is None:
        caveats["new_seed"] = "It uses tx.random, which it had not when it failed, so the seed is a new one."
    code_changed = detached.module.code_hash.hex() != failure.code_hash
    if not (caveats or code_changed or outcome.failure_id == failure.id):
        caveats["other_outcome"] = (
            "The same code ends another way, so it depends on something that is not kept, such as a setting, a library,"
            " a global or the machine's speed."
        )
    changes = []
    for table, key, before, after in outcome.changes:
        was, now = (change_to_json(table.schema, key, cells) for cells in (before, after))
        changes.append({"table": now["table"], "key": now["key"], "before": was["row"], "after": now["row"]})
    return Replay(
        failure=_row(failure),
        base_tx=state.tx,
        caveats=caveats,
        code_changed=code_changed,
        error=outcome.error,
        result=None if outcome.error else outcome.results if failure.kind == "batch" else outcome.results[-1],
        changed=dict(outcome.changed),
        changes=changes,
        events=events_to_json(outcome.events),
        log=[line._asdict() for line in outcome.lines],
    )


def _post_mortem(running: ExitStack, traceback: TracebackType | None) -> None:
    import pdb

    running.close()  # The world does not wait for a person.
    pdb.post_mortem(traceback)


def _row(failure: Failure) -> dict[str, Any]:
    row = msgspec.structs.asdict(failure)
    for name in ("omitted", "subject", "region", "base_time", "base_is_lost", "data_hash"):
        del row[name]
    row |= {name: json_form.time_to_json(row[name]) for name in ("time", "last_time")}
    return row | {name: row[name] and msgspec.json.decode(row[name]) for name in ("arguments", "log")}
