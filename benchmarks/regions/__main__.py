"""`python -m benchmarks.regions PLAN FOLDER MANY` prints the findings as JSON. It starts no Ray outside a namespace."""

import json
import signal
import sys
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from statistics import median

from benchmarks.measuring import BenchmarkFailed, Findings, Peer, Plan, Round, Side, Workload, measure
from benchmarks.regions.cluster import Banks, running_banks
from benchmarks.regions.payments import Mix
from benchmarks.regions.traffic import Spent, one_at_a_time, over_http, over_websockets, transfer_latency
from benchmarks.regions.upkeep import upkeep
from tests.cluster.isolation import why_not_isolated

LOCAL, SOME, MESSAGES, CARAVANS = Mix(), Mix(messages=9, caravans=1), Mix(messages=100), Mix(caravans=100)
WAYS: dict[str, Callable[[Banks, Mix, Path], AbstractContextManager[Round]]] = {
    "WebSockets": over_websockets,
    "HTTP": over_http,
    "HTTP through the gateway": partial(over_http, gateway=True),
}


def run(plan: Plan, folder: Path, many: int) -> dict[str, float]:
    """With `many`, the upkeep of that many regions is measured too."""
    figures: dict[str, float] = {}

    def note(heading: str, found: Mapping[str, float]) -> None:
        figures.update({f"{heading}: {label}": value for label, value in found.items()})

    def compare(heading: str, sides: Mapping[str, Side], length: float = 0.5) -> None:
        shorter = replace(plan, round_seconds=plan.round_seconds * length, warm_up_seconds=plan.warm_up_seconds / 4)
        for name, found in _take_turns(sides, shorter, folder).items():
            note(f"{heading}, {name}", found)

    with running_banks(1, folder) as one:
        note("1 region", upkeep(one, plan))
        with running_banks(2, folder) as two:
            note("2 regions", upkeep(two, plan))
            note("A lone transfer", transfer_latency(two, plan.round_seconds * 2))
            lone = {"staying": LOCAL, "with a message": MESSAGES, "with a transfer": CARAVANS}
            compare("Lone calls", {name: partial(one_at_a_time, two, mix) for name, mix in lone.items()})
            both = {"1 region": one, "2 regions": two}
            for way, side in WAYS.items():
                for share, mix in {"none crossing": LOCAL, "a tenth crossing": SOME}.items():
                    compare(f"{way}, {share}", {name: partial(side, banks, mix) for name, banks in both.items()})
            # Calls outrun their deliveries here, so a long round would fill the outbox.
            for share, mix in {"all messages": MESSAGES, "all transfers": CARAVANS}.items():
                sides: dict[str, Side] = {name: partial(over_websockets, banks, mix) for name, banks in both.items()}
                compare(f"WebSockets, {share}", sides, length=0.2)
    if many:
        with running_banks(many, folder) as banks:
            note(f"{many} regions", upkeep(banks, plan))
    return figures


def _take_turns(sides: Mapping[str, Side], plan: Plan, folder: Path) -> dict[str, dict[str, float]]:
    first, *others = (Peer(name, side) for name, side in sides.items())
    row = measure(Workload("regions", "", None, first.side, others), plan, folder)
    return {
        name: _medians([sample for sample in measured.samples if isinstance(sample, Spent)])
        for name, measured in zip(sides, [row.ours, *row.peers], strict=True)
    }


def _medians(rounds: list[Spent]) -> dict[str, float]:
    rates, batch = [each.per_second for each in rounds], median(each.batch for each in rounds)
    return {
        "calls a second": median(rates),
        "slowest round": min(rates),
        "fastest round": max(rates),
        "load generator (% of a core)": 100 * max(each.generator_cpu or 0 for each in rounds),
        **{f"CPU of {part} (µs a call)": median(each.cpu_us[part] for each in rounds) for part in rounds[0].cpu_us},
        **({"crossings to a delivery": batch} if batch else {}),
    }


def main(plan: str, folder: str, many: str) -> None:
    try:
        reason = why_not_isolated()
        figures = {} if reason else run(Plan(**json.loads(plan)), Path(folder), int(many))
    except (BenchmarkFailed, OSError) as error:
        sys.exit(str(error))
    except KeyboardInterrupt:
        sys.exit("It was stopped.")
    print(json.dumps(asdict(Findings({**figures}, None, reason))))


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the clusters are stopped too
    main(*sys.argv[1:])
