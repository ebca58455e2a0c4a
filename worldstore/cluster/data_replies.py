"""The JSON forms that the gateway's routes and the commands share."""

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

from worldstore.declare.json_form import time_to_json
from worldstore.declare.values import to_micros
from worldstore.history.export import Exported
from worldstore.world.cluster_data import ClusterData, ClusterRestored, ClusterSnapshot


def snapshot_to_json(snapshot: ClusterSnapshot) -> dict[str, Any]:
    created = snapshot.created and time_to_json(to_micros(snapshot.created))
    return {**asdict(snapshot), "created": created, "regions": _by_text(snapshot.regions)}


def snapshots_to_json(data: ClusterData) -> dict[str, Any]:
    return {"snapshots": list(map(snapshot_to_json, data.snapshots())), "restoring": data.unfinished_restore()}


def restored_to_json(restored: ClusterRestored) -> dict[str, Any]:
    return {**asdict(restored), "regions": _by_text(restored.regions)}


def exported_to_json(exported: Mapping[int, Exported]) -> dict[str, Any]:
    return {"regions": {str(region): asdict(each) for region, each in exported.items()}}


def _by_text(regions: Mapping[int, int]) -> dict[str, int]:
    return {str(region): tx for region, tx in regions.items()}
