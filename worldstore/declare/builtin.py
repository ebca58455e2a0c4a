"""The engine's own tables. They are logged, checkpointed and rolled back like any other."""

import dataclasses
from datetime import datetime, timedelta
from typing import Annotated

from worldstore.declare.config import Config
from worldstore.declare.identity import Identity
from worldstore.declare.marks import Entity, Index, OnDelete, u8, u32, u64
from worldstore.declare.problems import Problems
from worldstore.declare.rows import Component, Event, Row, Table
from worldstore.declare.schema import TableSchema
from worldstore.declare.table_builder import TableBuilder


class EntityRow(Component):
    """Having this row is what makes an entity live."""

    kind: u32


class KindRow(Table, primary_key="id"):
    """What many entities have in common, stored once. Ids count from 0, and rows never change."""

    id: u32
    archetype: str | None
    variant: str | None
    definition: str | None
    """The hash of the template that the entities were spawned from."""
    persistence: str
    tags: list[str]
    spatial_layers: list[str]
    bounds_radius: float
    bound: list[str]
    """The fields that the spawn filled in, as `table.field`."""
    extras: list[str]
    """The tables of the components that a restart takes away."""


class TemplateRow(Table, primary_key="definition"):
    """A template that entities were spawned from, so that a later one can tell what they have changed."""

    definition: str
    tags: list[str]
    components: str
    """JSON, as `{table: {field: value}}`."""


class ParentRow(Component, indexes=[("parent", "name")]):
    parent: Annotated[Entity, OnDelete.CASCADE]
    name: str | None


class OfflineRow(Component):
    """An entity that is absent for want of its archetype. `record` is its portable record, as JSON."""

    archetype: str
    variant: str | None
    persistence: str
    reason: str
    record: str


class PropertyRow(Table, primary_key="name"):
    """The property "data_hash" is that of the static data and archetypes that the world last followed."""

    name: str
    value: str


class OwnerRow(Component):
    owner: Annotated[Identity, Index]


class CounterRow(Table, primary_key="name"):
    """The last value handed out: for entities, for events, and for each auto-increment column."""

    name: str
    last: u64


class EventRow(Component):
    """Keyed by sequence number, from 1, in place of an entity id. `payload` is the event's JSON form."""

    tx: u64
    time: datetime
    kind: str
    tags: list[str]
    payload: str
    audience: list[Identity] | None = None
    """Who may see an event that has `visible_to`, as that was at its commit."""


class IdempotencyRow(Table, primary_key=("caller", "key", "position"), history=False):
    """`position` is the call's place in its batch. `fingerprint` covers the whole request."""

    caller: Identity
    key: str
    position: u32
    fingerprint: bytes
    tx: u64
    result: bytes
    time: Annotated[datetime, Index]


class ArchivedRow(Component):
    """An entity that was moved out of memory. `record` is its portable record, as JSON."""

    kind: u32
    time: datetime
    placed_by: str | None
    """The table of the spatial component that `chunk` is of, if it had one."""
    chunk: u64
    record: str


class MigrationRow(Table, primary_key="number"):
    """One change of schema, with all that it takes to put an older state through it again.

    `tx` is 0 for one that came with another world's snapshot. `plan` is empty for the files that a world was born with.
    """

    number: u32
    tx: u64
    time: datetime
    files: list[str]
    changes: list[str]
    renames: dict[str, str]
    """The old name of each `table` and `table.column` that was renamed, by its new one."""
    plan: bytes


class DormantRow(Component):
    """An entity's components that are no longer declared."""

    components: str
    """JSON, as `{table: {field: value}}`."""


class DormantTableRow(Table, primary_key="name"):
    """A table that is no longer declared."""

    name: str
    schema: str
    """Its `StoredTable`, as JSON."""
    rows: bytes
    """Empty for a component, whose rows stay with their entities."""


class AwayRow(Component):
    """The entity of a player who is not connected, or a descendant. Spatial queries and areas of interest skip it."""


class PlayerRow(Component):
    """It stays while its entity is absent."""

    identity: Annotated[Identity, Index]


class ConnectionRow(Table, primary_key="id"):
    id: u64
    identity: Annotated[Identity, Index]
    since: datetime


