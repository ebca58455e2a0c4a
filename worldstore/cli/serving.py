"""`serve`: opens a world, says how to reach it, and serves it."""

import os
import sys
from pathlib import Path
from urllib.parse import urlencode

from worldstore.cli import suggestions, views
from worldstore.cli.log_formats import LogFormat
from worldstore.cli.opening import data_folder, open_world
from worldstore.cli.readiness import notify_ready
from worldstore.cli.terminal import show, warn
from worldstore.errors import Error, InvalidModels, InvalidWorld
from worldstore.server import serve
from worldstore.server.tokens import ADMIN_TOKEN_FILE, ADMIN_TOKEN_VARIABLE, read_admin_token
from worldstore.spacetime.adapter import Spacetime
from worldstore.storage.registry import access_folder
from worldstore.world.gateway import Gateway


def serve_folder(
    world_folder: Path | None,
    data: Path | None,
    host: str,
    port: int,
    *,
    watch: bool,
    sign_in_link: bool | None,
    log_format: LogFormat,
) -> None:
    folder = data_folder(world_folder, data)
    token_file = None if os.environ.get(ADMIN_TOKEN_VARIABLE, "").strip() else access_folder(folder) / ADMIN_TOKEN_FILE
    with open_world(world_folder, folder, quiet=log_format is LogFormat.json) as world:
        schema = world.schema()
        spawn = suggestions.working_spawn(world, schema)

        def on_ready(url: str) -> None:
            listening = "" if f"//{host}:" in url else f" (listening on {host})"
            show(f"Serving {schema['name']} at {url}{listening}", style="bold")
            show(
                _console_line(url, folder, sign_in_link),
                f"Data: {folder}, at transaction {world.tx}",
                f"Admin token: in {token_file or f'${ADMIN_TOKEN_VARIABLE}, which other terminals need too'}",
                *suggestions.while_serving(schema, spawn, url, world_folder or Path(), folder, token_file),
                "",
                "Ctrl-C stops the server.",
            )
            notify_ready()

        if watch:
            Gateway(world).watch(None if log_format is LogFormat.json else _report_reload)
        serve(world, host, port, on_ready, [Spacetime])


def _console_line(url: str, data: Path, sign_in_link: bool | None) -> str:
    """Output that is not a terminal is usually a log, and whoever could read the token there would be the admin."""
    if sys.stdout.isatty() if sign_in_link is None else sign_in_link:
        return f"Console, as the admin: {url}/#{urlencode({'token': read_admin_token(data)})}"
    return f"Console: {url}/ (add #token=<the admin token> to sign in; --sign-in-link prints that link)"


def _report_reload(error: Error | None) -> None:
    if error is None:
        warn("Reloaded the world.")
        return
    whole = "The edit was not loaded, and the last good version stays."
    warn(error.SUMMARY if isinstance(error, InvalidModels) else whole, style="red")
    if isinstance(error, InvalidWorld):
        views.list_diagnostics(error.diagnostics)
    else:
        warn(*f"error ({error.code}): {error}".split("\n"))
