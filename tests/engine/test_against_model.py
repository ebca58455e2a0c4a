"""Random histories of transactions, rollbacks, checkpoints and reopens, compared with plain dicts."""

import shutil
import tempfile
from pathlib import Path
from random import Random

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, precondition, rule, run_state_machine_as_test

import worldstore as ws
from tests.engine.model import Model, module
from tests.engine.model_reads import check_reads
from tests.engine.model_writes import OPERATIONS, Writer
from worldstore.engine import block_search, constraints, despawning, engine, net_change, references, spawning_many
from worldstore.tables import chunk_members, index, packed_entries, pages, row_map

BULK_THRESHOLDS = [
    (index, "PACKED_ENTRIES", 3),
    (packed_entries, "LEAF_ENTRIES", 5),
    (constraints, "MIN_SORTED_ROWS", 1),
    (chunk_members, "MIN_BATCH_ROWS", 2),
    (row_map, "MIN_TABLE_IDS", 2),
    (pages, "CACHED_ROWS", 3),
]

seeds = st.integers(0, 2**32)
calls = st.lists(st.lists(st.sampled_from(OPERATIONS), min_size=2, max_size=10), min_size=1, max_size=3)


class Histories(RuleBasedStateMachine):
    durable = False

    def __init__(self):
        super().__init__()
        self.patches = pytest.MonkeyPatch()
        self.folder = Path(tempfile.mkdtemp())
        self.committed = Model()
        self.world = None

        @ws.reducer
        def run(tx: ws.Transaction, call: int) -> None:
            self.run(tx, self.calls[call])

        self.module = module(run)

    @initialize(seed=seeds, column_rows=st.sampled_from([4, 1, 128]), searches=st.sampled_from([0, 5, 10**9]))
    def start(self, seed, column_rows, searches):
        """Small thresholds let a few dozen rows take the paths that large worlds do."""
        self.patches.setattr(pages, "PAGE_BITS", 2)
        self.patches.setattr(block_search, "SEARCHES_BEFORE_SORTING", searches)
        for user in (despawning, engine, net_change, references, spawning_many):
            self.patches.setattr(user, "MIN_COLUMN_ROWS", column_rows)
        self.random = Random(seed)
        for user, name, small in BULK_THRESHOLDS:
            if self.random.random() < 0.7:
                self.patches.setattr(user, name, small)
        self.data = self.folder / "data"
        self.world = ws.World.open(self.module, self.data) if self.durable else ws.World.memory(self.module)

    def teardown(self):
        if self.world is not None:
            self.world.close()
        self.patches.undo()
        shutil.rmtree(self.folder)

    def run(self, tx, operations):
        assert not self.pending.violations(), "the batch went on past a call that broke a rule"
        writer = Writer(tx, self.pending, self.committed)
        for operation in operations:
            writer.do("despawn_many" if len(self.pending.archetypes) > 40 else operation, self.random)
            if self.reads:
                check_reads(tx, self.pending, self.random)
        if self.roll_back and operations is self.calls[-1]:
            raise ws.Rejected("rolled_back")

    # Reading builds indexes of the pending rows, so some transactions go without.
    @rule(calls=calls, reads=st.sampled_from([True, False]), roll_back=st.sampled_from([False] * 5 + [True]))
    def transact(self, calls, reads, roll_back):
        self.calls, self.reads, self.roll_back, self.pending = calls, reads, roll_back, self.committed.copy()
        before = self.world.tx
        try:
            if len(calls) == 1:
                self.world.call("run", call=0)
            else:
                self.world.call_many([("run", {"call": call}) for call in range(len(calls))], atomic=True)
        except ws.Rejected:
            assert self.world.tx == before
        except ws.ConstraintViolation as error:
            assert error.code in self.pending.violations()
            assert self.world.tx == before
        else:
            assert not roll_back
            assert not self.pending.violations()
            self.committed = self.pending
        self.check_committed()

    @precondition(lambda self: self.durable and self.world.tx > self.restarted_at + 2)
    @rule(how=st.sampled_from(["crash", "close", "checkpoint"]))
    def restart(self, how):
        self.restarted_at = self.world.tx
        if how == "checkpoint":
            assert self.world.checkpoint() == self.restarted_at
            return
        if how == "crash":
            self.data = shutil.copytree(self.data, self.folder / f"crashed-{self.restarted_at}")
        self.world.close()
        self.world = ws.World.open(self.module, self.data)
        assert self.world.tx == self.restarted_at
        self.check_committed()

    restarted_at = 0

    def check_committed(self):
        with self.world.transaction() as tx:
            check_reads(tx, self.committed, self.random)


class DurableHistories(Histories):
    durable = True


@pytest.mark.slow
def test_histories_in_memory():
    run_state_machine_as_test(
        Histories, settings=settings(max_examples=settings().max_examples // 2, stateful_step_count=15)
    )


def test_histories_with_checkpoints_and_reopens():
    examples = settings().max_examples // 8
    run_state_machine_as_test(DurableHistories, settings=settings(max_examples=examples, stateful_step_count=30))
