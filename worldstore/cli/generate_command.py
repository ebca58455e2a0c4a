"""The command `generate`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from worldstore.cli.options import WorldFolder
from worldstore.cli.reporting import reporting, world_prints_to_stderr
from worldstore.cli.terminal import show
from worldstore.declare.loader import load_folder
from worldstore.world.admission import check_role

generate = typer.Typer(no_args_is_help=True, rich_markup_mode=None, help="Write a client's code for a world.")


@generate.command()
def typescript(
    out: Annotated[Path, Option(metavar="DIR", help="The folder to write index.ts in.")],
    role: Annotated[str | None, Option("--role", metavar="ROLE", help="For a service token, and not a player.")] = None,
    world: WorldFolder = None,
) -> None:
    """Write bindings for SpacetimeDB's TypeScript SDK. The world's data is not opened."""
    from worldstore.spacetime.typescript import write_bindings

    with reporting():
        with world_prints_to_stderr():
            module = load_folder(world or ".")
        role = None if role is None else check_role(module, role)
        show(f"Wrote {write_bindings(module, out, role)}, for the database {module.config.name!r}.")
