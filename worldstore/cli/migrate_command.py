"""The command `migrate`."""

import dataclasses
from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from worldstore.cli.opening import data_folder
from worldstore.cli.options import AsJson, DataFolder, WorldFolder
from worldstore.cli.reporting import reporting, world_prints_to_stderr
from worldstore.cli.terminal import show, show_json, warn
from worldstore.errors import FolderLocked, SchemaChanged
from worldstore.migrate import MigrationReport, migrate_folder


def migrate(
    dry_run: Annotated[bool, Option("--dry-run", help="Try it in memory, and write nothing.")] = False,
    world: WorldFolder = None,
    data: DataFolder = None,
    as_json: AsJson = False,
) -> None:
    """Bring the saved world to the declared schema, and print what that changes."""
    refusal = None
    with reporting(as_json):
        try:
            report = _run(world, data, dry_run)
        except SchemaChanged as error:
            if error.starter is None:
                raise
            refusal = error
        else:
            if as_json:
                show_json({"dry_run": dry_run, **dataclasses.asdict(report)})
            else:
                _show_report(report)
    if refusal is not None:
        _show_refusal(refusal, as_json)
        raise typer.Exit(1)


def _run(world: Path | None, data: Path | None, dry_run: bool) -> MigrationReport:
    try:
        with world_prints_to_stderr():
            return migrate_folder(world or ".", data_folder(world, data), dry_run=dry_run)
    except FolderLocked as error:
        hint = "Stop it first. To try the migration meanwhile, restore a snapshot of it with --data and a new folder."
        raise FolderLocked(error.code, error.message, hint) from None


def _show_report(report: MigrationReport) -> None:
    if not report.needed:
        show("The saved world is up to date.")
        return
    show(*(f"- {change}" for change in report.changes), *(f"- run {name}" for name in report.files))
    if report.tx is None:
        show("The migration would succeed. Nothing was written.")
    else:
        show(f"Migrated, as transaction {report.tx}. The snapshot {report.snapshot} has the world as it was.")
    warn(*(f"warning: {warning}" for warning in report.warnings))


def _show_refusal(error: SchemaChanged, as_json: bool) -> None:
    """The starter goes to stdout by itself, so that it can be copied as it is."""
    first, *rest = error.message.partition("\n\n")[0].split("\n")
    warn(f"error ({error.code}): {first}", *(f"  {line}" for line in rest), style="red")
    warn(f"hint: {error.hint}")
    if as_json:
        fields = ("code", "message", "hint", "differences", "starter")
        show_json({"error": {name: getattr(error, name) for name in fields}})
    else:
        show(*(error.starter or "").splitlines())
