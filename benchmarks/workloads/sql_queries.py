"""SQL over a million live entities, against DuckDB on its own tables. NumPy knows every answer."""

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from pathlib import Path
from time import perf_counter
from typing import Any, NamedTuple

import duckdb
import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

import worldstore as ws
from benchmarks.measuring import BenchmarkFailed, Peer, Round, Sample, Workload
from benchmarks.workloads import spawning
from benchmarks.workloads.spawning import Health, Position, Team
from worldstore.tables.grid import chunks_of

CHUNK_SIZE = 32
TEAMS = 8
MAXIMA = 100
TICK_SECONDS = 0.05
WRITES_PER_TICK = 500
ROUND_SHARE = 0.25
"""Six rows of three sides would take too long in whole rounds."""

Rows = list[tuple[Any, ...]]
Ids = NDArray[np.int64]


@ws.reducer
def heal(tx: ws.Transaction, entity: ws.Entity) -> None:
    health = tx.get(entity, Health)
    tx.set(entity, Health(health.current + 1, health.maximum))


@ws.reducer
def drain(tx: ws.Transaction, source: ws.Entity, target: ws.Entity) -> None:
    for entity, change in ((source, -1), (target, 1)):
        health = tx.get(entity, Health)
        tx.set(entity, Health(health.current + change, health.maximum))


