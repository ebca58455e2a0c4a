"""Notices a replay's code reading `os.environ`, which is no part of the state that a failure keeps."""

import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from types import FrameType
from typing import Any

MAX_NAMES = 20


@contextmanager
def environment_reads() -> Iterator[set[str]]:
    """The names that the world's own code looks up on this thread. The environment works as ever."""
    environ, names, threads = os.environ, set[str](), {threading.get_ident()}
    plain: Any = type(environ)

    def look_up(self: Any, name: str) -> Any:
        if threading.get_ident() in threads and len(names) < MAX_NAMES and _is_the_worlds(sys._getframe(1)):
            names.add(str(name))
        return plain.__getitem__(self, name)

    # Its class changes, and not the object, of which `from os import environ` has kept a reference.
    watched = type(plain.__name__, (plain,), {"__getitem__": look_up})
    with suppress(TypeError):  # A test has put a dict in its place.
        environ.__class__ = watched
    try:
        yield names
    finally:
        threads.clear()
        if type(environ) is watched:  # Or else another thread's replay has a subclass of it in place.
            environ.__class__ = plain


def _is_the_worlds(frame: FrameType | None) -> bool:
    """Libraries read settings of their own, most of all while they are imported."""
    while frame is not None and _package(frame) in ("os", "collections", "_collections_abc"):
        frame = frame.f_back
    if frame is None or _package(frame) in {"worldstore", *sys.stdlib_module_names}:
        return False
    return not any(folder in frame.f_code.co_filename for folder in ("site-packages", "dist-packages"))


def _package(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__")).partition(".")[0]
