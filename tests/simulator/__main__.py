"""The soak: `python -m tests.simulator --seconds N [--seed S]` runs one seed after another."""

import argparse
import itertools
import secrets
import sys
import tempfile
import time
import traceback
from collections import Counter
from pathlib import Path

from tests.simulator.outbox_simulation import OutboxSimulation
from tests.simulator.simulation import Failure, Simulation


def main(arguments=None):
    parser = argparse.ArgumentParser(prog="python -m tests.simulator", description="Crash a world, again and again.")
    parser.add_argument(
        "--seconds", type=float, default=60, help="start no seed after this long; the first always runs"
    )
    parser.add_argument("--seed", type=int, default=secrets.randbelow(10**9), help="the first; by default a random one")
    options = parser.parse_args(arguments)
    started, seen = time.monotonic(), Counter()
    with tempfile.TemporaryDirectory(prefix="worldstore-simulator-") as scratch:
        for seed in itertools.count(options.seed):
            try:
                seen += (
                    (OutboxSimulation if seed % 5 == 4 else Simulation)(seed, Path(scratch).resolve() / "run")
                    .run()
                    .seen
                )
            except Failure as failure:
                traceback.print_exception(failure.__cause__)
                print(f"{failure}\nRepeat it with: make soak SEED={seed} SECONDS=0")
                return 1
            seconds = time.monotonic() - started
            print(f"Seed {seed} passed. {seen['crash points']} crash points in {seconds:.0f} s.", flush=True)
            if seconds >= options.seconds:
                break
    for name, count in sorted(seen.items()):
        print(f"{count:>8}  {name}")
    return 0


if __name__ == "__main__":
    sys.exit(main())
