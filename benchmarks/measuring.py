"""Running a workload's sides in turns, so that a change in the machine's speed falls on both."""

from collections.abc import Callable, Sequence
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


FULL = Plan(rounds=5, round_seconds=2, warm_up_seconds=1)
QUICK = Plan(rounds=3, round_seconds=0.4, warm_up_seconds=0.2)


@dataclass(frozen=True)
class Sample:
    per_second: float
    generator_cpu: float | None = None
    """The share of one core that the load generator took. Near 1, it is what was measured."""
    p99_ms: float | None = None
    """Of one operation's time, where that is reported."""


Round = Callable[[float], Sample]
"""Does the work for about that many seconds."""
Side = Callable[[Path], AbstractContextManager[Round]]
"""Sets up in a folder. On leaving, it checks what all its rounds left there."""


@dataclass(frozen=True)
class Peer:
    name: str
    side: Side
    counts: bool = True
    """The ratio is to the fastest of those that count. The others are only reported."""


@dataclass(frozen=True)
class Workload:
    name: str
    description: str
    target_ratio: float | None
    """With `None`, the ratio is only reported."""
    ours: Side
    peers: Sequence[Peer]


@dataclass
class Measured:
    samples: list[Sample] = field(default_factory=list)
    not_measured: str | None = None
    """Why a peer has no samples."""


@dataclass
class Row:
    workload: Workload
    ours: Measured
    peers: list[Measured]


@dataclass(frozen=True)
class Findings:
    figures: dict[str, float | None]
    """By a label that has the unit. None where the run was too short to give one."""
    met: bool | None
    """None where there is no target."""
    not_measured: str | None = None
    """Why there are no figures."""


@dataclass(frozen=True)
class Study:
    """A workload with no peer: one unbroken run, as long as a side's rounds together."""

    name: str
    description: str
    target: str | None
    run: Callable[[Plan, Path], Findings]


def measure(workload: Workload, plan: Plan, folder: Path) -> Row:
    row = Row(workload, Measured(), [Measured() for _ in workload.peers])
    with ExitStack() as stack:
        sides = []
        for peer, measured in zip(workload.peers, row.peers, strict=True):
            try:
                sides.append((stack.enter_context(peer.side(folder)), measured.samples))
            except PeerMissing as reason:
                measured.not_measured = str(reason)
        # Last: a peer may take minutes to install, and a server drops connections that are silent for so long.
        sides.insert(0, (stack.enter_context(workload.ours(folder)), row.ours.samples))
        for run, _ in sides:
            run(plan.warm_up_seconds)
        for _ in range(plan.rounds):
            for run, samples in sides:
                samples.append(run(plan.round_seconds))
            sides.reverse()
    return row
