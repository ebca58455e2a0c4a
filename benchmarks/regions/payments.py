"""The calls that the regions are given, and the check of where they left the gold."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from benchmarks.measuring import BenchmarkFailed
from benchmarks.transfers import ACCOUNTS, OPENING_BALANCE, transfers
from worldstore.declare.marks import REGION_SHIFT

DISTINCT_PAYMENTS = 20_000
"""A stream goes through them in order, and starts again at the end."""


@dataclass(frozen=True)
class Mix:
    """Of every hundred calls, how many pay into the next region in each way. A lone region is its own next."""

    messages: int = 0
    caravans: int = 0


class Stream:
    """The payments out of one region, in one mix."""

    def __init__(self, mix: Mix, region: int, size: int) -> None:
        self.region = region
        self.acknowledged: Callable[[], int] = lambda: 0
        """For whoever sends them to set."""
        self.sources, self.targets, self.amounts = np.array(transfers()[:DISTINCT_PAYMENTS]).T
        turn = np.arange(DISTINCT_PAYMENTS) % 100
        self.by_caravan = turn < mix.caravans
        self.to = np.where(turn < mix.caravans + mix.messages, (region + 1) % size, region)

    def as_json(self) -> Iterator[bytes]:
        sources, targets = self.sources + (self.region << REGION_SHIFT), self.targets + (self.to << REGION_SHIFT)
        for source, target, amount, by_caravan in zip(sources, targets, self.amounts, self.by_caravan, strict=True):
            how = b',"by_caravan":true' if by_caravan else b""
            yield b'{"source":%d,"target":%d,"amount":%d%b}' % (source, target, amount, how)

    def times(self) -> NDArray[np.int64]:
        """How often each payment has been made."""
        laps, rest = divmod(self.acknowledged(), DISTINCT_PAYMENTS)
        return (np.arange(DISTINCT_PAYMENTS) < rest).astype(np.int64) + laps


class Ledger:
    """All that one cluster has acknowledged."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._streams: list[Stream] = []

    def stream(self, mix: Mix, region: int) -> Stream:
        self._streams.append(Stream(mix, region, self._size))
        return self._streams[-1]

    def calls(self) -> int:
        return sum(each.acknowledged() for each in self._streams)

    def crossings(self) -> int:
        return sum(int(each.times()[each.to != each.region].sum()) for each in self._streams)

    def check(self, balances: NDArray[np.int64], caravans: Mapping[int, tuple[int, int]]) -> None:
        """`balances` has a row for each region. `caravans` has their number and gold, for each region with any."""
        gold, due = int(balances.sum()) + sum(gold for _, gold in caravans.values()), ACCOUNTS * OPENING_BALANCE
        if gold != due * self._size:
            raise BenchmarkFailed(f"The gold of the regions adds up to {gold}, not {due * self._size}.")
        expected, carried = np.full((self._size, ACCOUNTS), OPENING_BALANCE), np.zeros((self._size, 2), np.int64)
        for each in self._streams:
            times = each.times()
            paid = each.amounts * times
            np.subtract.at(expected, (each.region, each.sources - 1), paid)
            np.add.at(expected, (each.to, each.targets - 1), paid * ~each.by_caravan)
            np.add.at(carried, each.to, np.stack([times, paid], axis=1) * each.by_caravan[:, None])
        if not np.array_equal(balances, expected):
            raise BenchmarkFailed("The balances are not those of the acknowledged payments.")
        if caravans != {region: tuple(row) for region, row in enumerate(carried.tolist()) if row[0]}:
            raise BenchmarkFailed("The caravans are not where the acknowledged payments sent them.")
