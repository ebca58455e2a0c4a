"""The part of a reducer's API that moves entities out of memory, and back."""

from collections.abc import Iterable
from typing import Any, cast

from numpy.typing import NDArray

from worldstore.declare.marks import Entity
from worldstore.engine import archived_chunks, archiving, reviving
from worldstore.engine.column_checks import as_entities, as_entity
from worldstore.engine.spatial_queries import Entities, Named, SpatialQueries


class ArchiveCalls(SpatialQueries):
    """Children go and return with their parent. A call that is refused has changed nothing."""

    __slots__ = ()

    def archive(self, entity: int) -> None:
        """Move a live entity to disk. No hook runs and no delete policy, and references to it stay valid."""
        archiving.archive(self._work, [as_entity(entity)])

    def archive_many(self, entities: Iterable[int] | NDArray[Any]) -> Entities:
        """Gives all that went, children included, in id order. An id may appear more than once."""
        return archiving.archive(self._work, as_entities(entities).tolist())

    def revive(self, entity: int) -> bool:
        """Bring an archived entity back. Returns `False` if a cascade that it missed has despawned it instead."""
        entity = as_entity(entity)
        return entity in reviving.revive(self._work, [entity])

    def revive_many(self, entities: Iterable[int] | NDArray[Any]) -> Entities:
        """Gives all that came back, children included, in id order. A cascade has despawned any others."""
        return reviving.revive(self._work, as_entities(entities).tolist())

    def is_archived(self, entity: int) -> bool:
        work, entity = self._work, as_entity(entity)
        return work.has(work.archived, entity) and work.elsewhere(entity) is None

    def unload_chunk(
        self,
        component: Named,
        chunk: int | tuple[int, int],
        layer: str | None = None,
        *,
        tag: str | None = None,
        space: int = 0,
    ) -> list[Entity]:
        """Archive the entities of `in_chunk`. Gives all that went, children included, in id order."""
        found = self.in_chunk(component, chunk, layer, tag=tag, space=space)
        return list(archiving.archive(self._work, found, self._work.components[component]).tolist())

    def archived_in_chunk(
        self,
        component: Named,
        chunk: int | tuple[int, int],
        layer: str | None = None,
        *,
        tag: str | None = None,
        space: int = 0,
    ) -> list[Entity]:
        """The entities that were in the chunk when they were archived, in id order."""
        return cast("list[Entity]", archived_chunks.in_chunk(self._work, component, chunk, layer, tag, space))

    def load_chunk(
        self,
        component: Named,
        chunk: int | tuple[int, int],
        layer: str | None = None,
        *,
        tag: str | None = None,
        space: int = 0,
    ) -> list[Entity]:
        """Revive the entities of `archived_in_chunk`. Gives all that came back, children included, in id order."""
        found = self.archived_in_chunk(component, chunk, layer, tag=tag, space=space)
        return list(reviving.revive(self._work, found).tolist())
