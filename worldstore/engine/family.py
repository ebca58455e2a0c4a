"""Parents and children. A child is despawned with its parent, by an ordinary delete policy."""

from collections.abc import Iterator
from itertools import islice

from worldstore.catalog.names import check_names
from worldstore.engine import away
from worldstore.engine.write_set import WriteSet
from worldstore.errors import ConstraintViolation, NotFound, quote, suggest
from worldstore.tables.index import Span

MAX_NAMES_TRIED = 1000
"""For the hint that names the nearest child."""


def parent_of(work: WriteSet, entity: int) -> int | None:
    work.check_live(entity)
    cells = work.read(work.parents, entity)
    return None if cells is None else int(cells[0])


def children_of(work: WriteSet, entity: int) -> list[int]:
    work.check_live(entity)
    return sorted(_linked(work, entity))


def child_named(work: WriteSet, entity: int, name: str) -> int:
    work.check_live(entity)
    for child in _linked(work, entity, name) if isinstance(name, str) else ():
        return child
    names = ((work.read(work.parents, child) or ())[1] for child in islice(_linked(work, entity), MAX_NAMES_TRIED))
    raise NotFound("unknown_child", f"Entity {entity} has no child {quote(name)}.", suggest(name, filter(None, names)))


def _linked(work: WriteSet, *parent_and_name: int | str) -> Iterator[int]:
    return work.scan(work.parents, work.parents.indexes[0], Span.of(parent_and_name))


def attach(work: WriteSet, child: int, parent: int, name: str | None) -> None:
    work.check_live(child)
    work.check_live(parent)
    if name is not None:
        (name,) = check_names("name", [name])
    check_link(work, child, parent, name)
    work.write(work.parents, child, (parent, name))
    away.follow_parents(work, [child])


def check_name(work: WriteSet, child: int, parent: int, name: str | None) -> None:
    if name is not None and next(_linked(work, parent, name), child) != child:
        raise ConstraintViolation("duplicate_child", f"Entity {parent} already has a child {quote(name)}.")


def check_link(work: WriteSet, child: int, parent: int, name: str | None) -> None:
    """Either entity may be absent."""
    check_name(work, child, parent, name)
    # Only an entity with children can be above another, so growing a long chain does not walk it each time.
    has_children = next(_linked(work, child), None) is not None
    above: int | None = parent
    while above is not None:
        if above == child:
            raise ConstraintViolation("parent_cycle", f"Entity {child} would be among its own ancestors.")
        link = work.read(work.parents, above) if has_children else None
        above = link[0] if link else None


def detach(work: WriteSet, child: int) -> None:
    if parent_of(work, child) is not None:
        work.write(work.parents, child, None)
        away.follow_parents(work, [child])
