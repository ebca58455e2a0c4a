"""Writes the log into the archive. That costs about as much as its calls did, so a long log gets its own process."""

import json
import os
import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path

import msgspec

from worldstore.history.archive.timeline import Timeline
from worldstore.history.archive.transcriber import Transcriber
from worldstore.history.progress import Progress
from worldstore.storage.files import Files
from worldstore.storage.segment import segment_path

STAGE = "Archiving the log"
MIN_BYTES_APART = 16 << 20
"""A shorter log is archived in less time than a process takes to start."""
_POLL_SECONDS = 0.1
# Before the slow imports, it sees to it that it ends with its parent, which holds the folder's lock.
_CHILD = """
import json, os, sys, threading
sys.path[:], task = json.loads(sys.stdin.readline()), sys.stdin.readline()
threading.Thread(target=lambda: (os.read(0, 1), os._exit(1)), daemon=True).start()
os.nice(5)
from worldstore.history.archiving_log import run_as_child
run_as_child(task)
"""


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
    # Another process could not use a subclass of `Files`.
    if size >= MIN_BYTES_APART and type(timeline.files) is Files:
        if _run_apart(timeline, task, progress):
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


def _run_apart(timeline: Timeline, task: Task, progress: Progress) -> bool:
    """Gives whether it got to the end. If `progress` raises, the child is killed, which is as safe as a crash."""
    if getattr(sys, "frozen", False) or not Path(sys.executable or "").name.startswith("python"):
        return False  # The program that embeds Python would start a second copy of itself.
    try:
        pipe, command = subprocess.PIPE, [sys.executable, "-P", "-c", _CHILD]
        child = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL, start_new_session=True)
    except OSError:
        return False
    done = [0.0]
    reader = threading.Thread(target=lambda: done.extend(map(float, child.stdout or ())), daemon=True)
    with suppress(BrokenPipeError), child:
        try:
            reader.start()
            if child.stdin is not None:
                child.stdin.write(
                    b"%s\n%s\n" % (json.dumps(sys.path).encode(), msgspec.json.encode((task, timeline.last_tx)))
                )
                child.stdin.flush()
            while reader.is_alive():
                progress(STAGE, done[-1])
                reader.join(_POLL_SECONDS)
            return child.wait() == 0
        finally:
            child.kill()
            reader.join()
    return False


def run_as_child(text: str) -> None:
    task, durable_tx = msgspec.json.decode(text, type=tuple[Task, int])
    timeline = Timeline(Files(), Path(os.fsdecode(task.folder)), task.world_id, durable_tx)
    _run_here(timeline, task, lambda stage, done: print(done, flush=True))
