"""The rules that span rows. They are checked when a reducer has returned, so the order of its writes is free."""

from collections.abc import Iterable
from itertools import islice

import numpy as np

from worldstore.declare import arrow_form
from worldstore.declare.arrow_form import Array
from worldstore.declare.placements import ModelAttachment
from worldstore.declare.types import Cell, Cells
from worldstore.engine.block import Block
from worldstore.engine.column_checks import ascending
from worldstore.engine.overlay import Overlay
from worldstore.engine.placements import chains
from worldstore.engine.references import despawned_among, is_despawned, rows_naming
from worldstore.engine.write_set import Extras, WriteSet
from worldstore.errors import ConstraintViolation, ReducerFailed, quote
from worldstore.tables.index import Index, Span, nulls_in
from worldstore.tables.ordering import repeated
from worldstore.tables.table import Table

MIN_SORTED_ROWS = 64
ROWS_SORTED_PER_SEARCH = 16
"""About how many rows can be sorted in the time that checking one against an index takes."""


def check_constraints(work: WriteSet, *, final: bool) -> None:
    """Check what was written since the last check. If `final`, no more of the world's code will run."""
    if work.extras is not None:
        if work.extras.half_done is not None:
            message = "A hook or a spawn failed part of the way, so the transaction cannot commit."
            raise ReducerFailed("half_done", message, "Let its error end the reducer.") from work.extras.half_done
        for block in work.extras.loans:
            if block.lent:
                block.take_back(copy=not final)
        _check_shapes(work, work.extras)
        _check_restrictions(work, work.extras)
    for table in [table for table in work.writes if table in work.rules.checked]:
        overlay = work.overlay(table)
        if table.schema.cls is ModelAttachment:
            in_blocks = (entity for block in overlay.blocks for entity in block.entities.tolist())
            chains.check_written(work, sorted({*overlay.unchecked, *in_blocks}))
        for block in overlay.blocks:
            _check_block_references(work, block)
            overlay.unchecked.update(_may_repeat(overlay, block))
            block.unchecked.clear()
        keys, overlay.unchecked = overlay.unchecked, set()
        for key in sorted(keys):
            if (cells := work.read(table, key)) is not None:
                _check_row(work, overlay, key, cells)
        overlay.checked_before = True


def _check_block_references(work: WriteSet, block: Block) -> None:
    for field in block.table.schema.delete_policies:
        if field in block.unchecked:
            column, live = block.columns[field], block.live_mask()
            cells = column[: int(live.any())] if arrow_form.is_repeated(column) else column[live]
            named = ascending((cells if (nulls := nulls_in(cells)) is None else cells[~nulls]).astype(np.uint64))
            for entity in despawned_among(work, named)[:1].tolist():
                raise _dangling(block.table, field, entity)


def _may_repeat(overlay: Overlay, block: Block) -> Iterable[int]:
    """The block's entities whose unique values need a check."""
    unique = {field for index in block.table.schema.indexes if index.unique for field in index.columns}
    columns = [block.columns[field] for field in unique & block.unchecked]
    if all(arrow_form.is_repeated(column) and column[0] is None for column in columns):
        return ()
    if overlay.checked_before:
        written = [block.entities[block.live_mask()]]
    else:
        written = [change.entities for change in block.changes() if not unique.isdisjoint(change.columns)]
    if sum(map(len, written)) >= max(MIN_SORTED_ROWS, overlay.count() // ROWS_SORTED_PER_SEARCH):
        clashing = _clashing(overlay)
        written = [entities[np.isin(entities, clashing)] for entities in written]
    return [entity for entities in written for entity in entities.tolist()]


def _clashing(overlay: Overlay) -> Array:
    """Every entity that shares a unique value, by sorting the whole table."""
    every, found = overlay.entities(), []
    for index in overlay.table.schema.indexes:
        if index.unique:
            columns, whole = overlay.gather(every, index.columns), np.ones(len(every), np.bool_)
            for nulls in map(nulls_in, columns):
                whole &= True if nulls is None else ~nulls
            found.append(every[whole][repeated([column[whole] for column in columns])])
    return np.concatenate(found)


def _check_row(work: WriteSet, overlay: Overlay, key: Cell, cells: Cells) -> None:
    table = overlay.table
    # Of two rows with one value, one has changed, and is checked now unless an earlier check has passed it.
    before = None if overlay.checked_before else table.read(key)
    for index in table.indexes:
        if index.schema.unique and index.entry(key, before) != index.entry(key, cells):
            _check_unique(work, table, index, cells)
    for field in table.schema.delete_policies:
        # An unchanged value is checked too: the row may have been put back after its target was despawned.
        if cells[field] is not None and is_despawned(work, cells[field]):
            raise _dangling(table, field, cells[field])


def _dangling(table: Table, field: int, entity: int) -> ConstraintViolation:
    name = f"{table.schema.cls.__name__}.{table.schema.fields[field].name}"
    error = ConstraintViolation("dangling_reference", f"{name} names entity {entity}, which is not live.")
    return error._quoting(table.schema.name, f"{name} names an entity that is not live.")


def _check_unique(work: WriteSet, table: Table, index: Index, cells: Cells) -> None:
    value = [cells[field] for field in index.schema.columns]
    if None not in value and len(list(islice(work.scan(table, index, Span.of(value)), 2))) > 1:
        names = ", ".join(table.schema.fields[field].name for field in index.schema.columns)
        start = f"{table.schema.cls.__name__}.{names} is unique, and two rows would have"
        error = ConstraintViolation("unique_violation", f"{start} {', '.join(map(quote, value))}.")
        raise error._quoting(table.schema.name, f"{start} the same value.")


def _check_shapes(work: WriteSet, extras: Extras) -> None:
    for table, entity in extras.reshaped:
        check_shape(work, table, entity)
    extras.reshaped.clear()


def check_shape(work: WriteSet, table: Table, entity: int) -> None:
    """The `requires` and `forbids` that name the component."""
    for one, other, required in work.rules.shape[table]:
        if work.has(one, entity) and work.has(other, entity) != required:
            first, second = one.schema.cls.__name__, other.schema.cls.__name__
            if required:
                message = f"Entity {entity} has {first}, which requires {second}."
                raise ConstraintViolation("required_component", message, f"Remove {first} too, or keep {second}.")
            message = f"{first} forbids {second}, and entity {entity} would have both."
            raise ConstraintViolation("forbidden_component", message)


def _check_restrictions(work: WriteSet, extras: Extras) -> None:
    for reference in work.rules.restricting if extras.despawned else ():
        for entity, key in rows_naming(work, reference, extras.despawned):
            start, hint = (
                f"Entity {entity} cannot be despawned while {reference} names it",
                "Change or delete that row in the same transaction.",
            )
            error = ConstraintViolation("restricted", f"{start}, in row {quote(key)}.", hint)
            raise error._quoting(reference.table.schema.name, f"{start}.")
    extras.despawned.clear()
