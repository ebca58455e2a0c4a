"""A durable, transactional database for the state of a game or simulation.

The names here are the public API. The packages below are the engine's own, and may change.
"""

from msgspec import field

from worldstore.catalog.static_data import StaticData
from worldstore.declare.archetypes import Archetype, Child, Variant, patch
from worldstore.declare.identity import ADMIN, Identity
from worldstore.declare.marks import (
    AutoIncrement,
    Bind,
    Entity,
    Index,
    Members,
    OnDelete,
    Ref,
    RenamedFrom,
    Unique,
    f32,
    f64,
    i8,
    i16,
    i32,
    i64,
    u8,
    u16,
    u32,
    u64,
)
from worldstore.declare.model_tables import ModelId
from worldstore.declare.module import Module
from worldstore.declare.placements import (
    ModelAttachment,
    ModelEvent,
    ModelPlacement,
    ModelPlayback,
    ModelStatus,
    ModelTransform,
)
from worldstore.declare.reducers import (
    archetypes,
    archive_policy,
    condition,
    fact,
    on_add,
    on_arrive,
    on_connect,
    on_disconnect,
    on_event,
    on_init,
    on_remove,
    reducer,
    task,
)
from worldstore.declare.rows import Component, Event, Record, Singleton, StaticTable, Table, replace
from worldstore.engine.clock import ManualClock
from worldstore.engine.queries import Columns
from worldstore.engine.table_view import TableReader, TableView
from worldstore.engine.transaction import Transaction
from worldstore.engine.variants import SpawnContext
from worldstore.errors import (
    Busy,
    ConstraintViolation,
    DamagedData,
    Diagnostic,
    Error,
    FolderLocked,
    Forbidden,
    InvalidArguments,
    InvalidModels,
    InvalidWorld,
    LimitExceeded,
    MigrationFailed,
    Moved,
    NotFound,
    QueryError,
    ReducerFailed,
    Rejected,
    SchemaChanged,
    StorageFailed,
    Unauthorized,
    UsageError,
)
from worldstore.history import Restored, Snapshot, Snapshots
from worldstore.history.compaction import Compacted
from worldstore.history.export import Exported
from worldstore.migrate import Migration, MigrationReport, migrate_folder
from worldstore.world.access import Access
from worldstore.world.history import Past
from worldstore.world.regions import Regions
from worldstore.world.replaying import Replay
from worldstore.world.task_context import TaskContext
from worldstore.world.validation import validate
from worldstore.world.world import World

__all__ = [
    "ADMIN",
    "Access",
    "Archetype",
    "AutoIncrement",
    "Bind",
    "Busy",
    "Child",
    "Columns",
    "Compacted",
    "Component",
    "ConstraintViolation",
    "DamagedData",
    "Diagnostic",
    "Entity",
    "Error",
    "Event",
    "Exported",
    "FolderLocked",
    "Forbidden",
    "Identity",
    "Index",
    "InvalidArguments",
    "InvalidModels",
    "InvalidWorld",
    "LimitExceeded",
    "ManualClock",
    "Members",
    "Migration",
    "MigrationFailed",
    "MigrationReport",
    "ModelAttachment",
    "ModelEvent",
    "ModelId",
    "ModelPlacement",
    "ModelPlayback",
    "ModelStatus",
    "ModelTransform",
    "Module",
    "Moved",
    "NotFound",
    "OnDelete",
    "Past",
    "QueryError",
    "Record",
    "ReducerFailed",
    "Ref",
    "Regions",
    "Rejected",
    "RenamedFrom",
    "Replay",
    "Restored",
    "SchemaChanged",
    "Singleton",
    "Snapshot",
    "Snapshots",
    "SpawnContext",
    "StaticData",
    "StaticTable",
    "StorageFailed",
    "Table",
    "TableReader",
    "TableView",
    "TaskContext",
    "Transaction",
    "Unauthorized",
    "Unique",
    "UsageError",
    "Variant",
    "World",
    "archetypes",
    "archive_policy",
    "condition",
    "f32",
    "f64",
    "fact",
    "field",
    "i8",
    "i16",
    "i32",
    "i64",
    "migrate_folder",
    "on_add",
    "on_arrive",
    "on_connect",
    "on_disconnect",
    "on_event",
    "on_init",
    "on_remove",
    "patch",
    "reducer",
    "replace",
    "task",
    "u8",
    "u16",
    "u32",
    "u64",
    "validate",
]
