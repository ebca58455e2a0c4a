"""`serve`: opens a world, says how to reach it, and serves it."""

import os
from pathlib import Path

from worldstore.cli import suggestions, views
from worldstore.cli.opening import data_folder, open_world
from worldstore.cli.terminal import show, warn
from worldstore.errors import Error, InvalidWorld
from worldstore.server import serve
from worldstore.server.tokens import ADMIN_TOKEN_FILE, ADMIN_TOKEN_VARIABLE
from worldstore.world.gateway import Gateway


def serve_folder(world_folder: Path | None, data: Path | None, host: str, port: int, *, watch: bool) -> None:
    folder = data_folder(world_folder, data)
    token_file = None if os.environ.get(ADMIN_TOKEN_VARIABLE, "").strip() else folder / ADMIN_TOKEN_FILE
    with open_world(world_folder, folder) as world:
        schema = world.schema()
        spawn = suggestions.working_spawn(world, schema)

        def on_ready(url: str) -> None:
            listening = "" if f"//{host}:" in url else f" (listening on {host})"
            show(f"Serving {schema['name']} at {url}{listening}", style="bold")
            show(
                f"Data: {folder}, at transaction {world.tx}",
                f"Admin token: in {token_file or f'${ADMIN_TOKEN_VARIABLE}, which other terminals need too'}",
                *suggestions.while_serving(schema, spawn, url, world_folder or Path(), folder, token_file),
                "",
                "Ctrl-C stops the server.",
            )

        if watch:
            Gateway(world).watch(_report_reload)
        serve(world, host, port, on_ready)


def _report_reload(error: Error | None) -> None:
    if error is None:
        warn("Reloaded the world.")
        return
    warn("The edit was not loaded, and the last good version stays.", style="red")
    if isinstance(error, InvalidWorld):
        views.list_diagnostics(error.diagnostics)
    else:
        warn(*f"error ({error.code}): {error}".split("\n"))
