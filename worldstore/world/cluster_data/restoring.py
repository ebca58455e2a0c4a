"""Putting every region back to one snapshot.

Each region passes from one generation to the next in one durable step, and deals only with regions of its own. So a
restore that stops half-way leaves two groups that cannot reach each other, and nothing that was sent in the old
generation can arrive in the new.

In that same step a region keeps the state that ends. All that it ever received had been sent before the sender's own
last state, so those files are together a snapshot too, with no pause, and with every call that was acknowledged.
"""

import uuid
from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import dataclass
from itertools import count

from msgspec.structs import replace

from worldstore.engine.regions.asking import Ask, Request, ask_all
from worldstore.errors import ConstraintViolation, Error
from worldstore.world.cluster_data.manifests import Key, Manifests, Marker


@dataclass(frozen=True)
class ClusterRestored:
    snapshot: str
    regions: dict[int, int]
    """A transaction of each region that has the restore in it."""
    undo: str | None
    """The snapshot of what was replaced. There is none if the regions were not of one generation."""


def restore(manifests: Manifests, regions: Sequence[int], ask: Ask, name: str, now: int) -> ClusterRestored:
    with manifests.alone():
        key = manifests.find(name)
        parts = manifests.read(key).parts
        if sorted(parts) != sorted(regions):
            message = f"The snapshot {name} is of the regions {sorted(parts)}, and the cluster has {sorted(regions)}."
            raise ConstraintViolation("other_regions", message, "List the same regions in world.toml.")
        standings = ask_all(ask, dict.fromkeys(regions, Request("standing")))
        old = {region: standing.generation for region, standing in standings.items()}
        marker = _marker(manifests, key, old, now)
        waiting = [region for region in regions if old[region] != marker.generation]
        ask_all(ask, {region: Request("check", key.part, parts[region]) for region in waiting})
        manifests.mark(marker)
        try:
            return _carry_out(manifests, ask, marker, old)
        except Error as cause:
            error = copy(cause)
            error.hint = f"{cause.hint or ''} The restore is not finished: run it again.".lstrip()
            raise error from None


def _marker(manifests: Manifests, key: Key, generations: Mapping[int, str], now: int) -> Marker:
    """Another snapshot may take the place of one that was cut short. What there is to undo stays the same."""
    if (marker := manifests.marker()) is not None:
        return marker if marker.snapshot == key else replace(marker, snapshot=key, generation=uuid.uuid4().hex)
    origin, *others = set(generations.values())
    undo = next(filter(manifests.is_free, (f"before-restore-{number}" for number in count(1))))
    return Marker(key, uuid.uuid4().hex, now, None if others else origin, Key.new(undo))


def _carry_out(manifests: Manifests, ask: Ask, marker: Marker, old: Mapping[int, str]) -> ClusterRestored:
    requests = {
        region: Request(
            "restore", marker.snapshot.part, was, marker.generation, marker.undo.part if was == marker.origin else None
        )
        for region, was in old.items()
    }
    transactions = ask_all(ask, requests)
    kept = ask_all(ask, dict.fromkeys(old, Request("find", marker.undo.part)))
    if undoable := all(kept.values()):
        manifests.accept(marker.undo, marker.created, kept)
    else:
        manifests.begin(marker.undo)
    manifests.unmark()
    return ClusterRestored(marker.snapshot.name, transactions, marker.undo.name if undoable else None)
