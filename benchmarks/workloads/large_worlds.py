"""Opening a large world, the memory that it takes, and how its costs grow with its size."""

import gc
import json
import shutil
import sqlite3
import subprocess
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from time import perf_counter

import numpy as np

from benchmarks import crowd
from benchmarks.measuring import FULL, BenchmarkFailed, Findings, Peer, Plan, Round, Sample, Study, Workload

ENTITIES = 1_000_000
RAW_BYTES = (8 + 24) + (8 + 24) + (8 + 8) + (8 + 1) + (8 + 8 + len("boar"))
"""An entity's share of the five tables in Arrow: an id and the fields in each, and for the string an offset too."""
MAX_TIMES_RAW = 2.5
PEAK_BYTES_PER_ENTITY = 600
"""What a process needs, with room to spare, while it spawns."""
MAX_SLOWING = 2
_MEMORY_INFO = Path("/proc/meminfo")
_TIMES = {
    "spawn (ms)": ("spawn", "ready", 1e3),
    "open (ms)": ("open", "ready", 1e3),
    "one durable call (µs)": ("open", "call", 1e6),
    "a call with a radius query (µs)": ("open", "query", 1e6),
    "checkpoint (ms)": ("open", "checkpoint", 1e3),
}


@contextmanager
def _worldstore(folder: Path) -> Iterator[Round]:
    data, points, random = folder / "world", crowd.points_of(ENTITIES), np.random.default_rng(3)
    with crowd.open_crowd(data) as world:
        crowd.spawn(world, points)

    def run(seconds: float) -> Sample:
        """Checking and closing are not timed."""
        opened, elapsed, until = 0, 0.0, perf_counter() + seconds
        while not opened or perf_counter() < until:
            x, _, z = points[random.integers(ENTITIES)].tolist()
            started = perf_counter()
            with crowd.open_crowd(data) as world:
                hits = world.call(crowd.look, x=x, z=z)
                opened, elapsed = opened + 1, elapsed + perf_counter() - started
                crowd.check_hits(points, x, z, hits)
                if opened == 1:
                    crowd.check_sums(world, ENTITIES, 0)
            del world
            gc.collect()
        return Sample(opened * ENTITIES / elapsed)

    yield run


@contextmanager
def _sqlite(folder: Path) -> Iterator[Round]:
    """One wide table, so that Python makes one tuple for an entity and not five."""
    path, points = folder / "world.sqlite", crowd.points_of(ENTITIES)
    with closing(sqlite3.connect(path)) as database, database:
        database.execute(
            "create table entity (id integer primary key, x real, y real, z real, vx real, vy real, vz real,"
            " health integer, max_health integer, team integer, asset text)"
        )
        database.executemany("insert into entity values (null, ?, ?, ?, 0, 0, 0, 10, 10, 1, 'boar')", points.tolist())

    def run(seconds: float) -> Sample:
        gc.disable()  # It would only slow the making of so many tuples.
        try:
            started = perf_counter()
            with closing(sqlite3.connect(path)) as database:
                rows = database.execute("select * from entity").fetchall()
                elapsed = perf_counter() - started
        finally:
            gc.enable()
        if [row[1] for row in rows] != points[:, 0].tolist() or rows[-1][4:] != (0, 0, 0, 10, 10, 1, "boar"):
            raise BenchmarkFailed("SQLite does not have every entity.")
        return Sample(len(rows) / elapsed)

    yield run


def _in_fresh_process(step: str, data: Path, count: int) -> dict[str, float]:
    command = [sys.executable, "-m", "benchmarks.crowd", step, str(data), str(count)]
    done = subprocess.run(command, capture_output=True, text=True, cwd=Path(__file__).parents[2], check=False)
    if done.returncode:
        raise BenchmarkFailed(f"The process that was to {step} {count:,} entities failed.\n{done.stderr}")
    return dict(json.loads(done.stdout))


def _spawn_and_open(folder: Path, count: int) -> dict[str, dict[str, float]]:
    found = {step: _in_fresh_process(step, folder / "crowd", count) for step in ("spawn", "open")}
    shutil.rmtree(folder / "crowd")
    return found


def _unmeasurable(count: int) -> str | None:
    if not (crowd.STATUS.exists() and _MEMORY_INFO.exists()):
        return "not measured, since memory is read from Linux's /proc"
    lines = dict(line.split(":") for line in _MEMORY_INFO.read_text().splitlines())
    available, needed = int(lines["MemAvailable"].split()[0]) << 10, count * PEAK_BYTES_PER_ENTITY
    if available < needed:
        return f"not measured, since it needs {needed / 1e9:.1f} GB of memory and {available / 1e9:.1f} are free"
    return None


def _memory(plan: Plan, folder: Path) -> Findings:
    if reason := _unmeasurable(ENTITIES):
        return Findings({reason: None}, met=False)
    found = _spawn_and_open(folder, ENTITIES)
    sizes = {
        f"after {doing}{more} (bytes)": found[step][key] / ENTITIES
        for step, doing in (("spawn", "spawning"), ("open", "opening"))
        for key, more in (("ready_bytes", ""), ("used_bytes", ", calls, a checkpoint and SQL"))
    }
    times = max(sizes.values()) / RAW_BYTES
    figures = {"raw columns (bytes)": RAW_BYTES, **sizes, "the most, as a share of raw (%)": 100 * times}
    return Findings({**figures}, met=times <= MAX_TIMES_RAW)


def _scaling(plan: Plan, folder: Path) -> Findings:
    counts = [ENTITIES // 10, ENTITIES, *([10 * ENTITIES] if plan == FULL else [])]
    reasons = {count: _unmeasurable(count) for count in counts}
    found = {count: _spawn_and_open(folder, count) for count in counts if not reasons[count]}
    figures: dict[str, float | None] = {}
    for label, (step, key, scale) in _TIMES.items():
        figures |= {f"{label}, {count:,}": each[step][key] * scale for count, each in found.items()}
    for count, each in found.items():
        figures[f"memory, opened and used (MB), {count:,}"] = each["open"]["used_bytes"] / 1e6
    figures |= {f"{count:,}: {reason}": None for count, reason in reasons.items() if reason}
    calls = [[each["open"][key] for each in found.values()] for key in ("call", "query")]
    return Findings(figures, met=len(found) > 1 and all(max(each) <= MAX_SLOWING * each[0] for each in calls))


WORKLOADS: list[Workload | Study] = [
    Workload(
        name="opening",
        description="Entities opened: a million of five components, until a call with a radius query has returned",
        target_ratio=3,
        ours=_worldstore,
        peers=[Peer("Python sqlite3, fetchall of one wide table", _sqlite)],
    ),
    Study(
        name="memory",
        description="Resident memory for each of a million five-component entities, in a fresh process",
        target=f"at most {MAX_TIMES_RAW}x the raw columns",
        run=_memory,
    ),
    Study(
        name="scaling",
        description="Time and memory by the number of entities, at one density, each in a fresh process",
        target=f"a call or a query takes at most {MAX_SLOWING}x its time in the smallest world",
        run=_scaling,
    ),
]
