"""The command line."""

import argparse
import importlib
import json
import pkgutil
import signal
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from benchmarks import report, workloads
from benchmarks.measuring import FULL, QUICK, BenchmarkFailed, Study, Workload, measure

WORKLOADS: dict[str, Workload | Study] = {
    workload.name: workload
    for module in pkgutil.iter_modules(workloads.__path__)
    for workload in importlib.import_module(f"{workloads.__name__}.{module.name}").WORKLOADS
}


def parse_arguments(words: Sequence[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m benchmarks", description="Measure worldstore beside its peers.")
    parser.add_argument("--quick", action="store_true", help="fewer and shorter rounds")
    parser.add_argument("--json", action="store_true", help="print JSON, with every round's figure")
    parser.add_argument("--only", action="append", choices=WORKLOADS, help="run this workload; may be repeated")
    # Not the system's temporary folder, which is often in memory, where an fsync costs nothing.
    default = Path(__file__).parent.parent / "build"
    parser.add_argument("--folder", type=Path, default=default, help="a folder on the disk to measure (default: build)")
    return parser.parse_args(words)


def main(words: Sequence[str]) -> None:
    arguments = parse_arguments(words)
    plan = QUICK if arguments.quick else FULL
    rows, studies = [], []
    try:
        arguments.folder.mkdir(parents=True, exist_ok=True)
        for name in arguments.only or WORKLOADS:
            print(f"Measuring {name}...", file=sys.stderr)
            with tempfile.TemporaryDirectory(prefix="benchmark-", dir=arguments.folder) as folder:
                if isinstance(workload := WORKLOADS[name], Study):
                    studies.append((workload, workload.run(plan, Path(folder).absolute())))
                else:
                    rows.append(measure(workload, plan, Path(folder).absolute()))
    except (BenchmarkFailed, OSError) as error:
        sys.exit(f"The benchmark failed: {error}")
    except KeyboardInterrupt:
        sys.exit("The benchmark was stopped.")
    results = report.to_json(rows, plan, studies)
    print(json.dumps(results, indent=2) if arguments.json else report.to_text(results))


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the servers are stopped too
    main(sys.argv[1:])
