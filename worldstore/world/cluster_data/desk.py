"""What a region does for the whole cluster."""

import threading
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

from worldstore import migrate
from worldstore.engine.caller import Caller
from worldstore.engine.regions.asking import Request
from worldstore.engine.regions.deliveries import generation_of
from worldstore.errors import ConstraintViolation, Error, NotFound
from worldstore.history import restoring
from worldstore.history.export import Exported
from worldstore.world.world import World

if TYPE_CHECKING:
    from worldstore.sql.regional.messages import Catalog, Scan, Scanned
    from worldstore.sql.regional.scanning import Scanner


class Standing(NamedTuple):
    """If it is the same at two times, the region has applied and settled nothing between them."""

    generation: str
    marks: list[tuple[int, int, int]]


class Part(NamedTuple):
    """A region's file of a snapshot."""

    tx: int
    bytes: int


class DataDesk:
    """Any thread may ask, but not a server's event loop. A request may be repeated, or come late."""

    def __init__(self, world: World, holding_calls: Callable[[], AbstractContextManager[object]] = nullcontext) -> None:
        self._world, self._engine, self._runtime = world, world._engine, world._runtime
        self._holding_calls = holding_calls
        self._parts_lock = threading.Lock()

    def answer(self, request: Request) -> Any:
        """The result, or the `Error`."""
        try:
            return getattr(self, request.method)(*request.arguments)
        except Error as error:
            return error

    @cached_property
    def _scanner(self) -> "Scanner":
        from worldstore.sql.regional.scanning import Scanner

        return Scanner(self._engine, self._runtime.sql())

    def catalog(self, caller: Caller) -> "Catalog":
        return self._scanner.catalog(caller)

    def scan(self, caller: Caller, digest: str, scans: Sequence["Scan"], max_bytes: int) -> "Scanned | Catalog":
        return self._scanner.scan(caller, digest, scans, max_bytes)

    def pause(self, seconds: float) -> None:
        self._runtime.post.pause(seconds)

    def standing(self) -> Standing:
        return Standing(self._generation(), self._runtime.post.marks())

    def take(self, name: str) -> Part:
        with self._parts_lock:
            self._drop(name)
            self._runtime.history.snapshot(name)
            return self._part(name)

    def drop(self, name: str) -> None:
        with self._parts_lock:
            self._drop(name)

    def check(self, name: str, expected: Part) -> None:
        """Raises unless the part is whole, and fits today's code."""
        path = self._runtime.history.snapshots.get(name).path
        state = restoring.state_of_snapshot(self._engine, path)
        if (state.tx, state.schema.region) != (expected.tx, self._engine.module.config.region):
            message = f"{name} is not the file that was written: it is of another region or transaction."
            raise ConstraintViolation("wrong_snapshot", message, "Put the right file back, or use another snapshot.")
        migrate.bring_forward(self._engine, state, f"snapshot {name}")

    def restore(self, name: str, old: str, new: str, undo: str | None) -> int:
        """From the generation `old` to `new`, unless it is there already. The state that ends is kept as `undo`."""
        with self._parts_lock:
            if (generation := self._generation()) == new:
                self._engine.wait_durable(tx := self._engine.last_tx)
                return tx
            if generation != old:
                raise ConstraintViolation("other_generation", "Another restore came first.", "Run this one again.")
            if undo is not None:
                self._drop(undo)  # A try that was cut short may have left one, and calls have gone on since.
            with self._holding_calls():
                restored = self._runtime.history.restore(name, None, generation=new, undo_name=undo)
            self._engine.post_bell.ring()
            return restored.tx

    def find(self, name: str) -> Part | None:
        with suppress(NotFound):
            return self._part(name)
        return None

    def export(self, target: str) -> Exported:
        return self._world.export(target)

    def _generation(self) -> str:
        with self._engine.viewing() as work:
            return generation_of(work)

    def _part(self, name: str) -> Part:
        snapshot = self._runtime.history.snapshots.get(name)
        return Part(snapshot.tx or 0, snapshot.bytes)

    def _drop(self, name: str) -> None:
        with suppress(NotFound):
            self._runtime.history.snapshots._delete(name)
