"""Who sees a row. Every path that shows rows to a caller asks here."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from worldstore.declare import types as t
from worldstore.declare.arrow_form import Array
from worldstore.declare.roles import ANALYTICS
from worldstore.declare.schema import Membership, TableSchema
from worldstore.engine.caller import Caller
from worldstore.engine.write_set import WriteSet
from worldstore.tables.index import Span
from worldstore.tables.table import Table


def sees_all(caller: Caller, schema: TableSchema) -> bool:
    return caller.admin or schema.public or caller.role in schema.read_by or caller.role == ANALYTICS


def knows_of(caller: Caller, schema: TableSchema) -> bool:
    """Whether the table exists for the caller, who may yet see none of its rows."""
    return sees_all(caller, schema) or (schema.audience is not None and caller.identity is not None)


def sees(work: WriteSet, caller: Caller, schema: TableSchema, key: t.Cell, cells: t.Cells) -> bool:
    audience, identity = schema.audience, caller.identity
    if (whole := sees_all(caller, schema)) or audience is None or identity is None:
        return whole
    return (
        (audience.owner and work.read(work.owners, key) == (identity,))
        or any(identity in _identities(cells[at]) for at in audience.fields)
        or any(cells[each.field] in groups_of(work, each, identity) for each in audience.members)
    )


def audience_of(work: WriteSet, schema: TableSchema, key: t.Cell, cells: t.Cells) -> set[str]:
    """The identities that see a row of a class with an audience."""
    found: set[str] = set()
    if (audience := schema.audience) is not None:
        found.update(work.read(work.owners, key) or () if audience.owner else ())
        found.update(identity for at in audience.fields for identity in _identities(cells[at]))
        for each in audience.members:
            listing = work.tables[each.table]
            keys = keys_where(work, listing, each.group, cells[each.field])
            found.update(filter(None, (member_of(work, each, key, work.read(listing, key) or ()) for key in keys)))
    return found


def keys_seen_by(work: WriteSet, table: Table, identity: str) -> set[t.Cell]:
    """Of a table with an audience. Only a column that lists identities takes a scan."""
    audience, found = table.schema.audience, set[t.Cell]()
    if audience is None:
        return found
    if audience.owner:
        found.update(key for key in keys_where(work, work.owners, 0, identity) if work.read(table, key) is not None)
    for at in audience.fields:
        if t.is_scalar(table.schema.fields[at].type):
            found.update(keys_where(work, table, at, identity))
        else:
            found.update(_keys_listing(work, table, at, identity))
    for each in audience.members:
        for group in groups_of(work, each, identity):
            found.update(keys_where(work, table, each.field, group))
    return found


def groups_of(work: WriteSet, membership: Membership, identity: str) -> set[t.Cell]:
    listing = work.tables[membership.table]
    table, field = (work.owners, 0) if membership.identity is None else (listing, membership.identity)
    rows = filter(None, (work.read(listing, key) for key in keys_where(work, table, field, identity)))
    return {cells[membership.group] for cells in rows} - {None}


def member_of(work: WriteSet, membership: Membership, key: t.Cell, cells: t.Cells) -> str | None:
    """Whom a row of the listing table makes a member."""
    row = work.read(work.owners, key) or (None,) if membership.identity is None else cells
    identity: str | None = row[membership.identity or 0]
    return identity


def keys_where(work: WriteSet, table: Table, field: int, cell: t.Cell) -> list[t.Cell]:
    """An index starts with `field`. `None` equals nothing."""
    index = next(index for index in table.indexes if index.schema.columns[0] == field)
    return [] if cell is None else list(work.scan(table, index, Span.of([cell])))


def all_keys(work: WriteSet, table: Table) -> list[t.Cell]:
    if table.first_field:
        return list(work.entities_with(table).tolist())
    return list(work.scan(table, table.indexes[0], Span.of(()))) if table.schema.primary_key else [()]


def _keys_listing(work: WriteSet, table: Table, field: int, identity: str) -> list[t.Cell]:
    if table in work.writes or table.schema.kind == "singleton":
        return [key for key in all_keys(work, table) if identity in _identities((work.read(table, key) or ())[field])]

    def lists_it(column: Array) -> Array:
        return np.array([cell is not None and identity in cell for cell in column.tolist()], np.bool_)

    # Reading one column is many times quicker than reading every row, and the writer is waiting.
    rows = table.pages.rows_where(table.first_field + field, lists_it)
    parts = [part.tolist() for part in table.pages.gather(rows, table.schema.primary_key or [0])]
    return list(parts[0] if len(parts) == 1 else zip(*parts, strict=True))


class EventSight:
    """Which events one caller sees. It keeps nothing of the state, so it can be used once the lock is given up.

    The kind must exist for the caller now. Then an event with an audience is seen by that audience, whatever its class
    has since become, and one without is seen if its class is public. A role sees every event of a kind that it reads.
    """

    def __init__(self, work: WriteSet, caller: Caller) -> None:
        self._caller = caller
        schemas = [codec.schema for codec in work.event_codecs.values()]
        self.kinds = {schema.name for schema in schemas if knows_of(caller, schema)}
        self._public = {schema.name for schema in schemas if schema.public}
        self._granted = {each.name for each in schemas if caller.role == ANALYTICS or caller.role in each.read_by}

    def sees(self, kind: str, audience: tuple[str, ...] | None) -> bool:
        if self._caller.admin or kind in self._granted:
            return True
        return kind in self._public if audience is None else kind in self.kinds and self._caller.identity in audience

    def mask(self, events: pa.Table) -> Array:
        """`sees`, for each row of a table with `kind` and `audience`."""
        if self._caller.admin:
            return np.ones(len(events), np.bool_)
        kinds, audiences = events["kind"], events["audience"].combine_chunks()

        def among(names: set[str]) -> Array:
            return np.asarray(pc.is_in(kinds, pa.array(list(names), kinds.type)))

        addressed = np.zeros(len(events), np.bool_)
        if self._caller.identity is not None:
            named = pc.equal(audiences.flatten(), str(self._caller.identity))
            addressed[pc.list_parent_indices(audiences).filter(named).to_numpy()] = True
        seen = np.where(np.asarray(audiences.is_null()), among(self._public), addressed & among(self.kinds))
        return seen | among(self._granted) if self._granted else seen


def _identities(cell: t.Cell) -> tuple[str, ...]:
    return () if cell is None else (cell,) if isinstance(cell, str) else cell
