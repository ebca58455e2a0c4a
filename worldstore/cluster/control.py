"""Starting a cluster, looking at it, and ending it. A cluster is known by its data root."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import filelock
from msgspec.structs import replace

from worldstore.cluster import checks, local_ray, ray_link
from worldstore.cluster.note import NOTE_FILE, Note, delete_note, read_note, write_note
from worldstore.cluster.plan import Plan
from worldstore.errors import Busy, Error, UsageError
from worldstore.server.tokens import Tokens, admin_token_in_environment
from worldstore.storage.data_folder import as_storage_error
from worldstore.storage.files import Files, make_durable_folder
from worldstore.world.cluster_data.manifests import Manifests

if TYPE_CHECKING:
    from worldstore.cluster.handle import Cluster

TURN_SECONDS = 60.0
_TURN_FILE = "cluster.lock"


def up(
    world: Path, data: Path, *, address: str | None = None, host: str | None = None, port: int | None = None
) -> dict[str, Any]:
    """Start whatever is not running, on a local Ray unless there is an `address`. A failure ends what it started.

    What is not given is as the running cluster has it. Gives `status`, and the names of the actors that it `started`.
    """
    ray_link.require_ray()
    root = data.resolve()
    asked = Plan(str(world.resolve()), str(root), checks.regions_of(world))
    given = {name: value for name, value in (("host", host), ("port", port)) if value is not None}
    checks.check_plan(plan := replace(asked, **given))
    if not root.exists():  # A refusal should leave no folder behind.
        if address is None:
            checks.check_ports(plan)
        else:
            ray_link.check_reachable(address)
    with as_storage_error(f"make {root}"):
        make_durable_folder(Files(), root)
    with _turn(root), ExitStack() as undo:
        if (note := _live_note(root)) is not None:
            plan = replace(asked, **{"host": note.plan.host, "port": note.plan.port, **given})
            _check_same(note, plan, address)
            link = _link(note)
        else:
            checks.check_unheld(plan)
            if address is None:
                checks.check_ports(plan)
                undo.callback(local_ray.stop, root)
                link = ray_link.linked(local_ray.start(root), root)
            else:
                link = ray_link.linked(address, None)
        with link as reached:
            from worldstore.cluster import actors

            Tokens(Files(), root)
            if note is None:
                undo.callback(delete_note, root)
                write_note(note := Note(plan, reached, local=address is None))
            started = actors.start(plan, admin_token_in_environment())
            undo.pop_all()
            return {**_report(note, actors.look(plan)), "started": started}


def status(data: Path) -> dict[str, Any]:
    """`state` is `up`, `degraded` while any actor is not, or `down`."""
    root = data.resolve()
    if (note := _live_note(root)) is None:
        return {"state": "down", "data": str(root), "regions": []}
    with _link(note):
        from worldstore.cluster import actors

        return _report(note, actors.look(note.plan))


def down(data: Path) -> dict[str, Any]:
    """Close every region, and end what `up` started. `unclosed` gives why, for each actor that had to be killed."""
    root, unclosed, note = data.resolve(), {}, None
    if root.is_dir() and (read_note(root) or local_ray.find(root)):
        with _turn(root):
            try:
                if (note := _live_note(root)) is not None:
                    with _link(note):
                        from worldstore.cluster import actors

                        unclosed = actors.stop(note.plan)
            except Busy as error:
                if note is None or not note.local:
                    raise
                unclosed = {"ray": error.message}
            local_ray.stop(root)
            delete_note(root)
    return {"state": "down", "data": str(root), "stopped": note is not None, "unclosed": unclosed}


@contextmanager
def connect(data: Path) -> Iterator["Cluster"]:
    """The running cluster of a data root. For one on a local Ray, the program must not have imported Ray yet."""
    if (note := _live_note(root := data.resolve())) is None:
        raise UsageError("cluster_down", f"No cluster is running on {root}.", "`worldstore cluster up` starts one.")
    with _link(note):
        from worldstore.cluster.handle import Cluster

        yield Cluster(note.plan)


def _live_note(root: Path) -> Note | None:
    """A local Ray does not outlast its machine, and its note does."""
    note = read_note(root)
    if note is not None and note.local and ((keeper := local_ray.find(root)) is None or keeper.address != note.address):
        return None
    return note


def _link(note: Note) -> AbstractContextManager[str]:
    try:
        ray_link.check_reachable(note.address)
    except Error as error:
        forget = f"If that Ray has gone for good, delete {note.plan.root / NOTE_FILE}."
        error.hint = "`worldstore cluster down` clears it away." if note.local else forget
        raise
    return ray_link.linked(note.address, note.plan.root if note.local else None)


def _check_same(note: Note, plan: Plan, address: str | None) -> None:
    settings = [(name, getattr(note.plan, name), getattr(plan, name)) for name in ("world", "regions", "host", "port")]
    if address is not None and (note.local or not ray_link.may_mean(address, note.address)):
        settings.append(("address", note.address, address))
    for name, running, asked in settings:
        if running != asked:
            message = f"The cluster of {plan.root} is up with the {name} {running}, and not {asked}."
            raise UsageError("cluster_running", message, "Run `worldstore cluster down` first.")


def _report(note: Note, found: dict[str, Any]) -> dict[str, Any]:
    state = "up" if all(each["state"] == "up" for each in (found["gateway"], *found["regions"])) else "degraded"
    restoring = {"restoring": Manifests(Files(), note.plan.root).being_restored()}
    ray = {"address": note.address, "local": note.local, "namespace": note.plan.namespace}
    return {"state": state, "data": note.plan.data, "world": note.plan.world, "ray": ray, **found} | restoring


@contextmanager
def _turn(root: Path) -> Iterator[None]:
    lock = filelock.FileLock(root / _TURN_FILE, timeout=TURN_SECONDS)
    with as_storage_error(f"lock {root / _TURN_FILE}"):
        try:
            lock.acquire()
        except filelock.Timeout:
            message = f"Another command has been starting or stopping the cluster of {root} for {TURN_SECONDS:.0f} s."
            raise Busy("cluster_busy", message, "Try again when it has ended.") from None
    try:
        yield
    finally:
        lock.release()
