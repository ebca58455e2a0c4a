"""Who sees a row. Every path that shows rows to a caller asks here."""

from worldstore.declare import types as t
from worldstore.declare.schema import Membership, TableSchema
from worldstore.engine.caller import Caller
from worldstore.engine.write_set import WriteSet
from worldstore.tables.index import Span
from worldstore.tables.table import Table


def sees_all(caller: Caller, schema: TableSchema) -> bool:
    return caller.admin or schema.public


def knows_of(caller: Caller, schema: TableSchema) -> bool:
    """Whether the table exists for the caller, who may yet see none of its rows."""
    return caller.admin or schema.public or (schema.audience is not None and caller.identity is not None)


def sees(work: WriteSet, caller: Caller, schema: TableSchema, key: t.Cell, cells: t.Cells) -> bool:
    audience, identity = schema.audience, caller.identity
    if caller.admin or schema.public or audience is None or identity is None:
        return sees_all(caller, schema)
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
            found.update(
                key for key in all_keys(work, table) if identity in _identities((work.read(table, key) or ())[at])
            )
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


def _identities(cell: t.Cell) -> tuple[str, ...]:
    return () if cell is None else (cell,) if isinstance(cell, str) else cell
