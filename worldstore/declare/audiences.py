"""Checks who is to see a class's rows, and adds the indexes that finding them takes."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any

from worldstore.declare import types as t
from worldstore.declare.marks import Members
from worldstore.declare.problems import Problems
from worldstore.declare.rows import Component, Table
from worldstore.declare.schema import Audience, IndexSchema, Membership, TableSchema
from worldstore.errors import quote, suggest


class _Wrong(Exception):
    """A message, and a repair."""


def with_audiences(tables: Sequence[TableSchema], classes: Mapping[str, type], problems: Problems) -> list[TableSchema]:
    by_class = {table.cls: table for table in tables}
    audiences: dict[str, Audience | None] = {}
    wanted: dict[str, list[int]] = {table.name: [] for table in tables}
    for table in tables:
        try:
            audience = audiences[table.name] = _audience(table, by_class, classes)
        except _Wrong as wrong:
            problems.add(table.cls, "invalid_option", *wrong.args)
            continue
        for membership in audience.members if audience else ():
            wanted[table.name].append(membership.field)
            wanted[membership.table] += [at for at in (membership.group, membership.identity) if at is not None]
        wanted[table.name] += [at for at in (audience.fields if audience else ()) if t.is_scalar(table.fields[at].type)]
    return [
        dataclasses.replace(table, audience=audiences.get(table.name), indexes=_indexed(table, wanted[table.name]))
        for table in tables
    ]


def _indexed(table: TableSchema, fields: list[int]) -> tuple[IndexSchema, ...]:
    leading = {index.columns[0] for index in table.indexes}
    missing = sorted(set(fields) - leading) if table.kind != "event" else []
    return (*table.indexes, *(IndexSchema(table.fields[at].name, (at,)) for at in missing))


def _audience(table: TableSchema, by_class: Mapping[Any, TableSchema], classes: Mapping[str, type]) -> Audience | None:
    options = table.cls.__declaration__.options
    owner, given = options.get("public") == "owner", options.get("visible_to", ())
    if owner and table.kind != "component":
        raise _Wrong('public="owner" is for components, as only an entity has an owner.', "Use visible_to.")
    entries = list(given) if isinstance(given, tuple | list) else [given]
    if "visible_to" in options and table.public:
        raise _Wrong("Everyone sees a class with public=True, so visible_to would hide nothing.", "Remove one of them.")
    if "visible_to" in options and not entries:
        raise _Wrong("visible_to names nobody.", "Remove it: a class is private by default.")
    fields, members = [], []
    for entry in entries:
        if isinstance(entry, Members):
            cls = classes.get(entry.table) if isinstance(entry.table, str) else entry.table
            if not isinstance(cls, type) or cls not in classes.values() or not issubclass(cls, Component | Table):
                name = getattr(entry.table, "__name__", entry.table)
                message = f"ws.Members names {quote(name)}, which is not a table or a component of this world."
                raise _Wrong(message, None if cls else suggest(name, classes))
            if cls in by_class:  # Otherwise its own problems have been reported.
                members.append(_membership(table, entry, by_class[cls]))
        else:
            fields.append(_identity_field(table, entry, lists=True))
    return Audience(owner, tuple(fields), tuple(members)) if owner or entries else None


def _membership(table: TableSchema, entry: Members, listing: TableSchema) -> Membership:
    names = (entry.on, entry.on) if isinstance(entry.on, str) else entry.on
    if not isinstance(names, tuple | list) or len(names) != 2:
        raise _Wrong(f"on is a field of both classes, or one of each, not {quote(entry.on)}.", None)
    own, group = _position(table, names[0]), _position(listing, names[1])
    kinds = {t.required(table.fields[own].type), t.required(listing.fields[group].type)}
    if len(kinds) > 1 or any(isinstance(kind, t.FloatType) or not t.is_scalar(kind) for kind in kinds):
        raise _Wrong(
            f"{names[0]} and {listing.cls.__name__}.{names[1]} need one type that is not nested or a float.", None
        )
    if entry.identity is not None:
        return Membership(own, listing.name, group, _identity_field(listing, entry.identity, lists=False))
    found = [at for at, f in enumerate(listing.fields) if at != group and t.required(f.type) == t.IdentityType()]
    if len(found) > 1 or (not found and listing.kind != "component"):
        message = f"{listing.cls.__name__} has {len(found)} ws.Identity fields, so its members are not known."
        raise _Wrong(message, 'Give it one, or name one with identity="field".')
    return Membership(own, listing.name, group, found[0] if found else None)


def _identity_field(table: TableSchema, name: Any, *, lists: bool) -> int:
    at = _position(table, name)
    kind = t.required(table.fields[at].type)
    if kind != t.IdentityType() and not (lists and kind == t.ListType(t.IdentityType())):
        raise _Wrong(f"{table.cls.__name__}.{name} is not a ws.Identity, so it names nobody.", None)
    return at


def _position(table: TableSchema, name: Any) -> int:
    if not isinstance(name, str) or name not in table.positions:
        raise _Wrong(f"{table.cls.__name__} has no field {quote(name)}.", suggest(name, table.positions))
    return table.positions[name]
