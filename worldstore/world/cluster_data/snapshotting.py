"""Taking and deleting a snapshot of every region.

The regions are written at different moments, while calls go on. That is still one state of the cluster, provided
that no delivery is applied or settled from before the first is written until after the last. A pause brings that
about, and the regions' standings prove it, since a pause can run out, or be forgotten in a restart.
"""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

from worldstore.engine.regions.asking import Ask, Request, ask_all
from worldstore.errors import Busy, ConstraintViolation, Error
from worldstore.history.snapshots import check_name
from worldstore.world.cluster_data.desk import Part
from worldstore.world.cluster_data.manifests import ClusterSnapshot, Key, Manifests

TRIES = 3
PAUSE_SECONDS = 30.0
"""Deliveries wait no longer than this for a snapshot whose process has died."""
RENEW_SECONDS = 5.0


def create(manifests: Manifests, regions: Sequence[int], ask: Ask, name: str, now: int) -> ClusterSnapshot:
    check_name(name, "a snapshot")
    with manifests.alone():
        manifests.check_not_restoring()
        if not manifests.is_free(name):
            raise ConstraintViolation("snapshot_exists", f"There is already a snapshot {name!r}.", "Delete it first.")
        ask_all(ask, dict.fromkeys(regions, Request("standing")))  # A region that is down pauses no other.
        try:
            for _ in range(TRIES):
                manifests.begin(key := Key.new(name))
                with _paused(regions, ask):
                    parts = _take(regions, ask, key)
                if parts is not None:
                    manifests.accept(key, now, parts)
                    return manifests.describe(key)
        finally:
            _sweep(manifests, regions, ask)
    message = f"Deliveries got through during each of {TRIES} tries, so no snapshot was kept."
    raise Busy("snapshot_disturbed", message, "A region that restarts forgets its pause. Try again.")


def delete(manifests: Manifests, regions: Sequence[int], ask: Ask, name: str) -> None:
    with manifests.alone():
        key = manifests.find(name)
        if (marker := manifests.marker()) is not None and key in (marker.snapshot, marker.undo):
            manifests.check_not_restoring()
        manifests.discard(key)
        _sweep(manifests, regions, ask)


def _take(regions: Sequence[int], ask: Ask, key: Key) -> dict[int, Part] | None:
    before = ask_all(ask, dict.fromkeys(regions, Request("standing")))
    if len({standing.generation for standing in before.values()}) > 1:
        message = "The regions do not all come from the same restore."
        raise ConstraintViolation("other_generation", message, "Restore a snapshot of the cluster.")
    parts = ask_all(ask, dict.fromkeys(regions, Request("take", key.part)))
    return parts if ask_all(ask, dict.fromkeys(regions, Request("standing"))) == before else None


@contextmanager
def _paused(regions: Sequence[int], ask: Ask) -> Iterator[None]:
    pause, over = dict.fromkeys(regions, Request("pause", PAUSE_SECONDS)), threading.Event()

    def renew() -> None:
        while not over.wait(RENEW_SECONDS):
            ask(pause)

    renewer = threading.Thread(target=renew, name="worldstore-pause", daemon=True)
    renewer.start()
    try:
        ask_all(ask, pause)
        yield
    finally:
        over.set()
        renewer.join()
        ask(dict.fromkeys(regions, Request("pause", 0)))


def _sweep(manifests: Manifests, regions: Sequence[int], ask: Ask) -> None:
    """What cannot be deleted now only takes room, until the next sweep."""
    with suppress(Error, OSError):
        marker = manifests.marker()
        for key in manifests.listed("discarded"):
            if key not in manifests.listed() and (marker is None or key != marker.undo):
                ask_all(ask, dict.fromkeys(regions, Request("drop", key.part)))
                manifests.forget(key)
