"""Runs long work on a data folder's files in a process of its own, so that it does not share the GIL with calls."""

import json
import logging
import os
import subprocess
import sys
import threading
from collections.abc import Callable, Iterable
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import Any, TypeAlias

import msgspec

from worldstore.history.progress import Progress
from worldstore.storage.fence import FencedFiles
from worldstore.storage.files import Files

MIN_BYTES_APART = 16 << 20
"""Less is read in less time than a process takes to start."""
_POLL_SECONDS = 0.1
# Before the slow imports, it sees to it that it ends with its parent, which holds the folder's lock. The end of its
# input tells of that at once, unless a fork of the parent keeps the pipe open.
_CHILD = """
import json, os, select, sys, threading
def end_with(parent):
    while os.getppid() == parent and not select.select([0], [], [], 0.05)[0]: pass
    os._exit(1)
watcher = threading.Thread(target=end_with, args=[os.getppid()], daemon=True)
sys.path[:], task = json.loads(sys.stdin.readline()), sys.stdin.readline()
watcher.start()
os.nice(5)
from worldstore.history.child_process import run_as_child
run_as_child(task)
"""

Work: TypeAlias = Callable[[bytes, Progress], Any]
"""A function at the top of its module. It is given its task as JSON, and gives something that JSON can hold."""

logger = logging.getLogger("worldstore")


class _Report(msgspec.Struct, array_like=True):
    stage: str
    done: float
    result: bytes | None = None
    """As JSON. Only the last report has it."""


class _Output:
    """What the child has said so far."""

    def __init__(self, stage: str) -> None:
        self.report = _Report(stage, 0.0)
        self.last_words = b""
        """The last line that was no report, as the end of a traceback is."""

    def read(self, lines: Iterable[bytes]) -> None:
        for line in lines:
            try:
                self.report = msgspec.json.decode(line, type=_Report)
            except ValueError:
                self.last_words = line.strip() or self.last_words


def is_worth_a_process(files: Files, size_bytes: int) -> bool:
    # Another process could not use any other subclass of `Files`.
    return size_bytes >= MIN_BYTES_APART and type(files) in (Files, FencedFiles)


def run_apart(work: Work, task: object, stage: str, progress: Progress) -> bytes | None:
    """The result as JSON, or `None` if the child did not get to the end.

    If `progress` raises, the child is killed, which is as safe as a crash.
    """
    if os.name != "posix" or getattr(sys, "frozen", False) or not Path(sys.executable or "").name.startswith("python"):
        return None  # The program that embeds Python would start a second copy of itself.
    paths = json.dumps([path for path in sys.path if isinstance(path, str)]).encode()  # Imports skip the others too.
    order = msgspec.json.encode((work.__module__, work.__name__, task))
    try:
        pipe, command = subprocess.PIPE, [sys.executable, "-P", "-c", _CHILD]
        # A group of its own is spared the terminal's Ctrl-C. Not a session: Linux ignores niceness between those.
        child = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=subprocess.STDOUT, process_group=0)
    except OSError as error:
        logger.warning("%s goes on in this process, as no other could start: %s", stage, error)
        return None
    output = _Output(stage)
    reader = threading.Thread(target=output.read, args=[child.stdout], daemon=True)
    with suppress(BrokenPipeError), child:
        try:
            reader.start()
            if child.stdin is not None:
                child.stdin.write(b"%s\n%s\n" % (paths, order))
                child.stdin.flush()
            while reader.is_alive():
                progress(output.report.stage, output.report.done)
                reader.join(_POLL_SECONDS)
            child.wait()
        finally:
            child.kill()
            if reader.is_alive():
                reader.join()
    # Its exit status proves nothing: that reads as 0 in a program that ignores SIGCHLD, or reaps every child itself.
    if output.report.result is None:
        message = "%s goes on in this process, as its child ended early, with status %s and the last words %r."
        logger.warning(message, stage, child.returncode, output.last_words[:500].decode(errors="replace"))
    return output.report.result


def run_as_child(order: str) -> None:
    last_stage = ""

    def report(stage: str, done: float, result: bytes | None = None) -> None:
        nonlocal last_stage
        last_stage = stage
        sys.stdout.buffer.write(b"\n%s\n" % msgspec.json.encode(_Report(stage, float(done), result)))
        sys.stdout.buffer.flush()

    module, name, task = msgspec.json.decode(order, type=tuple[str, str, msgspec.Raw])
    result = getattr(import_module(module), name)(bytes(task), report)
    report(last_stage, 1, msgspec.json.encode(result))
