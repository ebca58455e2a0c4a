"""The commands `cluster sql`, `cluster snapshot`, `cluster restore` and `cluster export`."""

import shlex
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, BadParameter, Option

from worldstore.cli import history_views, inputs, views
from worldstore.cli.cluster_access import caller_of
from worldstore.cli.connecting import given_token
from worldstore.cli.opening import data_folder
from worldstore.cli.options import AsJson, DataFolder, Token, WorldFolder
from worldstore.cli.reporting import reporting, world_prints_to_stderr
from worldstore.cli.terminal import show, show_document, show_json, warn
from worldstore.cluster import data_replies
from worldstore.declare.roles import BACKUP
from worldstore.engine.caller import Caller
from worldstore.world.cluster_data import ClusterData
from worldstore.world.gateway import check_admin

commands = typer.Typer()
snapshot = typer.Typer(
    no_args_is_help=True, rich_markup_mode=None, help="Take, list and delete snapshots of all regions."
)
commands.add_typer(snapshot, name="snapshot")

Name = Annotated[str, Argument(metavar="NAME")]


@contextmanager
def _reaching(world: Path | None, data: Path | None, token: str | None) -> Iterator[tuple[ClusterData, Caller]]:
    from worldstore.cluster import control

    root = data_folder(world, data)
    with world_prints_to_stderr(), control.connect(root) as cluster:  # Ray prints its warnings to stdout.
        from worldstore.cluster.data_link import open_data

        with closing(open_data(cluster)) as opened:
            yield opened, caller_of(root, given_token(token), opened.config.oidc)


@commands.command()
def sql(
    query: Annotated[str, Argument(metavar="QUERY", help="One read-only statement, or - for stdin.")],
    param: Annotated[
        list[str] | None, Option(metavar="VALUE", help="The next ?, as JSON or else text. NAME=VALUE for $NAME.")
    ] = None,
    csv: Annotated[bool, Option("--csv", help="Print CSV.")] = False,
    world: WorldFolder = None,
    data: DataFolder = None,
    token: Token = None,
    as_json: AsJson = False,
) -> None:
    """Query all regions as one world, and print the rows."""
    if csv and as_json:
        raise BadParameter("Give it or --json, not both.", param_hint="--csv")
    with reporting(as_json):
        statement = inputs.text(inputs.or_stdin(query))
        parameters = inputs.query_parameters(statement, param or [])
        with _reaching(world, data, token) as (cluster, caller):
            found = cluster.sql(statement, parameters, caller)
        if as_json or csv:
            show_document(found.to_csv() if csv else found.to_json())
        else:
            views.show_rows(found.to_json())
            show(f"Read at {_transactions(found.regions)}." if found.regions else "No region was read.", style="dim")


@snapshot.command("create")
def create_snapshot(
    name: Name, world: WorldFolder = None, data: DataFolder = None, token: Token = None, as_json: AsJson = False
) -> None:
    """Keep one state of all regions under a name. Calls go on, and deliveries wait."""
    with reporting(as_json):
        with _reaching(world, data, token) as (cluster, caller):
            check_admin(caller, "take a snapshot", BACKUP)
            taken = cluster.snapshot(inputs.text(name))
        if as_json:
            show_json(data_replies.snapshot_to_json(taken))
        else:
            size = views.counted(taken.bytes, "byte")
            show(f"Took the snapshot {taken.name} at {_transactions(taken.regions)} ({size}).")


@snapshot.command("list")
def list_snapshots(
    world: WorldFolder = None, data: DataFolder = None, token: Token = None, as_json: AsJson = False
) -> None:
    """Print the cluster's snapshots, oldest first."""
    with reporting(as_json):
        with _reaching(world, data, token) as (cluster, caller):
            check_admin(caller, "list the snapshots", BACKUP)
            listed = data_replies.snapshots_to_json(cluster)
        if as_json:
            show_json(listed)
            return
        rows = [
            [each["name"], each["created"] or "(damaged)", len(each["regions"]), each["bytes"]]
            for each in listed["snapshots"]
        ]
        views.show_table(["name", "created", "regions", "bytes"], rows, [False, False, True, True])
        show(f"({views.counted(len(rows), 'snapshot')})", style="dim")
        warn_of_restore(listed["restoring"])


def warn_of_restore(name: str | None) -> None:
    if name is not None:
        warn(f"warning: The restore of {name} is not finished. If it was cut short, run it again.")


@snapshot.command("delete")
def delete_snapshot(
    name: Name, world: WorldFolder = None, data: DataFolder = None, token: Token = None, as_json: AsJson = False
) -> None:
    """Delete a snapshot, and its file in each region."""
    with reporting(as_json):
        with _reaching(world, data, token) as (cluster, caller):
            check_admin(caller, "delete a snapshot")
            cluster.delete_snapshot(inputs.text(name))
        show_json({"deleted": name}) if as_json else show(f"Deleted the snapshot {name}.")


@commands.command()
def restore(
    name: Name, world: WorldFolder = None, data: DataFolder = None, token: Token = None, as_json: AsJson = False
) -> None:
    """Put every region back to a snapshot, or finish a restore that was cut short."""
    with reporting(as_json):
        with _reaching(world, data, token) as (cluster, caller):
            check_admin(caller, "restore the cluster")
            restored = cluster.restore(inputs.text(name))
        if as_json:
            show_json(data_replies.restored_to_json(restored))
            return
        show(f"Restored the snapshot {name}, as of {_transactions(restored.regions)}.")
        if restored.undo is None:
            warn("warning: The regions were not of one restore before, so this one cannot be undone.")
        else:
            place = [word for each in (("--world", world), ("--data", data)) if each[1] for word in map(str, each)]
            show(f"To undo it: {shlex.join(['worldstore', 'cluster', 'restore', restored.undo, *place])}")


@commands.command()
def export(
    target: Annotated[str, Argument(metavar="DIR", help="A folder that every node reaches, or a URI.")],
    world: WorldFolder = None,
    data: DataFolder = None,
    token: Token = None,
    as_json: AsJson = False,
) -> None:
    """Write every region as Parquet, under region=N, or bring that up to date."""
    with reporting(as_json):
        with _reaching(world, data, token) as (cluster, caller):
            check_admin(caller, "export the cluster", BACKUP)
            exported = data_replies.exported_to_json(cluster.export(target))
        if as_json:
            show_json(exported)
        else:
            for region, each in exported["regions"].items():
                history_views.show_exported(each, f"region={region}")


def _transactions(regions: dict[Any, int]) -> str:
    return ", ".join(f"transaction {tx} of region {region}" for region, tx in regions.items())
