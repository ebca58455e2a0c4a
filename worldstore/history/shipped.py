"""What a world has shipped, and the state that this alone gives.

| Under `<world id>/` | Holds |
| --- | --- |
| `log/<first tx>-<last tx>-<salt>.log` | A closed segment. The salt tells apart two copies of a world |
| `snapshots/timed-<tx>.duckdb` | A timed snapshot |
| `checkpoints/`, `bases/`, `events/` | Files as the data folder has them |
| `bans` | The bans, if there have been any |
"""

import logging
import re
from contextlib import ExitStack
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from worldstore.declare.values import to_micros
from worldstore.errors import DamagedData, InvalidArguments, NotFound
from worldstore.history.archive.event_files import EventFiles, event_file
from worldstore.history.archive.timeline import Timeline
from worldstore.history.moments import Moment, find_tx, read_moment
from worldstore.history.progress import Progress, stepping
from worldstore.history.stores import Store, open_store
from worldstore.storage import checkpoint, segment, snapshot_file
from worldstore.storage.data_folder import as_storage_error
from worldstore.storage.files import Files
from worldstore.storage.recovery import Recovery
from worldstore.storage.registry import Registry
from worldstore.storage.state import State, StateMaker

FOLDERS = ("events", "bases", "checkpoints", "log", "snapshots")
BANS = "bans"

_WORLD_ID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_SEGMENT = re.compile(r"([0-9]{20})-([0-9]{20})-[0-9a-f]{8}\.log")
_SNAPSHOT = re.compile(r"timed-([0-9]{1,20})(\.[0-9]+)?\.duckdb")
_HASHED = re.compile(r"([0-9]{20})-[0-9a-f]{64}\.duckdb")

logger = logging.getLogger("worldstore")


@dataclass(frozen=True, order=True)
class Piece:
    """A file, and the transactions that it holds or is the state of."""

    last_tx: int
    first_tx: int
    name: str


class Shipped:
    """One world's files, as they were when this was made."""

    def __init__(self, store: Store, prefix: str) -> None:
        self.store, self.prefix = store, prefix
        self.segments = self._pieces("log", _SEGMENT)
        self.bases = self._pieces("bases", _HASHED)
        self.starts = sorted([*self._pieces("snapshots", _SNAPSHOT), *self._pieces("checkpoints", _HASHED)])
        """The states that a replay can start from, besides the bases."""
        self.events = [name for name in store.names(f"{prefix}events") if event_file(Path(), name)]
        self.last_tx = max((piece.last_tx for piece in (*self.segments, *self.starts)), default=0)

    def _pieces(self, folder: str, pattern: re.Pattern[str]) -> list[Piece]:
        names = filter(None, map(pattern.fullmatch, self.store.names(self.prefix + folder)))
        last = 2 if pattern is _SEGMENT else 1
        return sorted(Piece(int(name[last]), int(name[1]), f"{folder}/{name[0]}") for name in names)

    def reach(self) -> int:
        """How far the log leads without a hole, from the newest state."""
        logged = {piece.first_tx for piece in self.segments}
        states = (*self.starts, *(base for base in self.bases if base.first_tx in logged))
        tx = max((piece.last_tx for piece in states), default=0)
        for piece in self.segments:
            tx = piece.last_tx if piece.first_tx <= tx + 1 <= piece.last_tx else tx
        return tx

    def download(self, name: str, path: Path) -> Path:
        path.parent.mkdir(exist_ok=True)
        with path.open("wb") as file:
            file.writelines(self.store.chunks(self.prefix + name))
        return path

    def give_bans(self, registry: Registry) -> None:
        """The latest ones, whatever moment is restored."""
        if (data := self.store.read(self.prefix + BANS)) is not None:
            registry.merge_shipped(Path(self.prefix + BANS), data)

    def download_events(self, data: Path) -> EventFiles:
        """Into a scratch data folder. A damaged file is left out, as it must not keep a world from being restored."""
        events = EventFiles(Files(), data)
        events.folder.mkdir(parents=True)
        for file in filter(None, (event_file(events.folder, name) for name in self.events)):
            if Files().sha256(self.download(f"events/{file.path.name}", file.path)) != file.sha256:
                logger.warning(
                    "The shipped file of events %d to %d is damaged, and is left out.", file.first, file.last
                )
                file.path.unlink()
        return events


def find_shipped(store: Store, ignored_id: str | None) -> Shipped:
    """The store is one world's folder, or the one above it. `ignored_id` is that of a world that was only just made."""
    if (direct := Shipped(store, "")).last_tx:
        return direct
    ids = [name for name in store.names("") if _WORLD_ID.fullmatch(name) and name != ignored_id]
    found = [shipped for shipped in (Shipped(store, f"{id}/") for id in ids) if shipped.last_tx]
    # A world that was opened and left has nothing worth going back to.
    found = [shipped for shipped in found if shipped.last_tx > 1] or found
    if not found:
        raise NotFound("nothing_shipped", f"No world has been shipped to {store.location}.")
    if len(found) > 1:
        listed = ", ".join(f"{each.prefix.rstrip('/')} (to transaction {each.last_tx})" for each in found)
        hint = f"Add one of them to the path: {listed}."
        raise InvalidArguments("several_worlds", f"{len(found)} worlds have been shipped to {store.location}.", hint)
    return found[0]


