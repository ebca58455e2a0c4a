"""Many days of the realm under the test clock: python -m tests.bundled.soak --days 60

The clock jumps from one session to the next, so that each agent runs once for all that it missed. In a session, each
player is put somewhere, walks, kills, loots or not, and drops something. Then a few seconds pass tick by tick.
"""

import argparse
import contextlib
import random
import tempfile
from datetime import timedelta
from pathlib import Path

import worldstore as ws
from reducers.geography import MAP_EDGE, living_near, point_of
from reducers.health import hurt, regain
from reducers.inventory import add_items
from reducers.travel import carry
from schema.characters import HealthState
from schema.items import Stack
from schema.locations import OUTDOORS
from tests.bundled.sources import realm
from tests.bundled.stage import Stage

HISTORY = {"recent_events": 2000, "keep_seconds": 0, "compact_seconds": 10**9}
"""Few events in memory, so that their level is soon reached; and compactions only when the soak asks."""
HIT_POINTS = 1_000_000
STRIDE = 400
HUNTING_RANGE = 400
TOWN_CHANCE = 0.2
SHOWN = ["creature", "_archived", "memory_state", "relationship_state", "item_state", "expiry", "_events"]


class Soak:
    def __init__(self, folder, players, sessions_per_day, session_seconds, seed=1):
        self.clock, self.random = ws.ManualClock(), random.Random(seed)
        self.sessions_per_day, self.session_seconds = sessions_per_day, session_seconds
        self.world = ws.World.open(realm(history=HISTORY), folder, clock=self.clock, seed=seed)
        self.stage = Stage(self.world, OUTDOORS)
        health = {"current": HIT_POINTS, "maximum": HIT_POINTS}
        self.trails = {self.stage.player(health_state=health): (0.0, 0.0) for _ in range(players)}

    def close(self):
        self.stage.close()
        self.world.close()

    def live_a_day(self):
        for _ in range(self.sessions_per_day):
            self.clock.advance(timedelta(days=1) / self.sessions_per_day - timedelta(seconds=self.session_seconds))
            self.world.run_schedules()
            for player in self.trails:
                self._play(player)
            self.world.advance(self.session_seconds)

    def _play(self, player):
        x, z = self.trails[player] = self._step_from(self.trails[player], STRIDE)
        with self.world.transaction() as tx:
            regain(tx, player.entity, HIT_POINTS)
            carry(tx, player.entity, OUTDOORS, (x, z))
            prey = living_near(tx, player.entity, HUNTING_RANGE, "monster")[:1]
            for monster in prey:
                carry(tx, player.entity, OUTDOORS, point_of(tx, monster))
                hurt(tx, monster, [(tx.get(monster, HealthState).maximum * 2, None)], player.entity)
            add_items(tx, player.entity, [Stack("torch")])
        if self.random.random() < TOWN_CHANCE:
            x, z = self._step_from((0, 0), 40)
            with self.world.transaction() as tx:
                carry(tx, player.entity, OUTDOORS, (x, z))
        else:
            for monster in prey:
                player.call("loot", source=monster)
        player.call("drop", item="torch")
        player.call("move", x=x, z=z)

    def _step_from(self, point, feet):
        return tuple(min(max(each + self.random.uniform(-feet, feet), -MAP_EDGE), MAP_EDGE) for each in point)

    def measure(self):
        """Each table's rows, and the bytes of them all. Events leave memory only in a compaction."""
        self.world.compact()
        tables = self.world.sql("select name, rows, bytes from table_memory").to_pylist()
        return {table["name"]: table["rows"] for table in tables}, sum(table["bytes"] for table in tables)

    def failures(self):
        return self.world.sql("select reducer, error from schedules where failures > 0").to_pylist()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--days", type=int, default=60)
    parser.add_argument("--players", type=int, default=3)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    history = {}
    with (
        tempfile.TemporaryDirectory() as folder,
        contextlib.closing(Soak(Path(folder), options.players, 24, 6, options.seed)) as soak,
    ):
        print("day", "MB", *SHOWN, sep="\t")
        for day in range(options.days + 1):
            if day:
                soak.live_a_day()
            rows, size = soak.measure()
            history[day] = rows
            if day in (1, 2, 5, options.days) or day % 10 == 0:
                print(day, f"{size / 1e6:.2f}", *(rows[name] for name in SHOWN), sep="\t", flush=True)
        _print_peaks(history, options.days)
        if failures := soak.failures():
            raise SystemExit(f"Agents failed: {failures}")


def _print_peaks(history, days):
    print("\nThe most rows in each third of the run, for the tables that changed")
    thirds = [[rows for day, rows in history.items() if min(day * 3 // (days + 1), 2) == third] for third in range(3)]
    for name in history[0]:
        if len({rows[name] for rows in history.values()}) > 1:
            print(f"{name:28}", *(f"{max((rows[name] for rows in third), default=0):8}" for third in thirds))


if __name__ == "__main__":
    main()
