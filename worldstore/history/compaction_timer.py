"""Decides when a world compacts, and rotates its events, by itself."""

from worldstore.engine.engine import Engine
from worldstore.history.archive.event_files import EventFiles
from worldstore.history.compaction import Compactor
from worldstore.history.moments import timeline_of
from worldstore.history.progress import Progress
from worldstore.storage.segment import segment_path

LOOK_SECONDS = 1.0
EVENTS_SLACK = 1.25
"""Events rotate at this many times `recent_events`, so that their files are not tiny."""
LOOK_AT_DISK_SECONDS = 60
"""By the world's clock. In between, what the log writes is only counted."""


class CompactionTimer:
    def __init__(self, engine: Engine, compactor: Compactor, events: EventFiles) -> None:
        self._engine = engine
        self._compactor = compactor
        self._events = events
        self._config = engine.module.config.history
        self._next_look_time = self._next_look_bytes = 0

    def run_if_due(self, progress: Progress) -> None:
        engine = self._engine
        if engine.log.failure is not None:
            return
        if len(engine.state.by_name["_events"]) > self._config.recent_events * EVENTS_SLACK:
            self._compactor.rotate_events()
        if engine.now() >= self._next_look_time or engine.log.written_bytes >= self._next_look_bytes:
            due, expiring = self._look()
            if due or expiring:
                self._next_look_bytes = 0  # Whatever comes of it, the next call looks again.
                self._compactor.compact(0, progress, to_the_end=expiring)

    def _look(self) -> tuple[bool, bool]:
        """Whether the log is large or old enough, and whether something is kept past its time."""
        engine, config, now = self._engine, self._config, self._engine.now()
        written_bytes, age = engine.log.written_bytes, round(config.compact_seconds * 1e6)
        with timeline_of(engine) as timeline:
            spans = [span for span in timeline.log.spans if span.last_tx > timeline.archived_tx]
            # A segment that an earlier compaction ended in counts only from its next one on, unless it is the last.
            whole = [span for span in spans if span.first_tx > timeline.archived_tx] or spans
            size = sum(timeline.files.size(segment_path(timeline.folder, span.first_tx)) for span in whole)
            old = bool(spans) and timeline.time_of(max(spans[0].first_tx, timeline.archived_tx + 1)) <= now - age
            expiring = False
            if config.keep_seconds is not None:
                expired_tx = timeline.last_tx_by(now - age - round(config.keep_seconds * 1e6)) or 0
                expiring = expired_tx > timeline.horizon.tx
            if config.keep_events_seconds is not None:
                expiring |= bool(self._events.expired(now - age - round(config.keep_events_seconds * 1e6), 1))
        # Never more often than the log grows by one checkpoint's size, as each compaction loads one.
        left_bytes = max(config.compact_bytes, engine.stored.checkpoint_bytes) - size
        self._next_look_bytes = written_bytes + max(1, left_bytes // 2)
        self._next_look_time = now + min(age // 4, LOOK_AT_DISK_SECONDS * 10**6)
        return old or (bool(spans) and left_bytes <= 0), expiring