class ScheduleRow(Table, primary_key="id", indexes=[("held", "due"), ("key",)]):
    id: u64
    key: str | None
    reducer: str
    arguments: str | None
    """JSON, by name. `None` if they are in a `PrivateArgumentsRow`."""
    due: datetime
    every: timedelta | None
    since: datetime
    """Its last run, or else when it was made."""
    scheduled_by: Identity
    failures: u64
    error: str | None
    held: bool
    """Whether it waits for code that it fits."""
    signature: bytes
    """A hash of the parameters that the arguments were last checked against."""


class PrivateArgumentsRow(Table, primary_key="schedule", history=False):
    """Those of a scheduled reducer that has `history=False`."""

    schedule: u64
    arguments: str


class OutboxRow(Table, primary_key="id", indexes=[("lane", "due")]):
    """A task to run, or something to deliver to another region."""

    id: u64
    lane: str
    """The task's name, or the region's number. Empty for a dead task."""
    due: datetime
    target: str
    enqueued: datetime
    enqueued_by: Identity
    then: str | None
    otherwise: str | None
    failures: u64
    error: str | None
    private: bool
    """Whether the fields below are in a `PrivateOutboxRow` instead. They are JSON."""
    arguments: str | None
    then_arguments: str | None
    result: str | None
    """Kept only if `then` has failed."""


class PrivateOutboxRow(Table, primary_key="id", history=False):
    id: u64
    arguments: str | None
    then_arguments: str | None
    result: str | None


class DepartedRow(Component):
    """An entity that has left for another region, or that came from one and was despawned."""

    region: u8 | None
    """`None` if it was despawned."""
    transfer: u64
    """The outbox's entry, until the receiver has answered, and then 0. Meanwhile the entity is also archived."""


class PeerRow(Table, primary_key="region"):
    """How far the exchange with another region has come, in ids of outbox entries."""

    region: u8
    acknowledged: u64
    """The last of this region's that the peer has answered."""
    applied: u64
    """The last of the peer's that was taken or refused here."""
    heard: u64
    """The peer's own `acknowledged`, as last told."""
    refusals: str
    """JSON: the reason for each refusal after `heard`."""


class ApartRow(Component, indexes=[("parent",)]):
    """In a region, an entity that was archived without its parent. By this a transfer finds it, and reads no disk."""

    parent: u64


class Connected(Event):
    identity: Identity
    connection: u64


class Disconnected(Event):
    identity: Identity
    connection: u64


class ScheduleFailed(Event):
    """A one-shot's row ends with its run, so this is what is left of one that failed."""

    schedule: u64
    key: str | None
    reducer: str
    arguments: str | None
    error: str


class SendFailed(Event):
    region: u8
    reducer: str
    arguments: str | None
    error: str


class TransferRefused(Event):
    entity: Entity
    region: u8
    error: str


def _describe(name: str, cls: type[Row]) -> TableSchema:
    problems = Problems()
    schema = TableBuilder(cls, {}, Config(), problems).build()
    if schema is None:
        raise TypeError(problems.found)
    return dataclasses.replace(schema, name=name, key=None)


BUILTIN_TABLES = (
    _describe("_entities", EntityRow),
    _describe("_kinds", KindRow),
    _describe("_owners", OwnerRow),
    _describe("_counters", CounterRow),
    _describe("_events", EventRow),
    _describe("_idempotency", IdempotencyRow),
    _describe("_templates", TemplateRow),
    _describe("_parents", ParentRow),
    _describe("_offline", OfflineRow),
    _describe("_properties", PropertyRow),
    _describe("_archived", ArchivedRow),
    _describe("_migrations", MigrationRow),
    _describe("_dormant", DormantRow),
    _describe("_dormant_tables", DormantTableRow),
    _describe("_away", AwayRow),
    _describe("_players", PlayerRow),
    _describe("_connections", ConnectionRow),
    _describe("_schedules", ScheduleRow),
    _describe("_private_arguments", PrivateArgumentsRow),
    _describe("_outbox", OutboxRow),
    _describe("_private_outbox", PrivateOutboxRow),
    _describe("_departed", DepartedRow),
    _describe("_peers", PeerRow),
    _describe("_apart", ApartRow),
)
"""A table's id in the log is its position here, from 1. Only ever add to the end."""

BUILTIN_EVENTS = (
    _describe("connected", Connected),
    _describe("disconnected", Disconnected),
    _describe("schedule_failed", ScheduleFailed),
    _describe("send_failed", SendFailed),
    _describe("transfer_refused", TransferRefused),
)
