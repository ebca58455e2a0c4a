"""The commands and their arguments. What is slow to import waits for the command that needs it."""

import atexit
import gc
import io
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import msgspec
import typer
from typer import Argument, BadParameter, Option

from worldstore.cli import (
    access_commands,
    archetype_view,
    archive_commands,
    history_commands,
    inputs,
    migrate_command,
    views,
)
from worldstore.cli.cluster_commands import cluster
from worldstore.cli.connecting import Connection, connect, given_token
from worldstore.cli.generate_command import generate
from worldstore.cli.log_formats import LogFormat, LogLevel
from worldstore.cli.model_commands import model
from worldstore.cli.options import AsJson, DataFolder, Region, Token, Url, WorldFolder
from worldstore.cli.region_option import add_region_option
from worldstore.cli.replay_command import replay
from worldstore.cli.reporting import reporting, world_prints_to_stderr
from worldstore.cli.subscribe_command import subscribe
from worldstore.cli.terminal import show, show_document, warn
from worldstore.errors import Error
from worldstore.templates import Template, create_world
from worldstore.world import validation

app = typer.Typer(add_completion=False, no_args_is_help=True, rich_markup_mode=None)


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command line, by default this process's, and give its exit status."""
    if arguments is None:
        atexit.register(gc.freeze)  # Or the interpreter's last collections add a tenth to a short command.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # A world may hold text that the terminal cannot encode.
    try:
        typer.main.get_command(app).main(arguments, prog_name="worldstore", windows_expand_args=False)
    except SystemExit as ended:
        return int(ended.code or 0)
    return 0


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        show(f"worldstore {version('worldstore')}")
        raise typer.Exit


