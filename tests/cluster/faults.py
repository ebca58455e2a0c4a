"""Ways to hurt a running cluster, and to wait until it has healed."""

import os
from contextlib import contextmanager
from pathlib import Path
from signal import SIGCONT, SIGSTOP

from tests.cluster.worlds import eventually

NODE = {"num_cpus": 1, "object_store_memory": 80 << 20, "include_dashboard": False}


def status(cluster, region):
    return eventually(lambda: cluster.call(region, "status", seconds=2))


def restarted(cluster, region, before):
    """The status of the copy that follows the one whose status was `before`."""
    return eventually(lambda: (now := status(cluster, region))["pid"] != before["pid"] and now)


def drained(cluster):
    """Two equal rounds, since an entry may pass from a region not yet asked to one that has been."""

    def look():
        found = cluster.call_all("status", seconds=2).values()
        return not any(lane["backlog"] for each in found for lane in each["post"]) and [each["tx"] for each in found]

    eventually(lambda: (first := look()) and look() == first)


def has_exited(pid):
    """A process is shown as a zombie before its other threads have let go of its sockets."""
    try:
        is_zombie = Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] == "Z"
        return is_zombie and len(list(Path(f"/proc/{pid}/task").iterdir())) == 1
    except (FileNotFoundError, ProcessLookupError):
        return True


@contextmanager
def frozen(pid):
    os.kill(pid, SIGSTOP)
    try:
        yield
    finally:
        if not has_exited(pid):
            os.kill(pid, SIGCONT)


def put_on_worker(cluster, nodes, region):
    """Gives the node, which is not the head. Ray is free to restart the region elsewhere."""
    from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

    from worldstore.cluster import actors
    from worldstore.cluster.region_actor import start_region

    (worker,) = nodes.worker_nodes
    preferably = NodeAffinitySchedulingStrategy(worker.node_id, soft=True)

    def place():
        """Ray passes over a node that has only just joined."""
        if status(cluster, region)["node"] != worker.node_id:
            assert actors._stop(cluster.plan, f"region-{region}") is None
            start_region(cluster.plan, region, scheduling_strategy=preferably)
        return status(cluster, region)["node"] == worker.node_id

    eventually(place)
    return worker
