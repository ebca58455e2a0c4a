"""The checked description of a world's tables."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal, TypeAlias

from worldstore.declare import types as t
from worldstore.declare.marks import AutoIncrement, Bind, OnDelete
from worldstore.declare.rows import Row

Kind: TypeAlias = Literal["component", "table", "singleton", "static", "event"]

CHUNK_BIAS = 1 << 23
"""Added to a chunk coordinate to make it an unsigned 24-bit number."""
SPACE_COUNT = 1 << 16


@dataclass(frozen=True)
class IndexSchema:
    name: str
    columns: tuple[int, ...]
    unique: bool = False


@dataclass(frozen=True)
class SpatialSchema:
    """`axes` and `space` are field positions. The first and last axes are chunked."""

    axes: tuple[int, ...]
    space: int | None
    chunk_size: float

    @property
    def fields(self) -> tuple[int, ...]:
        """All that decide where a row is."""
        return self.axes if self.space is None else (*self.axes, self.space)


@dataclass(frozen=True)
class Membership:
    """A row is seen by those whom `table` lists with a `group` that equals the row's `field`."""

    field: int
    table: str
    group: int
    identity: int | None
    """`None` for the owner of the listing row's entity."""


@dataclass(frozen=True)
class Audience:
    """Who sees a row besides the admin: its entity's owner, the identities in some fields, and members."""

    owner: bool
    fields: tuple[int, ...]
    members: tuple[Membership, ...]


@dataclass(frozen=True, eq=False, kw_only=True)
class TableSchema:
    """One declared class. A component's entity id is its row's key, and is not among its `fields`."""

    cls: type[Row]
    kind: Kind
    name: str
    key: str | None = None
    """A component's `namespace:name`."""
    fields: tuple[t.Field, ...]
    primary_key: tuple[int, ...] = ()
    indexes: tuple[IndexSchema, ...] = ()
    """A table's primary key comes first."""
    spatial: SpatialSchema | None = None
    public: bool = False
    """Whether everyone sees every row."""
    audience: Audience | None = None
    read_by: frozenset[str] = frozenset()
    """The roles that see every row."""
    logs_updates: bool = True
    """False for `durability="checkpoint"`."""
    history: bool = True
    requires: tuple[type[Row], ...] = ()
    forbids: tuple[type[Row], ...] = ()
    source: str | None = None
    renamed_from: tuple[str, ...] = ()
    """The table names that stored rows may be under."""

    @cached_property
    def placement(self) -> SpatialSchema:
        """`spatial`, for code that only spatial tables reach."""
        if self.spatial is None:
            raise TypeError(f"{self.name} is not spatial")
        return self.spatial

    @cached_property
    def record(self) -> t.RecordType:
        return t.RecordType(self.cls, self.fields)

    @cached_property
    def positions(self) -> dict[str, int]:
        return {field.name: position for position, field in enumerate(self.fields)}

    @cached_property
    def ordered_columns(self) -> frozenset[int]:
        return frozenset(column for index in self.indexes for column in index.columns)

    @cached_property
    def delete_policies(self) -> dict[int, OnDelete]:
        marks = ((position, mark) for position, field in enumerate(self.fields) for mark in field.marks)
        return {position: mark for position, mark in marks if isinstance(mark, OnDelete)}

    @cached_property
    def auto_increments(self) -> tuple[int, ...]:
        return tuple(position for position, field in enumerate(self.fields) if AutoIncrement in field.marks)

    @cached_property
    def bindings(self) -> dict[str, tuple[int, ...]]:
        """The fields that a spawn's "position", "space", "yaw", "scale" and "seed" go to."""
        found = {bind.value: tuple(at for at, f in enumerate(self.fields) if bind in f.marks) for bind in Bind}
        if self.spatial:
            found |= {"position": self.spatial.axes, "space": self.spatial.fields[len(self.spatial.axes) :]}
        return {name: fields for name, fields in found.items() if fields}

    @cached_property
    def stored_columns(self) -> tuple[t.Field, ...]:
        """The columns of a checkpoint: the fields, after a component's entity id."""
        return (t.Field("entity_id", t.ENTITY), *self.fields) if self.kind == "component" else self.fields

    @cached_property
    def columns(self) -> tuple[t.Field, ...]:
        """The columns of a page and of SQL: the stored ones, and a spatial table's derived chunk index."""
        return (*self.stored_columns, t.Field("chunk_index", t.U64)) if self.spatial else self.stored_columns

    def key_of(self, cells: t.Cells) -> t.Cell:
        """A table row's key: the cell of a one-column key, and otherwise a tuple, which is empty for a singleton."""
        if len(self.primary_key) == 1:
            return cells[self.primary_key[0]]
        return tuple([cells[position] for position in self.primary_key])
