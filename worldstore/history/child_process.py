"""Runs long work on a data folder's files in a process of its own, so that it does not share the GIL with calls."""

import json
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import Any, TypeAlias

import msgspec

from worldstore.history.progress import Progress
from worldstore.storage.files import Files

MIN_BYTES_APART = 16 << 20
"""Less is read in less time than a process takes to start."""
_POLL_SECONDS = 0.1
# Before the slow imports, it sees to it that it ends with its parent, which holds the folder's lock.
_CHILD = """
import json, os, sys, threading
sys.path[:], task = json.loads(sys.stdin.readline()), sys.stdin.readline()
threading.Thread(target=lambda: (os.read(0, 1), os._exit(1)), daemon=True).start()
os.nice(5)
from worldstore.history.child_process import run_as_child
run_as_child(task)
"""

Work: TypeAlias = Callable[[bytes, Progress], Any]
"""A function at the top of its module. It is given its task as JSON, and gives something that JSON can hold."""


def is_worth_a_process(files: Files, size_bytes: int) -> bool:
    # Another process could not use a subclass of `Files`.
    return size_bytes >= MIN_BYTES_APART and type(files) is Files


def run_apart(work: Work, task: object, stage: str, progress: Progress) -> bytes | None:
    """The result as JSON, or `None` if the child did not get to the end.

    If `progress` raises, the child is killed, which is as safe as a crash.
    """
    if getattr(sys, "frozen", False) or not Path(sys.executable or "").name.startswith("python"):
        return None  # The program that embeds Python would start a second copy of itself.
    try:
        pipe, command = subprocess.PIPE, [sys.executable, "-P", "-c", _CHILD]
        # A group of its own is spared the terminal's Ctrl-C. Not a session: Linux ignores niceness between those.
        child = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL, process_group=0)
    except OSError:
        return None
    reports: list[tuple[str, float, msgspec.Raw]] = [(stage, 0.0, msgspec.Raw())]

    def read() -> None:
        for line in child.stdout or ():
            with suppress(msgspec.DecodeError):  # A library may print too.
                reports.append(msgspec.json.decode(line, type=tuple[str, float, msgspec.Raw]))

    reader = threading.Thread(target=read, daemon=True)
    with suppress(BrokenPipeError), child:
        try:
            reader.start()
            if child.stdin is not None:
                order = msgspec.json.encode((work.__module__, work.__name__, task))
                child.stdin.write(b"%s\n%s\n" % (json.dumps(sys.path).encode(), order))
                child.stdin.flush()
            while reader.is_alive():
                progress(*reports[-1][:2])
                reader.join(_POLL_SECONDS)
            return bytes(reports[-1][2]) if child.wait() == 0 else None
        finally:
            child.kill()
            reader.join()
    return None


def run_as_child(order: str) -> None:
    last_stage = ""

    def report(stage: str, done: float, result: object = None) -> None:
        nonlocal last_stage
        last_stage = stage
        sys.stdout.buffer.write(b"\n%s\n" % msgspec.json.encode((stage, float(done), result)))
        sys.stdout.buffer.flush()

    module, name, task = msgspec.json.decode(order, type=tuple[str, str, msgspec.Raw])
    result = getattr(import_module(module), name)(bytes(task), report)
    report(last_stage, 1, result)
