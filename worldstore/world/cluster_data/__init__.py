"""Queries, snapshots, restores and exports of all regions together. Nothing here knows how a region is reached.

`ClusterData` does them through an `Ask`, and each region answers at its `DataDesk`.
"""

from worldstore.world.cluster_data.desk import DataDesk
from worldstore.world.cluster_data.facade import ClusterData
from worldstore.world.cluster_data.manifests import ClusterSnapshot
from worldstore.world.cluster_data.restoring import ClusterRestored

__all__ = ["ClusterData", "ClusterRestored", "ClusterSnapshot", "DataDesk"]
