"""Writes the log into the archive. That costs about as much as its calls did, so a long log gets its own process."""

import os
from pathlib import Path

import msgspec

from worldstore.history.archive.timeline import Timeline
from worldstore.history.archive.transcriber import Transcriber
from worldstore.history.child_process import is_worth_a_process, run_apart
from worldstore.history.progress import Progress
from worldstore.storage.fence import fence_for_child, files_in_child
from worldstore.storage.segment import segment_path

STAGE = "Archiving the log"


class Task(msgspec.Struct, frozen=True):
    folder: bytes
    world_id: str
    last_tx: int
    bytes_between_bases: int
    budget_bytes: int | None
    """Parts expire whole, so under a small budget they must be small."""
    ends_with_base: bool
    """Updates that skip the log are only in the checkpoint at `last_tx`, which is about to be the last to have them."""


def archive_log(timeline: Timeline, task: Task, progress: Progress) -> None:
    progress(STAGE, 0)
    spans = [
        span for span in timeline.log.spans if timeline.archived_tx < span.last_tx and span.first_tx <= task.last_tx
    ]
    size = sum(timeline.files.size(segment_path(timeline.folder, span.first_tx)) for span in spans)
    if is_worth_a_process(timeline.files, size):
        if (
            run_apart(_run_as_child, (task, timeline.last_tx, fence_for_child(timeline.files)), STAGE, progress)
            is not None
        ):
            return
        # Going on from where it stopped either works, or raises the cause.
        timeline = Timeline(timeline.files, timeline.folder, task.world_id, timeline.last_tx)
        timeline.archive.make_durable()
    _run_here(timeline, task, progress)


def _run_here(timeline: Timeline, task: Task, progress: Progress) -> None:
    archive, first_tx = timeline.archive, timeline.archived_tx
    if timeline.log.previous_tx <= first_tx:
        transcriber = Transcriber(timeline, first_tx)
    else:  # Somebody has taken the archive, or its end, away. It starts again with what is here.
        transcriber = Transcriber(timeline, timeline.log_floor())
        (archive.add_base if first_tx else archive.set_horizon)(transcriber.replica)
    based_tx = max((base.tx for base in archive.bases() if base.tx <= first_tx), default=0)
    unbased_bytes = sum(each.bytes for each in timeline.parts_after(based_tx, first_tx))
    for chapter in transcriber.chapters(timeline, task.last_tx, task.budget_bytes):
        if chapter.heading.rebased or unbased_bytes > task.bytes_between_bases:
            archive.add_base(transcriber.replica)
            unbased_bytes = 0
        unbased_bytes += archive.add(chapter)
        progress(STAGE, (chapter.heading.last_tx - first_tx) / (task.last_tx - first_tx))
    if task.ends_with_base:
        del transcriber
        archive.add_base(timeline.replica_at(task.last_tx)[0])


def _run_as_child(text: bytes, progress: Progress) -> None:
    task, durable_tx, fence = msgspec.json.decode(text, type=tuple[Task, int, bytes | None])
    _run_here(
        Timeline(files_in_child(fence), Path(os.fsdecode(task.folder)), task.world_id, durable_tx), task, progress
    )
