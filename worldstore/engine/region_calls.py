"""The part of a reducer's API that concerns regions. On one machine, the one world is every region."""

from collections.abc import Callable, Mapping
from typing import Any

from worldstore.engine.column_checks import as_entity
from worldstore.engine.regions import sending, whereabouts
from worldstore.engine.spatial_queries import Point
from worldstore.engine.task_calls import TaskCalls
from worldstore.errors import InvalidArguments


class RegionCalls(TaskCalls):
    __slots__ = ()

    @property
    def region(self) -> int:
        """The number of the region that this transaction runs in."""
        return self._work.module.config.region

    def region_at(self, point: Point, space: int = 0) -> int:
        """The region that has a point."""
        region = whereabouts.region_at(self._work.module.config, point, space)
        return region if self._work.is_region else self.region

    def locate(self, entity: int) -> int:
        """This region if it has the entity, and otherwise the next one to ask. Raises `NotFound` if it is despawned."""
        return whereabouts.locate(self._work, as_entity(entity))

    def send(
        self,
        region: int,
        reducer: str | Callable[..., Any],
        args: Mapping[str, Any] | None = None,
        *,
        otherwise: str | Callable[..., Any] | None = None,
    ) -> None:
        """Call a reducer in a region after this commit, as the admin, exactly once, and in the order of sending.

        If it fails there, the reducer `otherwise` runs here, with the `error` and those of `args` that it takes.
        """
        try:
            sending.send(self._work, region, reducer, args, otherwise)
        except InvalidArguments as error:  # What it quotes may have come from any row.
            raise error._quoting("_outbox", "The region or the arguments of a message do not fit.") from None

    def transfer(self, entity: int, region: int, *, otherwise: str | Callable[..., Any] | None = None) -> bool:
        """Move an entity, its descendants and what they hold to a region. Returns `False` if this is that region.

        If it is refused there, it comes back, and `otherwise` runs with any of `entity`, `region` and `error`.
        """
        return sending.transfer(self._work, as_entity(entity), region, otherwise)