def shipped_state(
    shipped: Shipped, moment: Moment | None, scratch: Path, empty_state: StateMaker, progress: Progress
) -> State:
    """At `moment`, or the latest. `scratch` is an empty folder, which becomes as much of a data folder as it takes."""
    wanted = shipped.last_tx if moment is None else read_moment(moment)
    progress("Downloading a snapshot", 0)
    start = _download_start(shipped, wanted, scratch)
    start_tx = start.tx if start else 0
    later = [piece for piece in shipped.segments if piece.last_tx > start_tx and start_tx != wanted]
    files, last_tx = Files(), start_tx
    for piece in stepping(progress, "Downloading the log", later, lambda piece: 1):
        shipped.download(piece.name, segment.segment_path(scratch, piece.first_tx))
        header = segment.read_header(files, scratch, piece.first_tx)
        if header.previous_tx > last_tx:  # Shipping was off for a while.
            files.remove(segment.segment_path(scratch, piece.first_tx))
            break
        for base in (base for base in shipped.bases if header.base and base.first_tx == piece.first_tx):
            shipped.download(base.name, scratch / base.name)
        last_tx = piece.last_tx
        if isinstance(wanted, int) and last_tx >= wanted:
            break
    if moment is None and last_tx < shipped.last_tx:
        problem = f"the shipped files lead only to transaction {last_tx}, and not to {shipped.last_tx}"
        raise DamagedData(Path(shipped.prefix), 0, problem, "Restore to a transaction that they do lead to.")
    tx = _find(shipped, wanted, start, Timeline(files, scratch, "", last_tx))
    return Recovery(files, scratch, empty_state).run_to(tx)


def _find(shipped: Shipped, wanted: int | datetime, start: checkpoint.CheckpointInfo | None, timeline: Timeline) -> int:
    if start is not None:
        later = timeline.last_tx_by(to_micros(wanted)) if isinstance(wanted, datetime) else wanted
        if (later or start.tx) <= start.tx:
            return start.tx
    try:
        return find_tx(timeline, wanted)
    except NotFound:
        from_first = shipped.segments and shipped.segments[0].first_tx == 1
        oldest = 1 if from_first else min((piece.last_tx for piece in (*shipped.starts, *shipped.bases)), default=1)
        message = (
            f"The shipped files do not hold that moment. They reach from transaction {oldest} to {shipped.last_tx}."
        )
        raise NotFound("unknown_moment", message) from None


def _download_start(shipped: Shipped, wanted: int | datetime, scratch: Path) -> checkpoint.CheckpointInfo | None:
    """The newest sound state that is not after `wanted`, as a checkpoint. A snapshot is one, with more at its end."""
    files, logged = Files(), {piece.first_tx for piece in shipped.segments}
    # A base is shipped before its segment, so one without may be of a restore that is not here yet.
    for piece in sorted([*shipped.starts, *(base for base in shipped.bases if base.first_tx in logged)], reverse=True):
        if isinstance(wanted, int) and piece.last_tx > wanted:
            continue
        path = shipped.download(piece.name, scratch / "start.duckdb")
        sha256 = files.sha256(path)
        try:
            if piece.name.startswith("snapshots/"):
                snapshot_file.verify_snapshot(files, path)
            elif sha256 not in piece.name:
                continue
        except DamagedData:
            continue
        info = checkpoint.read_info(path)
        if isinstance(wanted, int) or info.time <= to_micros(wanted):
            (scratch / checkpoint.FOLDER).mkdir()
            path.rename(scratch / checkpoint.FOLDER / f"{info.tx:020}-{sha256}.duckdb")
            return info
    return None


def shipped_snapshot(source: str, moment: Moment | None, scratch: Path, registry: Registry, progress: Progress) -> Path:
    """A snapshot's file in the empty folder `scratch`, made without the world's code. The bans go to `registry`."""
    files, path = Files(), scratch / "shipped.duckdb"
    with as_storage_error("read the shipped files"), ExitStack() as pins:
        shipped = find_shipped(open_store(source, files), None)
        state = shipped_state(shipped, moment, scratch, State.plain, progress)
        shipped.give_bans(registry)
        if shipped.events:
            logger.warning("Archived events are not restored through a server. Stop it first, to have them too.")
        info = checkpoint.CheckpointInfo(shipped.prefix.rstrip("/"), 0, state.tx, state.time, state.schema)
        label = snapshot_file.Label(info.world_id, state.tx, state.time, state.time, timed=False)
        snapshot_file.write_snapshot(files, path, info, label, state.pin(pins))
    return path
