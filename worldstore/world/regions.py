"""`Regions`: every region of a world in one process, for tests."""

import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack
from typing import Self

from worldstore.declare.loader import load_folder
from worldstore.declare.module import Module
from worldstore.engine.clock import Clock
from worldstore.errors import LimitExceeded
from worldstore.world.region_folders import open_region
from worldstore.world.world import Source, World

MAX_ROUNDS = 10_000


class Regions(Mapping[int, World]):
    """Each region's `World`, by its number. Nothing passes between them until `deliver`."""

    def __init__(self, source: Source, opener: Callable[[Module], World]) -> None:
        module = source if isinstance(source, Module) else load_folder(source)
        with ExitStack() as opened:
            self._worlds = {id: opened.enter_context(opener(module.as_region(id))) for id in module.config.region_ids}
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
        return cls(source, lambda m: open_region(m, data, m.config.region, take_over=False, clock=clock, seed=seed))

    def __getitem__(self, region: int) -> World:
        return self._worlds[region]

    def __iter__(self) -> Iterator[int]:
        return iter(self._worlds)

    def __len__(self) -> int:
        return len(self._worlds)

    def deliver(self) -> int:
        """Pass on messages and transfers, and those that they cause, until none is left. Returns how many."""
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
                count += post.settle(self._worlds[region]._runtime.post.receive(delivery))
        return count

    def close(self) -> None:
        self._opened.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