@app.callback()
def before_any_command(
    context: typer.Context,
    world: WorldFolder = None,
    data: DataFolder = None,
    url: Url = None,
    token: Token = None,
    region: Region = None,
    version: Annotated[
        bool, Option("--version", callback=_show_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """A durable, transactional database for the state of a game or simulation."""
    name = context.invoked_subcommand or ""
    given = {option: value for option, value in context.params.items() if value is not None and option != "version"}
    command = context.command.commands[name]  # type: ignore[attr-defined]
    subcommands = getattr(command, "commands", {})
    taken = {parameter.name for each in (command, *subcommands.values()) for parameter in each.params}
    for option in sorted(given.keys() - taken):
        raise BadParameter(f"{name} does not take it.", param_hint=f"--{option}")
    context.default_map = {name: dict.fromkeys(subcommands, given) or given}


@app.command()
def init(
    folder: Annotated[Path, Argument(metavar="DIR", help="A new or empty folder.")],
    template: Annotated[Template, Option(help="A small farm, or 10,000 SRD monsters.")] = Template.minimal,
) -> None:
    """Start a world of your own, with tests."""
    from worldstore.cli.suggestions import after_init

    with reporting():
        files = create_world(folder, template)
        show(f"Made a world in {folder}:", *(f"  {name}" for name in files), "", *after_init(folder))


@app.command()
def validate(
    world: WorldFolder = None,
    data: DataFolder = None,
    model: Annotated[str | None, Option(metavar="ID", help="Check only this model's GLB and recipe.")] = None,
    as_json: AsJson = False,
) -> None:
    """List every problem in a world folder. Its data is not opened."""
    with reporting(as_json):
        with world_prints_to_stderr():
            diagnostics = validation.validate(world or ".", model=model)
        ok = all(found.severity != "error" for found in diagnostics)
        views.show_diagnostics(diagnostics, ok, as_json)
    raise typer.Exit(0 if ok else 1)


@app.command()
def explain(
    archetype: Annotated[str, Argument(metavar="ARCHETYPE[#VARIANT]")],
    world: WorldFolder = None,
    data: DataFolder = None,
    url: Url = None,
    token: Token = None,
    as_json: AsJson = False,
) -> None:
    """Show every resolved value of an archetype, with the file and line that set it."""
    with reporting(as_json):
        if url is None:
            with world_prints_to_stderr():
                reply = msgspec.json.encode(validation.explain(world or ".", inputs.text(archetype)))
        else:
            from worldstore.cli.remote import Remote

            with Remote(url, given_token(token)) as server:
                reply = server.explain(inputs.text(archetype))
        (show_document if as_json else archetype_view.show_archetype)(reply)


@app.command()
def serve(
    host: Annotated[str, Option(metavar="ADDRESS", help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, Option(metavar="N", min=0, max=65535, help="0 takes any free port.")] = 8000,
    watch: Annotated[bool, Option("--watch", help="Reload code, archetypes and CSV files when they change.")] = False,
    sign_in_link: Annotated[
        bool | None, Option(help="Put the admin token in the console's link. By default, only on a terminal.")
    ] = None,
    log_format: Annotated[LogFormat, Option(help="Of the log on stderr. json is one object a line.")] = LogFormat.text,
    log_level: Annotated[LogLevel, Option(help="The least that is logged.")] = LogLevel.info,
    world: WorldFolder = None,
    data: DataFolder = None,
) -> None:
    """Serve a world over HTTP, until Ctrl-C or SIGTERM."""
    from worldstore.cli.serving import serve_folder

    with reporting(served_as=log_format, level=log_level):
        serve_folder(world, data, host, port, watch=watch, sign_in_link=sign_in_link, log_format=log_format)


@app.command()
def call(
    reducer: Annotated[str, Argument(metavar="REDUCER")],
    arguments: Annotated[str, Argument(metavar="JSON", help="An object of arguments, or - for stdin.")] = "{}",
    idempotency_key: Annotated[
        str | None, Option(metavar="KEY", help="A repeat with this key gets the first result, and does not run.")
    ] = None,
    world: WorldFolder = None,
    data: DataFolder = None,
    url: Url = None,
    token: Token = None,
    as_json: AsJson = False,
) -> None:
    """Run a reducer, and print its result once that is durable."""
    with reporting(as_json):
        request = inputs.text(reducer), inputs.json(inputs.or_stdin(arguments)), inputs.key(idempotency_key)
        with connect(world, data, url, token) as connection:
            reply = connection.call(*request)
        (show_document if as_json else views.show_result)(reply)


# To the parser, a negative coordinate is an unknown option.
@app.command(context_settings={"ignore_unknown_options": True})
def spawn(
    archetype: Annotated[str, Argument(metavar="ARCHETYPE[#VARIANT]", help="Such as srd:goblin.")],
    at: Annotated[list[str] | None, Argument(metavar="X Y Z", help="A coordinate for each axis.")] = None,
    patch: Annotated[str | None, Option(metavar="JSON", help="Changes, as {component: {field: value}}.")] = None,
    count: Annotated[int, Option(metavar="N", help="How many to spawn.")] = 1,
    world: WorldFolder = None,
    data: DataFolder = None,
    url: Url = None,
    token: Token = None,
    as_json: AsJson = False,
) -> None:
    """Spawn entities of an archetype, and print their ids."""
    with reporting(as_json):
        arguments = inputs.spawn_arguments(archetype, at or [], patch, count)
        with connect(world, data, url, token) as connection:
            reply = connection.call("world.spawn", arguments, None)
            _warn_if_not_kept(connection, msgspec.json.decode(reply)["result"])
        (show_document if as_json else views.show_spawned)(reply)


def _warn_if_not_kept(connection: Connection, ids: list[str]) -> None:
    with suppress(Error):  # The spawn has succeeded, whatever becomes of this look at it.
        if ids and msgspec.json.decode(connection.entity(int(ids[0])))["persistence"] == "Session":
            warn(f"note: {archetype_view.SESSION_NOTE} Without a server, that is at the next command.")


@app.command()
def sql(
    query: Annotated[str, Argument(metavar="QUERY", help="One read-only statement, or - for stdin.")],
    param: Annotated[
        list[str] | None, Option(metavar="VALUE", help="The next ?, as JSON or else text. NAME=VALUE for $NAME.")
    ] = None,
    csv: Annotated[bool, Option("--csv", help="Print CSV.")] = False,
    as_of: Annotated[str | None, Option(metavar="TX|TIME", help="Query the world as it was then.")] = None,
    history: Annotated[bool, Option("--history", help="See every transaction and change too.")] = False,
    world: WorldFolder = None,
    data: DataFolder = None,
    url: Url = None,
    token: Token = None,
    as_json: AsJson = False,
) -> None:
    """Query the world, and print the rows."""
    if csv and as_json:
        raise BadParameter("Give it or --json, not both.", param_hint="--csv")
    with reporting(as_json):
        statement = inputs.text(inputs.or_stdin(query))
        parameters = inputs.query_parameters(statement, param or [])
        with connect(world, data, url, token) as connection:
            reply = connection.sql(statement, parameters, as_of and inputs.text(as_of), csv=csv, history=history)
        (show_document if as_json or csv else views.show_rows)(reply)


@app.command()
def log(
    after: Annotated[int | None, Option(metavar="TX", min=0, help="Start after this transaction.")] = None,
    limit: Annotated[int, Option(metavar="N", min=1, help="How many to print.")] = 20,
    world: WorldFolder = None,
    data: DataFolder = None,
    url: Url = None,
    token: Token = None,
    as_json: AsJson = False,
) -> None:
    """Print the latest transactions, oldest first."""
    with reporting(as_json):
        with connect(world, data, url, token) as connection:
            reply = connection.log(after, limit)
        (show_document if as_json else views.show_log)(reply)


app.command()(subscribe)
app.command()(replay)
app.add_typer(access_commands.tokens, name="token")
app.command()(access_commands.ban)
app.command()(access_commands.unban)
app.command()(access_commands.bans)
app.add_typer(history_commands.snapshot, name="snapshot")
app.command()(history_commands.restore)
app.command()(history_commands.verify)
app.command()(archive_commands.compact)
app.command()(archive_commands.export)
app.command()(migrate_command.migrate)
app.add_typer(model, name="model")
app.add_typer(cluster, name="cluster")
app.add_typer(generate, name="generate")
add_region_option(app)
