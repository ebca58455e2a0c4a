"""The command group `model`."""

import difflib
import sys
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from worldstore.cli import placement_commands, views
from worldstore.cli.options import AsJson
from worldstore.cli.reporting import reporting
from worldstore.cli.terminal import show, show_json, warn

model = typer.Typer(no_args_is_help=True, rich_markup_mode=None, help="Work with 3D models and their recipes.")
placement_commands.add_to(model)


@model.command()
def merge(
    fragment: Annotated[str, Option(metavar="FILE", help="The exporter's JSON, or - for stdin.")],
    recipe: Annotated[Path, Option(metavar="FILE", help="The .model.ron file. A missing one is created.")],
    dry_run: Annotated[bool, Option("--dry-run", help="Print the difference, and write nothing.")] = False,
    as_json: AsJson = False,
) -> None:
    """Merge what an exporter derived into a recipe, and keep what you wrote."""
    from worldstore.catalog.models.merging_fragment import MAX_FRAGMENT_BYTES, MergeRefused, read_fragment
    from worldstore.world.recipe_files import merge_into_file

    with reporting(as_json):
        with nullcontext(sys.stdin.buffer) if fragment == "-" else Path(fragment).open("rb") as file:
            data = file.read(MAX_FRAGMENT_BYTES + 1)
        try:
            exported = read_fragment(data, "stdin" if fragment == "-" else fragment)
            report = merge_into_file(recipe, exported, dry_run=dry_run)
            diagnostics = report.diagnostics
        except MergeRefused as refused:
            report, diagnostics = None, refused.diagnostics
        if as_json:
            changed = report is not None and report.changed
            outcome = {"text": report and report.text, "changed": changed, "written": changed and not dry_run}
            show_json(views.diagnostics_report(diagnostics, report is not None) | outcome)
        else:
            views.list_diagnostics(diagnostics)
            if report is None:
                warn("Nothing was written.", style="red")
            else:
                _show_outcome(recipe, report.before, report.text, dry_run)
    raise typer.Exit(1 if report is None else 0)


def _show_outcome(recipe: Path, before: str | None, after: str, dry_run: bool) -> None:
    if before == after:
        show(f"{recipe} is up to date.")
    elif dry_run:
        old, new = (text.removeprefix("\ufeff").expandtabs(4).splitlines() for text in (before or "", after))
        show(*difflib.unified_diff(old, new, str(recipe), str(recipe), lineterm=""))
        show(f"Would {'create' if before is None else 'update'} {recipe}.")
    else:
        show(f"{'Created' if before is None else 'Updated'} {recipe}.")
