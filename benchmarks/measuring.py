"""Running a workload's two sides in turns, so that a change in the machine's speed falls on both."""

from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack
from dataclasses import dataclass, field
from pathlib import Path


class BenchmarkFailed(Exception):
    """A side gave a wrong result, or stopped working. No figure is reported."""


class PeerMissing(Exception):
    """The peer cannot run on this machine."""


@dataclass(frozen=True)
class Plan:
    rounds: int
    round_seconds: float
    warm_up_seconds: float


FULL = Plan(rounds=7, round_seconds=3, warm_up_seconds=1)
QUICK = Plan(rounds=3, round_seconds=0.4, warm_up_seconds=0.2)


@dataclass(frozen=True)
class Sample:
    per_second: float
    generator_cpu: float | None = None
    """The share of one core that the load generator took. Near 1, it is what was measured."""


Round = Callable[[float], Sample]
"""Does the work for about that many seconds."""
Side = Callable[[Path], AbstractContextManager[Round]]
"""Sets up in a folder. On leaving, it checks what all its rounds left there."""


@dataclass(frozen=True)
class Workload:
    name: str
    description: str
    peer_name: str
    target_ratio: float
    ours: Side
    peer: Side


@dataclass
class Row:
    workload: Workload
    ours: list[Sample] = field(default_factory=list)
    peer: list[Sample] = field(default_factory=list)
    not_measured: str | None = None
    """Why the peer has no samples."""


@dataclass(frozen=True)
class Findings:
    figures: dict[str, float | None]
    """By a label that has the unit. None where the run was too short to give one."""
    met: bool


@dataclass(frozen=True)
class Study:
    """A workload with no peer: one unbroken run, as long as a side's rounds together."""

    name: str
    description: str
    target: str
    run: Callable[[Plan, Path], Findings]


def measure(workload: Workload, plan: Plan, folder: Path) -> Row:
    row = Row(workload)
    with ExitStack() as stack:
        sides = [(stack.enter_context(workload.ours(folder)), row.ours)]
        try:
            sides.append((stack.enter_context(workload.peer(folder)), row.peer))
        except PeerMissing as reason:
            row.not_measured = str(reason)
        for run, _ in sides:
            run(plan.warm_up_seconds)
        for _ in range(plan.rounds):
            for run, samples in sides:
                samples.append(run(plan.round_seconds))
            sides.reverse()
    return row
