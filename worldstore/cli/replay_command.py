"""The command `replay`."""

from dataclasses import fields
from typing import Annotated

import msgspec
import typer
from typer import Argument, BadParameter, Option

from worldstore.cli import inputs
from worldstore.cli.opening import data_folder
from worldstore.cli.options import AsJson, DataFolder, WorldFolder
from worldstore.cli.reporting import reporting, world_prints_to_stderr
from worldstore.cli.terminal import show, show_json
from worldstore.cli.views import counted, show_table
from worldstore.declare.identity import ADMIN, token_name
from worldstore.declare.loader import load_folder
from worldstore.engine.caller import ADMIN_CALLER
from worldstore.errors import InvalidArguments
from worldstore.server.failures import error_to_json
from worldstore.world.replaying import Replay, replay_from

STILL_FAILS = 3
"""The exit status. 1 is for a replay that could not be made, and 2 for a wrong command line."""


def replay(
    id: Annotated[str, Argument(metavar="ID", help="From a crash's error, the log or the table failures.")],
    pdb: Annotated[bool, Option("--pdb", help="Open Python's debugger where it fails.")] = False,
    args: Annotated[
        str | None, Option(metavar="JSON", help="Use these arguments, or - for stdin, and not the failure's.")
    ] = None,
    world: WorldFolder = None,
    data: DataFolder = None,
    as_json: AsJson = False,
) -> None:
    """Run a failure again with today's code, on a copy of the state that it saw."""
    if pdb and args == "-":
        raise BadParameter("The debugger needs stdin.", param_hint="--args")
    with reporting(as_json):
        arguments = None if args is None else inputs.json(inputs.or_stdin(args))
        if args is not None and not isinstance(arguments, dict):
            raise InvalidArguments("wrong_type", "--args takes a JSON object.")
        with world_prints_to_stderr():
            done = replay_from(load_folder(world or "."), data_folder(world, data), id, arguments, pdb=pdb)
        if as_json:
            report = {field.name: getattr(done, field.name) for field in fields(done)}
            show_json(report | {"exact": done.exact, "error": done.error and error_to_json(done.error, ADMIN_CALLER)})
        else:
            _show(done)
    raise typer.Exit(0 if done.error is None else STILL_FAILS)


def _show(done: Replay) -> None:
    failure = done.failure
    caller = "the admin" if failure["caller"] == str(ADMIN) else failure["caller"]
    if (token := token_name(failure["caller"])) is not None:
        caller = f"the token {token}"
    show(f"Failure {failure['id']}: {failure['message']}", style="bold")
    show(
        f"Seen {counted(failure['count'], 'time')}, first at {failure['time']}, for {caller} ({failure['kind']}).",
        f"Arguments: {'(not kept)' if failure['arguments'] is None else _json(failure['arguments'])}",
        f"Replayed on transaction {done.base_tx}, with {'changed' if done.code_changed else 'the same'} code.",
    )
    if done.caveats:
        show("This is not exactly what it saw:", *(f"  {text}" for text in done.caveats.values()), style="yellow")
    show("")
    for line in done.log:
        show(f"{line['level']}: {line['message']} {_json(line['fields']) if line['fields'] else ''}".rstrip())
    if done.error is not None:
        told = error_to_json(done.error, ADMIN_CALLER)
        show(*told.get("traceback", "").splitlines())
        place = "" if done.error.index is None else f", at index {done.error.index}"
        show(f"It fails ({told['code']}{place}): {done.error}", style="red")
        return
    show(f"It succeeds, with the result {_json(done.result)}.", style="green")
    columns = ["table", "key", "before", "after"]
    if done.changes:
        show_table(columns, [[change[name] for name in columns] for change in done.changes], [False] * 4)
    show(*(f"Event {event['kind']}: {_json(event['payload'])}" for event in done.events))
    show(f"It would change {counted(sum(done.changed.values()), 'row')}. The world is as it was.")


def _json(value: object) -> str:
    return msgspec.json.encode(value).decode()
