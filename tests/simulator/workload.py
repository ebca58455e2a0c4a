"""The steps. Each tells the oracle what it is about to do, does it, and then records what that promised."""

from datetime import timedelta

import worldstore as ws
from tests.simulator.exports import Export
from tests.simulator.oracle import called
from tests.simulator.violation import expect, expect_equal
from worldstore.history.progress import unwatched

OPERATIONS = {
    "open": 6,
    "migrate": 40,
    "call": 20,
    "group": 20,
    "batch": 20,
    "checkpoint": 8,
    "close": 18,
    "compact": 110,
    "timed compaction": 90,
    "export": 130,
    "ship": 50,
    "snapshot": 14,
    "timed snapshot": 16,
    "delete snapshot": 2,
    "restore snapshot": 40,
    "restore moment": 40,
    "restore shipped": 40,
}
"""A first guess at how many file operations each takes, to place faults by."""
MAX_TRADERS = 12


class Workload:
    def __init__(self, oracle, random, clock, history, root, note):
        self._oracle, self._random, self._clock, self._history, self._note = oracle, random, clock, history, note
        self._root = root
        self._names = 0
        self.export = Export(root / "export-0")

    def can(self, step):
        if step == "restore shipped":  # A world that is new does not look at what it has shipped itself.
            return self._oracle.tx > 1
        return bool(self._oracle.snapshots) or step not in ("delete snapshot", "restore snapshot")

    def run(self, step, world):
        getattr(self, f"_{step.replace(' ', '_')}")(world)

    def _draw_call(self, state):
        random, live = self._random, sorted(state.purses)
        gold = random.randint(1, 99)
        calls = [("settle", {"gold": gold}), ("settle_many", {"count": 3})] if len(live) < MAX_TRADERS else []
        if live:
            payment = ("pay", {"payer": random.choice(live), "payee": random.choice(live), "gold": gold})
            calls += [payment] * 5 + [("tax", {"gold": gold})]
            calls += [(reducer, {"who": random.choice((live[-1], *live))}) for reducer in ("banish", "archive")]
        calls += [("revive", {"who": random.choice(sorted(state.archived))})] if state.archived else []
        calls += [("shred", {"receipt": max(state.receipts)})] if state.receipts else []
        return random.choice(calls)

    def _propose_call(self):
        reducer, arguments = self._draw_call(self._oracle.state)
        state, result, events = called(self._oracle.state, reducer, arguments)
        self._oracle.propose(self._clock(), reducer, state, events)
        self._note(f"  {self._oracle.tx}: {reducer} {arguments}")
        return (reducer, arguments), result

    def _acknowledge(self, world):
        expect_equal(world.tx, self._oracle.tx, "The last transaction")
        self._oracle.settle(world.tx)

    def _call(self, world):
        (reducer, arguments), result = self._propose_call()
        expect_equal(world.call(reducer, **arguments), result, "The result")
        self._acknowledge(world)

    def _group(self, world):
        """A transaction each and one fsync, with a refused call among them."""
        calls, results = map(list, zip(*(self._propose_call() for _ in range(self._random.randint(2, 5))), strict=True))
        place = self._random.randrange(len(calls))
        found = world.call_many([*calls[:place], ("cheat", {}), *calls[place:]])
        expect(isinstance(found.pop(place), ws.Rejected), "A call that had to be refused was not.")
        expect_equal(found, results, "The results")
        self._acknowledge(world)

    def _batch(self, world):
        """One transaction. It starts with a spawn, so that it never comes to nothing."""
        state, calls, results, events = self._oracle.state, [], [], ()
        for number in range(3):
            calls.append(self._draw_call(state) if number else ("settle", {"gold": 1}))
            state, result, emitted = called(state, *calls[-1])
            results, events = [*results, result], events + emitted
        self._oracle.propose(self._clock(), "world.batch", state, events)
        self._note(f"  {self._oracle.tx}: {calls}")
        expect_equal(world.call_many(calls, atomic=True), results, "The results")
        self._acknowledge(world)

    def _checkpoint(self, world):
        expect_equal(world.checkpoint(), self._oracle.tx, "The checkpoint's transaction")

    def _close(self, world):
        world.close()

    def _before_compaction(self):
        """Rotating events takes a transaction, if there are any to rotate."""
        oracle, now, history = self._oracle, self._clock(), self._history
        oracle.propose(now, "world.rotate_events", oracle.state)
        if "keep_bytes" in history:
            oracle.oldest_promised = oracle.tx
        if "keep_seconds" in history:
            oracle.oldest_promised = max(1, oracle.tx_by(now - timedelta(seconds=history["keep_seconds"])))
        if "keep_events_seconds" in history:
            oracle.events_promised_from = now - timedelta(seconds=history["keep_events_seconds"])

    def _compact(self, world):
        self._before_compaction()
        compacted = world.compact(keep_transactions=self._random.choice((0, 0, 4)))
        self._oracle.settle(world.tx)
        expect_equal(compacted.archived_tx, world.tx, "The end of the archive")

    def _timed_compaction(self, world):
        self._before_compaction()
        world._runtime.history.upkeep.compaction_timer.run_if_due(unwatched)
        self._oracle.settle(world.tx)

    def _snapshot(self, world):
        self._names += 1
        world.snapshots.create(name := f"save-{self._names}")
        self._oracle.snapshots[name] = self._oracle.tx

    def _timed_snapshot(self, world):
        world._runtime.history.upkeep.snapshot_timer.take_if_due()

    def _draw_snapshot(self):
        name = self._random.choice(sorted(self._oracle.snapshots))
        self._note(f"  {name}")
        return name

    def _delete_snapshot(self, world):
        del self._oracle.snapshots[name := self._draw_snapshot()]
        world.snapshots.delete(name)
        self._oracle.deleted_snapshots.add(name)

    def _restore(self, world, source_tx, restore):
        oracle = self._oracle
        self._note(f"  {oracle.tx + 1}: back to {source_tx}")
        oracle.propose_restore(self._clock(), source_tx)
        restored = restore()
        expect_equal(restored.source_tx, source_tx, "The restore's source")
        self._acknowledge(world)
        oracle.snapshots[restored.undo] = oracle.tx - 1
        oracle.deleted_snapshots.discard(restored.undo)

    def _restore_snapshot(self, world):
        name = self._draw_snapshot()
        self._restore(world, self._oracle.snapshots[name], lambda: world.restore(name))

    def _restore_moment(self, world):
        moment, tx = self._oracle.draw_moment(self._random, self._oracle.oldest_promised)
        self._restore(world, tx, lambda: world.restore(to=moment))

    def _ship(self, world):
        expect_equal(world.ship(), self._oracle.tx, "The last transaction shipped")
        self._oracle.shipped_tx = self._oracle.tx

    def _restore_shipped(self, world):
        """Timed snapshots make what was shipped before them expire."""
        self._ship(world)
        tx = self._random.randint(self._oracle.tx if "snapshot_seconds" in self._history else 2, self._oracle.tx)
        self._restore(world, tx, lambda: world.restore_shipped(self._history["ship_to"], to=tx))

    def _export(self, world):
        try:
            self.export.run(world, self._oracle)
        except ws.Error as error:
            if error.code != "export_behind" or self.export.tx >= self._oracle.oldest_promised:
                raise
            self._names += 1
            self.export = Export(self._root / f"export-{self._names}")
            self.export.run(world, self._oracle)
