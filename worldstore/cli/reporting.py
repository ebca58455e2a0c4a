"""What goes to stderr: failures, the engine's warnings, and whatever a world's own code prints."""

import logging
import os
import re
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, redirect_stdout
from typing import Any

import typer

from worldstore.cli.log_formats import LogFormat, LogLevel, logging_to_stderr
from worldstore.cli.terminal import show_json, warn
from worldstore.declare.loader import CODE_FOLDERS
from worldstore.engine.caller import ADMIN_CALLER
from worldstore.errors import Error, InvalidWorld, ReducerFailed, SchemaChanged
from worldstore.server.failures import error_to_json

TRACEBACK_VARIABLE = "WORLDSTORE_TRACEBACK"
MAX_SHOWN_FRAMES = 5

_FRAME = re.compile(r'^  File "(.*)", line (\d+), in (.*)(?:\n    (.*))?', re.MULTILINE)
_IN_WORLD_CODE = re.compile(rf"[/\\](?:{'|'.join(CODE_FOLDERS)})[/\\]")


class Refusal(Error):
    """An error as a server described it."""

    def __init__(self, described: dict[str, Any]) -> None:
        super().__init__(str(described["code"]), str(described["message"]), described.get("hint"))
        self.described = described


@contextmanager
def reporting(
    as_json: bool = False, *, served_as: LogFormat | None = None, level: LogLevel = LogLevel.info
) -> Iterator[None]:
    """Ends the command with status 1 if the body fails. Only a server's log has tracebacks."""
    with logging_to_stderr(served_as, level):
        try:
            yield
        except (BrokenPipeError, typer.BadParameter):
            raise  # typer ends the first quietly, and the second with the command's usage.
        except Exception as cause:
            if os.environ.get(TRACEBACK_VARIABLE):
                raise
            error = _as_error(cause)
            if served_as is LogFormat.json:
                logging.getLogger("worldstore").error("%s", error, extra={"context": {"code": error.code}})
            else:
                _report(error, as_json)
            raise typer.Exit(1) from None


def world_prints_to_stderr() -> AbstractContextManager[object]:
    """A `print` in a reducer must not end up inside the command's JSON or CSV."""
    return redirect_stdout(sys.stderr)


def _as_error(cause: Exception) -> Error:
    if isinstance(cause, Error):
        return cause
    if isinstance(cause, OSError):
        return Error("io_failed", f"{cause}.")
    hint = f"Set {TRACEBACK_VARIABLE}=1 to see where."
    return Error("internal_error", f"worldstore raised {type(cause).__name__}: {cause}.", hint)


def _report(error: Error, as_json: bool) -> None:
    described = error.described if isinstance(error, Refusal) else error_to_json(error, ADMIN_CALLER)
    if not isinstance(error, Refusal | ReducerFailed):
        described.pop("traceback", None)
    if as_json:
        show_json({"error": described})
    starter = error.starter if isinstance(error, SchemaChanged) else None
    first, *rest = (error.message.partition("\n\n")[0] if starter else str(error.message)).split("\n")
    if isinstance(error, InvalidWorld) and rest:
        first, rest = "The world does not load.", [first, *rest]
    warn(f"error ({error.code}): {first}", *(f"  {line}" for line in rest), style="red")
    warn(*_places_in_world_code(str(described.get("traceback", ""))))
    if error.hint:
        warn(f"hint: {error.hint}")
    if "failure_id" in described:
        warn(f"To run it again: worldstore replay {described['failure_id']}")
    if starter:  # Last and unindented, to be copied as it is.
        warn("", *starter.splitlines())


def _places_in_world_code(traceback: str) -> list[str]:
    """From the text, which is all that a server sends."""
    frames = [frame for frame in dict.fromkeys(_FRAME.findall(traceback)) if _IN_WORLD_CODE.search(frame[0])]
    lines = []
    for file, line, function, source in frames[-MAX_SHOWN_FRAMES:]:
        lines += [f"  at {file}:{line}, in {function}", *([f"    {source}"] if source else [])]
    return lines
