"""All that runs by itself, and how often."""

from collections.abc import Callable
from datetime import timedelta

import worldstore as ws
from reducers.camps import renew_camps_and_rewards
from reducers.census import take_census
from reducers.consequences import fade_relationships
from reducers.expiry import clear_expired
from reducers.herds import run_herds
from reducers.memories import summarise_memories
from reducers.movement import step
from reducers.npcs import run_npcs
from reducers.pets import run_pets
from reducers.raids import raid
from reducers.regions import archive_regions, visit_regions
from reducers.wilds import refill_herds
from schema.config import Config

STEP = timedelta(seconds=0.25)
UNWATCHED_STEP = timedelta(seconds=1)

# Below one second, a run that finds nothing to do costs no commit.
AGENTS = {
    run_herds: timedelta(seconds=0.5),
    run_npcs: timedelta(seconds=0.5),
    run_pets: timedelta(seconds=0.75),
    take_census: timedelta(seconds=3),
    visit_regions: timedelta(seconds=3),
    clear_expired: timedelta(minutes=1),
    refill_herds: timedelta(minutes=1),
    archive_regions: timedelta(minutes=1),
    raid: timedelta(minutes=10),
    renew_camps_and_rewards: timedelta(hours=1),
    summarise_memories: timedelta(hours=1),
    fade_relationships: timedelta(hours=1),
}
FIRST_RUNS: dict[Callable[[ws.Transaction], None], timedelta] = {raid: timedelta(seconds=3)}


def schedule_agents(tx: ws.Transaction) -> None:
    """Make the schedules agree with `Config.agents_enabled`, so that a stopped world does not even tick."""
    for agent, interval in AGENTS.items():
        _keep_running(tx, agent, interval)
    _pace_steps(tx)


@ws.on_connect
def quicken_steps(tx: ws.Transaction) -> None:
    _pace_steps(tx)


@ws.on_disconnect
def slacken_steps(tx: ws.Transaction) -> None:
    _pace_steps(tx)


def _pace_steps(tx: ws.Transaction) -> None:
    """Positions skip the log, but each tick that moves someone is still a commit."""
    _keep_running(tx, step, STEP if tx.online() else UNWATCHED_STEP)


def _keep_running(tx: ws.Transaction, agent: Callable[[ws.Transaction], None], interval: timedelta) -> None:
    key = f"agent:{agent.__name__}"
    if tx.table(Config).get().agents_enabled:
        tx.schedule(agent, every=interval, after=FIRST_RUNS.get(agent, interval), key=key)
    else:
        tx.cancel(key)
