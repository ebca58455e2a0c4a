"""The test suite's share of the simulator."""

from collections import Counter
from dataclasses import dataclass

from tests.simulator.simulation import Simulation

MAX_SEEDS = 60


@dataclass(frozen=True)
class Campaign:
    upkeep: tuple
    crashes: int
    crashes_per_seed: int
    also_wanted: tuple = ()

    @property
    def wanted(self):
        """Each kind of step must have been struck, and have run to its end."""
        return {*self.also_wanted, *(f"{how} {step}" for how in ("fault in", "finished") for step in self.upkeep)}

    def run(self, folder):
        """Until it has seen all that it is for, as a change to the code changes where a seed's faults land."""
        seen = Counter()
        for seed in range(MAX_SEEDS):
            seen += Simulation(seed, folder / "run", self.upkeep, self.crashes_per_seed).run().seen
            if seen["crash points"] >= self.crashes and self.wanted <= seen.keys():
                break
        return seen


_EVERY_FAULT = (
    *("kill", "power cut", "crash after an acknowledgement", "full disk", "failed fsync", "read-only"),
    *("unsynced data lost", "unsynced name lost", "torn write", "bit flip refused"),
    *(f"fault in {step}" for step in ("open", "call", "group", "batch")),
    *(f"fault at {each}" for each in ("create", "open", "write", "overwrite", "truncate", "sync", "close")),
    *(f"fault at {each}" for each in ("rename", "sync_folder")),
)
OF_STORAGE = {
    "log": Campaign((), 380, 20, _EVERY_FAULT),
    "checkpoints": Campaign(("checkpoint", "close", "migrate"), 20, 10),
    "snapshots": Campaign(("snapshot", "timed snapshot", "delete snapshot", "restore snapshot"), 20, 10),
}
OF_HISTORY = {
    "compaction": Campaign(
        ("compact", "timed compaction"), 24, 12, ("fault at make_folder", "fault at remove", "bit flip reported")
    ),
    "restores": Campaign(("compact", "migrate", "restore moment"), 10, 10),
    "export": Campaign(("export",), 20, 10),
    "shipping": Campaign(("ship", "restore shipped"), 10, 10, ("shipment restored",)),
    "together": Campaign(("compact", "export", "ship"), 20, 10),
}
