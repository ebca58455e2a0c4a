"""Taking up an item and letting it go."""

from contextlib import suppress

from worldstore.declare.placements import ModelAttachment
from worldstore.engine import reshaping
from worldstore.engine.placements import chains, frames, standing
from worldstore.engine.write_set import WriteSet
from worldstore.errors import ConstraintViolation, Error


def attach(work: WriteSet, item: int, holder: int, socket: str, grip: str | None) -> None:
    model = standing.model_of(work, item)
    frames.frame_named(standing.model_of(work, holder), socket)
    if grip is not None:
        frames.frame_named(model, grip)
    if not work.has(work.entities, last := chains.check_link(work, item, holder)[-1]):
        # Its own holder is out of sight, and a ring through it would keep it from ever returning.
        message = f"Entity {holder} is held through entity {last}, which is archived or offline."
        raise ConstraintViolation("absent_holder", message, "Bring that back, or detach what it holds.")
    table = work.components[ModelAttachment]
    cells = table.pack(ModelAttachment(holder, socket, grip))  # type: ignore[arg-type]
    if work.has(table, item):
        work.write(table, item, cells)
    else:
        reshaping.add_component(work, table, item, cells)
    put_down(work, item)


def detach(work: WriteSet, item: int) -> bool:
    table = work.components[ModelAttachment]
    held = chains.holder_of(work, item) is not None
    if held:
        put_down(work, item)
    reshaping.remove_component(work, table, item)
    return held


def put_down(work: WriteSet, item: int) -> None:
    """Where no row can hold the place, the old one stays: that is no reason to refuse a holder's move or despawn."""
    with suppress(Error):
        standing.stand(work, item, *frames.world_frame(work, item))
