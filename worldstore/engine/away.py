"""Which entities are away: that of a player who is not connected, and its descendants down to any other player."""

from collections.abc import Iterable

from worldstore.engine.write_set import WriteSet
from worldstore.tables.index import Span


def anyone(work: WriteSet) -> bool:
    """`False` only if nobody is away."""
    return work.away.pages.count > 0 or work.away in work.writes


def mark(work: WriteSet, entity: int, *, away: bool) -> None:
    pending = [entity]
    for each in pending:
        if work.has(work.away, each) != away:
            work.write(work.away, each, () if away else None)
            children = work.scan(work.parents, work.parents.indexes[0], Span.of([each]))
            pending += [child for child in children if not work.has(work.players, child)]


def follow_parents(work: WriteSet, entities: Iterable[int]) -> None:
    """For entities that are new, are back, or have another parent."""
    for entity in entities if anyone(work) else ():
        if not work.has(work.players, entity):
            link = work.read(work.parents, entity)
            mark(work, entity, away=link is not None and work.has(work.away, link[0]))
