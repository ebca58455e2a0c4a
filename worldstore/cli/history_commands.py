"""The commands `snapshot`, `restore` and `verify`, and their arguments."""

from pathlib import Path
from typing import Annotated, Any

import msgspec
import typer
from typer import Argument, BadParameter, Option

from worldstore.cli import history_views, inputs, snapshot_files
from worldstore.cli.connecting import Connection, connect
from worldstore.cli.opening import data_folder
from worldstore.cli.options import AsJson, DataFolder, Token, Url, WorldFolder
from worldstore.cli.progress_bar import progress_bar
from worldstore.cli.reporting import reporting
from worldstore.cli.terminal import show, show_document, show_json, warn
from worldstore.errors import DamagedData, Error, InvalidArguments, printable
from worldstore.history.moments import check_time
from worldstore.history.progress import Progress, part
from worldstore.history.snapshots import check_out
from worldstore.history.stores import is_uri

snapshot = typer.Typer(
    no_args_is_help=True, rich_markup_mode=None, help="Take, copy, list, verify and delete snapshots."
)

Name = Annotated[str, Argument(metavar="NAME")]
Source = Annotated[str | None, Argument(metavar="NAME|FILE", help="A snapshot's name, or its file.")]


@snapshot.command("create")
def create_snapshot(
    name: Name,
    out: Annotated[Path | None, Option(metavar="FILE", help="A new file to copy it to as well.")] = None,
    world: WorldFolder = None,
    data: DataFolder = None,
    url: Url = None,
    token: Token = None,
    as_json: AsJson = False,
) -> None:
    """Keep the present state under a name, while calls go on."""
    with reporting(as_json):
        request = {"kind": "snapshot", "name": inputs.text(name)}
        if out is not None:
            check_out(out)
        with connect(world, data, url, token) as connection, progress_bar() as progress:
            created = connection.run_job(request, progress)
            if out is not None:
                try:
                    snapshot_files.save(connection, created, out, progress)
                except (Error, OSError):
                    warn(f"note: The snapshot {name} was taken, but not copied.")
                    raise
        if as_json:
            show_json(created)
        else:
            history_views.show_created(created, out)


@snapshot.command("download")
def download_snapshot(
    out: Annotated[Path, Option(metavar="FILE", help="A new file to copy it to.")],
    name: Annotated[str | None, Argument(metavar="NAME", help="By default, the one that was taken last.")] = None,
    world: WorldFolder = None,
    data: DataFolder = None,
    url: Url = None,
    token: Token = None,
    as_json: AsJson = False,
) -> None:
    """Copy a snapshot that exists to a file, and verify the copy."""
    with reporting(as_json):
        check_out(out)
        with connect(world, data, url, token) as connection, progress_bar() as progress:
            found = snapshot_files.choose(connection, None if name is None else inputs.text(name))
            snapshot_files.save(connection, found, out, progress)
        if as_json:
            show_json(found)
        else:
            show(f"Copied the snapshot {found['name']}, of transaction {found['tx']}, to {printable(str(out))}.")


@snapshot.command("list")
def list_snapshots(
    world: WorldFolder = None, data: DataFolder = None, url: Url = None, token: Token = None, as_json: AsJson = False
) -> None:
    """Print the snapshots, oldest first."""
    with reporting(as_json):
        with connect(world, data, url, token) as connection:
            reply = connection.snapshots()
        (show_document if as_json else history_views.show_snapshots)(reply)


@snapshot.command("verify")
def verify_snapshots(
    source: Source = None,
    world: WorldFolder = None,
    data: DataFolder = None,
    url: Url = None,
    token: Token = None,
    as_json: AsJson = False,
) -> None:
    """Check a snapshot against its checksum, or all of them. A file needs no world."""
    with reporting(as_json):
        if source is not None and (file := snapshot_files.as_file(source)):
            found = {printable(source): _damage_of_file(file)}
        else:
            with connect(world, data, url, token) as connection, progress_bar() as progress:
                names = _snapshot_names(connection) if source is None else [inputs.text(source)]
                found = {
                    name: _damage(connection, name, part(progress, done / len(names), (done + 1) / len(names)))
                    for done, name in enumerate(names)
                }
        problems = [problem for problem in found.values() if problem]
        sound = [name for name, problem in found.items() if not problem]
        if as_json:
            show_json({"ok": not problems, "verified": sound, "problems": problems})
        else:
            show(*(f"{name}: ok" for name in sound))
            history_views.show_problems(problems)
    raise typer.Exit(1 if problems else 0)


def _snapshot_names(connection: Connection) -> list[str]:
    return [each["name"] for each in msgspec.json.decode(connection.snapshots())["snapshots"]]


