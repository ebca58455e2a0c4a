"""The command group `model`."""

import typer

model = typer.Typer(no_args_is_help=True, rich_markup_mode=None, help="Work with 3D models and their recipes.")
