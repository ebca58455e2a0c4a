"""What a seed decides before anything runs. Each leaves out some kinds of step, so that the others meet more often."""

from dataclasses import dataclass

from tests.simulator.market import LAST_VERSION

CALLS = ("call", "group", "batch")
UPKEEP = (
    *("checkpoint", "compact", "timed compaction", "close", "migrate", "export", "ship"),
    *("snapshot", "timed snapshot", "delete snapshot", "restore snapshot", "restore moment", "restore shipped"),
)
_NEEDS = {"delete snapshot": "snapshot", "restore snapshot": "snapshot", "restore shipped": "ship"}
_RETENTIONS = (
    *({}, {}, {}, {}),
    *({"keep_seconds": 0}, {"keep_seconds": 8}, {"keep_bytes": 60_000}, {"keep_seconds": 8, "keep_events_seconds": 8}),
)


@dataclass(frozen=True)
class Profile:
    upkeep: tuple
    """The steps besides calls."""
    crashes: int
    first_version: int
    segment_bytes: int
    history: dict


def draw_profile(random, upkeep=None, crashes=None):
    if upkeep is None:
        # A world with only a log opens without DuckDB, so its crashes cost a tenth as much.
        drawn = [] if random.random() < 0.15 else random.sample(UPKEEP, random.randint(2, 5))
        drawn += ["compact"] if drawn and random.random() < 0.6 else []
        upkeep = tuple(name for name in UPKEEP if name in drawn or name in map(_NEEDS.get, drawn))
    history = {"recent_events": random.choice((1, 3, 1000)), "compact_seconds": 5, **random.choice(_RETENTIONS)}
    if "timed snapshot" in upkeep:
        history |= {"snapshot_seconds": 1, "snapshots_kept": random.randint(1, 2)}
    crashes = crashes or (random.choice((12, 12, 12, 40)) if upkeep else 60)
    return Profile(upkeep, crashes, random.randrange(LAST_VERSION), random.choice((1, 12_000, 1 << 20)), history)
