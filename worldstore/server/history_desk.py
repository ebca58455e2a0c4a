"""Requests about a world's history, and their answers in JSON form. Nothing here is particular to HTTP."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict
from typing import Any, BinaryIO

from worldstore.declare.json_form import time_to_json
from worldstore.declare.roles import BACKUP
from worldstore.declare.values import UNSIGNED_TEXT, to_micros
from worldstore.engine.caller import Caller
from worldstore.engine.read_options import check_count
from worldstore.errors import Error, InvalidArguments, printable, quote, suggest
from worldstore.history import Progress, Snapshot
from worldstore.history.moments import check_time
from worldstore.server.json_input import check_fields
from worldstore.storage.data_folder import as_storage_error
from worldstore.world.gateway import Gateway, check_admin
from worldstore.world.jobs import Work

DEFAULT_EXPORT = "export"

Fields = dict[str, tuple[type, ...]]

_MOMENT: Fields = {"to_tx": (int,), "to_time": (str,)}
# For each kind of job, its fields and the one that it must have.
_KINDS: dict[str, tuple[Fields, str]] = {
    "snapshot": ({"name": (str,)}, "name"),
    "restore": ({"snapshot": (str,), **_MOMENT}, "kind"),
    "restore_entity": ({"entity": (str, int), **_MOMENT, "components": (list,), "dry_run": (bool,)}, "entity"),
    "verify_snapshot": ({"name": (str,)}, "name"),
    "verify": ({}, "kind"),
    "compact": ({"keep_transactions": (int,)}, "kind"),
    "export": ({"name": (str,)}, "kind"),
}
_FOR_BACKUPS = ("snapshot", "verify_snapshot", "verify", "export")
"""Not compaction, which deletes history that has expired."""
_ANY_FIELD: Fields = {"kind": (str,), **{name: types for each, _ in _KINDS.values() for name, types in each.items()}}


class HistoryDesk:
    """For the admin and the backup role. Every method may wait for the disk or the writer."""

    def __init__(self, gateway: Gateway) -> None:
        self._gateway = gateway

    def snapshots(self) -> dict[str, Any]:
        with self._hiding_paths():
            return {"snapshots": [_to_json(snapshot) for snapshot in self._gateway.history.snapshots.list()]}

    def open_snapshot(self, name: str) -> BinaryIO:
        """Once open, it can be read to its end even if it is deleted."""
        with self._hiding_paths(), as_storage_error(f"read the snapshot {name}"):
            return self._gateway.history.snapshots.get(name).path.open("rb")

    def delete_snapshot(self, caller: Caller, name: str) -> dict[str, Any]:
        check_admin(caller, "delete a snapshot")
        with self._hiding_paths():
            self._gateway.history.snapshots.delete(name)
        return {"deleted": name}

    def plan(self, caller: Caller, request: Any) -> Work:
        """The work of a job. What can be refused without loading a state is refused now."""
        kind = check_fields(request, _ANY_FIELD, "kind")["kind"]
        if kind not in _KINDS:
            raise InvalidArguments("unknown_kind", f"There is no kind of job {quote(kind)}.", suggest(kind, _KINDS))
        check_admin(caller, f"start a job of the kind {kind}", BACKUP if kind in _FOR_BACKUPS else None)
        fields, required = _KINDS[kind]
        check_fields(request, {"kind": (str,), **fields}, required)
        planners: dict[str, Callable[[dict[str, Any]], Work]] = {
            "snapshot": self._snapshot,
            "restore": self._restore,
            "restore_entity": self._restore_entity,
            "verify_snapshot": self._verify_snapshot,
            "verify": lambda request: self._verify,
            "compact": self._compact,
            "export": self._export,
        }
        with self._hiding_paths():
            work = planners[kind](request)
        return self._hiding_paths()(work)

    def _snapshot(self, request: dict[str, Any]) -> Work:
        self._gateway.check_new_snapshot(request["name"])
        return lambda progress: _to_json(self._gateway.history.snapshot(request["name"], progress))

    def _restore(self, request: dict[str, Any]) -> Work:
        if _one_of(request, "snapshot", *_MOMENT) == "snapshot":
            name, to = self._gateway.history.snapshots.get(request["snapshot"]).name, None
        else:
            name, to = None, self._moment(request)
        return lambda progress: asdict(self._gateway.history.restore(name, to, progress))

    def _restore_entity(self, request: dict[str, Any]) -> Work:
        entity, components = request["entity"], request.get("components")
        if not UNSIGNED_TEXT.fullmatch(str(entity)) or int(entity) >= 2**64:
            raise InvalidArguments("wrong_type", f"{quote(entity)} is not an entity id.")
        if components is not None and {type(name) for name in components} != {str}:
            raise InvalidArguments("wrong_type", f"components must be one or more names, not {quote(components)}.")
        to, dry_run = self._moment(request), request.get("dry_run", False)

        def work(progress: Progress) -> dict[str, Any]:
            progress("Reading the past state", 0)
            return self._gateway.history.restore_entity(int(entity), to, components, dry_run=dry_run)

        return work

    def _verify_snapshot(self, request: dict[str, Any]) -> Work:
        name = self._gateway.history.snapshots.get(request["name"]).name

        def work(progress: Progress) -> dict[str, Any]:
            progress(f"Verifying {name}", 0)
            return _to_json(self._gateway.history.snapshots.verify(name))

        return work

    def _verify(self, progress: Progress) -> dict[str, Any]:
        problems = [printable(self.without_paths(problem)) for problem in self._gateway.verify(progress)]
        return {"ok": not problems, "problems": problems}

    def _compact(self, request: dict[str, Any]) -> Work:
        upkeep, kept = (
            self._gateway.history.upkeep,
            check_count("keep_transactions", request.get("keep_transactions", 0)),
        )
        return lambda progress: asdict(upkeep.compact(kept, progress))

    def _export(self, request: dict[str, Any]) -> Work:
        gateway, target = self._gateway, self._gateway.export_target(request.get("name", DEFAULT_EXPORT))
        return lambda progress: asdict(gateway.history.export(target, gateway.world.checkpoint, progress))

    def _moment(self, request: dict[str, Any]) -> int:
        field = _one_of(request, *_MOMENT)
        return self._gateway.find_tx(check_time(request[field]) if field == "to_time" else request[field])

    def without_paths(self, text: str) -> str:
        """Files are named from the data folder down."""
        folder = self._gateway.data_folder
        return text if folder is None else text.replace(f"{folder}{os.sep}", "")

    @contextmanager
    def _hiding_paths(self) -> Iterator[None]:
        try:
            yield
        except Error as error:
            error.message = self.without_paths(str(error.message))
            raise


def _one_of(request: dict[str, Any], *names: str) -> str:
    given = [name for name in names if name in request]
    if len(given) != 1:
        raise InvalidArguments("invalid_restore", f"Give exactly one of: {', '.join(names)}.")
    return given[0]


def _to_json(snapshot: Snapshot) -> dict[str, Any]:
    time, created = (each and time_to_json(to_micros(each)) for each in (snapshot.time, snapshot.created))
    return {
        "name": snapshot.name,
        "bytes": snapshot.bytes,
        "tx": snapshot.tx,
        "time": time,
        "created": created,
        "timed": snapshot.timed,
    }
