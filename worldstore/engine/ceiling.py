"""`limits.memory_bytes`: near it the archive policies run, and at it growth is refused."""

import logging
from functools import partial
from typing import TYPE_CHECKING, Any

from worldstore.changes.commit import Commit
from worldstore.engine.crash_reports import Run
from worldstore.engine.memory import Growth, Ledger
from worldstore.engine.quiet_log import log_failure
from worldstore.engine.transaction import Transaction
from worldstore.errors import Error, LimitExceeded, StorageFailed
from worldstore.storage.state import State
from worldstore.tables.table import Table

if TYPE_CHECKING:
    from worldstore.engine.engine import Engine

POLICY_PERCENT = 90
TARGET_PERCENT = 80
"""A policy is asked for more than it takes to get below `POLICY_PERCENT`, or the next call would run it again."""
RETRY_PERCENT = 1
RETRY_MICROSECONDS = 1_000_000
"""Policies that freed nothing wait for that much growth, or that much time."""
NEVER_REFUSED = frozenset({"_events", "_idempotency", "_counters", "_properties"})
"""They have bounds of their own."""

logger = logging.getLogger("worldstore")


class Ceiling:
    def __init__(self, state: State, limit_bytes: int) -> None:
        self.limit_bytes = limit_bytes
        self.ledger = Ledger(state)
        self._retry_bytes = self._retry_time = 0

    def admit(self, commit: Commit, *, own: bool) -> None:
        """Count a commit that is about to be applied, or refuse it. The engine's `own` always pass."""
        ledger = self.ledger
        growths = ledger.price(commit)
        net_bytes = exempt_bytes = 0
        for table, growth in growths.items():
            size = growth.rows * ledger.footprints[table].row_bytes + growth.cell_bytes
            if table.schema.name in NEVER_REFUSED:
                exempt_bytes += size
            else:
                net_bytes += size
        if net_bytes > 0 and not own and not _only_archives(growths):
            total_bytes, added_bytes = ledger.total_bytes(), net_bytes + ledger.opening_bytes(commit)
            if total_bytes + added_bytes + max(0, exempt_bytes) > self.limit_bytes:
                raise LimitExceeded(
                    "memory_ceiling",
                    f"The transaction would add {added_bytes} bytes to the {total_bytes} that the tables take, and "
                    f"limits.memory_bytes is {self.limit_bytes}.",
                    "Archive or despawn entities, or raise the limit. The table table_memory shows what takes it.",
                )
        ledger.enter(growths)

    def relieve(self, engine: "Engine") -> None:
        """Between transactions. The policies run in the order declared, until the total is low enough."""
        before, high_bytes = self.ledger.total_bytes(), self.limit_bytes * POLICY_PERCENT // 100
        if before < high_bytes:
            self._retry_time = 0
            return
        if not engine.module.archive_policies or (before < self._retry_bytes and engine.now() < self._retry_time):
            return
        for policy in engine.module.archive_policies:
            if (total_bytes := self.ledger.total_bytes()) >= high_bytes:
                _run_policy(engine, policy, total_bytes - self.limit_bytes * TARGET_PERCENT // 100)
        after = self.ledger.total_bytes()
        self._retry_bytes = after + max(1, self.limit_bytes * RETRY_PERCENT // 100)
        self._retry_time = engine.now() + RETRY_MICROSECONDS if after >= before else 0


def _only_archives(growths: dict[Table, Growth]) -> bool:
    """A refusal advises archiving, so that passes even for entities that take less than their archived rows."""
    named = {table.schema.name: growth for table, growth in growths.items() if table.schema.name not in NEVER_REFUSED}
    named.pop("_apart", None)
    archived, live = named.pop("_archived", Growth()), named.get("_entities", Growth())
    return 0 < archived.rows <= -live.rows and all(each.rows <= 0 and each.cell_bytes <= 0 for each in named.values())


def _run_policy(engine: "Engine", policy: Any, excess_bytes: int) -> None:
    name, arguments = policy.__name__, {"policy": policy.__name__, "excess_bytes": excess_bytes}
    run = Run("archive_policy", name, arguments)
    try:
        engine.run_own("world.archive_policy", partial(_call, policy, excess_bytes), name, arguments, run=run)
    except StorageFailed:  # The caller's own transaction could not commit either.
        raise
    except Error as error:
        log_failure(logger, error, f"The archive policy {name} failed, and was rolled back. ")


def _call(policy: Any, excess_bytes: int, tx: Transaction) -> None:
    policy(tx, excess_bytes)
