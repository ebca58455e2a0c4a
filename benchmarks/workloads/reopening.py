"""Opening a world with a long history, against one in the same state with a tenth of it."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from itertools import islice
from pathlib import Path
from time import perf_counter

from benchmarks.bank import Account, open_bank
from benchmarks.measuring import BenchmarkFailed, Peer, Round, Sample, Workload
from benchmarks.transfers import OPENING_BALANCE, transfers
from benchmarks.workloads.embedded_transfers import run_in_worldstore

SHORT_HISTORY = 200_000
"""Transactions."""
_PAIRS_PER_BATCH = 500


@contextmanager
def _reopening(times: int, folder: Path) -> Iterator[Round]:
    data, count = folder / f"history-{times}", SHORT_HISTORY * times
    # Each transfer is paid back, so that both sides end in the same state.
    there = list(islice(transfers(), _PAIRS_PER_BATCH))
    batch = [each for source, target, amount in there for each in ((source, target, amount), (target, source, amount))]
    with open_bank(data) as world:
        for _ in range(count // len(batch)):
            run_in_worldstore(world, batch)

    def run(seconds: float) -> Sample:
        """Closing is not timed."""
        opened, elapsed = 0, 0.0
        while elapsed < seconds:
            started = perf_counter()
            with open_bank(data) as world:
                opened, elapsed = opened + 1, elapsed + perf_counter() - started
                if (world.tx, world.get(there[0][0], Account).balance) != (count + 1, OPENING_BALANCE):
                    raise BenchmarkFailed("The world did not open as it was closed.")
        return Sample(opened / elapsed)

    yield run


WORKLOADS = [
    Workload(
        name="reopening",
        description="Opening 100,000 accounts after two million transactions",
        target_ratio=1 / 1.5,
        ours=partial(_reopening, 10),
        peers=[Peer("worldstore, after a tenth of them", partial(_reopening, 1))],
    )
]
