"""The command `cluster`."""

from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Option

from worldstore.cli import cluster_data_commands, views
from worldstore.cli.opening import data_folder
from worldstore.cli.options import AsJson, DataFolder, WorldFolder
from worldstore.cli.reporting import reporting, world_prints_to_stderr
from worldstore.cli.terminal import show, show_json, warn

cluster = typer.Typer(no_args_is_help=True, rich_markup_mode=None, help="Run a world's regions on Ray.")
cluster.add_typer(cluster_data_commands.commands)


@cluster.command()
def up(
    address: Annotated[
        str | None, Option(metavar="HOST:PORT", help="Of a running Ray, or auto. By default, a local one is started.")
    ] = None,
    host: Annotated[str | None, Option(metavar="ADDRESS", help="What to listen on. By default, 127.0.0.1.")] = None,
    port: Annotated[
        int | None, Option(metavar="N", min=0, max=65535, help="The gateway's, by default 8000. Region R has N+1+R.")
    ] = None,
    world: WorldFolder = None,
    data: DataFolder = None,
    as_json: AsJson = False,
) -> None:
    """Start every region that is not running. They outlive the command."""
    from worldstore.cluster import control

    with reporting(as_json):
        with world_prints_to_stderr():
            report = control.up(world or Path(), data_folder(world, data), address=address, host=host, port=port)
        (show_json if as_json else _show_status)(report)


@cluster.command()
def status(world: WorldFolder = None, data: DataFolder = None, as_json: AsJson = False) -> None:
    """Show each region, and what it has yet to deliver. The exit status is 1 unless all are up."""
    from worldstore.cluster import control

    with reporting(as_json):
        with world_prints_to_stderr():  # Ray prints its warnings to stdout.
            report = control.status(data_folder(world, data))
        (show_json if as_json else _show_status)(report)
    raise typer.Exit(0 if report["state"] == "up" else 1)


@cluster.command()
def down(world: WorldFolder = None, data: DataFolder = None, as_json: AsJson = False) -> None:
    """Close every region, and end what `up` started."""
    from worldstore.cluster import control

    with reporting(as_json):
        with world_prints_to_stderr():
            report = control.down(data_folder(world, data))
        if as_json:
            show_json(report)
        else:
            show(f"Stopped the cluster of {report['data']}." if report["stopped"] else _not_running(report))
        for name, reason in report["unclosed"].items():
            warn(f"warning: {name} was ended without closing. {reason}")
    raise typer.Exit(1 if report["unclosed"] else 0)


def _not_running(report: dict[str, Any]) -> str:
    return f"No cluster is running on {report['data']}."


def _show_status(report: dict[str, Any]) -> None:
    if report["state"] == "down":
        show(_not_running(report))
        return
    ray, regions = report["ray"], report["regions"]
    already = " already" if report.get("started") == [] else ""
    place = f"{'a local' if ray['local'] else 'the'} Ray at {ray['address']}"
    show(f"The cluster is{already} {report['state']}, on {place}.", style="bold")
    show(f"Gateway: {report['gateway'].get('url', 'down')}", f"Data: {report['data']}, with the logs in logs/", "")
    names = ["region", "state", "url", "node", "tx", "entities", "backlog"]
    views.show_table(names, [*map(_row, regions)], [True, False, False, False, True, True, True])
    problems = [each["error"] for each in (report["gateway"], *regions) if "error" in each]
    problems += [
        f"From region {each['region']} to {lane['to']}, with {lane['backlog']} waiting: {lane['last_error']}"
        for each in regions
        for lane in each.get("post", ())
        if lane["last_error"]
    ]
    show(*(["", *problems] if problems else []))
    cluster_data_commands.warn_of_restore(report["restoring"])


def _row(region: dict[str, Any]) -> list[Any]:
    if region["state"] != "up":
        return [region["region"], region["state"], "", "", "", "", ""]
    backlog = sum(lane["backlog"] for lane in region["post"])
    return [region["region"], "up", region["url"], region["node"][:8], region["tx"], region["entities"], backlog]
