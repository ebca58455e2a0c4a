"""The rules that span rows. They are checked when a reducer has returned, so the order of its writes is free."""

from itertools import islice

from worldstore.declare import arrow_form
from worldstore.declare.types import Cell, Cells
from worldstore.engine.overlay import Overlay
from worldstore.engine.write_set import Extras, WriteSet
from worldstore.errors import ConstraintViolation, quote
from worldstore.tables.index import Index, Span
from worldstore.tables.table import Table


def check_constraints(work: WriteSet, *, final: bool) -> None:
    """Check what was written since the last check. If `final`, no more of the world's code will run."""
    for table, pending in list(work.writes.items()):
        if isinstance(pending, Overlay):
            for block in pending.blocks:
                if block.lent:
                    block.take_back(copy=not final)
        if table in work.rules.checked:
            _blocks_to_rows(work.overlay(table), work.rules.checked[table])
    for table in [table for table in work.writes if table in work.rules.checked]:
        overlay = work.overlay(table)
        keys, overlay.unchecked = overlay.unchecked, set()
        for key in sorted(keys):
            if (cells := overlay.rows.get(key)) is not None:
                _check_row(work, table, key, cells)
    if work.extras is not None:
        _check_shapes(work, work.extras)
        _check_restrictions(work, work.extras)


def _blocks_to_rows(overlay: Overlay, fields: set[int]) -> None:
    """Rows are checked one by one, so a block that sets a checked field gives its changes up as rows."""
    for block in list(overlay.blocks):
        columns = [block.columns[field] for field in fields if field in block.columns]
        if not all(arrow_form.is_repeated(column) and column[0] is None for column in columns):
            overlay.blocks.remove(block)
            for change in block.changes():
                for entity in change.entities.tolist():
                    overlay[entity] = block.read(block.find(entity))


def _check_row(work: WriteSet, table: Table, key: Cell, cells: Cells) -> None:
    before = table.read(key)
    for index in table.indexes:
        if index.schema.unique and index.entry(key, before) != index.entry(key, cells):
            _check_unique(work, table, index, cells)
    for field in table.schema.delete_policies:
        # An unchanged value is checked too: the row may have been put back after its target was despawned.
        if cells[field] is not None and work.read(work.entities, cells[field]) is None:
            name = f"{table.schema.cls.__name__}.{table.schema.fields[field].name}"
            unchanged = before is not None and before[field] == cells[field]
            if not (unchanged and any(r.table is table and r.field == field for r in work.rules.restricting)):
                raise ConstraintViolation(
                    "dangling_reference", f"{name} names entity {cells[field]}, which is not live."
                )


def _check_unique(work: WriteSet, table: Table, index: Index, cells: Cells) -> None:
    value = [cells[field] for field in index.schema.columns]
    if None not in value and len(list(islice(work.scan(table, index, Span.of(value)), 2))) > 1:
        names = ", ".join(table.schema.fields[field].name for field in index.schema.columns)
        message = (
            f"{table.schema.cls.__name__}.{names} is unique, and two rows would have {', '.join(map(quote, value))}."
        )
        raise ConstraintViolation("unique_violation", message)


def _check_shapes(work: WriteSet, extras: Extras) -> None:
    for table, entity in extras.reshaped:
        for one, other, required in work.rules.shape[table]:
            if work.read(one, entity) is not None and (work.read(other, entity) is not None) != required:
                first, second = one.schema.cls.__name__, other.schema.cls.__name__
                if required:
                    message = f"Entity {entity} has {first}, which requires {second}."
                    raise ConstraintViolation("required_component", message, f"Remove {first} too, or keep {second}.")
                message = f"{first} forbids {second}, and entity {entity} would have both."
                raise ConstraintViolation("forbidden_component", message)
    extras.reshaped.clear()


def _check_restrictions(work: WriteSet, extras: Extras) -> None:
    for entity in extras.despawned:
        for reference in work.rules.restricting:
            for key in work.scan(reference.table, reference.index, Span.of([entity])):
                message = f"Entity {entity} cannot be despawned while {reference} names it, in row {quote(key)}."
                raise ConstraintViolation("restricted", message, "Change or delete that row in the same transaction.")
    extras.despawned.clear()
