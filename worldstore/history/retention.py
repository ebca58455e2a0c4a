"""How much of the archive `[history]` keeps."""

from pathlib import Path

from worldstore.declare.config import HistoryConfig
from worldstore.history import followers
from worldstore.history.archive.event_files import EventFiles
from worldstore.history.archive.timeline import Timeline


def expire_by_age(timeline: Timeline, config: HistoryConfig, now: int, last_tx: int) -> None:
    """The horizon may pass log that was never archived, which then never is. It stops at `last_tx`."""
    last_tx = min(last_tx, followers.slowest(timeline.folder)[0])
    if config.keep_seconds == 0 or config.keep_bytes == 0:
        _move_horizon(timeline, last_tx)
    elif config.keep_seconds is not None:
        _move_horizon(timeline, min(last_tx, timeline.last_tx_by(now - round(config.keep_seconds * 1e6)) or 0))


def expire_by_size(timeline: Timeline, config: HistoryConfig) -> None:
    """Parts count, with the bases among them. The horizon's own base does not."""
    if config.keep_bytes is None:
        return
    left, bases = config.keep_bytes, timeline.archive.bases()
    for first_tx, last_tx in reversed(timeline.ranges):
        if last_tx <= timeline.horizon.tx:
            return
        left -= timeline.archive.part(first_tx, last_tx).bytes
        among = (base for base in bases if max(first_tx, timeline.horizon.tx + 1) <= base.tx <= last_tx)
        left -= sum(timeline.files.size(base.path) for base in among)
        if left < 0:
            _move_horizon(timeline, min(last_tx, followers.slowest(timeline.folder)[0]))
            return


def expire_events(events: EventFiles, data: Path, config: HistoryConfig, now: int) -> None:
    if config.keep_events_seconds is not None:
        events.expire(now - round(config.keep_events_seconds * 1e6), followers.slowest(data)[1])


def _move_horizon(timeline: Timeline, tx: int) -> None:
    if tx > timeline.horizon.tx:
        timeline.archive.set_horizon(timeline.replica_at(tx)[0])