class Model:
    """Entities 1 and 2 share a team and a maximum, and so on. So a whole `drain` within a pair changes no answer."""

    def __init__(self) -> None:
        random, count = np.random.default_rng(2), spawning.ENTITIES
        self.ids = np.arange(1, count + 1, dtype=np.uint64)
        self.points = spawning.scattered_points()
        self.chunks = chunks_of(0, self.points[:, 0], self.points[:, 2], CHUNK_SIZE)
        self.team = random.integers(0, TEAMS, count // 2, np.uint8).repeat(2)
        self.maximum = random.integers(0, MAXIMA, count // 2, np.int32).repeat(2)
        self.current = random.integers(0, MAXIMA, count, np.int32)
        cells = self.team.astype(int) * MAXIMA + self.maximum
        self._counts, self._sums = (
            np.bincount(cells, weights, TEAMS * MAXIMA).astype(int).reshape(TEAMS, MAXIMA)
            for weights in (None, self.current)
        )
        self._by_chunk = np.argsort(self.chunks, kind="stable")
        self._sorted_chunks = self.chunks[self._by_chunk]

    def heal(self, row: int) -> None:
        self._sums[self.team[row], self.maximum[row]] += 1

    def aggregate(self, row: int) -> tuple[int, Rows]:
        least = row % (MAXIMA // 2)
        return least, [(self._counts[:, least:].sum(), self._sums[:, least:].sum())]

    def join(self, row: int) -> tuple[int, Rows]:
        least = row % (MAXIMA // 2)
        return least, list(zip(range(TEAMS), self._counts[:, least:].sum(1), self._sums[:, least:].sum(1), strict=True))

    def entity(self, row: int) -> tuple[int, Rows]:
        return row + 1, [(row + 1, *self.points[row])]

    def chunk(self, row: int) -> tuple[int, Rows]:
        chunk = self.chunks[row]
        rows = self._by_chunk[
            self._sorted_chunks.searchsorted(chunk) : self._sorted_chunks.searchsorted(chunk, "right")
        ]
        return int(chunk), list(zip((rows + 1).tolist(), *self.points[rows].T.tolist(), strict=True))


class Query(NamedTuple):
    sql: str
    case: Callable[[Model, int], tuple[int, Rows]]
    """From a random row, a parameter and the sorted answer."""
    indexed: str | None = None
    """The column of `position` that the peer indexes."""


AGGREGATE = Query("select count(*), sum(current) from health where maximum >= ?", Model.aggregate)
JOIN = Query(
    "select number, count(*), sum(current) from health join team using (entity_id) where maximum >= ? group by number",
    Model.join,
)
BY_ENTITY = Query('select entity_id, x, y, z from "position" where entity_id = ?', Model.entity, "entity_id")
BY_CHUNK = Query('select entity_id, x, y, z from "position" where chunk_index = ?', Model.chunk, "chunk_index")


class Database(NamedTuple):
    ask: Callable[[int], pa.Table | Rows]
    drain: Callable[[Ids, Ids], None]
    heal: Callable[[int], None] | None = None


Opener = Callable[[Model, Query, Path], AbstractContextManager[Database]]


@contextmanager
def _worldstore(model: Model, query: Query, folder: Path) -> Iterator[Database]:
    def drain_all(sources: Ids, targets: Ids) -> None:
        pairs = zip(sources.tolist(), targets.tolist(), strict=True)
        for error in filter(None, world.call_many([("drain", {"source": s, "target": t}) for s, t in pairs])):
            raise BenchmarkFailed(f"worldstore refused a write: {error}")

    with ws.World.open(ws.Module(Position, Health, Team, heal, drain), folder / "world") as world:
        with world.transaction() as tx:
            tx.spawn_many(None, len(model.ids), Position(), Health(), Team(), at=model.points)
            _, health, team = tx.columns(Health, Team)
            health.current[:], health.maximum[:], team.number[:] = model.current, model.maximum, model.team
        world.checkpoint()  # The one that the spawn sets off would otherwise run into the rounds.
        yield Database(lambda value: world.sql(query.sql, [value]), drain_all, lambda id: world.call("heal", entity=id))


@contextmanager
def _duckdb(model: Model, query: Query, folder: Path, *, prepared: bool) -> Iterator[Database]:
    """In memory. It is spared the write before each query, which could only slow its scans."""

    def drain_all(sources: Ids, targets: Ids) -> None:
        ids, changes = (
            np.concatenate([sources, targets]).astype(np.uint64),
            np.array([-1, 1], np.int32).repeat(len(sources)),
        )
        writer.register("changes", pa.table({"id": ids, "change": changes}))
        writer.execute("update health set current = current + change from changes where entity_id = id")

    tables = {
        "position": dict(zip("xyz", model.points.T, strict=True), chunk_index=model.chunks),
        "health": {"current": model.current, "maximum": model.maximum},
        "team": {"number": model.team},
    }
    with duckdb.connect() as database, database.cursor() as writer:
        for name, columns in tables.items():
            database.from_arrow(pa.table({"entity_id": model.ids, **columns})).create(name)
        if query.indexed:
            database.execute(f'create index by_key on "position" ({query.indexed})')
        database.execute(f"prepare query as {query.sql}")
        if prepared:
            yield Database(lambda value: database.execute(f"execute query({value})").fetchall(), drain_all)
        else:
            yield Database(lambda value: database.execute(query.sql, [value]).fetchall(), drain_all)


@contextmanager
def _writing(database: Database, pairs: int) -> Iterator[None]:
    def write() -> None:
        random, due = np.random.default_rng(4), perf_counter()
        while not stop.wait(max(0, due - perf_counter())):
            sources = 2 * random.choice(pairs, WRITES_PER_TICK, replace=False) + 1
            database.drain(sources, sources + 1)
            due += TICK_SECONDS

    stop = threading.Event()
    with ThreadPoolExecutor(1) as pool:
        writer = pool.submit(write)
        try:
            yield
        finally:
            stop.set()
        writer.result()


def _as_rows(result: pa.Table | Rows) -> Rows:
    return (
        result if isinstance(result, list) else list(zip(*(each.to_pylist() for each in result.columns), strict=True))
    )


@contextmanager
def _side(opener: Opener, query: Query, loaded: bool, folder: Path) -> Iterator[Round]:
    def run(seconds: float) -> Sample:
        """Only the queries' time counts, until their rows are Python values."""
        times: list[float] = []
        end = perf_counter() + seconds * ROUND_SHARE
        while not times or perf_counter() < end:
            row = int(random.integers(len(model.ids)))
            if database.heal and not loaded and not query.indexed:
                database.heal(row + 1)
                model.heal(row)
            value, expected = query.case(model, row)
            started = perf_counter()
            rows = _as_rows(database.ask(value))
            times.append(perf_counter() - started)
            if sorted(rows) != expected:
                raise BenchmarkFailed(f"A wrong answer to {query.sql}, with {value}.")
        return Sample(len(times) / sum(times), p99_ms=1000 * float(np.percentile(times, 99)))

    def run_loaded(seconds: float) -> Sample:
        with _writing(database, len(model.ids) // 2):
            return run(seconds)

    model, random = Model(), np.random.default_rng(3)
    with opener(model, query, folder) as database:
        yield run_loaded if loaded else run


def _workload(name: str, what: str, query: Query, target: float | None, *, loaded: bool = False) -> Workload:
    return Workload(
        name=f"sql-{name}",
        description=f"SQL over a million entities: {what}",
        target_ratio=target,
        ours=partial(_side, _worldstore, query, loaded),
        peers=[
            Peer(f"DuckDB, {how}", partial(_side, partial(_duckdb, prepared=prepared), query, loaded))
            for how, prepared in (("PREPARE and EXECUTE", True), ("bound parameters", False))
        ],
    )


_LOAD = f"beside {WRITES_PER_TICK / TICK_SECONDS:,.0f} writes a second"
WORKLOADS = [
    _workload("aggregate", "an aggregate, just after a write", AGGREGATE, 1 / 1.5),
    _workload("join", "a join of two tables, just after a write", JOIN, 1 / 2),
    _workload("aggregate-loaded", f"an aggregate, {_LOAD}", AGGREGATE, None, loaded=True),
    _workload("join-loaded", f"a join of two tables, {_LOAD}", JOIN, None, loaded=True),
    _workload("by-entity", "a look-up by entity id", BY_ENTITY, 1),
    _workload("by-chunk", "a look-up by chunk", BY_CHUNK, 1),
]
