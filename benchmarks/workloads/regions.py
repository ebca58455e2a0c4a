"""One region against two, on Ray. That probes outside addresses, so it runs where there is only loopback."""

import json
import subprocess
import sys
from dataclasses import asdict
from importlib.util import find_spec
from pathlib import Path

from benchmarks.measuring import FULL, BenchmarkFailed, Findings, Plan, Study
from benchmarks.servers import ROOT
from tests.cluster.isolation import namespace
from worldstore.server.tokens import ADMIN_TOKEN_VARIABLE

MANY = 8
"""Regions in one more cluster of the full run, to show how the upkeep grows."""


def _regions(plan: Plan, folder: Path) -> Findings:
    if find_spec("ray") is None:
        return Findings({}, None, "Ray is not installed: pip install -e '.[cluster]'")
    arguments = [json.dumps(asdict(plan)), str(folder), str(MANY if plan == FULL else 0)]
    with namespace() as (prefix, environment):
        environment.pop(ADMIN_TOKEN_VARIABLE, None)
        command = [*prefix, sys.executable, "-m", "benchmarks.regions", *arguments]
        # In a group of its own it gets one signal, from here, and no second one while it stops its clusters.
        with subprocess.Popen(command, cwd=ROOT, env=environment, stdout=subprocess.PIPE, process_group=0) as process:
            try:
                printed, _ = process.communicate()
            finally:
                process.terminate()
                process.wait()
    if process.returncode:
        raise BenchmarkFailed("The run of the regions ended with the error above.")
    return Findings(**json.loads(printed))


WORKLOADS = [Study("regions", "Regions on Ray: one against two, and what each operation costs", None, _regions)]
