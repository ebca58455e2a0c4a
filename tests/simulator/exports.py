"""An export's files, read with plain Arrow and compared with the oracle."""

import json

import pyarrow.parquet as pq

from tests.simulator.checks import check_events
from tests.simulator.oracle import REBASES
from tests.simulator.violation import expect, expect_equal


class Export:
    def __init__(self, folder):
        self.folder = folder
        self.tx = 0
        """How far the last finished run reached."""
        self.finished = False
        """Whether no other has started since."""
        self._starts_by = None

    def run(self, world, oracle):
        self.finished = False
        if not self.tx:  # It starts after the oldest moment that is kept.
            self._starts_by = oracle.oldest_promised + (oracle.oldest_promised > 1 or _retains(world))
        expect_equal(world.export(self.folder).tx, oracle.tx, "The export's last transaction")
        self.tx, self.finished = oracle.tx, True
        self.check(oracle)

    def check(self, oracle):
        transactions = [(row["tx"], row["time"], row["reducer"]) for row in self._rows("transactions")]
        first_tx = transactions[0][0] if transactions else self.tx + 1
        expect(first_tx <= self._starts_by, f"The export lacks the transactions before {first_tx}.")
        self._starts_by, entries = first_tx, oracle.entries[first_tx - 1 : self.tx]
        expect_equal(transactions, [(each.tx, each.time, each.reducer) for each in entries], "The exported history")
        events = [(row["sequence"], row["tx"], json.loads(row["payload"])) for row in self._rows("events")]
        check_events(events, oracle, self.tx, "The export")
        for table, key, values in (("purse", "entity_id", _purses), ("receipt", "key", _receipts)):
            rows = self._rows(f"changes/table={table}")
            found = [(row["tx"], row[key], _gold(row["before"]), _gold(row["after"])) for row in rows]
            expect_equal(sorted(found, key=lambda row: row[:2]), _changes(oracle, entries, values), f"{table}_changes")
        state = oracle.entries[self.tx - 1].state
        for table, key, values in (("purse", "entity_id", _purses), ("receipt", "id", _receipts)):
            found = sorted((row[key], row["gold"]) for row in _read(self.folder / "state" / f"{table}.parquet"))
            expect_equal(found, sorted(values(state).items()), f"The exported state of {table}")
        position = json.loads((self.folder / "_export.json").read_bytes())
        expect_equal((position["last_tx"], position["state_tx"]), (self.tx, self.tx), "The export's position")

    def _rows(self, folder):
        return [row for path in sorted((self.folder / folder).rglob("*.parquet")) for row in _read(path)]


def _retains(world):
    history = world._engine.module.config.history
    return history.keep_seconds is not None or history.keep_bytes is not None


def _read(path):
    return pq.ParquetFile(path).read(use_threads=False).to_pylist()


def _gold(row):
    return row and row["gold"]


def _purses(state):
    return state.purses


def _receipts(state):
    return {id: gold for id, (gold, _) in state.receipts.items()}


def _changes(oracle, entries, values):
    """A restore or a migration has none."""
    changes = []
    for entry in (entry for entry in entries if entry.tx > 1 and entry.reducer not in REBASES):
        before, after = values(oracle.entries[entry.tx - 2].state), values(entry.state)
        keys = sorted(key for key in before.keys() | after.keys() if before.get(key) != after.get(key))
        changes += [(entry.tx, key, before.get(key), after.get(key)) for key in keys]
    return changes
