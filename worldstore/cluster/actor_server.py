"""A server's life inside its actor's process: starting, stopping, and ending the process when it can go no further."""

import logging
import os
import socket
import threading
import time
from abc import ABC, abstractmethod
from contextlib import ExitStack
from typing import Any

import ray

from worldstore.cluster.actor_process import check_shared
from worldstore.cluster.plan import Plan
from worldstore.cluster.ports import public_url, take_port
from worldstore.errors import Error

WATCH_SECONDS = 0.25
MIN_LIFE_SECONDS = 5.0
"""Ray restarts an actor at once, so one that cannot open its folder waits before it exits."""

logger = logging.getLogger("worldstore")


class ActorServer(ABC):
    """What `_serve` sets is for use after `check`."""

    url: str

    def __init__(self, plan: Plan, port: int) -> None:
        """Returns once it serves, or has failed. Ray would never restart an actor that raised here."""
        context = ray.get_runtime_context()
        self._plan, self._port = plan, port
        self._node, self._restarted = context.get_node_id(), context.was_current_actor_reconstructed
        self._failure: Error | None = None
        self._began, self._has_served = time.monotonic(), False
        self._settled, self._stopping = threading.Event(), threading.Event()
        self._thread = threading.Thread(target=self._run, name="worldstore-server", daemon=True)
        self._thread.start()
        self._settled.wait()
        threading.Thread(target=self._watch, name="worldstore-watch", daemon=True).start()

    @abstractmethod
    def _serve(self, listener: socket.socket, held: ExitStack) -> None:
        """Call `_ready`, and return once `_stopping` is set."""

    @abstractmethod
    def _down(self, reason: str) -> Error: ...

    def _problem(self) -> str | None:
        """What only a restart can mend."""
        return None

    def _ready(self) -> None:
        self._has_served = True
        self._settled.set()

    @property
    def failure(self) -> Error | None:
        """Why it is not serving."""
        return self._failure or (self._down("it has been stopped") if self._stopping.is_set() else None)

    def check(self) -> None:
        if (failure := self.failure) is not None:
            raise self._down(failure.message.rstrip(".")) if failure is self._failure else failure
        if problem := self._problem():
            raise self._down(problem)

    def place(self) -> dict[str, Any]:
        self.check()
        return {"url": self.url, "node": self._node, "pid": os.getpid()}

    def stop(self) -> None:
        """Answer the calls in flight, and close. Raises if that failed."""
        earlier = self._failure
        self._stopping.set()
        self._thread.join()
        if self._failure is not None and self._failure is not earlier:
            raise self._failure

    def _run(self) -> None:
        try:
            check_shared(self._plan)
            with take_port(self._plan.host, self._port, restarted=self._restarted) as listener, ExitStack() as held:
                self.url = public_url(listener)
                self._serve(listener, held)
        except Error as error:
            self._failure = error
            logger.error("Cannot serve: %s", error)
        except BaseException as error:
            self._failure = Error("internal_error", f"The server raised {type(error).__name__}: {error}.")
            logger.exception("Cannot serve.")
        finally:
            self._settled.set()

    def _watch(self) -> None:
        if not self._has_served and not self._restarted:
            return  # A first start's failure is for `up` to report.
        while not (reason := self._failure.message if self._failure else self._problem()):
            if self._stopping.wait(WATCH_SECONDS):
                return
        if not self._stopping.wait(self._began + MIN_LIFE_SECONDS - time.monotonic()):
            logger.error("Exiting, to be restarted: %s", reason)
            os._exit(1)  # Ray does not restart an actor that exits through Ray, and nothing more may be written.
