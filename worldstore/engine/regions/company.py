"""Who leaves with an entity: its descendants, live or archived, and the model items that any of them holds."""

from collections.abc import Iterator

from worldstore.engine import archived
from worldstore.engine.placements import chains
from worldstore.engine.write_set import WriteSet
from worldstore.errors import LimitExceeded
from worldstore.tables.index import Span

MAX_FAMILY = 10_000


def of(work: WriteSet, root: int) -> list[int]:
    """Ascending, and with `root`."""
    found, pending = {root}, [root]
    for entity in pending:
        for other in _followers(work, entity):
            if other not in found:
                found.add(other)
                pending.append(other)
            if len(found) > MAX_FAMILY:
                message = f"With its descendants and what they hold, entity {root} is more than {MAX_FAMILY} entities."
                raise LimitExceeded("family_too_large", message, "Detach some, and transfer them by themselves.")
    return sorted(found)


def _followers(work: WriteSet, entity: int) -> Iterator[int]:
    yield from work.scan(work.parents, work.parents.indexes[0], Span.of([entity]))
    # An item with a parent goes where that goes.
    yield from (item for item in chains.held_by(work, [entity]) if not work.has(work.parents, item))
    candidates = list(work.scan(work.apart, work.apart.indexes[0], Span.of([entity])))
    if work.has(work.archived, entity):
        candidates += map(int, archived.read(work, entity).record.children or ())
    for child in candidates:
        is_here = work.has(work.archived, child) and not work.has(work.departed, child)
        if is_here and archived.read(work, child).record.parent == str(entity):
            yield child
