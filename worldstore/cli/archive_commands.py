"""The commands `compact` and `export`."""

import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict
from typing import Annotated, Any

from typer import Argument, BadParameter, Option

from worldstore.cli import history_views, inputs
from worldstore.cli.connecting import check_token_of_files, connect
from worldstore.cli.opening import data_folder
from worldstore.cli.options import AsJson, DataFolder, Token, Url, WorldFolder
from worldstore.cli.progress_bar import progress_bar
from worldstore.cli.reporting import reporting
from worldstore.cli.terminal import show_json, warn
from worldstore.declare.roles import BACKUP
from worldstore.history.export import Exported, Exporter
from worldstore.storage.takeover import files_of


def compact(
    keep_transactions: Annotated[
        int, Option(metavar="N", min=0, max=2**53, help="Leave at least the last N in the log too.")
    ] = 0,
    world: WorldFolder = None,
    data: DataFolder = None,
    url: Url = None,
    token: Token = None,
    as_json: AsJson = False,
) -> None:
    """Move the log to the Parquet archive, and delete what is no longer kept."""
    with reporting(as_json):
        with connect(world, data, url, token) as connection, progress_bar() as progress:
            result = connection.run_job({"kind": "compact", "keep_transactions": keep_transactions}, progress)
        (show_json if as_json else history_views.show_compacted)(result)


def export(
    target: Annotated[str, Argument(metavar="DIR", help="A folder or a URI. With --url, a name on the server.")],
    follow: Annotated[bool, Option("--follow", help="Keep it current, until Ctrl-C or SIGTERM.")] = False,
    interval: Annotated[float, Option(metavar="SECONDS", help="Between the rounds of --follow.")] = 2.0,
    world: WorldFolder = None,
    data: DataFolder = None,
    url: Url = None,
    token: Token = None,
    as_json: AsJson = False,
) -> None:
    """Write the history and the state as Parquet, or bring that up to date."""
    if not 0.01 <= interval <= 86_400:
        raise BadParameter("It is from 0.01 to 86400.", param_hint="--interval")
    if follow and url is not None:
        raise BadParameter("It reads the data folder, so run it on the server's machine.", param_hint="--follow")

    def report(result: dict[str, Any], location: str) -> None:
        show_json(result) if as_json else history_views.show_exported(result, location)

    with reporting(as_json):
        if url is not None:
            with connect(world, data, url, token) as connection, progress_bar() as progress:
                result = connection.run_job({"kind": "export", "name": inputs.text(target)}, progress)
            report(result, f"{target} on the server")
            return
        check_token_of_files(folder := data_folder(world, data), token, "export the world", BACKUP)
        exporter = Exporter(files_of(folder), folder, target)
        if follow:
            _follow(exporter, interval, report)
            return
        with progress_bar() as progress:
            exported = exporter.export(progress)
        report(asdict(exported), exporter.location)


def _follow(exporter: Exporter, interval_seconds: float, report: Callable[[dict[str, Any], str], None]) -> None:
    reported: list[int] = []

    def report_news(exported: Exported) -> None:
        if reported != [exported.tx]:
            report(asdict(exported), exporter.location)
            sys.stdout.flush()
        if not reported:
            warn("Following the world. Ctrl-C stops.", style="dim")
        reported[:] = [exported.tx]

    with _until_signal() as stop:
        exporter.follow(stop, interval_seconds, report_news)


@contextmanager
def _until_signal() -> Iterator[threading.Event]:
    """The first signal lets the round end. A second has its usual effect, which loses nothing either."""
    stop = threading.Event()
    usual = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)}

    def put_back() -> None:
        for number, handler in usual.items():
            signal.signal(number, handler)

    def on_signal(*_: object) -> None:
        put_back()
        threading.Thread(target=stop.set).start()  # The handler may run while this thread holds the event's lock.

    for number in usual:
        signal.signal(number, on_signal)
    try:
        yield stop
    finally:
        put_back()