def _damage(connection: Connection, name: str, progress: Progress) -> str | None:
    try:
        connection.run_job({"kind": "verify_snapshot", "name": name}, progress)
    except Error as error:
        if error.code != "damaged_data":
            raise
        return error.message
    return None


def _damage_of_file(file: Path) -> str | None:
    try:
        snapshot_files.verify_file(file)
    except DamagedData as error:
        return printable(error.message)
    return None


@snapshot.command("delete")
def delete_snapshot(
    name: Name,
    world: WorldFolder = None,
    data: DataFolder = None,
    url: Url = None,
    token: Token = None,
    as_json: AsJson = False,
) -> None:
    """Delete a snapshot."""
    with reporting(as_json):
        with connect(world, data, url, token) as connection:
            reply = connection.delete_snapshot(inputs.text(name))
        if as_json:
            show_document(reply)
        else:
            show(f"Deleted the snapshot {name}.")


def restore(
    source: Source = None,
    to_tx: Annotated[int | None, Option(metavar="N", min=0, max=2**63 - 1, help="As after this transaction.")] = None,
    to_time: Annotated[str | None, Option(metavar="TIME", help="As at this time, with its zone.")] = None,
    shipped: Annotated[str | None, Option("--from", metavar="DIR|URI", help="Where a world was shipped to.")] = None,
    entity: Annotated[str | None, Option(metavar="ID", help="Put back this entity only.")] = None,
    component: Annotated[list[str] | None, Option(metavar="NAME", help="Only this component of the entity.")] = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Show what would change in the entity.")] = False,
    world: WorldFolder = None,
    data: DataFolder = None,
    url: Url = None,
    token: Token = None,
    as_json: AsJson = False,
) -> None:
    """Put the world, or one entity, back as it was."""
    if shipped is None and is_uri(source):
        source, shipped = None, source
    sources = sum(given is not None for given in (source, to_tx, to_time))
    if shipped is not None and (source, entity, url) != (None, None, None):
        raise BadParameter("It takes no snapshot, --entity or --url.", param_hint="--from")
    if sources > 1 or (shipped is None and not sources):
        raise BadParameter("Give exactly one of NAME|FILE, --to-tx and --to-time.")
    if entity is None and (component or dry_run):
        raise BadParameter("It needs --entity.", param_hint="--component" if component else "--dry-run")
    if entity is not None and source is not None:
        raise BadParameter("It takes --to-tx or --to-time, not a snapshot.", param_hint="--entity")
    with reporting(as_json):
        if shipped is not None:
            to = to_tx if to_time is None else check_time(inputs.text(to_time))
            with connect(world, data, url, token) as connection, progress_bar() as progress:
                result = snapshot_files.restore_shipped(connection, shipped, to, data_folder(world, data), progress)
        elif source is not None and (file := snapshot_files.as_file(source)):
            _check_restorable(file, url)
            with connect(world, data, url, token) as connection, progress_bar() as progress:
                result = snapshot_files.restore_file(connection, file, data_folder(world, data), progress)
        else:
            texts = {"snapshot": source, "to_time": to_time, "entity": entity}
            request: dict[str, Any] = {name: inputs.text(text) for name, text in texts.items() if text is not None}
            request["kind"] = "restore" if entity is None else "restore_entity"
            if to_tx is not None:
                request["to_tx"] = to_tx
            if component:
                request["components"] = [inputs.text(name) for name in component]
            if dry_run:
                request["dry_run"] = True
            with connect(world, data, url, token) as connection, progress_bar() as progress:
                result = connection.run_job(request, progress)
        if as_json:
            show_json(result)
        elif entity is None:
            history_views.show_restored(result, {"--world": world, "--data": data, "--url": url})
        else:
            history_views.show_restored_entity(result)


def _check_restorable(file: Path, url: str | None) -> None:
    """Before the data folder is opened, so that a wrong file does not start a new world."""
    if url is not None:
        hint = "Run this on the server's machine without --url, or copy the file into snapshots/ in its data folder "
        hint += "as NAME.duckdb, and restore NAME."
        raise InvalidArguments("file_not_sent", "A file cannot be sent to a server.", hint)
    snapshot_files.verify_file(file)


def verify(
    world: WorldFolder = None, data: DataFolder = None, url: Url = None, token: Token = None, as_json: AsJson = False
) -> None:
    """Check every checksum, index and reference."""
    with reporting(as_json):
        with connect(world, data, url, token) as connection, progress_bar() as progress:
            result = connection.run_job({"kind": "verify"}, progress)
        if as_json:
            show_json(result)
        else:
            history_views.show_problems(result["problems"])
    raise typer.Exit(0 if result["ok"] else 1)
