"""`Regions`: every region of a world in one process, for tests."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from worldstore.declare.identity import ADMIN
from worldstore.declare.loader import load_folder
from worldstore.declare.module import Module
from worldstore.engine.clock import Clock
from worldstore.engine.regions.asking import Request
from worldstore.engine.regions.post import NO_ROOM
from worldstore.errors import Busy, LimitExceeded
from worldstore.history.export import Exported
from worldstore.world.cluster_data import ClusterData, ClusterRestored, ClusterSnapshot, DataDesk
from worldstore.world.region_folders import open_region
from worldstore.world.world import Source, World

if TYPE_CHECKING:
    from worldstore.sql.regional.result import ClusterRows

MAX_ROUNDS = 10_000


class Regions(Mapping[int, World]):
    """Each region's `World`, by its number. Nothing passes between them until `deliver`."""

    def __init__(self, source: Source, opener: Callable[[Module], World], data: Path | None = None) -> None:
        module = source if isinstance(source, Module) else load_folder(source)
        with ExitStack() as opened:
            self._worlds = {id: opened.enter_context(opener(module.as_region(id))) for id in module.config.region_ids}
            self._desks = {id: DataDesk(world) for id, world in self._worlds.items()}
            self._data = ClusterData(module.config, data, self._ask)
            opened.callback(self._data.close)
            self._opened = opened.pop_all()

    @classmethod
    def memory(cls, source: Source = ".", *, clock: Clock | None = None, seed: int | None = None) -> Self:
        """New regions that store nothing."""
        return cls(source, lambda module: World.memory(module, clock=clock, seed=seed))

    @classmethod
    def open(
        cls, source: Source, data: str | os.PathLike[str], *, clock: Clock | None = None, seed: int | None = None
    ) -> Self:
        """Regions that are kept under `data`, as a cluster keeps them. One that is held raises `FolderLocked`."""
        return cls(
            source, lambda m: open_region(m, data, m.config.region, take_over=False, clock=clock, seed=seed), Path(data)
        )

    def __getitem__(self, region: int) -> World:
        return self._worlds[region]

    def __iter__(self) -> Iterator[int]:
        return iter(self._worlds)

    def __len__(self) -> int:
        return len(self._worlds)

    def deliver(self) -> int:
        """Pass on messages and transfers, and those that they cause, until none can go. Returns how many."""
        total = 0
        for _ in range(MAX_ROUNDS):
            if not (count := sum(map(self._deliver_from, self._worlds.values()))):
                for world in self._worlds.values():
                    world._engine.wait_durable(world._engine.last_tx)
                return total
            total += count
        raise LimitExceeded("endless_messages", f"Messages were still causing others after {MAX_ROUNDS} rounds.")

    def _deliver_from(self, world: World) -> int:
        post = world._runtime.post
        count = post.deliver_locally()
        for region in post.waiting():
            if region in self._worlds and (delivery := post.collect(region)):
                try:
                    count += post.settle(self._worlds[region]._runtime.post.receive(delivery))
                except Busy as error:
                    if error.code != NO_ROOM:
                        raise
        return count

    def sql(
        self, query: str, params: Sequence[Any] | Mapping[str, Any] | None = None, *, caller: str | None = ADMIN
    ) -> "ClusterRows":
        """One query over every region. It gives a `table`, and in `regions` the transaction that each was read at."""
        return self._data.sql(query, params, next(iter(self.values())).as_caller(caller)._caller)

    def snapshot(self, name: str) -> ClusterSnapshot:
        """Keep one state of all the regions, with whatever is in transit."""
        return self._data.snapshot(name)

    def snapshots(self) -> list[ClusterSnapshot]:
        """Oldest first."""
        return self._data.snapshots()

    def delete_snapshot(self, name: str) -> None:
        self._data.delete_snapshot(name)

    def restore(self, name: str) -> ClusterRestored:
        """Put every region back to a snapshot. The present is kept as another."""
        return self._data.restore(name)

    def export(self, target: str | os.PathLike[str]) -> dict[int, Exported]:
        """Bring the Parquet export of each region up to date, under `region=N`."""
        return self._data.export(target)

    def _ask(self, requests: Mapping[int, Request]) -> dict[int, Any]:
        return {region: self._desks[region].answer(request) for region, request in requests.items()}

    def close(self) -> None:
        self._opened.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
