"""`limits.reducer_seconds`. A watchdog samples which reducer runs, and raises in the thread of one that is late.

Python delivers such an exception only at a call or a backward jump. `Engine._run` withdraws it without either, which
is why it cannot land in a commit, or anywhere else outside the reducer.
"""

import ctypes
import sys
import threading
import time
from functools import partial
from types import FrameType

from worldstore.errors import ReducerFailed

NO_THREAD = -1
"""Not 0, which a thread has while it is starting."""
GRACE_SECONDS = 0.5
"""For a reducer's `finally` blocks. One that is still running by then has kept the exception, or is stuck in one."""
IMPORT_GRACE_SECONDS = 30
"""An exception inside the import system can leave its locks held, and so hang every later import."""
_SAMPLES_PER_LIMIT = 20
_SAMPLE_SECONDS = (0.001, 0.25)
_DEBUGGERS = ("bdb", "pdb", "pydevd", "_pydevd_bundle", "debugpy")

# A prototype of our own, as `ctypes.pythonapi` shares its functions' settings. It keeps the GIL.
_raise_in = ctypes.PYFUNCTYPE(None, ctypes.c_ulong, ctypes.py_object)(("PyThreadState_SetAsyncExc", ctypes.pythonapi))


class OutOfTime(BaseException):
    """Not an `Exception`, so that a reducer does not catch it by accident."""


class Alarm:
    """For one run. `target` is read at the moment of raising, so `NO_THREAD` there disarms it for good."""

    def __init__(self, run: object, thread: int) -> None:
        self.run = run
        self.target = ctypes.c_ulong(thread)
        self.withdraw = partial(_raise_in, thread, ctypes.py_object())
        """Takes back what has not been delivered. It has no Python frame for that to be delivered in."""

    def ring(self) -> None:
        """Dropping the exception raises the next, so `finally` blocks run, but a loop around an `except` ends."""
        self._raise_renewing_at("__del__")

    def insist(self) -> None:
        """Even catching this one raises the next, so no call starts and no loop goes round."""
        self._raise_renewing_at("__init__")

    def _raise_renewing_at(self, method: str) -> None:
        again: type = type(OutOfTime.__name__, (OutOfTime,), {})
        # Wrapped ahead: converting it could start a collection, and so a switch of threads after `target` is read.
        raising = partial(_raise_in, self.target, ctypes.py_object(again))
        # Not a Python function, or the next exception would be delivered inside it.
        setattr(again, method, staticmethod(raising))
        raising()


class TimeLimit:
    """The writer sets `thread` and `running`, and the watchdog `alarm`. Until `start`, it limits nothing."""

    __slots__ = ("_stopping", "_watchdog", "alarm", "running", "seconds", "thread")

    def __init__(self, seconds: float) -> None:
        self.seconds = seconds
        self.running: object = None
        self.thread = 0
        self.alarm: Alarm | None = None
        self._stopping = threading.Event()
        self._watchdog = threading.Thread(target=self._watch, name="worldstore-time-limit", daemon=True)

    def start(self) -> None:
        self._watchdog.start()

    def stop(self) -> None:
        self._stopping.set()

    def close(self) -> None:
        self.stop()
        if self._watchdog.is_alive():
            self._watchdog.join()

    def error(self, name: str) -> ReducerFailed:
        message = f"{name} ran for more than {self.seconds:g} s (limits.reducer_seconds), and was rolled back."
        return ReducerFailed(
            "reducer_timeout", message, "Look for an endless loop, split the work, or raise the limit."
        )

    def _watch(self) -> None:
        period = min(max(self.seconds / _SAMPLES_PER_LIMIT, _SAMPLE_SECONDS[0]), _SAMPLE_SECONDS[1])
        seen, deadline = None, 0.0
        while not self._stopping.wait(period):
            run = self.running
            if run is None or run is not seen:
                seen, deadline = run, time.monotonic() + self.seconds
            elif _in_debugger(frame := sys._current_frames().get(self.thread)):
                deadline = float("inf")
            elif time.monotonic() >= deadline + (IMPORT_GRACE_SECONDS if _is_importing(frame) else 0):
                self._interrupt(run, period)
            frame = None  # It would keep the reducer's variables alive.

    def _interrupt(self, run: object, period: float) -> None:
        # The alarm is set before `running` is read, and the writer clears `running` before it looks for an alarm.
        # So if `run` is still running here, its end will find this alarm and disarm it.
        self.alarm = alarm = Alarm(run, self.thread)
        if self.running is run:
            alarm.ring()
        patience = time.monotonic() + min(GRACE_SECONDS, self.seconds)
        while self.running is run and not self._stopping.wait(period):
            if time.monotonic() >= patience:
                alarm.insist()


def _in_debugger(frame: FrameType | None) -> bool:
    while frame is not None and str(frame.f_globals.get("__name__")).partition(".")[0] not in _DEBUGGERS:
        frame = frame.f_back
    return frame is not None


def _is_importing(frame: FrameType | None) -> bool:
    """Within the reducer. The program around it may be a module that is being imported."""
    while frame is not None and frame.f_globals.get("__name__") != "worldstore.engine.engine":
        if frame.f_code.co_filename == "<frozen importlib._bootstrap>":
            return True
        frame = frame.f_back
    return False


UNLIMITED = TimeLimit(float("inf"))
