"""Who holds whom. A commit checks this however the rows were written, so no chain is a ring or too long."""

from collections.abc import Iterable, Sequence

from worldstore.declare.placements import ModelAttachment
from worldstore.engine.references import rows_naming
from worldstore.engine.write_set import WriteSet
from worldstore.errors import ConstraintViolation, LimitExceeded

MAX_CHAIN = 32
"""Attachments, from the first holder to the last item."""


def holder_of(work: WriteSet, entity: int) -> int | None:
    cells = work.read(work.components[ModelAttachment], entity)
    return None if cells is None else cells[0]


def held_by(work: WriteSet, holders: Sequence[int]) -> list[int]:
    """The live items of distinct holders, ascending."""
    holding = work.rules.holding
    return sorted(item for _, item in rows_naming(work, holding, holders)) if holding and holders else []


def left_behind(work: WriteSet, leaving: Sequence[int]) -> list[int]:
    items = held_by(work, leaving)
    return sorted(set(items).difference(leaving)) if items else items


def holders_above(work: WriteSet, item: int, holder: int | None) -> list[int]:
    """`holder`, then its holder, and so on. Only the last can be absent."""
    above: list[int] = []
    while holder is not None:
        if holder == item or holder in above:
            ring = " held by ".join(map(str, [item, *above, holder]))
            raise ConstraintViolation("attachment_cycle", f"An entity would hold itself: {ring}.", "Detach one first.")
        if len(above) == MAX_CHAIN:
            raise _too_long()
        above.append(holder)
        holder = holder_of(work, holder)
    return above


def check_link(work: WriteSet, item: int, holder: int | None) -> list[int]:
    """Gives `holders_above`."""
    above = holders_above(work, item, holder)
    length, below = len(above), [item]
    while above and (below := held_by(work, below)):
        if (length := length + 1) > MAX_CHAIN:
            raise _too_long()
    return above


def check_written(work: WriteSet, items: Iterable[int]) -> None:
    for item in items:
        check_link(work, item, holder_of(work, item))


def _too_long() -> LimitExceeded:
    return LimitExceeded("attachment_too_deep", f"A chain has at most {MAX_CHAIN} attachments.")
