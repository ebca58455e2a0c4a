"""Whether loading stays linear: archetypes per second among 5,000 files, against the same among 500."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import worldstore as ws
from benchmarks.measuring import BenchmarkFailed, Peer, Round, Sample, Workload
from benchmarks.workloads.spawning import COMPONENTS

FEW, MANY = 500, 5000
MOST_TIMES_AS_LONG = 12

_FILE = """Archetype(
    id: "bench:kind{number}",
    parent: {parent},
    tags: ["beast"],
    components: {{
        "position": (),
        "health": (maximum: {number}),
        "sprite": (asset: "creatures/kind{number}"),
    }},
    variants: [
        (id: "elite", when: Some(Chance(0.1)), priority: 1, patch: {{"team": (number: 2)}}),
        (id: "common"),
    ],
)
"""


@contextmanager
def _loading(count: int, folder: Path) -> Iterator[Round]:
    """Each archetype is a file, in a tree of inheritance in which a parent has four children."""
    static_data = folder / str(count)
    (static_data / "archetypes").mkdir(parents=True)
    for number in range(count):
        parent = f'"bench:kind{(number - 1) // 4}"' if number else "None"
        (static_data / "archetypes" / f"kind{number}.ron").write_text(_FILE.format(number=number, parent=parent))
    module = ws.Module(COMPONENTS, static_data=static_data)

    def run(seconds: float) -> Sample:
        loads, started = 0, time.perf_counter()
        while (elapsed := time.perf_counter() - started) < seconds:
            with ws.World.memory(module) as world:
                last = world.explain(f"bench:kind{count - 1}#elite")["components"]
            if (last["health"]["maximum"], last["team"]["number"]) != (count - 1, 2):
                raise BenchmarkFailed("An archetype did not resolve as it was written.")
            loads += 1
        return Sample(loads * count / elapsed)

    yield run


WORKLOADS = [
    Workload(
        name="archetype-loading",
        description=f"Loading {MANY:,} archetype files, in at most {MOST_TIMES_AS_LONG} times the time of {FEW}",
        target_ratio=MANY / FEW / MOST_TIMES_AS_LONG,
        ours=partial(_loading, MANY),
        peers=[Peer(f"worldstore, {FEW} files", partial(_loading, FEW))],
    )
]
