"""The transfers that every side is given, and the check of what they left."""

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing
from functools import cache
from pathlib import Path

import numpy as np

from benchmarks.measuring import BenchmarkFailed

ACCOUNTS = 100_000
OPENING_BALANCE = 1_000_000
"""Enough that no transfer is refused, so the final balances do not depend on the order."""
DISTINCT_TRANSFERS = 200_000
"""A side goes through them in order, and starts again at the end."""

Transfer = tuple[int, int, int]
"""Source, target and amount. Accounts are numbered from 1."""
Skew = float | None
"""The exponent of a Zipf distribution of the accounts. With `None`, all are equally likely."""


@cache
def transfers(skew: Skew = None) -> list[Transfer]:
    random, weights = np.random.default_rng(0), np.arange(1, ACCOUNTS + 1) ** -float(skew or 0)
    pairs = random.choice(ACCOUNTS, (2 * DISTINCT_TRANSFERS, 2), p=weights / weights.sum())
    sources, targets = pairs[pairs[:, 0] != pairs[:, 1]][:DISTINCT_TRANSFERS].T
    amounts = random.integers(1, 101, DISTINCT_TRANSFERS)
    return list(zip((sources + 1).tolist(), (targets + 1).tolist(), amounts.tolist(), strict=True))


def transfers_as_json(skew: Skew) -> Iterator[bytes]:
    return (b'{"source":%d,"target":%d,"amount":%d}' % transfer for transfer in transfers(skew))


def check_balances(
    side: str, balances: Sequence[int], acknowledged: int, committed: int | None = None, skew: Skew = None
) -> None:
    """Every account must hold exactly what the first `acknowledged` transfers give it."""
    if committed not in (None, acknowledged):
        raise BenchmarkFailed(f"{side} acknowledged {acknowledged} transfers, and committed {committed}.")
    if sum(balances) != ACCOUNTS * OPENING_BALANCE:
        raise BenchmarkFailed(f"The balances of {side} add up to {sum(balances)}, not {ACCOUNTS * OPENING_BALANCE}.")
    expected = [OPENING_BALANCE] * ACCOUNTS
    laps, rest = divmod(acknowledged, DISTINCT_TRANSFERS)
    for position, (source, target, amount) in enumerate(transfers(skew)):
        moved = amount * (laps + (position < rest))
        expected[source - 1] -= moved
        expected[target - 1] += moved
    if list(balances) != expected:
        raise BenchmarkFailed(f"The balances of {side} are not those of its {acknowledged} acknowledged transfers.")


def create_sqlite_accounts(path: Path) -> None:
    with closing(sqlite3.connect(path)) as database, database:
        database.execute("PRAGMA journal_mode = WAL")
        database.execute("CREATE TABLE account (id INTEGER PRIMARY KEY, balance INTEGER NOT NULL)")
        database.executemany("INSERT INTO account VALUES (?, ?)", ((id + 1, OPENING_BALANCE) for id in range(ACCOUNTS)))


def read_sqlite_balances(path: Path) -> list[int]:
    with closing(sqlite3.connect(path)) as database:
        return [balance for (balance,) in database.execute("SELECT balance FROM account ORDER BY id")]
