"""What a cluster costs apart from calls: starting, idling, SQL and snapshots. It must not have been paid into yet."""

import time
from collections.abc import Callable
from functools import partial
from itertools import count
from statistics import median

from benchmarks.measuring import BenchmarkFailed, Plan
from benchmarks.regions import processes
from benchmarks.regions.cluster import Banks
from benchmarks.transfers import ACCOUNTS, OPENING_BALANCE


def upkeep(banks: Banks, plan: Plan) -> dict[str, float]:
    figures = {"start (s)": banks.start_seconds, **_idle(banks, plan)}
    total, names = banks.size * ACCOUNTS * OPENING_BALANCE, count()
    works: dict[str, Callable[[], None]] = {
        "SQL for one row": partial(_query, banks, "select balance from account where entity_id = 7", OPENING_BALANCE),
        "SQL for a sum": partial(_query, banks, "select sum(balance)::bigint from account", total),
        "snapshot": lambda: _snapshot(banks, f"number-{next(names)}"),
    }
    for label, work in works.items():
        figures |= {f"{label}, {what}": value for what, value in _repeat(banks, work, plan).items()}
    return figures


def _idle(banks: Banks, plan: Plan) -> dict[str, float]:
    time.sleep(plan.warm_up_seconds * 4)
    before, started = banks.cpu_seconds(), time.perf_counter()
    time.sleep(plan.round_seconds * plan.rounds)
    spent, elapsed = banks.cpu_since(before), time.perf_counter() - started
    memory = {part: sum(map(processes.resident_bytes, pids)) for part, pids in banks.pids.items()}
    return {
        **{f"idle, CPU of {part} (% of a core)": 100 * seconds / elapsed for part, seconds in spent.items()},
        **{f"idle, resident memory of {part} (MB)": size / 1e6 for part, size in memory.items()},
    }


def _repeat(banks: Banks, work: Callable[[], None], plan: Plan) -> dict[str, float]:
    work()
    before, stop_at, times = banks.cpu_seconds(), time.perf_counter() + plan.round_seconds, list[float]()
    while (started := time.perf_counter()) < stop_at or len(times) < plan.rounds:
        work()
        times.append(time.perf_counter() - started)
    spent = {f"CPU of {part} (ms)": 1000 * seconds / len(times) for part, seconds in banks.cpu_since(before).items()}
    return {"time (ms)": 1000 * median(times), **spent}


def _query(banks: Banks, query: str, expected: int) -> None:
    if (rows := banks.rows(query)) != [[expected]]:
        raise BenchmarkFailed(f"A wrong answer to {query}: {rows}")


def _snapshot(banks: Banks, name: str) -> None:
    taken = banks.ask("POST", "/v1/cluster/snapshots", {"name": name}).json()
    if len(taken["regions"]) != banks.size:
        raise BenchmarkFailed(f"A snapshot does not have every region: {taken}")
