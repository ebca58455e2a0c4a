"""What is kept of a crash, and what makes two crashes the same one."""

import hashlib
import traceback
from collections.abc import Mapping
from pathlib import PurePath
from typing import Any, NamedTuple

import msgspec

from worldstore.declare import json_form
from worldstore.declare import types as t
from worldstore.engine.reducer_log import cut
from worldstore.engine.write_set import WriteSet
from worldstore.errors import Error
from worldstore.storage.failure_files import ID_CHARACTERS, Failure, Kind

MAX_ARGUMENT_BYTES = 256 << 10
MAX_MESSAGE_CHARACTERS = 2000
MAX_TRACEBACK_CHARACTERS = 16_000
KEPT_LOG_LINES = 10


class Run(NamedTuple):
    """What a transaction was for. `arguments` are in their logged form, so `None` if they have `history=False`."""

    kind: Kind
    reducer: str
    arguments: Any
    subject: int = 0


def failure_id(work: WriteSet, run: Run, error: Error) -> str:
    """Nothing that a caller sends is part of it, so nobody can make more ids than the code has ways to crash."""
    cause = error.__cause__ or error
    places = [
        (PurePath(frame.f_code.co_filename).name, frame.f_code.co_qualname, line)
        for frame, line in traceback.walk_tb(cause.__traceback__)
        if not str(frame.f_globals.get("__name__")).startswith("worldstore.")
    ]
    # The time limit stops it anywhere, and the way between the two ends may depend on the arguments.
    where = None if error.code == "reducer_timeout" else (type(cause).__qualname__, places[:1], places[-1:])
    parts = work.module.code_hash, run.kind, run.reducer, error.code, where
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:ID_CHARACTERS]


def report(id: str, work: WriteSet, run: Run, error: Error) -> Failure:
    """Before the transaction's end. A message or a logged line may quote private arguments, so it goes with them."""
    extras, private = work.extras, _is_private(run)
    arguments = None if private else _arguments_text(run.arguments)
    lines = extras.lines.all()[-KEPT_LOG_LINES:] if extras and extras.lines and not private else ()
    return Failure(
        id=id,
        kind=run.kind,
        reducer=run.reducer,
        arguments=arguments,
        omitted="private" if private else "too_large" if arguments is None else None,
        subject=run.subject,
        caller=str.__str__(work.caller.identity or ""),
        role=work.caller.role,
        region=work.module.config.region,
        base_tx=work.state.tx,
        base_time=work.state.time,
        time=work.now,
        dt=extras.dt if extras else None,
        seed=extras.seed.hex() if extras and extras.seed else None,
        code_hash=work.module.code_hash.hex(),
        data_hash=work.catalog.hash,
        code=cut(str(error.code), 100),
        message=cut(discreet_message(run, error) if private else str(error.message), MAX_MESSAGE_CHARACTERS),
        traceback=traceback_text(error, discreet=private),
        log=msgspec.json.encode([line._asdict() for line in lines]).decode(),
        last_time=work.now,
    )


def traceback_text(error: Error, *, discreet: bool = False) -> str:
    cause = error.__cause__ or error
    if discreet:
        parts = ["Traceback (most recent call last):\n", *traceback.format_tb(cause.__traceback__)]
        parts.append(f"{type(cause).__name__}\n")
    else:
        parts = traceback.format_exception(cause)
    return cut("".join(cut(part, MAX_MESSAGE_CHARACTERS) for part in parts), MAX_TRACEBACK_CHARACTERS)


def _is_private(run: Run) -> bool:
    return run.arguments is None or (run.kind == "batch" and any(c["args"] is None for c in run.arguments["calls"]))


def discreet_message(run: Run, error: Error) -> str:
    if error.code == "reducer_timeout":
        return error.message
    if error.status != 500:
        return f"{run.reducer} was refused ({error.code})."
    return f"{run.reducer} raised {type(error.__cause__ or error).__name__}."


def _arguments_text(logged: Mapping[str, Any]) -> str | None:
    # A batch nests its calls' arguments three levels down, and an argument may be as deep as any value.
    text = msgspec.json.encode(json_form.any_to_json(dict(logged), -t.MAX_TYPE_DEPTH * 3))
    return text.decode() if len(text) <= MAX_ARGUMENT_BYTES else None
