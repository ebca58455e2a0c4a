"""Snapshots, restores and checks as people read them."""

import shlex
from pathlib import Path
from typing import Any

import msgspec

from worldstore.cli.terminal import show, warn
from worldstore.cli.views import counted, show_table


def show_created(snapshot: dict[str, Any], out: Path | None) -> None:
    show(
        f"Took the snapshot {snapshot['name']} at transaction {snapshot['tx']} ({counted(snapshot['bytes'], 'byte')})."
    )
    if out is not None:
        show(f"Copied it to {out}.")


def show_snapshots(body: bytes) -> None:
    names = ["name", "tx", "time", "created", "bytes", "timed"]
    rows = [[snapshot[name] for name in names] for snapshot in msgspec.json.decode(body)["snapshots"]]
    show_table(names, rows, [name in ("tx", "bytes") for name in names])
    show(f"({counted(len(rows), 'snapshot')})", style="dim")


def show_restored(result: dict[str, Any], place: dict[str, object]) -> None:
    """`place` has the options that chose the world, which the undoing needs too."""
    options = [word for option, value in place.items() if value is not None for word in (option, str(value))]
    show(
        f"Restored the state of transaction {result['source_tx']}, as transaction {result['tx']}.",
        f"To undo it: {shlex.join(['worldstore', 'restore', result['undo'], *options])}",
    )


def show_restored_entity(result: dict[str, Any]) -> None:
    subject = f"entity {result['entity_id']} as it was at transaction {result['source_tx']}"
    if result["dry_run"]:
        show(f"Would {'bring back' if result['revived'] else 'restore'} {subject}. Nothing was changed.")
    else:
        show(f"{'Brought back' if result['revived'] else 'Restored'} {subject}. The world is at {result['tx']}.")
    rows = [[name, change["before"], change["after"]] for name, change in result["changes"].items()]
    if rows:
        show_table(["component", "before", "after"], rows, [False] * 3)
    else:
        show("No component differs.")


def show_problems(problems: list[str]) -> None:
    show(*problems or ["No problems found."])
    if problems:
        warn(f"Found {counted(len(problems), 'problem')}.", style="red")


def show_compacted(result: dict[str, Any]) -> None:
    segments, size = counted(result["segments_deleted"], "segment"), counted(result["bytes_freed"], "byte")
    show(
        f"Archived up to transaction {result['archived_tx']}, and deleted {segments} ({size}).",
        f"The oldest moment that is kept is transaction {result['oldest_tx']}.",
    )


def show_exported(result: dict[str, Any], location: str) -> None:
    added = [counted(result[f"{noun}s"], noun) for noun in ("transaction", "change", "event")]
    show(f"Added {added[0]}, {added[1]} and {added[2]} to {location}, which reaches transaction {result['tx']}.")
