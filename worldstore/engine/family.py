"""Parents and children. A child is despawned with its parent, by an ordinary delete policy."""

from worldstore.catalog.names import check_names
from worldstore.engine.write_set import WriteSet
from worldstore.errors import ConstraintViolation, NotFound, quote, suggest
from worldstore.tables.index import Span


def parent_of(work: WriteSet, entity: int) -> int | None:
    work.check_live(entity)
    cells = work.read(work.parents, entity)
    return None if cells is None else int(cells[0])


def children_of(work: WriteSet, entity: int) -> list[int]:
    work.check_live(entity)
    return list(work.scan(work.parents, work.parents.indexes[0], Span.of([entity])))


def named_children(work: WriteSet, entity: int) -> dict[str, int]:
    """The entity may be offline."""
    children = work.scan(work.parents, work.parents.indexes[0], Span.of([entity]))
    links = ((work.read(work.parents, child) or (), child) for child in children)
    return {link[1]: child for link, child in links if link[1] is not None}


def child_named(work: WriteSet, entity: int, name: str) -> int:
    work.check_live(entity)
    children = named_children(work, entity)
    if name not in children:
        raise NotFound("unknown_child", f"Entity {entity} has no child {quote(name)}.", suggest(name, children))
    return children[name]


def attach(work: WriteSet, child: int, parent: int, name: str | None) -> None:
    work.check_live(child)
    work.check_live(parent)
    if name is not None:
        (name,) = check_names("name", [name])
    check_link(work, child, parent, name, {} if name is None else named_children(work, parent))
    work.write(work.parents, child, (parent, name))


def check_link(work: WriteSet, child: int, parent: int, name: str | None, siblings: dict[str, int]) -> None:
    """`siblings` are the parent's named children."""
    if name is not None and siblings.get(name, child) != child:
        raise ConstraintViolation("duplicate_child", f"Entity {parent} already has a child {quote(name)}.")
    # Only an entity with children can be above another, so growing a long chain does not walk it each time.
    has_children = next(work.scan(work.parents, work.parents.indexes[0], Span.of([child])), None) is not None
    above: int | None = parent
    while above is not None:
        if above == child:
            raise ConstraintViolation("parent_cycle", f"Entity {child} would be among its own ancestors.")
        link = work.read(work.parents, above) if has_children else None
        above = link[0] if link else None


def detach(work: WriteSet, child: int) -> None:
    if parent_of(work, child) is not None:
        work.write(work.parents, child, None)
